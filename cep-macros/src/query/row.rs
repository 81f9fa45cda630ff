//! The names by which expressions refer to the current event.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Index, Member, Result, Token};

use super::steps::Mode;
use super::{tokens, units};
use crate::label;

/// A variable of the macro's own, which the user's code cannot see.
pub fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

#[derive(Clone)]
pub enum Row {
    /// A Rust pattern for the whole event.
    Named(TokenStream),
    /// Two sides, each with whether it is an `Option`.
    Pair([(Box<Row>, bool); 2], Option<Merging>),
    /// A pattern's captures.
    Captures(Vec<(Ident, Mode)>),
}

/// How an inner join's pair becomes one record.
#[derive(Clone)]
pub struct Merging {
    /// The right side's fields that repeat a key.
    pub dropped: Vec<Member>,
}

impl Row {
    pub fn unnamed() -> Self {
        Self::Named(quote!(_))
    }

    pub fn names(&self) -> Vec<Ident> {
        fn idents(tokens: TokenStream) -> Vec<Ident> {
            let each = |token| match token {
                TokenTree::Ident(name) if name != "_" => vec![name],
                TokenTree::Group(group) => idents(group.stream()),
                _ => Vec::new(),
            };
            tokens.into_iter().flat_map(each).collect()
        }
        match self {
            Self::Named(pattern) => idents(pattern.clone()),
            Self::Pair(sides, _) => sides.iter().flat_map(|(side, _)| side.names()).collect(),
            Self::Captures(captures) => captures.iter().map(|(name, _)| name.clone()).collect(),
        }
    }

    /// Statements that bind the names, given a reference to the event, or an `Option` of one.
    pub fn bind(&self, event: &TokenStream, optional: bool) -> TokenStream {
        let whole = hidden("whole");
        let part = |at: usize, view: Option<TokenStream>, flattens: bool| {
            let at = Index::from(at);
            let read = |from: &dyn ToTokens| match &view {
                Some(view) => quote!(#from.#at.#view()),
                None => quote!((&#from.#at)),
            };
            let inner = read(&whole);
            match (optional, flattens) {
                (false, _) => read(event),
                (true, false) => quote!(#event.map(|#whole| #inner)),
                (true, true) => quote!(#event.and_then(|#whole| #inner)),
            }
        };
        match self {
            Self::Named(pattern) => {
                quote!(#[allow(unused_variables, unused_parens)] let #pattern = #event;)
            }
            Self::Pair(sides, _) => (sides.iter().enumerate())
                .map(|(at, (side, maybe))| {
                    side.bind(&part(at, maybe.then(|| quote!(as_ref)), *maybe), optional || *maybe)
                })
                .collect(),
            Self::Captures(captures) => (captures.iter().enumerate())
                .map(|(at, (name, mode))| {
                    let value = match mode {
                        Mode::Maybe => part(at, Some(quote!(as_ref)), true),
                        Mode::Many => part(at, Some(quote!(as_slice)), false),
                        _ => part(at, None, false),
                    };
                    quote!(#[allow(unused_variables)] let #name = #value;)
                })
                .collect(),
        }
    }

    /// A closure from a reference to the event to an expression.
    pub fn closure(&self, body: impl ToTokens) -> TokenStream {
        let (event, at) = (hidden("event").into_token_stream(), body.span());
        let (names, body) = (self.bind(&event, false), units::resolve(body));
        quote_spanned!(at=> move |#event| { #names #body })
    }

    /// A closure for the key that a list of expressions or bare field names gives.
    pub fn key(&self, parts: TokenStream) -> Result<TokenStream> {
        let parts = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(parts)?;
        Ok(self.key_of(&parts.into_iter().collect::<Vec<_>>()))
    }

    pub fn key_of(&self, parts: &[Expr]) -> TokenStream {
        let (event, names) = (hidden("event"), self.names());
        let owned = |part: &Expr| match bare_name(part).filter(|name| !names.contains(name)) {
            Some(field) => {
                quote_spanned!(part.span()=> ::core::clone::Clone::clone(&#event.#field))
            }
            None if bare_name(part).is_some() => {
                quote_spanned!(part.span()=> ::core::clone::Clone::clone(#part))
            }
            None => quote_spanned!(part.span()=> ::core::clone::Clone::clone(&(#part))),
        };
        self.closure(tokens::one_or_tuple(&parts.iter().map(owned).collect::<Vec<_>>()))
    }

    /// The flat record of an owned event, where this row is made of inner joins.
    pub fn flatten(&self, event: &TokenStream) -> Option<TokenStream> {
        let Self::Pair([(left, _), (right, _)], Some(Merging { dropped })) = self else {
            return None;
        };
        let side = |row: &Self, part: TokenStream| row.flatten(&part).unwrap_or(part);
        let (left, right) = (side(left, quote!(#event.0)), side(right, quote!(#event.1)));
        let by_position = dropped.iter().any(|field| matches!(field, Member::Unnamed(_)));
        let merge = if by_position { quote!(merge_tuples) } else { quote!(merge) };
        let dropped = label::list(dropped.iter());
        Some(quote!(::qcep::support::#merge(#left, #right, #dropped)))
    }
}

pub fn bare_name(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}
