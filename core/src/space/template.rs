//! Which tuples a template matches.

use std::ffi::CString;

use crate::base::value::{Field, ValueKind};
use crate::base::{Result, Value};

/// One field of a template.
#[derive(Clone)]
pub enum Pattern {
    /// Any field.
    Any,
    /// Any field of this kind, which is not the opaque one.
    Formal(ValueKind),
    /// Any opaque object with this type's name and this class.
    Instance(Box<(CString, Value)>),
    /// Any keyed value that has this class. The value keeps the class's address taken.
    Class(Box<(Class, Value)>),
    /// An equal field.
    Actual(Field),
}

/// A host's class. It holds nothing of the host's, so it can be dropped under a space's lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class {
    pub(super) address: usize,
    /// Whether it also matches the handles that have no classes, since another language put them.
    pub(super) is_of_handles: bool,
}

impl Class {
    pub(super) fn matches(self, field: &Field) -> bool {
        match classes_of(field) {
            [] => self.is_of_handles && field.kind() == ValueKind::Handle,
            classes => classes.binary_search(&self.address).is_ok(),
        }
    }
}

pub fn classes_of(field: &Field) -> &[usize] {
    field.as_value().map_or(&[], Value::classes)
}

impl Pattern {
    /// For the class that is the object of the opaque `class`.
    pub fn class(class: Value, is_of_handles: bool) -> Result<Self> {
        let address = class.opaque_address("field.value")?;
        Ok(Self::Class(Box::new((Class { address, is_of_handles }, class))))
    }

    pub(super) fn as_class(&self) -> Option<Class> {
        if let Self::Class(class) = self { Some(class.0) } else { None }
    }

    /// The usual cases are tested one by one: a jump through a table is often mispredicted.
    #[inline(always)]
    fn matches(&self, field: &Field) -> bool {
        match (self, field) {
            (Self::Actual(Field::Int(wanted)), Field::Int(it)) => wanted == it,
            (Self::Actual(Field::ShortText(wanted)), Field::ShortText(it)) => wanted == it,
            (Self::Formal(kind), Field::Int(_)) => *kind == ValueKind::Int,
            (Self::Formal(kind), Field::ShortText(_)) => *kind == ValueKind::String,
            _ => self.matches_otherwise(field),
        }
    }

    #[inline(never)]
    fn matches_otherwise(&self, field: &Field) -> bool {
        match (self, field) {
            (Self::Actual(wanted), _) => wanted == field,
            (Self::Formal(kind), _) => *kind == field.kind(),
            (Self::Instance(wanted), Field::Shared(value)) => {
                value.opaque_type() == Some((&wanted.0, &wanted.1))
            }
            (Self::Instance(_), _) => false,
            (Self::Class(class), _) => class.0.matches(field),
            (Self::Any, _) => true,
        }
    }
}

#[inline(always)]
pub fn matches(template: &[Pattern], tuple: &Value) -> bool {
    let fields = tuple.fields();
    if template.len() != fields.len() {
        return false;
    }
    // The last first: the first is often a tag that they all have.
    for index in (0..template.len()).rev() {
        if !template[index].matches(&fields[index]) {
            return false;
        }
    }
    true
}

/// With its index.
#[inline(always)]
pub fn last_actual(template: &[Pattern]) -> Option<(usize, &Field)> {
    template.iter().enumerate().rev().find_map(|(index, pattern)| match pattern {
        Pattern::Actual(field) => Some((index, field)),
        _ => None,
    })
}
