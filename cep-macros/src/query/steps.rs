//! The steps between a pattern's braces.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Result, Token, braced, parenthesized};

use super::flow::Flow;
use super::row::{Row, bare_name, hidden, hidden_at};
use super::tokens::{self, eat, error, mention};
use super::units;

const MAX_STEPS: usize = 16;

/// Mirrors the builder's modes, to know each capture's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    One,
    Joint,
    Maybe,
    Many,
    Unkept,
}

impl Mode {
    fn optional(self) -> Self {
        if matches!(self, Self::One | Self::Joint) { Self::Maybe } else { self }
    }

    fn joint(self) -> Self {
        if self == Self::One { Self::Joint } else { self }
    }
}

enum Times {
    Optional,
    Range(TokenStream),
}

enum Item {
    Step(Box<Step>),
    Sequence(Vec<Item>),
    Group(Box<Item>, Times),
    Either(Box<[Item; 2]>),
    Both(Box<[Item; 2]>),
}

impl Item {
    fn repeats(&self) -> bool {
        match self {
            Self::Step(step) => step.times.is_some(),
            other => matches!(other, Self::Group(..)),
        }
    }
}

struct Step {
    method: &'static str,
    name: Ident,
    stream: TokenStream,
    times: Option<Times>,
    key: Option<TokenStream>,
    condition: Option<TokenStream>,
}

struct Capture {
    name: Ident,
    mode: Mode,
    /// Whether it is sure to have its event when the step being expanded is tried.
    certain: bool,
}

pub struct Steps {
    key: Vec<Expr>,
    time_per_key: bool,
    /// Each different keyed stream, once: what tells it from the others, and its expression.
    streams: Vec<(String, TokenStream)>,
    captures: Vec<Capture>,
}

fn sequence(input: ParseStream) -> Result<Item> {
    let mut items = Vec::new();
    loop {
        items.push(either(input)?);
        if let Some(word) = eat(input, "until") {
            if !items.last().is_some_and(Item::repeats) {
                return error(
                    word,
                    "`until` ends a repetition, such as `b: bids+ until c: closes`",
                );
            }
            items.push(step(input, "until")?);
        }
        if input.is_empty() {
            return Ok(Item::Sequence(items));
        }
        if input.parse::<Option<Token![->]>>()?.is_none() {
            return Err(input.error("expected `->`, `or`, `and`, `until` or the end of the steps"));
        }
    }
}

fn either(input: ParseStream) -> Result<Item> {
    let first = both(input)?;
    Ok(if eat(input, "or").is_some() {
        Item::Either([first, either(input)?].into())
    } else {
        first
    })
}

fn both(input: ParseStream) -> Result<Item> {
    let first = item(input)?;
    Ok(if eat(input, "and").is_some() { Item::Both([first, both(input)?].into()) } else { first })
}

fn item(input: ParseStream) -> Result<Item> {
    if input.peek(syn::token::Paren) {
        let inner;
        parenthesized!(inner in input);
        let group = sequence(&inner)?;
        return Ok(match times(input)? {
            Some(times) => Item::Group(group.into(), times),
            None => group,
        });
    }
    let modifier = |word| !input.peek2(Token![:]) && eat(input, word).is_some();
    let method = match () {
        () if modifier("not") => ["not", "not_next"][usize::from(modifier("next"))],
        () if modifier("next") => "next",
        () if modifier("all") => "all",
        () => "then",
    };
    step(input, method)
}

fn step(input: ParseStream, method: &'static str) -> Result<Item> {
    if !input.peek2(Token![:]) {
        return Err(input.error("expected a step, such as `o: orders if o.total > 100`"));
    }
    let (name, _): (Ident, Token![:]) = (input.parse()?, input.parse()?);
    let stream = if input.peek(syn::token::Paren) {
        Flow::parse_stream(input)?.finish()?
    } else {
        tokens::operand(input, "a stream")?
    };
    let times = times(input)?;
    let key = eat(input, "by").map(|_| tokens::operand(input, "a key")).transpose()?;
    let condition = eat(input, "if").map(|_| tokens::expression(input)).transpose()?;
    if times.is_some() && !["then", "next", "all"].contains(&method) {
        return error(name, "a step that keeps no event cannot repeat or be optional");
    }
    Ok(Item::Step(Step { method, name, stream, times, key, condition }.into()))
}

fn times(input: ParseStream) -> Result<Option<Times>> {
    Ok(Some(if input.parse::<Option<Token![?]>>()?.is_some() {
        Times::Optional
    } else if input.parse::<Option<Token![+]>>()?.is_some() {
        Times::Range(quote!(1..))
    } else if input.parse::<Option<Token![*]>>()?.is_some() {
        Times::Range(quote!(0..))
    } else if input.peek(syn::token::Brace) {
        let inner;
        braced!(inner in input);
        Times::Range(match tokens::peeled(&inner.parse()?) {
            Expr::Range(range) => range.to_token_stream(),
            exactly => quote!((#exactly)..=(#exactly)),
        })
    } else {
        return Ok(None);
    }))
}

/// The variable that a chain of fields, such as `a.b.c`, starts from.
fn field_root(expression: &Expr) -> Option<&Ident> {
    match tokens::peeled(expression) {
        Expr::Field(access) => bare_name(&access.base).or_else(|| field_root(&access.base)),
        _ => None,
    }
}

impl Steps {
    pub fn new(key: Vec<Expr>, time_per_key: bool) -> Self {
        Self { key, time_per_key, streams: Vec::new(), captures: Vec::new() }
    }

    /// Reads the steps, and returns their builder calls.
    pub fn parse_all(&mut self, input: ParseStream) -> Result<TokenStream> {
        self.expand(&sequence(input)?, Mode::One)
    }

    /// Statements that bind the streams which the calls name.
    pub fn streams(&self) -> TokenStream {
        let named = self.streams.iter().enumerate().map(|(at, (_, stream))| {
            let name = hidden(&format!("stream_{at}"));
            quote!(let #name = #stream;)
        });
        named.collect()
    }

    /// A tuple pattern for all captures so far.
    pub fn names(&self) -> TokenStream {
        let names = self.captures.iter().map(|capture| match capture.mode {
            Mode::Unkept => quote!(_),
            _ => capture.name.to_token_stream(),
        });
        quote!((#(#names,)*))
    }

    pub fn kept(&self) -> Vec<(Ident, Mode)> {
        let kept = self.captures.iter().filter(|capture| capture.mode != Mode::Unkept);
        kept.map(|capture| (capture.name.clone(), capture.mode)).collect()
    }

    pub fn number_of(&self, name: &Ident) -> Result<usize> {
        self.check_uses(&name.to_token_stream())?;
        let number = self.captures.iter().position(|capture| capture.name == *name);
        number.map_or_else(|| error(name, format!("no step is called `{name}`")), Ok)
    }

    pub fn check_uses(&self, expression: &TokenStream) -> Result<()> {
        let unkept = self.captures.iter().filter(|capture| capture.mode == Mode::Unkept);
        let unkept: Vec<_> = unkept.map(|capture| capture.name.clone()).collect();
        mention(expression, &unkept).map_or(Ok(()), |name| {
            error(
                &name,
                format!("`{name}` is a `not` or `until` step, so a match holds no event for it"),
            )
        })
    }

    fn expand(&mut self, item: &Item, mode: Mode) -> Result<TokenStream> {
        let (pattern, before) = (hidden("pattern"), self.captures.len());
        let doubt = |steps: &mut Self| {
            steps.captures[before..].iter_mut().for_each(|it| it.certain = false)
        };
        Ok(match item {
            Item::Step(step) => self.expand_step(step, mode)?,
            Item::Sequence(items) => {
                items.iter().map(|item| self.expand(item, mode)).collect::<Result<_>>()?
            }
            Item::Group(group, Times::Optional) => {
                let calls = self.expand(group, mode.optional())?;
                doubt(self);
                quote!(.optional_group(|#pattern| #pattern #calls))
            }
            Item::Group(group, Times::Range(times)) => {
                let calls = self.expand(group, Mode::Many)?;
                quote!(.repeat_group(#times, |#pattern| #pattern #calls))
            }
            Item::Either(branches) => {
                let one = self.expand(&branches[0], mode.optional())?;
                doubt(self);
                let other = self.expand(&branches[1], mode.optional())?;
                doubt(self);
                quote!(.either(|#pattern| #pattern #one, |#pattern| #pattern #other))
            }
            Item::Both(branches) => {
                let one = self.expand(&branches[0], mode.joint())?;
                let certain: Vec<_> = self.captures.iter().map(|it| it.certain).collect();
                doubt(self);
                let other = self.expand(&branches[1], mode.joint())?;
                self.captures
                    .iter_mut()
                    .zip(certain)
                    .for_each(|(it, certain)| it.certain = certain);
                quote!(.both(|#pattern| #pattern #one, |#pattern| #pattern #other))
            }
        })
    }

    fn expand_step(&mut self, step: &Step, group_mode: Mode) -> Result<TokenStream> {
        let Step { method, name, times, .. } = step;
        if self.captures.iter().any(|capture| capture.name == *name) {
            return error(name, format!("two steps are called `{name}`"));
        } else if self.captures.len() == MAX_STEPS {
            return error(name, format!("a pattern can have at most {MAX_STEPS} steps"));
        } else if self.captures.is_empty() && method.starts_with("not") {
            return error(name, "a pattern cannot begin with `not`: its time starts with an event");
        }
        let (stream, method_name) = (self.stream_of(step)?, Ident::new(method, name.span()));
        let mut calls = quote_spanned!(step.stream.span()=> .#method_name(&#stream));
        if let Some(condition) = &step.condition {
            calls.extend(self.tests(name, condition)?);
        }
        let (mode, call) = match times {
            _ if method.starts_with("not") || *method == "until" => (Mode::Unkept, None),
            None => (group_mode, None),
            Some(Times::Optional) => (group_mode.optional(), Some(quote!(.optional()))),
            Some(Times::Range(times)) => (Mode::Many, Some(quote!(.repeat(#times)))),
        };
        calls.extend(call);
        self.captures.push(Capture { name: name.clone(), mode, certain: times.is_none() });
        Ok(calls)
    }

    fn stream_of(&mut self, step: &Step) -> Result<Ident> {
        let flow = Flow::new(step.stream.clone(), Row::Named(step.name.to_token_stream()));
        let (row, parts) = match &step.key {
            Some(own) => (flow.row.clone(), tokens::list(own.clone())?),
            None => (Row::unnamed(), self.key.clone()),
        };
        let (query, at) = (flow.query(), parts.first().span());
        let mut keyed = if parts.is_empty() {
            flow.keyed()
        } else if self.streams.is_empty() {
            let key = row.key(&parts);
            quote_spanned!(at=> #query.by(#key))
        } else {
            let (first, key) = (hidden_at("stream_0", at), row.further_key(&parts));
            quote_spanned!(at=> ::qcep::support::by_like(&(#first), &#query, #key))
        };
        keyed.extend(self.time_per_key.then(|| quote!(.time_per_key())));
        let identity = format!("{} by {}", step.stream, row.key(&parts));
        let at =
            self.streams.iter().position(|(known, _)| *known == identity).unwrap_or_else(|| {
                self.streams.push((identity, keyed));
                self.streams.len() - 1
            });
        Ok(hidden_at(&format!("stream_{at}"), step.stream.span()))
    }

    /// What depends on the event alone is tested once for each event, the rest for each match.
    fn tests(&self, name: &Ident, condition: &TokenStream) -> Result<TokenStream> {
        self.check_uses(condition)?;
        let taken = [Ident::new("taken", name.span())];
        let context: Vec<_> =
            self.kept().into_iter().map(|(name, _)| name).chain(taken.clone()).collect();
        let parts = tokens::conjuncts(condition.clone())?;
        // Only a prefix, since a test may guard the ones after it.
        let alone =
            parts.iter().take_while(|part| mention(&part.to_token_stream(), &context).is_none());
        let (alone, dependent) = parts.split_at(alone.count());

        let (mut calls, at) = (TokenStream::new(), condition.span());
        if !alone.is_empty() {
            let test = Row::Named(name.to_token_stream()).closure(quote!(#(#alone)&&*));
            calls.extend(quote_spanned!(at=> .filter(#test)));
        }
        if dependent.is_empty() {
            return Ok(calls);
        }
        let (earlier, test) = (hidden("earlier"), units::resolve(quote!(#(#dependent)&&*)));
        let names = self.bind_earlier(&earlier);
        let taken = mention(condition, &taken).map_or(quote!(_), Ident::into_token_stream);
        calls.extend(quote_spanned!(at=>
            .when_after(move |#[allow(unused_variables)] #name, #taken, #earlier| { #names #test })
        ));
        let is_single = |root: &Ident| {
            self.captures.iter().any(|it| it.name == *root && it.certain && it.mode != Mode::Many)
        };
        for (a, b) in dependent.iter().filter_map(tokens::equality) {
            let (own, other) = if field_root(a) == Some(name) { (a, b) } else { (b, a) };
            if field_root(own) == Some(name) && field_root(other).is_some_and(is_single) {
                let event = hidden("event");
                calls.extend(quote!(.indexed(|#event, #earlier| {
                    #[allow(unused_imports)]
                    use ::qcep::support::{Hashable as _, Unhashable as _};
                    let sides = (#event.map(|#name| &#own), #earlier.map(|#earlier| { #names &#other }));
                    (&::qcep::support::Sides(sides.0, sides.1)).index_hash()
                })));
            }
        }
        Ok(calls)
    }

    /// The builder cannot tell that a step of a branch is sure to be there for the next.
    fn bind_earlier(&self, earlier: &Ident) -> TokenStream {
        let names = self.names();
        let sure = self
            .captures
            .iter()
            .filter(|it| it.certain && matches!(it.mode, Mode::Maybe | Mode::Joint));
        let sure = sure.map(|capture| &capture.name);
        quote! {
            #[allow(unused_variables)]
            let #names = #earlier;
            #(#[allow(unused_variables)] let #sure = #sure.expect("an earlier step of this branch");)*
        }
    }
}
