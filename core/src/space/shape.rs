//! What a template fixes, and the hash that it shares with every tuple that it matches.
//!
//! A field has one value and one kind, but many classes. So under a shape with classes a tuple has
//! a hash for each of its classes there, or each pair, and a template has just one of those.

use std::collections::HashMap;
use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher, RandomState};

use super::template::{Class, Pattern, classes_of};
use crate::base::Value;
use crate::base::value::Field;

/// What a pattern fixes of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Constraint {
    Nothing,
    Kind,
    OpaqueType,
    Class,
    Value,
}

impl Constraint {
    #[inline]
    fn of(pattern: &Pattern) -> Self {
        match pattern {
            Pattern::Any => Self::Nothing,
            Pattern::Formal(_) => Self::Kind,
            Pattern::Instance(_) => Self::OpaqueType,
            Pattern::Class(_) => Self::Class,
            Pattern::Actual(_) => Self::Value,
        }
    }

    /// Equal values are of one kind, but may differ in type and class.
    fn follows_from(self, other: Self) -> bool {
        self == other || self == Self::Nothing || (self, other) == (Self::Kind, Self::Value)
    }
}

/// What a template fixes, without what it fixes it to.
#[derive(Clone, PartialEq, Eq)]
pub struct Shape {
    constraints: Box<[Constraint]>,
    /// The fields whose classes are hashed. Each multiplies a tuple's hashes, so these are only the
    /// first and the last with a class, which are often a tag and a payload.
    hashed: Vec<usize>,
    /// The other fields with a class. A tuple that lacks one of these has no hash.
    required: Vec<(usize, Class)>,
}

impl Shape {
    pub fn of(template: &[Pattern]) -> Self {
        Self::new(template.iter().map(Constraint::of).collect(), template)
    }

    fn new(constraints: Box<[Constraint]>, template: &[Pattern]) -> Self {
        let fixed = (0..constraints.len()).filter(|&at| constraints[at] == Constraint::Class);
        let classes = fixed.filter_map(|at| Some((at, template[at].as_class()?)));
        // A handle without classes has no hash in common with the classes that match it.
        let mut hashable = classes.clone().filter(|it| !it.1.is_of_handles).map(|it| it.0);
        let hashed = Vec::from_iter([hashable.next(), hashable.next_back()].into_iter().flatten());
        let required = classes.filter(|it| !hashed.contains(&it.0)).collect();
        Self { constraints, hashed, required }
    }

    /// Those that fix one field as `template` does, and nothing else. Values come before types, and
    /// the last field first, since the first is often a tag.
    pub fn of_each_field(template: &[Pattern]) -> impl Iterator<Item = Self> {
        let fields = move |constraint| {
            (0..template.len()).rev().filter(move |&at| Constraint::of(&template[at]) == constraint)
        };
        [Constraint::Value, Constraint::Class, Constraint::OpaqueType, Constraint::Kind]
            .into_iter()
            .flat_map(fields)
            .map(|at| {
                let mut constraints = vec![Constraint::Nothing; template.len()];
                constraints[at] = Constraint::of(&template[at]);
                Self::new(constraints.into(), template)
            })
    }

    #[inline]
    pub fn is_of(&self, template: &[Pattern]) -> bool {
        self.constraints.iter().copied().eq(template.iter().map(Constraint::of))
            && (!self.has_classes() || self.has_classes_of(template))
    }

    /// Whether `template` fixes all that this does, so that its matches share one hash here.
    pub fn covers(&self, template: &[Pattern]) -> bool {
        self.constraints.len() == template.len()
            && self
                .constraints
                .iter()
                .zip(template)
                .all(|(constraint, it)| constraint.follows_from(Constraint::of(it)))
            && self.has_classes_of(template)
    }

    #[inline]
    fn has_classes(&self) -> bool {
        !self.hashed.is_empty() || !self.required.is_empty()
    }

    fn has_classes_of(&self, template: &[Pattern]) -> bool {
        self.hashed.iter().all(|&at| template[at].as_class().is_some_and(|it| !it.is_of_handles))
            && self.required.iter().all(|&(at, class)| template[at].as_class() == Some(class))
    }
}

/// Secret, so that nobody can choose tuples that collide.
#[derive(Default)]
pub struct HashKeys(RandomState);

impl HashKeys {
    /// Visits the hash of each template of that shape that matches `tuple`.
    #[inline]
    pub fn for_each_hash(&self, shape: &Shape, tuple: &Value, mut visit: impl FnMut(u64)) {
        let fields = tuple.fields();
        if fields.len() != shape.constraints.len() {
            return;
        }
        let mut state = Buffered::new(&self.0);
        shape
            .constraints
            .iter()
            .zip(fields)
            .for_each(|(&constraint, field)| self.feed(constraint, field, &mut state));
        if !shape.has_classes() {
            visit(state.finish());
        } else if shape.required.iter().all(|&(at, class)| class.matches(&fields[at])) {
            self.for_each_class(state.finish(), &shape.hashed, fields, &mut visit);
        }
    }

    fn for_each_class(
        &self,
        hash: u64,
        hashed: &[usize],
        fields: &[Field],
        visit: &mut dyn FnMut(u64),
    ) {
        let Some((&at, others)) = hashed.split_first() else { return visit(hash) };
        for &class in classes_of(&fields[at]) {
            self.for_each_class(self.with_class(hash, class), others, fields, visit);
        }
    }

    fn with_class(&self, hash: u64, class: usize) -> u64 {
        self.0.hash_one((hash, class))
    }

    /// One that all the tuples which it matches have. `shape` covers it.
    #[inline]
    pub fn hash_template(&self, shape: &Shape, template: &[Pattern]) -> u64 {
        let mut state = Buffered::new(&self.0);
        for (&constraint, pattern) in shape.constraints.iter().zip(template) {
            match pattern {
                Pattern::Actual(field) => self.feed(constraint, field, &mut state),
                Pattern::Formal(kind) if constraint == Constraint::Kind => {
                    state.write_u8(*kind as u8);
                }
                Pattern::Instance(it) if constraint == Constraint::OpaqueType => {
                    self.feed_opaque_type(&it.0, &it.1, &mut state);
                }
                _ => {}
            }
        }
        let classes = shape.hashed.iter().filter_map(|&at| template[at].as_class());
        classes.fold(state.finish(), |hash, class| self.with_class(hash, class.address))
    }

    #[inline(always)]
    fn feed(&self, constraint: Constraint, field: &Field, state: &mut impl Hasher) {
        match constraint {
            Constraint::Nothing | Constraint::Class => {}
            Constraint::Kind => state.write_u8(field.kind() as u8),
            Constraint::OpaqueType => match field.as_value().and_then(Value::opaque_type) {
                Some((name, class)) => self.feed_opaque_type(name, class, state),
                None => state.write_u8(0),
            },
            Constraint::Value => field.feed(state, &self.0),
        }
    }

    fn feed_opaque_type(&self, name: &CStr, class: &Value, state: &mut impl Hasher) {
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
        if let Some(spare) = self.bytes.get_mut(self.length..self.length + bytes.len()) {
            spare.copy_from_slice(bytes);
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
