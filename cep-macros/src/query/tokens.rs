//! Reading words and Rust expressions out of a query.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Result, Token};

const BEFORE_OPERAND: &[&str] =
    &["as", "else", "for", "if", "in", "let", "match", "move", "mut", "return", "while"];
const PRIMITIVES: &[&str] = &[
    "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64",
    "u128", "usize",
];

/// Puts parentheses around what `macro_rules!` passed as one expression, where precedence matters.
/// The compiler forgets its own invisible ones once a macro has taken the tokens apart.
pub fn enclose_fragments(tokens: TokenStream) -> TokenStream {
    let (mut done, mut tokens) = (TokenStream::new(), tokens.into_iter().peekable());
    while let Some(mut token) = tokens.next() {
        if let TokenTree::Group(group) = &mut token {
            let (inner, at) = (enclose_fragments(group.stream()), group.span());
            let mut binds_loosely = || match syn::parse2(inner.clone()) {
                Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_)) => true,
                Ok(Expr::Unary(_) | Expr::Reference(_)) => {
                    tokens.peek().is_some_and(|next| is_sign(next, '.'))
                }
                _ => false,
            };
            if group.delimiter() == Delimiter::None && binds_loosely() {
                *group = Group::new(Delimiter::Parenthesis, inner);
                group.set_span(Span::mixed_site().located_at(at));
            } else {
                *group = Group::new(group.delimiter(), inner);
                group.set_span(at);
            }
        }
        done.extend([token]);
    }
    done
}

/// An expression without the parentheses around it.
pub fn peeled(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(outer) => peeled(&outer.expr),
        Expr::Group(outer) => peeled(&outer.expr),
        _ => expression,
    }
}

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

/// Whether a word comes next that cannot continue a Rust expression. No list of clause words is
/// needed for that, so they all stay free for variables and fields.
fn begins_clause(input: ParseStream) -> bool {
    let Some((word, rest)) = input.cursor().ident() else { return false };
    if word != "as" {
        return word != "else" && word != "in";
    }
    // A cast is to a type; anything else after `as` names the event.
    rest.ident().map_or(input.peek2(syn::token::Paren), |(name, rest)| {
        let is_path = rest.punct().is_some_and(|(sign, _)| sign.as_char() == ':');
        let name = name.to_string();
        name.starts_with(char::is_lowercase) && !is_path && !PRIMITIVES.contains(&name.as_str())
    })
}

/// Consumes the `each` of `select each`, but not a variable of that name.
pub fn eat_each(input: ParseStream) -> bool {
    let rest = input.fork();
    let is_word = eat(&rest, "each").is_some()
        && !rest.is_empty()
        && !rest.peek(Token![as])
        && rest.cursor().punct().is_none_or(|(sign, _)| sign.as_char() == '&');
    is_word && eat(input, "each").is_some()
}

/// A Rust expression, up to the next clause or `->`.
pub fn expression(input: ParseStream) -> Result<TokenStream> {
    let (mut tokens, mut complete) = (TokenStream::new(), false);
    while !input.is_empty() && !input.peek(Token![->]) {
        if complete && begins_clause(input) {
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
    if tokens.is_empty() {
        return Err(input.error("expected an expression"));
    }
    Ok(tokens)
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
            let is_block = group.stream().into_iter().any(|token| is_sign(&token, ';'));
            let is_opaque = is_block || group.delimiter() == Delimiter::None;
            return Ok(if is_opaque { group.into_token_stream() } else { group.stream() });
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

/// Expressions with commas between them.
pub fn list(tokens: TokenStream) -> Result<Vec<Expr>> {
    Ok(Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens)?.into_iter().collect())
}

/// The operands of a chain of `&&`.
pub fn conjuncts(tokens: TokenStream) -> Result<Vec<Expr>> {
    fn split(expression: &Expr, parts: &mut Vec<Expr>) -> Result<()> {
        match peeled(expression) {
            Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
                split(&both.left, parts)?;
                split(&both.right, parts)?;
            }
            Expr::Assign(slip) => return error(slip.eq_token, "to compare, write `==`"),
            _ => parts.push(expression.clone()),
        }
        Ok(())
    }
    let mut parts = Vec::new();
    split(&syn::parse2(tokens)?, &mut parts)?;
    Ok(parts)
}

/// The two sides of an `==`.
pub fn equality(expression: &Expr) -> Option<(&Expr, &Expr)> {
    match peeled(expression) {
        Expr::Binary(test) if matches!(test.op, BinOp::Eq(_)) => Some((&test.left, &test.right)),
        _ => None,
    }
}

/// One value, or a tuple of several.
pub fn one_or_tuple(values: &[TokenStream]) -> TokenStream {
    match values {
        [only] => only.clone(),
        _ => quote_spanned!(values.first().span()=> (#(#values),*)),
    }
}

pub fn error<T>(at: impl ToTokens, cause: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, cause))
}
