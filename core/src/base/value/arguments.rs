//! The arguments of a named call, which need not be packed into a list.

use std::borrow::Cow;
use std::slice;

use super::{Value, depth_around};
use crate::base::{Result, error};

/// See the module. They keep the form that their sender gave them.
pub struct Arguments<'a>(Form<'a>);

enum Form<'a> {
    /// A list, or nil for none.
    List(Cow<'a, Value>),
    /// What a list could hold.
    Items(Cow<'a, [Value]>),
}

impl<'a> Arguments<'a> {
    /// Fails unless it is a list, or nil for none.
    #[inline]
    pub fn list(list: &'a Value) -> Result<Self> {
        if !list.is_nil() {
            list.count().map_err(|error| error!(InvalidArgument, "`arguments`: {error}"))?;
        }
        Ok(Self(Form::List(Cow::Borrowed(list))))
    }

    /// Fails if a list of them would be nested too deeply.
    #[inline(always)]
    pub fn items(items: &'a [Value]) -> Result<Self> {
        if !items.iter().all(Value::is_inline) {
            depth_around(items.iter())?;
        }
        Ok(Self(Form::Items(Cow::Borrowed(items))))
    }

    /// `None` if there are none.
    pub(crate) fn first(&self) -> Option<Value> {
        match &self.0 {
            Form::List(list) if list.is_nil() => None,
            Form::List(list) => list.item(0).ok(),
            Form::Items(items) => items.first().cloned(),
        }
    }

    /// The same, for as long as these last.
    pub(crate) fn borrowed(&self) -> Arguments<'_> {
        Arguments(match &self.0 {
            Form::List(list) => Form::List(Cow::Borrowed(list)),
            Form::Items(items) => Form::Items(Cow::Borrowed(items)),
        })
    }

    pub(crate) fn to_owned(&self) -> Arguments<'static> {
        Arguments(match &self.0 {
            Form::List(list) => Form::List(Cow::Owned(Value::clone(list))),
            Form::Items(items) => Form::Items(Cow::Owned(items.to_vec())),
        })
    }

    /// Them one by one or, if `as_list`, one list of them. That is put in `made` if it has to be made.
    #[inline(always)]
    pub(crate) fn in_form<'b>(&'b self, as_list: bool, made: &'b mut Value) -> &'b [Value] {
        #[inline(never)]
        fn pack(items: &[Value]) -> Value {
            Value::list(items.to_vec()).expect("`items` checked the depth")
        }

        match (&self.0, as_list) {
            (Form::Items(items), false) => items,
            (Form::Items(items), true) => {
                *made = pack(items);
                slice::from_ref(made)
            }
            (Form::List(list), false) if list.is_nil() => &[],
            (Form::List(list), false) => list.as_list().expect("`list` checked it"),
            (Form::List(list), true) => slice::from_ref(list),
        }
    }
}
