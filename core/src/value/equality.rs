//! When two values are the same, and hashes that agree with that.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ptr;

use super::{Container, Data, Value};
use crate::handle::Header;

/// The bits of `number`, with one zero and one NaN.
fn canonical(number: f64) -> u64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }.to_bits()
}

/// Values of different kinds differ. 0.0 equals -0.0, NaN equals NaN, the order of a map does not
/// matter, a tuple equals a list of its items, and handles and opaque objects are equal only to
/// themselves.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (self.data(), other.data()) else {
            return self.0.is_none() && other.0.is_none();
        };
        match (a, b) {
            _ if ptr::eq(a, b) => true,
            (Data::Bool(a), Data::Bool(b)) => a == b,
            (Data::Int(a), Data::Int(b)) => a == b,
            (Data::Double(a), Data::Double(b)) => canonical(*a) == canonical(*b),
            (Data::String(a), Data::String(b)) => a == b,
            (Data::Bytes(a), Data::Bytes(b)) => a == b,
            (Data::Tuple(a), Data::Tuple(b)) => a.fields() == b.fields(),
            (Data::List(_) | Data::Tuple(_), Data::List(_) | Data::Tuple(_)) => {
                a.items() == b.items()
            }
            (Data::Map(a), Data::Map(b)) => entries(a) == entries(b),
            (Data::Handle(a), Data::Handle(b)) => ptr::eq::<Header>(&**a, &**b),
            (Data::Opaque(a), Data::Opaque(b)) => a.object.pointer() == b.object.pointer(),
            _ => false,
        }
    }
}

impl Eq for Value {}

fn entries(map: &Container) -> HashMap<Key<'_>, &Value> {
    map.items.chunks_exact(2).map(|entry| (Key(&entry[0]), &entry[1])).collect()
}

impl Value {
    /// Hashes it into `state`. The entries of a map are hashed one by one, with `keys`.
    pub(crate) fn feed(&self, state: &mut impl Hasher, keys: &RandomState) {
        self.feed_scalar(state);
        let Some(data) = self.data() else { return };
        if let Data::Map(map) = data {
            let hash_of = |entry: &[Self]| {
                let mut state = keys.build_hasher();
                entry.iter().for_each(|item| item.feed(&mut state, keys));
                state.finish()
            };
            state.write_u64(map.items.chunks_exact(2).map(hash_of).fold(0, u64::wrapping_add));
        } else if let Some(items) = data.items() {
            state.write_usize(items.len());
            items.iter().for_each(|item| item.feed(state, keys));
        }
    }

    fn feed_scalar<H: Hasher>(&self, state: &mut H) {
        state.write_u8(self.kind() as u8);
        match self.data() {
            Some(Data::Bool(it)) => it.hash(state),
            Some(Data::Int(it)) => it.hash(state),
            Some(Data::Double(it)) => canonical(*it).hash(state),
            Some(Data::String(it)) => it.hash(state),
            Some(Data::Bytes(it)) => it.hash(state),
            Some(Data::Handle(it)) => ptr::hash::<Header, H>(&**it, state),
            Some(Data::Opaque(it)) => it.object.pointer().hash(state),
            None | Some(Data::List(_) | Data::Tuple(_) | Data::Map(_)) => {}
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
