//! A value is one word: nil, a pointer to a shared object, or an *immediate*, which lies in the word
//! itself and so needs no memory and no count.
//!
//! | Low bits | The word is |
//! |---|---|
//! | `000` | Nil if it is zero, or else a pointer |
//! | `xx1` | An integer of 63 bits |
//! | `x10` | A double that is zero, not finite, or between 2^-127 and 2^129 in size |
//! | `100` | A bool, in the next bit |
//!
//! A number that can be an immediate always is one.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::ValueObject;
use crate::base::{Handle, Ref};

const TAG_MASK: usize = 0b111;
const INT: usize = 0b1;
const DOUBLE: usize = 0b10;
const BOOL: usize = 0b100;
const TRUE: usize = 0b1000;

/// Added to a double in that range, this leaves [`DOUBLE`] in bits 60 and 61. A rotation then makes
/// those the tag, and no bit is lost.
const DOUBLE_BIAS: u64 = (1 << 59) + ((DOUBLE as u64) << 60);
const DOUBLE_ROTATION: u32 = 4;

/// Whether it is nil or has a tag, in one test: its lowest bit that is set, if any, is among the tag's.
#[inline(always)]
fn is_inline(word: usize) -> bool {
    word & word.wrapping_neg() <= TAG_MASK
}

/// A value. Nil is the default.
#[repr(transparent)]
pub struct Value(*mut ValueObject);

// SAFETY: it is at most a `Ref`.
unsafe impl Send for Value {}
// SAFETY: as above.
unsafe impl Sync for Value {}

/// What a bool or a number holds, whether or not it is an immediate.
#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Bool(bool),
    Int(i64),
    Double(f64),
}

impl Value {
    #[inline(always)]
    fn immediate(word: usize) -> Self {
        Self(ptr::without_provenance_mut(word))
    }

    #[inline(always)]
    pub(super) fn of_bool(flag: bool) -> Self {
        Self::immediate(BOOL | if flag { TRUE } else { 0 })
    }

    /// `None` if it needs an object.
    #[inline(always)]
    pub fn small_int(number: i64) -> Option<Self> {
        let doubled = isize::try_from(number).ok()?.checked_mul(2)?;
        Some(Self::immediate(doubled as usize | INT))
    }

    /// `None` if it needs an object.
    #[inline(always)]
    pub fn small_double(number: f64) -> Option<Self> {
        let word = number.to_bits().wrapping_add(DOUBLE_BIAS).rotate_left(DOUBLE_ROTATION);
        let word = usize::try_from(word).ok()?;
        (word & 0b11 == DOUBLE).then(|| Self::immediate(word))
    }

    #[inline(always)]
    pub(super) fn immediate_scalar(&self) -> Option<Scalar> {
        let word = self.0.addr();
        if word & INT != 0 {
            Some(Scalar::Int((word as isize >> 1) as i64))
        } else if word & DOUBLE != 0 {
            let bits = (word as u64).rotate_right(DOUBLE_ROTATION).wrapping_sub(DOUBLE_BIAS);
            Some(Scalar::Double(f64::from_bits(bits)))
        } else {
            (word & BOOL != 0).then_some(Scalar::Bool(word & TRUE != 0))
        }
    }

    /// Whether it is nil.
    #[inline(always)]
    pub fn is_nil(&self) -> bool {
        self.0.is_null()
    }

    /// Whether it owns nothing: it is nil or an immediate.
    #[inline(always)]
    pub fn is_inline(&self) -> bool {
        self.shared().is_none()
    }

    #[inline(always)]
    fn pointer(&self) -> Option<NonNull<ValueObject>> {
        // SAFETY: zero is inline.
        (!is_inline(self.0.addr())).then(|| unsafe { NonNull::new_unchecked(self.0) })
    }

    /// Its object, unless it is nil or an immediate.
    #[inline(always)]
    pub(super) fn shared(&self) -> Option<&ValueObject> {
        // SAFETY: we hold a reference to it.
        self.pointer().map(|object| unsafe { object.as_ref() })
    }

    /// The value, if a host's `pointer` is one that owns nothing: nil or an immediate.
    #[inline(always)]
    pub fn from_inline<T>(pointer: *const T) -> Option<Self> {
        let word = pointer.addr();
        is_inline(word).then(|| Self::immediate(word))
    }

    /// The word, for a host that borrows it.
    #[inline(always)]
    pub fn as_raw(&self) -> *mut ValueObject {
        self.0
    }

    /// The word, with its reference if it has one.
    #[inline(always)]
    pub fn into_raw(self) -> *mut ValueObject {
        ManuallyDrop::new(self).0
    }
}

impl From<Ref<ValueObject>> for Value {
    #[inline(always)]
    fn from(object: Ref<ValueObject>) -> Self {
        Self(object.into_raw().as_ptr())
    }
}

impl Default for Value {
    #[inline(always)]
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Self {
        // No value floats, so there is no reference to adopt.
        self.shared().inspect(|object| _ = object.header().word.add_reference());
        Self(self.0)
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn release(object: Ref<ValueObject>) {
            drop(object);
        }

        if let Some(object) = self.pointer() {
            // SAFETY: the reference is ours.
            release(unsafe { Ref::from_raw(object) });
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::super::Data;
    use super::*;

    #[test]
    fn integers_come_back_on_both_sides_of_the_limit() {
        const LIMIT: i64 = 1 << 62;
        for number in [0, 1, -1, LIMIT - 1, LIMIT, -LIMIT, -LIMIT - 1, i64::MAX, i64::MIN] {
            let value = Value::from(Data::Int(number));
            assert_eq!(value.as_int().unwrap(), number);
            assert_eq!(value.is_inline(), (-LIMIT..LIMIT).contains(&number));
        }
    }

    #[test]
    fn doubles_of_every_exponent_keep_their_bits() {
        for (top, fraction) in (0..1 << 12).flat_map(|top| [0, 1, (1 << 52) - 1].map(|f| (top, f)))
        {
            let number = f64::from_bits(top << 52 | fraction);
            let value = Value::from(Data::Double(number));
            assert_eq!(value.as_double().unwrap().to_bits(), number.to_bits());
            let is_usual = number == 0.0 || (1e-38..1e38).contains(&number.abs());
            assert!(value.is_inline() || !is_usual, "{number}");
        }
    }
}
