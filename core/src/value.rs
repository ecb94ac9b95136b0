//! Immutable data that every language understands.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, c_char, c_void};
use std::hash::{Hash, Hasher};
use std::mem;
use std::ptr;

use crate::error;
use crate::error::Result;
use crate::handle::{Body, Header, Kind, Object, Ref};
use crate::host::Context;

/// How deeply lists and maps may nest. Every layer walks a value by recursion.
pub const MAX_DEPTH: u8 = 64;

/// A value. Nil, the default, is the null pointer, and anything else is a shared object.
#[derive(Clone, Default)]
#[repr(transparent)]
pub struct Value(pub Option<Ref<ValueObject>>);

/// A value other than nil.
pub type ValueObject = Object<Data>;

/// What a value other than nil holds.
#[allow(missing_docs)]
pub enum Data {
    Bool(bool),
    Int(i64),
    Double(f64),
    /// With a NUL after the text, for C.
    String(Box<str>),
    Bytes(Box<[u8]>),
    List(Container),
    /// Keys and values alternate, in the order in which they were given.
    Map(Container),
    Handle(Ref<Header>),
    Opaque(Opaque),
}

/// The items of a list or a map.
pub struct Container {
    items: Box<[Value]>,
    depth: u8,
}

/// A host's object, which only that host can read.
pub struct Opaque {
    type_name: *const c_char,
    object: Context,
}

// SAFETY: the name is constant, and `Context` is `Send + Sync`.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

impl Body for Data {
    const KIND: Kind = Kind::Value;
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        Self(Some(ValueObject::create(data)))
    }
}

impl Container {
    fn new(items: Vec<Value>) -> Result<Self> {
        let depth_of = |item: &Value| match item.data() {
            Some(Data::List(inner) | Data::Map(inner)) => inner.depth,
            _ => 0,
        };
        match items.iter().map(depth_of).max().unwrap_or(0) {
            MAX_DEPTH => Err(error!(InvalidArgument, "a value may nest at most {MAX_DEPTH} deep")),
            deepest => Ok(Self { items: items.into(), depth: deepest + 1 }),
        }
    }
}

impl Value {
    /// A copy of `text`.
    pub fn string(text: &str) -> Self {
        Data::String([text, "\0"].concat().into()).into()
    }

    /// Fails past [`MAX_DEPTH`].
    pub fn list(items: Vec<Self>) -> Result<Self> {
        Ok(Data::List(Container::new(items)?).into())
    }

    /// From keys and values that alternate. The keys are distinct, and none is a list or a map.
    pub fn map(items: Vec<Self>) -> Result<Self> {
        let mut keys = HashSet::new();
        for (index, key) in items.iter().step_by(2).enumerate() {
            if matches!(key.data(), Some(Data::List(_) | Data::Map(_))) {
                return Err(error!(InvalidArgument, "key {index} of a map is {}", key.describe()));
            } else if !keys.insert(Key(key)) {
                return Err(error!(InvalidArgument, "key {index} of a map repeats an earlier one"));
            }
        }
        Ok(Data::Map(Container::new(items)?).into())
    }

    /// # Safety
    /// `type_name` is a C string that outlives the value.
    pub unsafe fn opaque(type_name: *const c_char, object: Context) -> Self {
        Data::Opaque(Opaque { type_name, object }).into()
    }

    /// `None` for nil.
    pub fn data(&self) -> Option<&Data> {
        self.0.as_deref().map(|object| &**object)
    }

    fn describe(&self) -> &'static str {
        match self.data() {
            None => "nil",
            Some(Data::Bool(_)) => "a bool",
            Some(Data::Int(_)) => "an integer",
            Some(Data::Double(_)) => "a double",
            Some(Data::String(_)) => "a string",
            Some(Data::Bytes(_)) => "bytes",
            Some(Data::List(_)) => "a list",
            Some(Data::Map(_)) => "a map",
            Some(Data::Handle(_)) => "a handle",
            Some(Data::Opaque(_)) => "an opaque object",
        }
    }

    fn expect<'a, T>(&'a self, wanted: &str, get: impl Fn(&'a Data) -> Option<T>) -> Result<T> {
        let mismatch = || error!(InvalidArgument, "expected {wanted}, got {}", self.describe());
        self.data().and_then(get).ok_or_else(mismatch)
    }
}

/// Each of these fails with what it expected and what it found.
#[allow(missing_docs)]
impl Value {
    pub fn as_bool(&self) -> Result<bool> {
        self.expect("a bool", |it| if let Data::Bool(it) = it { Some(*it) } else { None })
    }

    pub fn as_int(&self) -> Result<i64> {
        self.expect("an integer", |it| if let Data::Int(it) = it { Some(*it) } else { None })
    }

    /// Also an integer that a double holds exactly.
    pub fn as_double(&self) -> Result<f64> {
        self.expect("a double", |it| match *it {
            Data::Double(it) => Some(it),
            Data::Int(it) => Some(it as f64).filter(|&near| near as i128 == it.into()),
            _ => None,
        })
    }

    /// A NUL follows the text.
    pub fn as_str(&self) -> Result<&str> {
        self.expect("a string", |it| match it {
            Data::String(it) => it.strip_suffix('\0'),
            _ => None,
        })
    }

    pub fn as_bytes(&self) -> Result<&[u8]> {
        self.expect("bytes", |it| if let Data::Bytes(it) = it { Some(&**it) } else { None })
    }

    pub fn as_list(&self) -> Result<&[Self]> {
        self.expect("a list", |it| if let Data::List(it) = it { Some(&*it.items) } else { None })
    }

    /// Keys and values alternate.
    pub fn as_map(&self) -> Result<&[Self]> {
        self.expect("a map", |it| if let Data::Map(it) = it { Some(&*it.items) } else { None })
    }

    pub fn as_handle(&self) -> Result<&Header> {
        self.expect("a handle", |it| if let Data::Handle(it) = it { Some(&**it) } else { None })
    }

    pub fn as_opaque(&self, type_name: &CStr) -> Result<*mut c_void> {
        let opaque = self.expect("an opaque object", |it| {
            if let Data::Opaque(it) = it { Some(it) } else { None }
        })?;
        // SAFETY: promised to `opaque`.
        match unsafe { CStr::from_ptr(opaque.type_name) } {
            actual if actual == type_name => Ok(opaque.object.pointer()),
            actual => Err(error!(InvalidArgument, "expected a {type_name:?}, got a {actual:?}")),
        }
    }
}

/// The bits of `number`, with one zero and one NaN.
fn canonical(number: f64) -> u64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }.to_bits()
}

/// Values of different kinds differ. 0.0 equals -0.0, NaN equals NaN, the order of a map does not
/// matter, and handles and opaque objects are equal only to themselves.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        let (Some(this), Some(other)) = (self.data(), other.data()) else {
            return self.0.is_none() && other.0.is_none();
        };
        match (this, other) {
            _ if ptr::eq(this, other) => true,
            (Data::Bool(a), Data::Bool(b)) => a == b,
            (Data::Int(a), Data::Int(b)) => a == b,
            (Data::Double(a), Data::Double(b)) => canonical(*a) == canonical(*b),
            (Data::String(a), Data::String(b)) => a == b,
            (Data::Bytes(a), Data::Bytes(b)) => a == b,
            (Data::List(a), Data::List(b)) => a.items == b.items,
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

/// A value that is not a container.
#[derive(PartialEq, Eq)]
struct Key<'a>(&'a Value);

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.data().map(mem::discriminant).hash(state);
        match self.0.data() {
            Some(Data::Bool(it)) => it.hash(state),
            Some(Data::Int(it)) => it.hash(state),
            Some(Data::Double(it)) => canonical(*it).hash(state),
            Some(Data::String(it)) => it.hash(state),
            Some(Data::Bytes(it)) => it.hash(state),
            Some(Data::Handle(it)) => ptr::hash::<Header, H>(&**it, state),
            Some(Data::Opaque(it)) => it.object.pointer().hash(state),
            None | Some(Data::List(_) | Data::Map(_)) => {}
        }
    }
}
