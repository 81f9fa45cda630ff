//! Field names as types, spelled as `frunk` spells them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Member;
use syn::ext::IdentExt;

pub fn of(member: &Member) -> TokenStream {
    let name = match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    };
    let letters = name.chars().flat_map(spell).map(|letter| format_ident!("{letter}"));
    quote!((#(::qcep::support::frunk::labelled::chars::#letters,)*))
}

fn spell(letter: char) -> Vec<String> {
    match letter {
        'a'..='z' | 'A'..='Z' => vec![letter.into()],
        '0'..='9' | '_' => vec![format!("_{letter}")],
        _ => {
            let code = format!("u{:x}", u32::from(letter));
            let escape = code.chars().flat_map(spell);
            ["_uc".to_owned()].into_iter().chain(escape).chain(["uc_".to_owned()]).collect()
        }
    }
}

/// A value whose type lists these names.
pub fn list<'a>(members: impl Iterator<Item = &'a Member>) -> TokenStream {
    let labels = members.map(of);
    quote!(::core::marker::PhantomData::<::qcep::support::frunk::HList![#(#labels),*]>)
}
