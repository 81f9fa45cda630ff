//! `join` and `and`: their `on` condition is taken apart into keys, a distance and the rest.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Result};

use super::flow::Flow;
use super::row::{Merging, Row, bare_name, hidden, hidden_at};
use super::tokens::{self, eat, error, expect, mention, peek_word};
use super::units;

#[derive(Default)]
struct Condition {
    keys: [Vec<Expr>; 2],
    /// The distance, and each side's position.
    near: Option<(TokenStream, [Expr; 2])>,
    rest: Vec<Expr>,
}

impl Condition {
    fn parse(input: ParseStream, sides: [&Flow; 2]) -> Result<Self> {
        let names = sides.map(|side| side.row.names());
        if let Some(twice) = names[1].iter().find(|name| names[0].contains(name)) {
            return error(twice, format!("both sides are called `{twice}`: rename one with `as`"));
        }
        let mut condition = Self::default();
        if eat(input, "on").is_none() {
            return Ok(condition);
        }
        let side_of = |operand: &Expr| match names
            .each_ref()
            .map(|names| mention(&operand.to_token_stream(), names))
        {
            [Some(_), None] => Some(0),
            [None, Some(_)] => Some(1),
            _ => None,
        };
        let one_of_each = |(a, b): (&Expr, &Expr)| match (side_of(a)?, side_of(b)?) {
            (0, 1) => Some([a.clone(), b.clone()]),
            (1, 0) => Some([b.clone(), a.clone()]),
            _ => None,
        };
        for part in tokens::conjuncts(tokens::expression(input)?)? {
            let shared_field = bare_name(&part).map(|_| [part.clone(), part.clone()]);
            if let Some(keys) = shared_field.or_else(|| one_of_each(tokens::equality(&part)?)) {
                condition.keys.iter_mut().zip(keys).for_each(|(side, key)| side.push(key));
            } else if let Some((positions, limit)) = distance(&part) {
                let Some(positions) = one_of_each(positions).filter(|_| condition.near.is_none())
                else {
                    return error(
                        part,
                        "a join has one `distance`, between a position of each side",
                    );
                };
                condition.near = Some((units::as_length(limit.to_token_stream())?, positions));
            } else {
                condition.rest.push(part);
            }
        }
        Ok(condition)
    }

    /// Statements that bind `left` and `right` to the keyed streams.
    fn keyed(&self, [left, right]: [&Flow; 2]) -> Result<TokenStream> {
        let (left_name, right_name) = (hidden("left"), hidden("right"));
        let Some(first_key) = self.keys[1].first() else {
            let (left, right) = (left.keyed(), right.keyed());
            return Ok(quote!(let (#left_name, #right_name) = (#left, #right);));
        };
        if left.has_key() || right.has_key() {
            return error(first_key, "give the keys either here or with `by` on both sides");
        }
        let (left_query, left_key) = (left.query(), left.row.key(&self.keys[0]));
        let (right_query, right_key) = (right.query(), right.row.further_key(&self.keys[1]));
        let left = quote_spanned!(left_key.span()=> #left_query.by(#left_key));
        let like = hidden_at("left", first_key.span());
        let right = quote_spanned!(first_key.span()=> ::qcep::support::by_like(&(#like), &#right_query, #right_key));
        Ok(quote!(let #left_name = #left; let #right_name = #right;))
    }

    fn keys_only(&self, clause: &str) -> Result<()> {
        let extra = self.rest.first().or(self.near.as_ref().map(|(_, positions)| &positions[0]));
        extra.map_or(Ok(()), |part| error(part, format!("`{clause}` pairs by equal keys only")))
    }

    /// The right side's fields that only repeat the left side's key.
    fn merging(&self, right: &Row) -> Merging {
        let mut dropped = Vec::new();
        for field in self.keys[1].iter().filter_map(|key| right.field_of(key)) {
            if !dropped.contains(&field) {
                dropped.push(field);
            }
        }
        Merging { dropped }
    }
}

/// The positions and the limit of `distance(a, b) < limit`.
fn distance(test: &Expr) -> Option<((&Expr, &Expr), &Expr)> {
    let Expr::Binary(less) = tokens::peeled(test) else { return None };
    let Expr::Call(call) = &*less.left else { return None };
    let is_it = matches!(less.op, BinOp::Lt(_)) && bare_name(&call.func)? == "distance";
    (is_it && call.args.len() == 2).then(|| ((&call.args[0], &call.args[1]), &*less.right))
}

/// A closure from both sides of a pair. In a join's own test neither side is missing.
pub fn closure(row: &Row, body: TokenStream, may_be_missing: bool) -> TokenStream {
    let Row::Pair(sides, _) = row else { unreachable!("a join's row is a pair") };
    let (at, arguments) = (body.span(), [hidden("left"), hidden("right")]);
    let names = sides.iter().zip(&arguments).map(|((side, optional), argument)| {
        side.bind(&argument.to_token_stream(), *optional && may_be_missing)
    });
    let body = units::resolve(body);
    quote_spanned!(at=> move |#(#arguments),*| { #(#names)* #body })
}

fn pair(left: Flow, right: Flow, optional: [bool; 2], merging: Option<Merging>) -> Row {
    Row::Pair([(left.row.into(), optional[0]), (right.row.into(), optional[1])], merging)
}

/// Reads what follows `join`, `left` or `full`.
pub fn parse(left: Flow, word: &Ident, input: ParseStream) -> Result<Flow> {
    if word != "join" {
        expect(input, "join")?;
    }
    let optional = [word == "full", word != "join"];
    let rest = input.fork();
    let is_word = eat(&rest, "latest").is_some()
        && !rest.peek(syn::Token![.])
        && !["as", "by", "where", "window"].iter().any(|clause| peek_word(&rest, clause));
    if is_word {
        return parse_latest(left, word, input);
    }
    let right = Flow::parse_windowed(input)?;
    let condition = Condition::parse(input, [&left, &right])?;
    let (Some(left_window), Some(right_window)) = (&left.window, &right.window) else {
        let side = if left.window.is_none() { "left" } else { "right" };
        let cause =
            format!("the {side} side of this join needs a bound, such as `window 30s sliding`");
        return error(word, cause);
    };

    left_window.check_joins(word != "join")?;
    right_window.check_joins(word == "full")?;
    let (left_window, right_window) = (&left_window.built, &right_window.built);

    let keyed = condition.keyed([&left, &right])?;
    let method = if word == "join" {
        word.clone()
    } else {
        quote::format_ident!("{word}_join", span = word.span())
    };
    let (left_name, right_name) = (hidden("left"), hidden("right"));
    let right_side = quote_spanned!(right_window.span()=> #right_name.window(#right_window));
    let mut builder = quote!({ #keyed #left_name.window(#left_window).#method(#right_side) });
    if let Some((limit, [here, there])) = &condition.near {
        let at = |row: &Row, place: &Expr| {
            row.closure(quote_spanned!(place.span()=> ::qcep::support::position(#place)))
        };
        let (here, there) = (at(&left.row, here), at(&right.row, there));
        builder.extend(quote!(.within(#limit, #here, #there)));
    }
    let merging = (word == "join").then(|| condition.merging(&right.row));
    let row = pair(left, right, optional, merging);
    if let rest @ [_, ..] = &condition.rest[..] {
        let test = closure(&row, quote!(#(#rest)&&*), false);
        builder.extend(quote!(.on(#test)));
    }
    Ok(Flow::from_join(quote!(::core::convert::identity(#builder)), row))
}

fn parse_latest(left: Flow, word: &Ident, input: ParseStream) -> Result<Flow> {
    expect(input, "latest")?;
    if word == "full" {
        return error(word, "write `join latest` or `left join latest`");
    }
    let right = Flow::parse_until(input, &["on", "within", "select"])?;
    let (keyed, condition) = keyed_without_windows(input, [&left, &right], "join latest")?;
    let (left_name, right_name, event) = (hidden("left"), hidden("right"), hidden("event"));
    let mut stream = match eat(input, "within").map(|_| units::span(input)).transpose()? {
        Some(age) => quote!(#left_name.with_latest_within(#right_name, #age)),
        None => quote!(#left_name.with_latest(#right_name)),
    };
    let inner = word == "join";
    if inner {
        stream.extend(
            quote!(.filter_map(|#event| ::core::option::Option::Some(#event.0).zip(#event.1))),
        );
    }
    let merging = inner.then(|| condition.merging(&right.row));
    let row = pair(left, right, [false, !inner], merging);
    Ok(Flow::new(quote!({ #keyed #stream }), row))
}

/// Reads what follows `and`.
pub fn parse_and(left: Flow, input: ParseStream) -> Result<Flow> {
    let right = Flow::parse_until(input, &["on", "within", "select"])?;
    let (keyed, _) = keyed_without_windows(input, [&left, &right], "and")?;
    if eat(input, "within").is_none() {
        return Err(input.error("`and` needs a bound, such as `within 10s`"));
    }
    let (left_name, right_name, within) = (hidden("left"), hidden("right"), units::span(input)?);
    let stream = quote!({ #keyed #left_name.and(#right_name, #within) });
    Ok(Flow::new(stream, pair(left, right, [false; 2], None)))
}

fn keyed_without_windows(
    input: ParseStream,
    sides: [&Flow; 2],
    clause: &str,
) -> Result<(TokenStream, Condition)> {
    if let Some(window) = sides.iter().find_map(|side| side.window.as_ref()) {
        return error(&window.word, format!("`{clause}` takes no window; bound it with `within`"));
    }
    let condition = Condition::parse(input, sides)?;
    condition.keys_only(clause)?;
    Ok((condition.keyed(sides)?, condition))
}
