//! The flat record of a join: the fields of both sides, known by name to the compiler.
//!
//! `frunk` does the reasoning about names. Its labelled fields carry their names at run time and do
//! not deserialise, so only the bare values are stored.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Add;

use frunk::hlist::{Plucker, Sculptor};
use frunk::indices::{Here, There};
use frunk::labelled::{Field, chars, field_with_name};
use frunk::{HCons, HList, HNil, hlist, hlist_pat};
use serde::{Deserialize, Serialize};

use crate::{Data, Query, Record};

/// A record with the fields `F`. Read one with [`get`](Self::get), or [`convert`](Self::convert)
/// it into any struct whose fields it has.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Flat<F: Fields>(F::Values);

impl<F: Fields> Flat<F> {
    /// One field, as in `get(fields!(points))`.
    pub fn get<Name, Place>(&self, _: PhantomData<HList![Name]>) -> &<F as Has<Name, Place>>::Value
    where
        F: Has<Name, Place>,
    {
        F::pick(&self.0)
    }

    /// Into a struct that derives `Record`, by field name. Other fields are dropped.
    pub fn convert<Target: Record, Places>(self) -> Target
    where
        F: Supplies<Target, Places>,
    {
        self.into_fields().supply()
    }
}

impl<F: Fields> Query<Flat<F>> {
    /// [`Flat::convert`], for every result.
    pub fn convert<Target: Record, Places>(&self) -> Query<Target>
    where
        F: Supplies<Target, Places>,
    {
        self.map(|flat| flat.convert())
    }
}

impl<F: Fields> Record for Flat<F> {
    type Fields = F;

    fn into_fields(self) -> F {
        F::label(self.0)
    }

    fn from_fields(fields: F) -> Self {
        Self(fields.unlabel())
    }
}

impl<F: Fields> Clone for Flat<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: Fields<Values: PartialEq>> PartialEq for Flat<F> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<F: Fields<Values: fmt::Debug>> fmt::Debug for Flat<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flat").field(&self.0).finish()
    }
}

/// A list of labelled fields.
pub trait Fields: Sized + 'static {
    /// Their values, as nested pairs.
    type Values: Data;
    #[doc(hidden)]
    fn unlabel(self) -> Self::Values;
    #[doc(hidden)]
    fn label(values: Self::Values) -> Self;
}

impl Fields for HNil {
    type Values = ();
    fn unlabel(self) {}
    fn label((): ()) -> Self {
        HNil
    }
}

impl<Name: 'static, T: Data, Rest: Fields> Fields for HCons<Field<Name, T>, Rest> {
    type Values = (T, Rest::Values);

    fn unlabel(self) -> Self::Values {
        (self.head.value, self.tail.unlabel())
    }

    fn label((value, rest): Self::Values) -> Self {
        HCons { head: field_with_name("", value), tail: Rest::label(rest) }
    }
}

/// Fields among which one has this name.
#[diagnostic::on_unimplemented(message = "the record has no field of this name")]
pub trait Has<Name, Place>: Fields {
    /// That field's type.
    type Value;
    #[doc(hidden)]
    fn pick(values: &Self::Values) -> &Self::Value;
}

impl<Name: 'static, T: Data, Rest: Fields> Has<Name, Here> for HCons<Field<Name, T>, Rest> {
    type Value = T;
    fn pick(values: &Self::Values) -> &T {
        &values.0
    }
}

impl<Name, Place, Other: 'static, T: Data, Rest: Has<Name, Place>> Has<Name, There<Place>>
    for HCons<Field<Other, T>, Rest>
{
    type Value = Rest::Value;
    fn pick(values: &Self::Values) -> &Rest::Value {
        Rest::pick(&values.1)
    }
}

/// Fields that include all of a struct's.
#[diagnostic::on_unimplemented(
    message = "the joined record lacks a field of `{Target}`",
    label = "each field must be there, with the same name and type",
    note = "a joined record has the fields of the left side, and those of the right but for its key"
)]
pub trait Supplies<Target, Places> {
    #[doc(hidden)]
    fn supply(self) -> Target;
}

#[diagnostic::do_not_recommend]
impl<F: Sculptor<Target::Fields, Places>, Target: Record, Places> Supplies<Target, Places> for F {
    fn supply(self) -> Target {
        Target::from_fields(self.sculpt().0)
    }
}

/// Fields from which some can be dropped by name.
#[doc(hidden)]
pub trait Without<Names, Places> {
    type Rest;
    fn without(self) -> Self::Rest;
}

impl<F> Without<HNil, HNil> for F {
    type Rest = F;
    fn without(self) -> F {
        self
    }
}

impl<F, Name, Names, Place, Places> Without<HCons<Name, Names>, HCons<Place, Places>> for F
where
    F: Has<Name, Place> + Plucker<Field<Name, F::Value>, Place, Remainder: Without<Names, Places>>,
{
    type Rest = <F::Remainder as Without<Names, Places>>::Rest;
    fn without(self) -> Self::Rest {
        self.pluck().1.without()
    }
}

/// A pair of records that can become one.
#[doc(hidden)]
pub trait Merge<Dropped, Places> {
    type Fields: Fields;
    fn merge(self) -> Self::Fields;
}

impl<L: Record, R: Record, Dropped, Places, Rest> Merge<Dropped, Places> for (L, R)
where
    R::Fields: Without<Dropped, Places, Rest = Rest>,
    L::Fields: Add<Rest, Output: Fields>,
{
    type Fields = <L::Fields as Add<Rest>>::Output;
    fn merge(self) -> Self::Fields {
        self.0.into_fields() + self.1.into_fields().without()
    }
}

/// Fields that can be a tuple.
#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "a joined tuple can have at most ten fields")]
pub trait Positional {
    type Tuple;
    fn into_tuple(self) -> Self::Tuple;
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:tt $($more:tt)*) => {
        tuples!(@one $($done)* $next);
        tuples!([$($done)* $next] $($more)*);
    };
    (@one $(($type:ident $name:ident $value:ident $digit:ident))*) => {
        impl<$($type: Data),*> Record for ($($type,)*) {
            type Fields = HList![$(Field<(chars::$digit,), $type>),*];
            fn into_fields(self) -> Self::Fields {
                let ($($value,)*) = self;
                hlist![$(field_with_name("", $value)),*]
            }
            fn from_fields(fields: Self::Fields) -> Self {
                fields.into_tuple()
            }
        }

        impl<$($type, $name),*> Positional for HList![$(Field<$name, $type>),*] {
            type Tuple = ($($type,)*);
            fn into_tuple(self) -> Self::Tuple {
                let hlist_pat![$($value),*] = self;
                ($($value.value,)*)
            }
        }
    };
}
tuples!([] (A NA a _0) (B NB b _1) (C NC c _2) (D ND d _3) (E NE e _4) (F NF f _5) (G NG g _6)
    (H NH h _7) (I NI i _8) (J NJ j _9));
