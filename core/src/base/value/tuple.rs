//! A list that is packed for matching: its small fields need no objects of their own.

use std::hash::{Hash, Hasher, RandomState};
use std::sync::atomic::{AtomicU32, AtomicU64};

use once_cell::race::OnceBox;

use super::{Data, Scalar, Value, ValueKind, depth_around};
use crate::base::{Result, error};

/// A string that fits in two words, padded with zeros, with its length in the last byte. As whole
/// words it is built, moved and compared in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ShortText([u64; 2]);

impl ShortText {
    const MAX_LENGTH: usize = 15;

    /// The caller checks that the bytes are UTF-8.
    #[inline(always)]
    fn pack(bytes: &[u8]) -> Option<Self> {
        // Two loads that overlap cover any length from one load's to twice that.
        let length = bytes.len();
        let [low, high] = if length > Self::MAX_LENGTH {
            return None;
        } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
            [u64::from_le_bytes(first), u64::from_le_bytes(last) >> 8 >> (8 * (15 - length))]
        } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
            let [first, last] = [first, last].map(|it| u64::from(u32::from_le_bytes(it)));
            [first | last << (8 * (length - 4)), 0]
        } else {
            [bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)), 0]
        };
        Some(Self([low, high | (length as u64) << 56]))
    }

    #[inline(always)]
    fn is_ascii(self) -> bool {
        (self.0[0] | self.0[1]) & u64::from_le_bytes([0x80; 8]) == 0
    }

    #[inline(never)]
    fn to_value(self) -> Value {
        let bytes = self.0.map(u64::to_le_bytes);
        let [text @ .., length] = bytes.as_flattened() else { unreachable!() };
        let text = str::from_utf8(&text[..usize::from(*length)]).expect("`pack` copied it whole");
        Data::String([text, "\0"].concat().into()).into()
    }
}

/// One item. Equal values make equal fields.
#[derive(Clone)]
pub enum Field {
    /// An integer.
    Int(i64),
    /// A string that is short enough.
    ShortText(ShortText),
    /// Anything else.
    Shared(Value),
    /// A keyed value that equals an integer or a short string.
    SmallKeyed(Value),
}

impl PartialEq for Field {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::ShortText(a), Self::ShortText(b)) => a == b,
            (Self::Shared(a), Self::Shared(b)) => a == b,
            (Self::SmallKeyed(keyed), other) | (other, Self::SmallKeyed(keyed)) => {
                other.equals_small(keyed)
            }
            _ => false,
        }
    }
}

impl Eq for Field {}

impl Field {
    /// `None` unless the text is short and ASCII.
    #[inline(always)]
    pub fn short_ascii(bytes: &[u8]) -> Option<Self> {
        ShortText::pack(bytes).filter(|short| short.is_ascii()).map(Self::ShortText)
    }

    /// A copy of the text.
    pub fn from_utf8(bytes: &[u8]) -> Result<Self> {
        let text = || {
            str::from_utf8(bytes)
                .map_err(|cause| error!(InvalidArgument, "`field.text` is not UTF-8: {cause}"))
        };
        match ShortText::pack(bytes) {
            Some(short) => text().map(|_| Self::ShortText(short)),
            None => Value::string(text()?).map(Self::Shared),
        }
    }

    /// It is shared, unless it is small.
    pub fn of(value: &Value) -> Self {
        match Self::small(value) {
            Some(_) if value.as_keyed().is_some() => Self::SmallKeyed(value.clone()),
            Some(small) => small,
            None => Self::Shared(value.clone()),
        }
    }

    /// The integer or the short string that `value` equals.
    #[inline]
    fn small(value: &Value) -> Option<Self> {
        if let Some(Scalar::Int(number)) = value.compared().own_scalar() {
            return Some(Self::Int(number));
        }
        match value.compared().own_data()? {
            Data::String(_) => {
                ShortText::pack(value.as_str().ok()?.as_bytes()).map(Self::ShortText)
            }
            _ => None,
        }
    }

    #[cold]
    fn equals_small(&self, keyed: &Value) -> bool {
        Self::small(keyed).is_some_and(|small| small == *self)
    }

    #[cold]
    fn feed_small(keyed: &Value, state: &mut impl Hasher, keys: &RandomState) {
        Self::small(keyed).inspect(|small| small.feed(state, keys));
    }

    /// The value, unless the field needs none.
    #[inline]
    pub(crate) fn as_value(&self) -> Option<&Value> {
        match self {
            Self::Int(_) | Self::ShortText(_) => None,
            Self::Shared(value) | Self::SmallKeyed(value) => Some(value),
        }
    }

    #[inline(always)]
    pub(super) fn to_value(&self) -> Value {
        match self {
            &Self::Int(number) => Data::Int(number).into(),
            Self::ShortText(text) => text.to_value(),
            Self::Shared(value) | Self::SmallKeyed(value) => value.clone(),
        }
    }

    #[inline]
    pub(crate) fn kind(&self) -> ValueKind {
        match self {
            Self::Int(_) => ValueKind::Int,
            Self::ShortText(..) => ValueKind::String,
            Self::Shared(value) | Self::SmallKeyed(value) => value.kind(),
        }
    }

    /// As [`Value::feed`], but not the same bytes.
    #[inline(always)]
    pub(crate) fn feed(&self, state: &mut impl Hasher, keys: &RandomState) {
        // Each starts with a byte of its own, so that no two runs of fields feed the same.
        match self {
            Self::Int(number) => (0_u8, number).hash(state),
            &Self::ShortText(ShortText([low, high])) => (1_u8, low, high).hash(state),
            Self::Shared(value) => {
                state.write_u8(2);
                value.feed(state, keys);
            }
            Self::SmallKeyed(keyed) => Self::feed_small(keyed, state, keys),
        }
    }
}

/// See the module.
pub struct Tuple {
    fields: Box<[Field]>,
    /// The same as values, once someone has asked for them all.
    items: OnceBox<Box<[Value]>>,
    /// Its place in the order of its space, which it keeps when it is taken.
    pub(crate) sequence: AtomicU64,
    /// The number of the space that it has been taken from and can go back to, or else zero.
    pub(crate) taken_from: AtomicU32,
    pub(super) depth: u8,
    /// Whether it has only small fields.
    pub(super) is_leaf: bool,
}

impl Tuple {
    #[inline(always)]
    pub(super) fn new(fields: Box<[Field]>) -> Result<Self> {
        let shared = fields.iter().filter_map(Field::as_value);
        let is_leaf = shared.clone().next().is_none();
        let depth = if is_leaf { 1 } else { depth_around(shared)? };
        let (sequence, taken_from) = Default::default();
        Ok(Self { depth, is_leaf, fields, items: OnceBox::new(), sequence, taken_from })
    }

    #[inline]
    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn items(&self) -> &[Value] {
        self.items.get_or_init(|| Box::new(self.fields.iter().map(Field::to_value).collect()))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn text_of_any_length_comes_back_whole() {
        for alphabet in ["abcdefghijklmnopqrstu", "é\0日bcdefghijklmnopqr"] {
            for end in (0..alphabet.len()).filter(|&end| alphabet.is_char_boundary(end)) {
                let field = Field::from_utf8(&alphabet.as_bytes()[..end]).unwrap();
                assert_eq!(field.to_value().as_str().unwrap(), &alphabet[..end]);
                assert!(field == Field::of(&Value::string(&alphabet[..end]).unwrap()));
            }
        }
    }

    #[test]
    fn a_stray_byte_is_found_at_any_place() {
        for (length, place) in (1..20).flat_map(|length| (0..length).map(move |it| (length, it))) {
            let mut bytes = vec![b'a'; length];
            bytes[place] = 0x80;
            assert!(Field::from_utf8(&bytes).is_err());
        }
    }
}
