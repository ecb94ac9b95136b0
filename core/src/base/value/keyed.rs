//! A host's object that a space can match without asking the host.
//!
//! The host says beforehand what the object equals and which classes it has. [`Value::data`] sees
//! through it, so only matching and that host can tell it from the value that it reads as.

use super::{Data, Value};
use crate::base::{Result, error, memory};

/// See the module. None of its values is nil or keyed, except that `key` may be nil.
pub struct Keyed {
    object: Value,
    pub(super) readable: Value,
    /// An opaque object that is compared in place of `readable`.
    key: Value,
    /// Their addresses, in rising order and each once.
    classes: Box<[usize]>,
}

impl Value {
    /// It reads as `readable`, or as `object` if that is nil. Unless `key` is nil, it equals only
    /// values of its kind with an equal key.
    pub fn keyed(
        object: Self,
        readable: Self,
        key: Self,
        classes: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Self> {
        object.opaque_address("object")?;
        if !key.is_nil() {
            key.opaque_address("key")?;
        }
        if readable.as_keyed().is_some() {
            return Err(error!(InvalidArgument, "`readable` is itself a keyed value"));
        }
        let readable = if readable.is_nil() { object.clone() } else { readable };
        let mut sorted = memory::try_with_capacity(classes.len())?;
        sorted.extend(classes);
        sorted.sort_unstable();
        sorted.dedup();
        Ok(Data::Keyed(Box::new(Keyed { object, readable, key, classes: sorted.into() })).into())
    }

    /// The object that a keyed value carries.
    #[inline]
    pub fn object(&self) -> Option<&Self> {
        self.as_keyed().map(|keyed| &keyed.object)
    }

    /// Fails, naming the `argument`, unless it is an opaque object and is not keyed.
    pub(crate) fn opaque_address(&self, argument: &str) -> Result<usize> {
        let actual = match self.own_data() {
            Some(Data::Opaque(opaque)) => return Ok(opaque.object.pointer().addr()),
            Some(Data::Keyed(_)) => "a keyed value",
            _ => self.describe(),
        };
        Err(error!(InvalidArgument, "`{argument}` is {actual}, not an opaque object"))
    }

    #[inline]
    pub(super) fn as_keyed(&self) -> Option<&Keyed> {
        if let Some(Data::Keyed(keyed)) = self.own_data() { Some(keyed) } else { None }
    }

    /// The value whose contents decide what this one equals.
    #[inline]
    pub(super) fn compared(&self) -> &Self {
        self.as_keyed().map_or(self, |it| if it.key.is_nil() { &it.readable } else { &it.key })
    }

    /// In rising order. Only a keyed value has any.
    pub(crate) fn classes(&self) -> &[usize] {
        self.as_keyed().map_or(&[], |keyed| &keyed.classes)
    }
}
