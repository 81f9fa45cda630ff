//! Reading words and Rust expressions out of a query.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{BinOp, Error, Expr, Result, Token};

/// The words that end an expression. Rust has no expression that a name can follow, so they stay
/// free for variables and fields.
const CLAUSES: &[&str] = &[
    "and", "by", "dedup", "demand", "either", "full", "having", "join", "left", "named", "on",
    "or", "process", "select", "silence", "time", "timeouts", "until", "where", "window", "within",
];
const BEFORE_OPERAND: &[&str] =
    &["as", "else", "if", "in", "let", "match", "move", "mut", "return"];

pub fn peek_word(input: ParseStream, word: &str) -> bool {
    input.cursor().ident().is_some_and(|(next, _)| next == word)
}

/// Consumes the word if it comes next.
pub fn eat(input: ParseStream, word: &str) -> Option<Ident> {
    peek_word(input, word).then(|| Ident::parse_any(input).ok())?
}

/// Consumes these words, which must come next.
pub fn expect(input: ParseStream, words: &str) -> Result<()> {
    for word in words.split(' ') {
        eat(input, word).ok_or_else(|| input.error(format!("expected `{words}`")))?;
    }
    Ok(())
}

/// A Rust expression, up to the next clause or `->`.
pub fn expression(input: ParseStream) -> Result<TokenStream> {
    let (mut tokens, mut complete) = (TokenStream::new(), false);
    while !input.is_empty() && !input.peek(Token![->]) {
        if complete && CLAUSES.iter().any(|word| peek_word(input, word)) {
            break;
        }
        let token: TokenTree = input.parse()?;
        complete = match &token {
            TokenTree::Ident(word) => !BEFORE_OPERAND.iter().any(|before| word == before),
            TokenTree::Punct(sign) => sign.as_char() == '?',
            _ => true,
        };
        tokens.extend([token]);
    }
    if tokens.is_empty() { Err(input.error("expected an expression")) } else { Ok(tokens) }
}

/// A literal, a group, or a name with its paths, fields and calls.
pub fn operand(input: ParseStream, wanted: &str) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    if input.peek(Token![&]) {
        input.parse::<Token![&]>()?;
    }
    match input.cursor().token_tree() {
        Some((TokenTree::Punct(_), _)) | None => {
            return Err(input.error(format!("expected {wanted}")));
        }
        Some((TokenTree::Group(group), _)) if group.delimiter() != Delimiter::Bracket => {
            input.parse::<TokenTree>()?;
            let mut inner = Group::new(Delimiter::None, group.stream());
            inner.set_span(group.span());
            let is_block = group.stream().into_iter().any(|token| is_sign(&token, ';'));
            return Ok(if is_block { group } else { inner }.into_token_stream());
        }
        Some(_) => tokens.extend([input.parse::<TokenTree>()?]),
    }
    loop {
        let length = match () {
            () if input.peek(Token![::]) => 3,
            () if input.peek(Token![.]) && !input.peek(Token![..]) => 2,
            () if input.peek(syn::token::Paren) || input.peek(syn::token::Bracket) => 1,
            () => return Ok(tokens),
        };
        for _ in 0..length {
            tokens.extend([input.parse::<TokenTree>()?]);
        }
    }
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

/// Whether the name after these tokens is a field, a method or the end of a path.
pub fn continues_path(before: &[TokenTree]) -> bool {
    let joins = |token: &TokenTree, sign| matches!(token, TokenTree::Punct(it) if it.as_char() == sign && it.spacing() == Spacing::Joint);
    match before {
        [.., first, last] if is_sign(last, '.') => !joins(first, '.'),
        [.., first, last] => joins(first, ':') && is_sign(last, ':'),
        _ => false,
    }
}

/// The first use of one of these names as a variable.
pub fn mention(tokens: &TokenStream, names: &[Ident]) -> Option<Ident> {
    let tokens: Vec<_> = tokens.clone().into_iter().collect();
    tokens.iter().enumerate().find_map(|(at, token)| match token {
        TokenTree::Group(group) => mention(&group.stream(), names),
        TokenTree::Ident(name) if names.contains(name) && !continues_path(&tokens[..at]) => {
            let labels_field = tokens.get(at + 1).is_some_and(|next| is_sign(next, ':'));
            (!labels_field).then(|| name.clone())
        }
        // A format string can capture a variable.
        TokenTree::Literal(text) => {
            let text = text.to_string();
            let captures = |name: &&Ident| {
                ["}", ":"].iter().any(|end| text.contains(&format!("{{{name}{end}")))
            };
            names.iter().find(captures).cloned()
        }
        _ => None,
    })
}

/// The operands of a chain of `&&`.
pub fn conjuncts(tokens: TokenStream) -> Result<Vec<Expr>> {
    fn split(expression: Expr, parts: &mut Vec<Expr>) {
        match expression {
            Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
                split(*both.left, parts);
                split(*both.right, parts);
            }
            other => parts.push(other),
        }
    }
    let mut parts = Vec::new();
    split(syn::parse2(tokens)?, &mut parts);
    Ok(parts)
}

/// The two sides of an `==`.
pub fn equality(expression: &Expr) -> Option<(&Expr, &Expr)> {
    match expression {
        Expr::Binary(test) if matches!(test.op, BinOp::Eq(_)) => Some((&test.left, &test.right)),
        _ => None,
    }
}

/// One value, or a tuple of several.
pub fn one_or_tuple(values: &[TokenStream]) -> TokenStream {
    match values {
        [only] => only.clone(),
        _ => quote!((#(#values),*)),
    }
}

pub fn error<T>(at: impl ToTokens, cause: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, cause))
}
