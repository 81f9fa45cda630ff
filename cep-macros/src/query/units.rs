//! Literals with units: `50ms`, `1.5h`, `100m`.

use proc_macro2::{Group, Literal, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Lit, Result};

use super::tokens::{self, error};

const TIME_UNITS: &str = "`us`, `ms`, `s`, `min`, `h` or `d`";

enum Quantity {
    Micros(f64),
    Meters(f64),
}

fn quantity(literal: &Literal) -> Option<Quantity> {
    let (digits, unit) = match Lit::new(literal.clone()) {
        Lit::Int(whole) => (whole.base10_digits().to_owned(), whole.suffix().to_owned()),
        Lit::Float(real) => (real.base10_digits().to_owned(), real.suffix().to_owned()),
        _ => return None,
    };
    let count: f64 = digits.parse().ok()?;
    Some(match unit.as_str() {
        "us" => Quantity::Micros(count),
        "ms" => Quantity::Micros(count * 1e3),
        "s" => Quantity::Micros(count * 1e6),
        "min" => Quantity::Micros(count * 60e6),
        "h" => Quantity::Micros(count * 3_600e6),
        "d" => Quantity::Micros(count * 86_400e6),
        "m" => Quantity::Meters(count),
        "km" => Quantity::Meters(count * 1e3),
        _ => return None,
    })
}

pub fn has_unit(value: &TokenStream) -> bool {
    syn::parse2(value.clone()).is_ok_and(|literal| quantity(&literal).is_some())
}

/// Replaces every literal with a unit by the value that it stands for.
pub fn resolve(tokens: impl ToTokens) -> TokenStream {
    let each = |token| match &token {
        TokenTree::Group(group) => {
            let mut resolved = Group::new(group.delimiter(), resolve(group.stream()));
            resolved.set_span(group.span());
            resolved.into_token_stream()
        }
        TokenTree::Literal(literal) => match quantity(literal) {
            Some(Quantity::Micros(count)) => {
                let count = count.round() as i64;
                quote_spanned!(literal.span()=> ::qcep::Span::micros(#count))
            }
            Some(Quantity::Meters(count)) => {
                quote_spanned!(literal.span()=> ::qcep::meters(#count))
            }
            None => token.into(),
        },
        _ => token.into(),
    };
    tokens.into_token_stream().into_iter().map(each).collect()
}

/// Checks that an operand is a length of time.
pub fn as_span(value: TokenStream) -> Result<TokenStream> {
    match syn::parse2::<Literal>(value.clone()).map(|literal| quantity(&literal)) {
        Ok(Some(Quantity::Meters(_))) => {
            error(&value, format!("`{value}` is a distance; a time ends in {TIME_UNITS}"))
        }
        Ok(Some(Quantity::Micros(count))) if count < 1.0 => {
            error(value, "a length of time must be at least `1us`")
        }
        Ok(None) if value.to_string().ends_with(char::is_alphabetic) => {
            error(value, format!("unknown unit; a time ends in {TIME_UNITS}"))
        }
        Ok(None) => error(value, format!("a time needs a unit: {TIME_UNITS}")),
        _ => {
            let resolved = resolve(&value);
            Ok(quote_spanned!(value.span()=> ::qcep::IntoSpan::into_span(#resolved)))
        }
    }
}

/// Checks that an operand is a distance.
pub fn as_length(value: TokenStream) -> Result<TokenStream> {
    match syn::parse2::<Literal>(value.clone()).map(|literal| quantity(&literal)) {
        Ok(Some(Quantity::Micros(_))) => {
            error(&value, format!("`{value}` is a time; a distance ends in `m` or `km`"))
        }
        Ok(None) => error(value, "a distance needs a unit: `m` or `km`"),
        _ => {
            let resolved = resolve(&value);
            Ok(quote_spanned!(value.span()=> ::qcep::IntoLength::into_length(#resolved)))
        }
    }
}

pub fn span(input: ParseStream) -> Result<TokenStream> {
    as_span(tokens::operand(input, "a length of time, such as `30s`")?)
}

pub fn length(input: ParseStream) -> Result<TokenStream> {
    as_length(tokens::operand(input, "a distance, such as `100m`")?)
}
