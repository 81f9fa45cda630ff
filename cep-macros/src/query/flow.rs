//! A query as far as it has been read, and the clauses that need no more than that.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{LitStr, Pat, Result, Token, parenthesized};

use super::row::{Row, hidden};
use super::tokens::{self, eat, error, expect, peek_word};
use super::window::Window;
use super::{aggregate, join, pattern, units};

pub struct Flow {
    /// A `Query`, or whatever stream the user named.
    stream: TokenStream,
    pub row: Row,
    /// A closure for the key, and whether time is kept per key.
    key: Option<(TokenStream, bool)>,
    pub window: Option<Window>,
    /// A join builder that `where` and `select` can still become part of.
    open_join: Option<TokenStream>,
}

impl Flow {
    pub fn new(stream: TokenStream, row: Row) -> Self {
        Self { stream, row, key: None, window: None, open_join: None }
    }

    pub fn from_join(builder: TokenStream, row: Row) -> Self {
        let pairs = quote!(#builder.pairs());
        Self { open_join: Some(builder), ..Self::new(pairs, row) }
    }

    pub fn parse_all(input: ParseStream) -> Result<Self> {
        Self::parse_until(input, &[])
    }

    /// Reads a stream and its clauses, up to one of these words.
    pub fn parse_until(input: ParseStream, ends: &[&str]) -> Result<Self> {
        let mut flow = Self::parse_stream(input)?;
        while !input.is_empty() && !ends.iter().any(|word| peek_word(input, word)) {
            flow = flow.clause(input)?;
        }
        Ok(flow)
    }

    /// Reads the right side of a join, which ends with its window: later clauses are the join's.
    pub fn parse_windowed(input: ParseStream) -> Result<Self> {
        let is_enclosed = input.peek(syn::token::Paren);
        let mut flow = Self::parse_stream(input)?;
        loop {
            let goes_on = match flow.window {
                None => !input.is_empty() && !peek_word(input, "on"),
                Some(_) => input.peek(Token![as]) || (!is_enclosed && peek_word(input, "demand")),
            };
            if !goes_on {
                return Ok(flow);
            }
            flow = flow.clause(input)?;
        }
    }

    pub fn parse_stream(input: ParseStream) -> Result<Self> {
        if input.peek(syn::token::Paren) {
            let inner;
            parenthesized!(inner in input);
            return Self::parse_all(&inner);
        }
        if pattern::comes_next(input) {
            return pattern::parse(input);
        }
        let stream = tokens::operand(input, "a stream")?;
        let row = match syn::parse2::<Ident>(stream.clone()) {
            Ok(name) if name.to_string().starts_with(char::is_lowercase) => {
                Row::Named(name.into_token_stream())
            }
            _ => Row::unnamed(),
        };
        Ok(Self::new(stream, row))
    }

    /// The stream as a `Query`, whatever `by` and `window` have been said.
    pub fn query(&self) -> TokenStream {
        let stream = &self.stream;
        quote_spanned!(stream.span()=> ::qcep::support::Stream::query(&#stream))
    }

    /// The stream as a `Keyed`.
    pub fn keyed(&self) -> TokenStream {
        let (stream, query) = (&self.stream, self.query());
        match &self.key {
            Some((key, false)) => quote_spanned!(key.span()=> #query.by(#key)),
            Some((key, true)) => quote_spanned!(key.span()=> #query.by(#key).time_per_key()),
            None => quote_spanned!(stream.span()=> ::qcep::Grouped::grouped(&#stream)),
        }
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// Fails if a `window` still waits for what it is for.
    pub fn no_window(&self) -> Result<()> {
        let cause = "this window needs a `select` with an aggregate, or a `join`, after it";
        self.window.as_ref().map_or(Ok(()), |window| error(&window.word, cause))
    }

    /// Fails if a `by` or a `window` still waits for what it is for.
    fn settled(&self) -> Result<()> {
        self.no_window()?;
        let cause = "this key needs a `window`, `join`, `dedup`, `silence` or `process` after it";
        self.key.as_ref().map_or(Ok(()), |(key, _)| error(key, cause))
    }

    pub fn finish(self) -> Result<TokenStream> {
        self.settled()?;
        let (query, event) = (self.query(), hidden("event").into_token_stream());
        Ok(match self.row.flatten(&event) {
            Some(flat) => quote!(#query.map(|#event| #flat)),
            None => query,
        })
    }

    fn then(self, call: TokenStream) -> Self {
        let query = self.query();
        Self { stream: quote!(#query #call), open_join: None, ..self }
    }

    fn clause(mut self, input: ParseStream) -> Result<Self> {
        let expected = "expected a clause: `as`, `where`, `select`, `by`, `window`, `join`, `or`, \
                        `either`, `and`, `dedup`, `silence`, `process`, `demand` or `named`";
        let word = Ident::parse_any(input).map_err(|at| syn::Error::new(at.span(), expected))?;
        Ok(match word.to_string().as_str() {
            "as" => {
                self.row = Row::Named(Pat::parse_single(input)?.into_token_stream());
                Self { open_join: None, ..self }
            }
            "where" => self.filter(&word, tokens::expression(input)?)?,
            "select" | "having" if self.window.is_some() => aggregate::select(&self, &word, input)?,
            "select" => self.select(input)?,
            "having" => {
                return error(word, "`having` tests a window's aggregates; here use `where`");
            }
            "by" => {
                let key = self.row.key(&tokens::list(tokens::expression(input)?)?);
                Self { key: Some((key, time_per_key(input)?)), open_join: None, ..self }
            }
            "window" => {
                self.no_window()?;
                Self { window: Some(Window::parse(word, input)?), open_join: None, ..self }
            }
            "demand" => {
                let demand = demand(input)?;
                self.then(quote!(.demand(#demand)))
            }
            "named" => {
                let name: LitStr = input.parse()?;
                self.then(quote!(.named(#name)))
            }
            "or" | "either" => {
                self.settled()?;
                let other = Self::parse_stream(input)?.finish()?;
                let same_events = word == "or" && !matches!(self.row, Row::Pair(_, Some(_)));
                let row = if same_events { self.row.clone() } else { Row::unnamed() };
                let query = self.finish()?;
                let stream = if word == "or" {
                    quote_spanned!(other.span()=> ::qcep::support::or(&#query, #other))
                } else {
                    quote_spanned!(other.span()=> #query.either(#other))
                };
                Self::new(stream, row)
            }
            "join" | "left" | "full" => join::parse(self, &word, input)?,
            "and" => join::parse_and(self, input)?,
            "dedup" | "silence" => {
                self.no_window()?;
                expect(input, if word == "dedup" { "within" } else { "for" })?;
                let (keyed, span) = (self.keyed(), units::span(input)?);
                Self::new(quote!(#keyed.#word(#span)), self.row)
            }
            "process" => {
                self.no_window()?;
                let (keyed, process) = (self.keyed(), units::resolve(tokens::expression(input)?));
                Self::new(quote!(#keyed.#word(#process)), Row::unnamed())
            }
            _ => return error(word, expected),
        })
    }

    fn filter(self, word: &Ident, test: TokenStream) -> Result<Self> {
        if self.window.is_some() {
            return error(
                word,
                "`where` goes before `window`; to test its aggregates, use `having`",
            );
        }
        if let (Some(builder), Row::Pair([(_, false), (_, false)], _)) =
            (&self.open_join, &self.row)
        {
            let test = join::closure(&self.row, test, false);
            return Ok(Self::from_join(quote!(#builder.on(#test)), self.row));
        }
        let test = self.row.closure(test);
        Ok(self.then(quote!(.filter(#test))))
    }

    fn select(self, input: ParseStream) -> Result<Self> {
        self.settled()?;
        let each = tokens::eat_each(input);
        let result = tokens::expression(input)?;
        let (query, at) = (self.query(), result.span());
        let stream = match &self.open_join {
            Some(builder) if !each => {
                let select = join::closure(&self.row, result, true);
                quote_spanned!(at=> #builder.select(#select))
            }
            _ => {
                let (event, result) = (hidden("event"), units::resolve(result));
                let names = self.row.bind(&quote!((&#event)), false);
                if each {
                    // Collected, as the items may borrow from the event.
                    let items = quote_spanned!(at=> ::qcep::support::collect(#result));
                    quote_spanned!(at=> #query.flat_map(move |#event| { #names #items }))
                } else {
                    quote_spanned!(at=> #query.map(move |#event| { #names #result }))
                }
            }
        };
        Ok(Self::new(stream, Row::unnamed()))
    }
}

pub fn time_per_key(input: ParseStream) -> Result<bool> {
    eat(input, "time").map_or(Ok(false), |_| expect(input, "per key").map(|()| true))
}

fn demand(input: ParseStream) -> Result<TokenStream> {
    expect(input, "latency")?;
    input.parse::<Token![<]>()?;
    let bound = units::span(input)?;
    let mut demand = quote!(::qcep::Demand::latency_below(#bound));
    if eat(input, "when").is_some() {
        expect(input, "proximity within")?;
        let distance = units::length(input)?;
        demand.extend(quote!(.when_within(#distance)));
    }
    Ok(demand)
}
