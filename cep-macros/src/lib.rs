//! The syntax of qcep: `query!`, `derive(Record)` and `fields!`. They expand to calls of the public
//! builder in `qcep`.

mod label;
mod query;
mod record;

use proc_macro::TokenStream;
use syn::parse_macro_input;
use syn::punctuated::Punctuated;

/// Builds a `Query` from streams, clauses and ordinary Rust expressions.
///
/// Clauses apply from left to right. `docs/queries.md` and `docs/patterns.md` list them all.
#[proc_macro]
pub fn query(input: TokenStream) -> TokenStream {
    query::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets a struct be merged by joins, and with `#[record(time)]` on a field, be timed by it.
///
/// The field may be a `DateTime`, a `SystemTime` or a `Timestamp`. For an integer since 1970, name
/// its unit: `#[record(time = "ms")]`, with `s`, `ms`, `us` or `ns`.
#[proc_macro_derive(Record, attributes(record))]
pub fn derive_record(input: TokenStream) -> TokenStream {
    record::expand(parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Names fields of a record or tuple, for `Query::flat` and `Flat::get`.
#[proc_macro]
pub fn fields(input: TokenStream) -> TokenStream {
    let members =
        parse_macro_input!(input with Punctuated::<syn::Member, syn::Token![,]>::parse_terminated);
    label::list(members.iter()).into()
}
