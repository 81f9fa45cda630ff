//! `having` and `select` after a window: their calls of aggregates become the window's work.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Index, Result};

use super::flow::Flow;
use super::row::{Row, hidden, hidden_at};
use super::tokens::{self, continues_path, expect, mention};
use super::units;

const MAX_AGGREGATES: usize = 12;
const OF_A_VALUE: &[&str] =
    &["sum", "avg", "min", "max", "first", "last", "distinct", "variance", "sample_variance"];

pub fn select(flow: &Flow, word: &Ident, input: ParseStream) -> Result<Flow> {
    let mut found = Found { row: &flow.row, aggregates: Vec::new() };
    let mut test = None;
    if word == "having" {
        test = Some(found.extract(tokens::expression(input)?)?);
        expect(input, "select")?;
    }
    let each = tokens::eat_each(input);
    let result = tokens::expression(input)?;
    let (at, mut result) = (result.span(), found.extract(result)?);
    if each {
        result = quote_spanned!(at=> ::qcep::support::collect(#result));
    }
    let option = quote!(::core::option::Option);
    let mut body = match &test {
        Some(test) => quote!(if #test { #option::Some(#result) } else { #option::None }),
        None => result,
    };

    let (summary, windowed, event) = (hidden("summary"), hidden("windowed"), hidden("event"));
    // Outside an aggregate, the event's name means the window's latest event.
    if mention(&body, &flow.row.names()).is_some() || found.aggregates.is_empty() {
        let latest = found.add(quote!(::qcep::aggregate::last(
            ::qcep::support::of_events(&#windowed, |#event| ::core::clone::Clone::clone(#event))
        )));
        let names = flow.row.bind(&quote!((&#latest)), false);
        body = quote!(#names #body);
    }
    if let Some(name) = mention(&body, &[Ident::new("window", at)]) {
        let bounds = quote!(key: #summary.key, start: #summary.start, end: #summary.end);
        body = quote!(let #name = ::qcep::Summary { #bounds, value: () }; #body);
    }

    if found.aggregates.len() > MAX_AGGREGATES {
        return tokens::error(
            word,
            format!("a window can have at most {MAX_AGGREGATES} aggregates"),
        );
    }

    let (keyed, body, aggregates) = (flow.keyed(), units::resolve(body), found.aggregates);
    let window = flow.window.as_ref().map(|window| &window.built);
    let only_passing = test.map(|_| quote!(.filter_map(|#event| #event)));
    let items = each.then(|| quote!(.flat_map(|#event| #event)));
    let (set, select) = (hidden("aggregates"), quote_spanned!(at=> move |#summary| { #body }));
    let call = quote_spanned!(at=> #windowed.select(#set, #select));
    let stream = quote!({
        let #windowed = #keyed.window(#window);
        let #set = (#(#aggregates,)*);
        #call #only_passing #items
    });
    Ok(Flow::new(stream, Row::unnamed()))
}

struct Found<'a> {
    row: &'a Row,
    aggregates: Vec<TokenStream>,
}

impl Found<'_> {
    /// Notes an aggregate, and returns the expression for its value.
    fn add(&mut self, aggregate: TokenStream) -> TokenStream {
        let summary = hidden_at("summary", aggregate.span());
        let at = Index { index: self.aggregates.len() as u32, span: aggregate.span() };
        let value = quote_spanned!(aggregate.span()=> #summary.value.#at);
        self.aggregates.push(aggregate);
        value
    }

    /// Works on tokens, so that it finds calls within other macros too.
    fn extract(&mut self, tokens: TokenStream) -> Result<TokenStream> {
        let (mut done, mut tokens) = (Vec::new(), tokens.into_iter().peekable());
        while let Some(token) = tokens.next() {
            match (&token, tokens.peek()) {
                (TokenTree::Ident(name), Some(TokenTree::Group(arguments)))
                    if arguments.delimiter() == Delimiter::Parenthesis
                        && !continues_path(&done)
                        && let Some(aggregate) = self.call(name, arguments)? =>
                {
                    done.extend(self.add(aggregate));
                    tokens.next();
                }
                (TokenTree::Group(group), _) => {
                    let mut rewritten =
                        Group::new(group.delimiter(), self.extract(group.stream())?);
                    rewritten.set_span(group.span());
                    done.push(rewritten.into());
                }
                _ => done.push(token),
            }
        }
        Ok(done.into_iter().collect())
    }

    fn call(&self, name: &Ident, arguments: &Group) -> Result<Option<TokenStream>> {
        let word = name.to_string();
        let wanted = match word.as_str() {
            "count" => 0,
            "quantile" | "top" | "aggregate" => 2,
            _ if OF_A_VALUE.contains(&word.as_str()) => 1,
            _ => return Ok(None),
        };
        let given = tokens::list(arguments.stream())?;
        let (windowed, at) = (hidden("windowed"), name.span());
        let reader = |value: &Expr| {
            // A name alone is already a reference.
            let borrowed = match super::row::bare_name(value) {
                Some(name) if self.row.names().contains(name) => value.to_token_stream(),
                _ => quote_spanned!(value.span()=> &(#value)),
            };
            let read = self
                .row
                .closure(quote_spanned!(value.span()=> ::core::clone::Clone::clone(#borrowed)));
            quote_spanned!(value.span()=> ::qcep::support::of_events(&#windowed, #read))
        };
        Ok(Some(match &given[..] {
            // `min(a, b)` is an ordinary function.
            [_, _] if word == "min" || word == "max" => return Ok(None),
            _ if given.len() != wanted => {
                let usage = match word.as_str() {
                    "count" => {
                        "`count()` takes nothing; to count some events, sum `u32::from(test)`"
                    }
                    "quantile" => "write `quantile(0.95, value)`",
                    "top" => "write `top(3, value)`",
                    "aggregate" => "write `aggregate(YourAggregate, value)`",
                    _ => &format!("write `{word}(value)`"),
                };
                return tokens::error(quote!(#name #arguments), usage);
            }
            [own, value] if word == "aggregate" => {
                let (own, value) = (units::resolve(own), reader(value));
                quote_spanned!(at=> ::qcep::aggregate::Aggregate::of(#own, #value))
            }
            [settings @ .., value] => {
                let value = reader(value);
                quote_spanned!(at=> ::qcep::aggregate::#name(#(#settings,)* #value))
            }
            [] => quote_spanned!(at=> ::qcep::aggregate::#name()),
        }))
    }
}
