//! A list that is packed for matching: its small fields need no objects of their own.

use std::hash::{Hash, Hasher, RandomState};

use once_cell::race::OnceBox;

use super::{Data, Value, ValueKind, depth_around};
use crate::error::Result;

/// A string that fits in two words, padded with zeros, with its length in the last byte. As whole
/// words it is built, moved and compared in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ShortText([u64; 2]);

impl ShortText {
    const MAX_LENGTH: usize = 15;

    #[inline]
    fn new(text: &str) -> Option<Self> {
        let bytes = Some(text.as_bytes()).filter(|it| it.len() <= Self::MAX_LENGTH)?;
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let (low, high) = bytes.split_at(bytes.len().min(8));
        Some(Self([word(low), word(high) | (bytes.len() as u64) << 56]))
    }

    fn to_value(self) -> Value {
        let bytes = self.0.map(u64::to_le_bytes);
        let [text @ .., length] = bytes.as_flattened() else { unreachable!() };
        Value::string(str::from_utf8(&text[..usize::from(*length)]).expect("`new` copied it whole"))
    }
}

/// One item. Equal values make equal fields.
#[derive(Clone, PartialEq, Eq)]
pub enum Field {
    /// An integer.
    Int(i64),
    /// A string that is short enough.
    ShortText(ShortText),
    /// Anything else.
    Shared(Value),
}

impl Field {
    /// A copy of `text`.
    #[inline]
    pub fn text(text: &str) -> Self {
        ShortText::new(text).map_or_else(|| Self::Shared(Value::string(text)), Self::ShortText)
    }

    /// It is shared, unless it is small.
    pub fn of(value: &Value) -> Self {
        let small = match value.data() {
            Some(&Data::Int(number)) => Some(Self::Int(number)),
            Some(Data::String(_)) => {
                value.as_str().ok().and_then(ShortText::new).map(Self::ShortText)
            }
            _ => None,
        };
        small.unwrap_or_else(|| Self::Shared(value.clone()))
    }

    #[inline]
    pub(super) fn to_value(&self) -> Value {
        match self {
            &Self::Int(number) => Data::Int(number).into(),
            Self::ShortText(text) => text.to_value(),
            Self::Shared(value) => value.clone(),
        }
    }

    #[inline]
    pub(crate) fn kind(&self) -> ValueKind {
        match self {
            Self::Int(_) => ValueKind::Int,
            Self::ShortText(..) => ValueKind::String,
            Self::Shared(value) => value.kind(),
        }
    }

    /// As [`Value::feed`], but not the same bytes.
    #[inline]
    pub(crate) fn feed(&self, state: &mut impl Hasher, keys: &RandomState) {
        // Each starts with a byte of its own, so that no two runs of fields feed the same.
        match self {
            Self::Int(number) => (0_u8, number).hash(state),
            &Self::ShortText(ShortText([low, high])) => (1_u8, low, high).hash(state),
            Self::Shared(value) => {
                state.write_u8(2);
                value.feed(state, keys);
            }
        }
    }
}

/// See the module.
pub struct Tuple {
    fields: Box<[Field]>,
    /// The same as values, once someone has asked for them all.
    items: OnceBox<Box<[Value]>>,
    pub(super) depth: u8,
}

impl Tuple {
    #[inline(always)]
    pub(super) fn new(fields: Box<[Field]>) -> Result<Self> {
        let shared =
            fields.iter().filter_map(|it| if let Field::Shared(it) = it { Some(it) } else { None });
        Ok(Self { depth: depth_around(shared)?, fields, items: OnceBox::new() })
    }

    #[inline]
    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn items(&self) -> &[Value] {
        self.items.get_or_init(|| Box::new(self.fields.iter().map(Field::to_value).collect()))
    }
}
