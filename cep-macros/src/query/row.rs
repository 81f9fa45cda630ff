//! The names by which expressions refer to the current event.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Expr, Index, Member, Pat};

use super::steps::Mode;
use super::{tokens, units, variables};
use crate::label;

/// A variable of the macro's own, which the user's code cannot see.
pub fn hidden(name: &str) -> Ident {
    hidden_at(name, Span::call_site())
}

/// The same variable, placed so that errors about it point at the user's token.
pub fn hidden_at(name: &str, at: Span) -> Ident {
    Ident::new(&format!("qcep_{name}"), Span::mixed_site().located_at(at))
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

    fn pattern(&self) -> Option<Pat> {
        let Self::Named(pattern) = self else { return None };
        Pat::parse_single.parse2(pattern.clone()).ok()
    }

    /// The field of the event that a key is, if it is no more than that.
    pub fn field_of(&self, key: &Expr) -> Option<Member> {
        let is = |part: &Pat, name: &Expr| matches!(part, Pat::Ident(part) if Some(&part.ident) == bare_name(name));
        match (self.pattern()?, tokens::peeled(key)) {
            (whole, Expr::Field(access)) => is(&whole, &access.base).then(|| access.member.clone()),
            (Pat::Tuple(parts), _) => {
                parts.elems.iter().position(|it| is(it, key)).map(Member::from)
            }
            _ => bare_name(key).cloned().map(Member::Named),
        }
    }

    /// Where a bare field name is looked up: in the event, or in a join's leftmost side.
    fn leftmost(&self, event: TokenStream) -> TokenStream {
        match self {
            Self::Pair([(left, false), _], _) => left.leftmost(quote!(#event.0)),
            _ => event,
        }
    }

    pub fn names(&self) -> Vec<Ident> {
        match self {
            Self::Named(_) => self.pattern().as_ref().map(variables::bound_by).unwrap_or_default(),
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
    pub fn key(&self, parts: &[Expr]) -> TokenStream {
        self.key_through(parts, |at| quote_spanned!(at=> ::qcep::support::key))
    }

    /// Like [`key`](Self::key), for one whose type is checked by comparing it with another's.
    pub fn further_key(&self, parts: &[Expr]) -> TokenStream {
        self.key_through(parts, |at| quote_spanned!(at=> ::core::clone::Clone::clone))
    }

    fn key_through(&self, parts: &[Expr], copy: fn(Span) -> TokenStream) -> TokenStream {
        let names = self.names();
        let owned = |part: &Expr| {
            let (at, copy) = (part.span(), copy(part.span()));
            let event = self.leftmost(hidden_at("event", at).into_token_stream());
            // The parentheses give the operand one span, the user's, for errors to point at.
            match bare_name(part) {
                Some(name) if names.contains(name) => quote_spanned!(at=> #copy(#name)),
                Some(field) => quote_spanned!(at=> #copy(&(#event.#field))),
                None => quote_spanned!(at=> #copy(&(#part))),
            }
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
        Expr::Group(fragment) => bare_name(&fragment.expr),
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}
