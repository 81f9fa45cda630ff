//! `query!`: a stream, then clauses, each of which becomes a call of the builder.

mod aggregate;
mod flow;
mod join;
mod pattern;
mod row;
mod steps;
mod tokens;
mod units;
mod variables;
mod window;

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};

use self::flow::Flow;

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let input = tokens::enclose_fragments(input);
    (|input: ParseStream| Flow::parse_all(input)?.finish()).parse2(input).map(variables::share)
}
