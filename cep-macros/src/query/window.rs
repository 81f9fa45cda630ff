//! What follows the word `window`.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Result;
use syn::parse::ParseStream;
use syn::spanned::Spanned;

use super::tokens::{eat, operand, peek_word};
use super::units;

pub fn parse(input: ParseStream) -> Result<TokenStream> {
    if peek_word(input, "days") && input.peek2(syn::Token![in]) {
        let _ = (eat(input, "days"), eat(input, "in"));
        let zone = operand(input, "a time zone")?;
        return Ok(quote_spanned!(zone.span()=> ::qcep::window::days(#zone)));
    }
    let size = operand(input, "the window's size, such as `30s` or `10 events`")?;
    let at = size.span();
    if eat(input, "events").is_some() {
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
        return Ok(window);
    }
    let length = units::as_span(size)?;
    if eat(input, "every").is_some() {
        let hop = units::span(input)?;
        return Ok(quote_spanned!(at=> ::qcep::window::hopping(#length, #hop)));
    }
    match ["sliding", "tumbling", "session"].iter().find_map(|kind| eat(input, kind)) {
        Some(kind) => Ok(quote_spanned!(kind.span()=> ::qcep::window::#kind(#length))),
        None => Err(input.error("expected `sliding`, `tumbling`, `session`, or `every` and a hop")),
    }
}
