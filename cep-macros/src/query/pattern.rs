//! `pattern`: its header, and what is made of its matches.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Result, Token, braced};

use super::flow::{Flow, time_per_key};
use super::row::{Row, hidden, hidden_at};
use super::steps::{Mode, Steps};
use super::tokens::{self, eat, error, expect, peek_word};
use super::units;

/// Whether a pattern comes next, and not a stream that is called `pattern`.
pub fn comes_next(input: ParseStream) -> bool {
    let rest = input.fork();
    eat(&rest, "pattern").is_some()
        && (rest.peek(syn::token::Brace)
            || ["by", "within", "unbounded", "skip"].iter().any(|word| peek_word(&rest, word)))
}

#[derive(Default)]
struct Header {
    key: Vec<Expr>,
    time_per_key: bool,
    start: Option<TokenStream>,
    skip: Option<(Ident, Option<Ident>)>,
    max_open: Option<TokenStream>,
}

impl Header {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut header = Self::default();
        while !input.peek(syn::token::Brace) {
            if eat(input, "by").is_some() {
                while header.key.is_empty() || input.parse::<Option<Token![,]>>()?.is_some() {
                    let field = tokens::operand(input, "a field")?;
                    let event = hidden_at("event", field.span());
                    header.key.push(syn::parse2(quote_spanned!(field.span()=> #event.#field))?);
                }
                header.time_per_key = time_per_key(input)?;
            } else if eat(input, "within").is_some() {
                let span = units::span(input)?;
                header.start = Some(quote!(::qcep::Pattern::within(#span)));
            } else if eat(input, "unbounded").is_some() {
                header.start = Some(quote!(::qcep::Pattern::unbounded()));
            } else if eat(input, "skip").is_some() {
                header.skip = Some(Self::skip_rule(input)?);
            } else if eat(input, "max").is_some() {
                expect(input, "open")?;
                header.max_open = Some(tokens::operand(input, "a number")?);
            } else {
                return Err(input
                    .error("expected `by`, `within`, `skip`, `max open` or the steps in braces"));
            }
        }
        Ok(header)
    }

    fn skip_rule(input: ParseStream) -> Result<(Ident, Option<Ident>)> {
        let named = |rule| Ident::new(rule, input.span());
        if eat(input, "past").is_some() {
            return expect(input, "last").map(|()| (named("PastLast"), None));
        }
        match eat(input, "to").and_then(|_| input.parse::<Ident>().ok()) {
            Some(word) if word == "next" => Ok((named("ToNext"), None)),
            Some(word) if word == "first" => Ok((named("ToFirst"), Some(input.parse()?))),
            Some(word) if word == "last" => Ok((named("ToLast"), Some(input.parse()?))),
            _ => {
                Err(input
                    .error("expected `past last`, `to next`, `to first STEP` or `to last STEP`"))
            }
        }
    }
}

pub fn parse(input: ParseStream) -> Result<Flow> {
    let word: Ident = input.parse()?;
    let header = Header::parse(input)?;
    let Some(start) = &header.start else {
        return error(word, "a pattern needs a bound: add `within 10s`, or say `unbounded`");
    };
    let body;
    braced!(body in input);
    let mut steps = Steps::new(header.key, header.time_per_key);
    let mut calls = steps.parse_all(&body)?;
    if let Some((rule, target)) = &header.skip {
        let step = target.as_ref().map(|name| steps.number_of(name)).transpose()?.into_iter();
        calls.extend(quote!(.skip(::qcep::Skip::#rule #((#step))*)));
    }
    calls.extend(header.max_open.map(|limit| quote!(.max_open(#limit))));

    let mut each = false;
    let mut closure = |word| -> Result<Option<TokenStream>> {
        let Some(word) = eat(input, word) else { return Ok(None) };
        if each {
            return error(word, "`select each` cannot be combined with `timeouts`");
        }
        each = word == "select" && tokens::eat_each(input);
        let result = tokens::expression(input)?;
        steps.check_uses(&result)?;
        let (names, at, mut result) = (steps.names(), result.span(), units::resolve(result));
        if each {
            result = quote_spanned!(at=> ::qcep::support::collect(#result));
        }
        Ok(Some(quote_spanned!(at=> move |#[allow(unused_variables)] #names| #result)))
    };
    let mut row = Row::unnamed();
    calls.extend(match (closure("select")?, closure("timeouts")?) {
        (Some(matched), Some(timed_out)) => quote!(.outcomes(#matched, #timed_out)),
        (Some(matched), None) => quote_spanned!(matched.span()=> .select(#matched)),
        (None, Some(timed_out)) => quote_spanned!(timed_out.span()=> .timeouts(#timed_out)),
        (None, None) if eat(input, "count").is_some() => quote!(.count()),
        (None, None) => {
            let (names, kept) = (steps.names(), steps.kept());
            let owned = kept.iter().map(|(name, mode)| match mode {
                Mode::Maybe => quote!(#name.cloned()),
                Mode::Many => quote!(#name.to_vec()),
                _ => quote!(::core::clone::Clone::clone(#name)),
            });
            let select = quote!(.select(|#names| (#(#owned,)*)));
            row = Row::Captures(kept);
            select
        }
    });
    let event = hidden("event");
    calls.extend(each.then(|| quote!(.flat_map(|#event| #event))));
    let streams = steps.streams().into_token_stream();
    Ok(Flow::new(quote!({ #streams #start #calls }), row))
}
