//! What follows the word `window`.

use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use syn::Result;
use syn::parse::ParseStream;
use syn::spanned::Spanned;

use super::tokens::{eat, error, operand, peek_word};
use super::units;

pub struct Window {
    /// The word `window`.
    pub word: Ident,
    /// The builder's value for it.
    pub built: TokenStream,
    kind: Kind,
}

enum Kind {
    Time,
    Count,
    AggregateOnly,
}

impl Window {
    pub fn parse(word: Ident, input: ParseStream) -> Result<Self> {
        form(input).map(|(built, kind)| Self { word, built, kind })
    }

    /// Fails unless a side of a join can have this window. The builder's own errors for that would
    /// point at the whole query.
    pub fn check_joins(&self, keeps_unmatched: bool) -> Result<()> {
        match self.kind {
            Kind::AggregateOnly => {
                error(&self.word, "a join needs a `sliding` or `tumbling` window")
            }
            Kind::Count if keeps_unmatched => error(
                &self.word,
                "a side that keeps its unmatched events needs a window by time, such as `30s sliding`",
            ),
            _ => Ok(()),
        }
    }
}

fn form(input: ParseStream) -> Result<(TokenStream, Kind)> {
    if peek_word(input, "days") && input.peek2(syn::Token![in]) {
        let _ = (eat(input, "days"), eat(input, "in"));
        let zone = operand(input, "a time zone")?;
        return Ok((
            quote_spanned!(zone.span()=> ::qcep::window::days(#zone)),
            Kind::AggregateOnly,
        ));
    }
    let size = operand(input, "the window's size, such as `30s` or `10 events`")?;
    let at = size.span();
    if eat(input, "events").is_some() {
        if units::has_unit(&size) {
            return error(size, "a number of events has no unit; for a time, leave out `events`");
        }
        let mut window = if eat(input, "sliding").is_some() {
            quote_spanned!(at=> ::qcep::window::last(#size))
        } else if eat(input, "tumbling").is_some() {
            quote_spanned!(at=> ::qcep::window::every(#size))
        } else {
            return Err(input.error("expected `sliding` or `tumbling`"));
        };
        if eat(input, "expiring").is_some() {
            let after = units::span(input)?;
            window.extend(quote_spanned!(at=> .expiring(#after)));
        }
        return Ok((window, Kind::Count));
    }
    let length = units::as_span(size)?;
    if eat(input, "every").is_some() {
        let hop = units::span(input)?;
        return Ok((
            quote_spanned!(at=> ::qcep::window::hopping(#length, #hop)),
            Kind::AggregateOnly,
        ));
    }
    match ["sliding", "tumbling", "session"].iter().find_map(|kind| eat(input, kind)) {
        Some(name) => {
            let kind = if name == "session" { Kind::AggregateOnly } else { Kind::Time };
            Ok((quote_spanned!(name.span()=> ::qcep::window::#name(#length)), kind))
        }
        None => Err(input.error("expected `sliding`, `tumbling`, `session`, or `every` and a hop")),
    }
}
