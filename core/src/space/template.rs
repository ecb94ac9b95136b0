//! Which tuples a template matches, and the hash that they all share with it.

use std::collections::HashMap;
use std::ffi::CString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher, RandomState};

use crate::value::{Field, Value, ValueKind};

/// One field of a template.
#[derive(Clone)]
pub enum Pattern {
    /// Any field.
    Any,
    /// Any field of this kind, which is not the opaque one.
    Formal(ValueKind),
    /// Any opaque object with this type's name and this class.
    Instance(Box<(CString, Value)>),
    /// An equal field.
    Actual(Field),
}

/// How much of a field a pattern fixes, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grip {
    Nothing,
    Type,
    Value,
}

impl Pattern {
    fn grip(&self) -> Grip {
        match self {
            Self::Any => Grip::Nothing,
            Self::Formal(_) | Self::Instance(_) => Grip::Type,
            Self::Actual(_) => Grip::Value,
        }
    }

    #[inline(always)]
    fn matches(&self, field: &Field) -> bool {
        match (self, field) {
            (Self::Actual(wanted), _) => wanted == field,
            (Self::Formal(kind), _) => *kind == field.kind(),
            (Self::Instance(wanted), Field::Shared(value)) => {
                value.opaque_type() == Some((&wanted.0, &wanted.1))
            }
            (Self::Instance(_), _) => false,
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

/// What a template fixes, without what it fixes it to.
#[derive(Clone, PartialEq, Eq)]
pub struct Shape(Box<[Grip]>);

impl Shape {
    pub fn of(template: &[Pattern]) -> Self {
        Self(template.iter().map(Pattern::grip).collect())
    }

    /// Those that fix one field as `template` does, and nothing else. Values come before types, and
    /// the last field first, since the first is often a tag.
    pub fn of_each_field(template: &[Pattern]) -> impl Iterator<Item = Self> {
        let fields =
            move |grip| (0..template.len()).rev().filter(move |&at| template[at].grip() == grip);
        [Grip::Value, Grip::Type].into_iter().flat_map(fields).map(|at| {
            let mut grips = vec![Grip::Nothing; template.len()];
            grips[at] = template[at].grip();
            Self(grips.into())
        })
    }

    #[inline]
    pub fn is_of(&self, template: &[Pattern]) -> bool {
        self.0.iter().copied().eq(template.iter().map(Pattern::grip))
    }

    /// Whether `template` fixes all that this does, so that its matches share one hash here.
    pub fn covers(&self, template: &[Pattern]) -> bool {
        self.0.len() == template.len()
            && self.0.iter().zip(template).all(|(grip, it)| *grip <= it.grip())
    }
}

/// Secret, so that nobody can choose tuples that collide.
#[derive(Default)]
pub struct Keys(RandomState);

impl Keys {
    /// `None` if no template of that shape could match it.
    #[inline]
    pub fn hash_tuple(&self, shape: &Shape, tuple: &Value) -> Option<u64> {
        let fields = Some(tuple.fields()).filter(|fields| fields.len() == shape.0.len())?;
        let mut state = Buffered::new(&self.0);
        shape.0.iter().zip(fields).for_each(|(&grip, field)| self.feed(grip, field, &mut state));
        Some(state.finish())
    }

    /// That of the tuples which it matches. `shape` covers it.
    #[inline]
    pub fn hash_template(&self, shape: &Shape, template: &[Pattern]) -> u64 {
        let mut state = Buffered::new(&self.0);
        for (&grip, pattern) in shape.0.iter().zip(template) {
            match pattern {
                Pattern::Actual(field) => self.feed(grip, field, &mut state),
                Pattern::Formal(kind) if grip == Grip::Type => state.write_u8(*kind as u8),
                Pattern::Instance(it) if grip == Grip::Type => {
                    self.feed_class(&it.0, &it.1, &mut state);
                }
                _ => {}
            }
        }
        state.finish()
    }

    #[inline(always)]
    fn feed(&self, grip: Grip, field: &Field, state: &mut impl Hasher) {
        match (grip, field) {
            (Grip::Nothing, _) => {}
            (Grip::Value, _) => field.feed(state, &self.0),
            (Grip::Type, Field::Shared(value)) if value.kind() == ValueKind::Opaque => {
                value.opaque_type().inspect(|(name, class)| self.feed_class(name, class, state));
            }
            (Grip::Type, _) => state.write_u8(field.kind() as u8),
        }
    }

    fn feed_class(&self, name: &std::ffi::CStr, class: &Value, state: &mut impl Hasher) {
        state.write_u8(ValueKind::Opaque as u8);
        name.hash(state);
        class.feed(state, &self.0);
    }
}

/// SipHash takes longer over each small write than over the hashing itself, so this joins them.
struct Buffered {
    state: DefaultHasher,
    bytes: [u8; 64],
    length: usize,
}

impl Buffered {
    #[inline]
    fn new(keys: &RandomState) -> Self {
        Self { state: keys.build_hasher(), bytes: [0; 64], length: 0 }
    }
}

impl Hasher for Buffered {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        if let Some(place) = self.bytes.get_mut(self.length..self.length + bytes.len()) {
            place.copy_from_slice(bytes);
            self.length += bytes.len();
        } else {
            self.state.write(&self.bytes[..std::mem::take(&mut self.length)]);
            self.state.write(bytes);
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        let mut state = self.state.clone();
        state.write(&self.bytes[..self.length]);
        state.finish()
    }
}

/// A map from the hashes above, which need no more hashing. Two keys may still share one, so
/// whatever is found in it has to be matched.
pub type ByHash<T> = HashMap<u64, T, BuildHasherDefault<Unchanged>>;

#[derive(Default)]
pub struct Unchanged(u64);

impl Hasher for Unchanged {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are `u64`s")
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
