//! When two values are the same, and hashes that agree with that.
//!
//! A value can hold one part in many places, so that 64 small lists stand for 2^64 items. Both walks
//! remember the large parts that are shared, and take time in proportion to the distinct ones.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher, RandomState};
use std::ptr;

use super::{Container, Data, Field, Scalar, Value, ValueKind};
use crate::base::{Handle, Header};

/// Text up to this many bytes is read again sooner than it is looked up.
const SHORT: usize = 256;

impl Scalar {
    /// What equal ones share. There is one zero, and one NaN.
    fn bits(self) -> (ValueKind, u64) {
        match self {
            Self::Bool(it) => (ValueKind::Bool, it.into()),
            Self::Int(it) => (ValueKind::Int, it as u64),
            Self::Double(it) if it.is_nan() => (ValueKind::Double, f64::NAN.to_bits()),
            Self::Double(it) => (ValueKind::Double, (it + 0.0).to_bits()),
        }
    }
}

/// Values of different kinds differ. 0.0 equals -0.0, NaN equals NaN, the order of a map does not
/// matter, a tuple equals a list of its items, and handles and opaque objects are equal only to
/// themselves. A keyed value is compared by its key, if it has one.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        Comparison::default().has_same_contents(self, other)
    }
}

impl Eq for Value {}

impl Data {
    /// Whether reading it can take long.
    fn is_large(&self) -> bool {
        match self {
            Self::String(text) => text.len() > SHORT,
            Self::Bytes(bytes) => bytes.len() > SHORT,
            Self::List(_) | Self::Tuple(_) | Self::Map(_) => true,
            _ => false,
        }
    }
}

impl Value {
    #[inline]
    fn contents(&self) -> Option<&Data> {
        self.compared().own_data()
    }

    fn address(&self) -> usize {
        self.contents().map_or(0, |data| ptr::from_ref(data).addr())
    }

    /// Whether a walk may meet it again, and would then rather not read it again.
    fn is_worth_remembering(&self) -> bool {
        let is_shared = |it: &Self| it.shared().is_some_and(|it| it.header().reference_count() > 1);
        self.contents().is_some_and(Data::is_large)
            && (is_shared(self) || is_shared(self.compared()))
    }
}

/// The parts that have been found equal, as disjoint sets: each address leads to one of its equals.
#[derive(Default)]
struct Comparison(BTreeMap<usize, usize>);

impl Comparison {
    fn representative(&mut self, mut part: usize) -> usize {
        while let Some(&parent) = self.0.get(&part) {
            let Some(&grandparent) = self.0.get(&parent) else { return parent };
            self.0.insert(part, grandparent);
            part = grandparent;
        }
        part
    }

    fn is_equal(&mut self, a: &Value, b: &Value) -> bool {
        if !a.is_worth_remembering() && !b.is_worth_remembering() {
            return self.has_same_contents(a, b);
        }
        if self.representative(a.address()) == self.representative(b.address()) {
            return true;
        } else if !self.has_same_contents(a, b) {
            return false;
        }
        // Only smaller parts were joined meanwhile, so the two sets are still apart.
        let (a, b) = (self.representative(a.address()), self.representative(b.address()));
        self.0.insert(a, b);
        true
    }

    fn has_same_contents(&mut self, left: &Value, right: &Value) -> bool {
        if let Some(scalar) = left.compared().own_scalar() {
            return Some(scalar.bits()) == right.compared().own_scalar().map(Scalar::bits);
        }
        let (Some(a), Some(b)) = (left.contents(), right.contents()) else {
            return left.is_nil() && right.is_nil();
        };
        match (a, b) {
            // These may be the keys of values of any kind.
            (Data::Opaque(a), Data::Opaque(b)) => {
                a.object.pointer() == b.object.pointer() && left.kind() == right.kind()
            }
            _ if ptr::eq(a, b) => true,
            (Data::String(a), Data::String(b)) => a == b,
            (Data::Bytes(a), Data::Bytes(b)) => a == b,
            (Data::Tuple(a), Data::Tuple(b)) => {
                pairwise(a.fields(), b.fields(), |a, b| match (a, b) {
                    (Field::Shared(a), Field::Shared(b)) => self.is_equal(a, b),
                    _ => a == b,
                })
            }
            (Data::List(_) | Data::Tuple(_), Data::List(_) | Data::Tuple(_)) => {
                let [a, b] = [a, b].map(|list| list.items().unwrap_or_default());
                pairwise(a, b, |a, b| self.is_equal(a, b))
            }
            (Data::Map(a), Data::Map(b)) if a.items.len() == b.items.len() => {
                let others: HashMap<_, _> = entries(b).collect();
                entries(a).all(|(key, a)| others.get(&key).is_some_and(|b| self.is_equal(a, b)))
            }
            (Data::Handle(a), Data::Handle(b)) => ptr::eq::<Header>(&**a, &**b),
            (Data::ImmediateHandle(a), Data::ImmediateHandle(b)) => a.as_raw() == b.as_raw(),
            _ => false,
        }
    }
}

fn pairwise<T>(a: &[T], b: &[T], mut is_equal: impl FnMut(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
}

fn entries(map: &Container) -> impl Iterator<Item = (Key<'_>, &Value)> {
    map.items.chunks_exact(2).map(|entry| (Key(&entry[0]), &entry[1]))
}

/// One walk that hashes. Each large part is hashed by itself, and only its digest goes on.
struct Digests<'a, S> {
    keys: &'a S,
    by_address: BTreeMap<usize, u64>,
    has_met_opaque: bool,
    /// Whether equal numbers of different kinds hash alike.
    merges_numbers: bool,
}

impl<'a, S: BuildHasher> Digests<'a, S> {
    fn new(keys: &'a S) -> Self {
        Self { keys, by_address: BTreeMap::new(), has_met_opaque: false, merges_numbers: false }
    }

    fn feed_scalar(&mut self, value: &Value, state: &mut impl Hasher) {
        self.has_met_opaque |= matches!(value.contents(), Some(Data::Opaque(_)));
        let integer = self.merges_numbers.then(|| value.equal_integer()).flatten();
        integer.as_ref().unwrap_or(value).feed_scalar(state);
    }

    fn feed_contents(&mut self, value: &Value, state: &mut impl Hasher) {
        self.feed_scalar(value, state);
        if let Some(Data::Map(map)) = value.contents() {
            let hash_of = |entry: &[Value]| {
                let mut state = self.keys.build_hasher();
                entry.iter().for_each(|item| self.feed_item(item, &mut state));
                state.finish()
            };
            state.write_u64(map.items.chunks_exact(2).map(hash_of).fold(0, u64::wrapping_add));
        } else if let Some(items) = value.contents().and_then(Data::items) {
            state.write_usize(items.len());
            items.iter().for_each(|item| self.feed_item(item, state));
        }
    }

    fn feed_item(&mut self, item: &Value, state: &mut impl Hasher) {
        if !item.contents().is_some_and(Data::is_large) {
            return self.feed_scalar(item, state);
        }
        let digest = self.by_address.get(&item.address()).copied().unwrap_or_else(|| {
            let mut own = self.keys.build_hasher();
            self.feed_contents(item, &mut own);
            if item.is_worth_remembering() {
                self.by_address.insert(item.address(), own.finish());
            }
            own.finish()
        });
        // No kind has this byte.
        (u8::MAX, digest).hash(state);
    }
}

impl Value {
    /// Hashes it into `state`. Its large parts are hashed one by one, with `keys`.
    pub(crate) fn feed(&self, state: &mut impl Hasher, keys: &RandomState) {
        Digests::new(keys).feed_contents(self, state);
    }

    /// A hash that is the same in every run, as a simulation needs. `None` if any part is opaque:
    /// that is hashed by an address, which an equal object would not share.
    pub fn routing_hash(&self) -> Option<u64> {
        let keys = BuildHasherDefault::<DefaultHasher>::default();
        let mut digests = Digests { merges_numbers: true, ..Digests::new(&keys) };
        let mut state = keys.build_hasher();
        digests.feed_contents(self, &mut state);
        (!digests.has_met_opaque).then(|| state.finish())
    }

    /// For a bool, or a whole double.
    fn equal_integer(&self) -> Option<Self> {
        let integer = match self.compared().own_scalar()? {
            Scalar::Bool(it) => i64::from(it),
            Scalar::Double(it) if it.fract() == 0.0 => i64::try_from(it as i128).ok()?,
            _ => return None,
        };
        Some(Data::Int(integer).into())
    }

    fn feed_scalar<H: Hasher>(&self, state: &mut H) {
        state.write_u8(self.kind() as u8);
        if let Some(scalar) = self.compared().own_scalar() {
            return state.write_u64(scalar.bits().1);
        }
        match self.contents() {
            Some(Data::String(it)) => it.hash(state),
            Some(Data::Bytes(it)) => it.hash(state),
            Some(Data::Handle(it)) => ptr::hash::<Header, H>(&**it, state),
            Some(Data::Opaque(it)) => it.object.pointer().hash(state),
            Some(Data::ImmediateHandle(it)) => it.as_raw().hash(state),
            _ => {}
        }
    }
}

/// A value that is not a container.
#[derive(PartialEq, Eq)]
pub struct Key<'a>(pub &'a Value);

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.feed_scalar(state);
    }
}
