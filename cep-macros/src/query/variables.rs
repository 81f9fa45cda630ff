//! The caller's variables. Each clause is a `move` closure, so a variable that several of them
//! use is cloned for each.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprLit, Lit, Macro, Pat, Token};

use super::row::bare_name;

/// Macros whose arguments are known to be expressions, with perhaps a format string among them.
const FORMATTING: &[&str] = &["assert", "assert_eq", "eprintln", "format", "panic", "println"];

pub fn share(query: TokenStream) -> TokenStream {
    // What does not parse goes on as it is, so that an editor can still complete it.
    let Ok(mut query) = syn::parse2::<Expr>(query.clone()) else { return query };
    let mut uses = Vec::new();
    Clauses(|clause: &mut Expr| uses.extend(borrowed_by(clause))).visit_expr_mut(&mut query);
    let is_shared = |name: &Ident| uses.iter().filter(|used| *used == name).count() > 1;
    Clauses(|clause: &mut Expr| {
        let shared: Vec<_> = borrowed_by(clause).into_iter().filter(is_shared).collect();
        if !shared.is_empty() {
            let clones = quote!(#(let #shared = ::core::clone::Clone::clone(&#shared);)*);
            *clause = Expr::Verbatim(quote!({ #clones #clause }));
        }
    })
    .visit_expr_mut(&mut query);
    query.into_token_stream()
}

/// The variables that a Rust pattern binds.
pub fn bound_by(pattern: &Pat) -> Vec<Ident> {
    let mut names = Names::default();
    names.visit_pat(pattern);
    names.bound
}

/// Visits each outermost `move` closure.
struct Clauses<F>(F);

impl<F: FnMut(&mut Expr)> VisitMut for Clauses<F> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Closure(closure) if closure.capture.is_some() => self.0(expression),
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }
}

fn borrowed_by(closure: &Expr) -> Vec<Ident> {
    let mut names = Names::default();
    names.visit_expr(closure);
    names.used.retain(|name| !names.bound.contains(name));
    names.used
}

#[derive(Default)]
struct Names {
    used: Vec<Ident>,
    bound: Vec<Ident>,
}

impl Names {
    fn note(&mut self, name: &Ident) {
        let is_variable = !name.to_string().starts_with(char::is_uppercase) && name != "self";
        if is_variable && !self.used.contains(name) {
            self.used.push(name.clone());
        }
    }

    /// A name that is called or passed by value may be a generic function, which cannot be put in a
    /// variable. If it is a variable passed by value, it is `Copy`.
    fn visit_all_but_names<'a>(&mut self, operands: impl IntoIterator<Item = &'a Expr>) {
        let compound = operands.into_iter().filter(|operand| bare_name(operand).is_none());
        compound.for_each(|operand| self.visit_expr(operand));
    }

    fn visit_matches(&mut self, input: ParseStream) -> syn::Result<()> {
        self.visit_expr(&input.parse()?);
        input.parse::<Token![,]>()?;
        self.visit_pat(&Pat::parse_multi_with_leading_vert(input)?);
        if input.parse::<Option<Token![if]>>()?.is_some() {
            self.visit_expr(&input.parse()?);
        }
        Ok(())
    }

    fn visit_format(&mut self, arguments: &Punctuated<Expr, Token![,]>) {
        for argument in arguments {
            match argument {
                Expr::Assign(named) => {
                    self.bound.extend(bare_name(&named.left).cloned());
                    self.visit_expr(&named.right);
                }
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
                    for hole in text.value().replace("{{", "").split('{').skip(1) {
                        let name = hole.split(['}', ':']).next().unwrap_or_default();
                        if let Ok(mut name) = syn::parse_str::<Ident>(name) {
                            name.set_span(text.span());
                            self.note(&name);
                        }
                    }
                }
                _ => self.visit_expr(argument),
            }
        }
    }
}

impl Visit<'_> for Names {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.bound.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Path(_) => bare_name(expression).into_iter().for_each(|name| self.note(name)),
            Expr::Call(call) => {
                self.visit_all_but_names([&*call.func].into_iter().chain(&call.args));
            }
            Expr::MethodCall(call) => {
                self.visit_expr(&call.receiver);
                self.visit_all_but_names(&call.args);
            }
            _ => visit::visit_expr(self, expression),
        }
    }

    fn visit_macro(&mut self, call: &Macro) {
        if call.path.is_ident("matches") {
            // What does not parse is for `matches!` itself to report.
            let _ = call.parse_body_with(|input: ParseStream| self.visit_matches(input));
        } else if (call.path.is_ident("vec") || FORMATTING.iter().any(|it| call.path.is_ident(it)))
            && let Ok(arguments) = call.parse_body_with(Punctuated::parse_terminated)
        {
            if call.path.is_ident("vec") {
                arguments.iter().for_each(|item| self.visit_expr(item));
            } else {
                self.visit_format(&arguments);
            }
        }
    }
}
