//! `derive(Record)`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, LitStr, Member, Result, parse_quote};

use crate::label;

pub fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        let cause = "a record is a struct; an enum needs only `Clone, Serialize, Deserialize`";
        return Err(Error::new(input.ident.span(), cause));
    };
    if let Some(misplaced) = input.attrs.iter().find(|it| it.path().is_ident("record")) {
        return Err(Error::new_spanned(misplaced, "put this on the field that holds the time"));
    }
    // The binder keeps the compiler from reporting each missing derive apart; `check` reports once.
    input.generics.make_where_clause().predicates.push(parse_quote!(for<'any> Self: ::qcep::Data));
    let (name, frunk) = (&input.ident, quote!(::qcep::support::frunk));
    let check = (input.generics.params.is_empty())
        .then(|| quote!(const _: () = ::qcep::support::require_data::<#name>();));
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    let members: Vec<_> = data.fields.members().collect();
    let labels = members.iter().map(label::of);
    let types = data.fields.iter().map(|field| &field.ty);
    let values: Vec<_> = (0..members.len()).map(|at| format_ident!("field_{at}")).collect();

    let mut time = None;
    for (field, member) in data.fields.iter().zip(&members) {
        if let Some(read) = read_time(field, member)?
            && time.replace(read).is_some()
        {
            return Err(Error::new_spanned(member, "a record has only one time field"));
        }
    }
    let event_time = time.map(|read| {
        quote! {
            impl #parameters ::qcep::EventTime for #name #arguments #bounds {
                #[inline]
                fn event_time(&self) -> ::qcep::Timestamp { #read }
            }
        }
    });
    Ok(quote! {
        impl #parameters ::qcep::Record for #name #arguments #bounds {
            type Fields = #frunk::HList![#(#frunk::labelled::Field<#labels, #types>),*];
            fn into_fields(self) -> Self::Fields {
                let Self { #(#members: #values),* } = self;
                #frunk::hlist![#(#frunk::labelled::field_with_name("", #values)),*]
            }
            fn from_fields(fields: Self::Fields) -> Self {
                let #frunk::hlist_pat![#(#values),*] = fields;
                Self { #(#members: #values.value),* }
            }
        }
        #event_time
        #check
    })
}

/// The expression for the event's time, if this field is marked as holding it.
fn read_time(field: &Field, member: &Member) -> Result<Option<TokenStream>> {
    let (mut read, at) = (None, field.ty.span());
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("record")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("time") {
                return Err(option.error("expected `time` or `time = \"ms\"`"));
            }
            let value = quote_spanned!(at=> &self.#member);
            if option.input.is_empty() {
                read = Some(quote_spanned!(at=> ::qcep::support::Instant::timestamp(#value)));
                return Ok(());
            }
            let unit: LitStr = option.value()?.parse()?;
            let from = match unit.value().as_str() {
                "s" => quote!(from_secs),
                "ms" => quote!(from_millis),
                "us" => quote!(from_micros),
                "ns" => quote!(from_nanos),
                _ => return Err(Error::new(unit.span(), "the unit is `s`, `ms`, `us` or `ns`")),
            };
            let count = quote_spanned!(at=> ::qcep::support::Count::count(#value));
            read = Some(quote!(::qcep::Timestamp::#from(#count)));
            Ok(())
        })?;
    }
    Ok(read)
}
