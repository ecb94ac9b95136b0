//! Immutable data that every language understands.

mod arguments;
mod equality;
mod keyed;
mod tuple;
mod word;

use std::collections::HashSet;
use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;

use crate::base::{Error, Handle, Header, Object, Ref, Result, UserData, error, impl_body, memory};
pub use arguments::Arguments;
use equality::Key;
use keyed::Keyed;
pub use tuple::{Field, Tuple};
use word::Scalar;
pub use word::Value;

/// How deeply lists and maps may nest. Every layer walks a value by recursion.
pub const MAX_DEPTH: u8 = 64;

/// A value that is neither nil nor an immediate.
pub type ValueObject = Object<Data>;

#[cfg(not(loom))]
const _: () = assert!(size_of::<ValueObject>() <= 64);

/// What a value other than nil is made from, and what its object holds if it needs one.
#[allow(missing_docs)]
pub enum Data {
    Bool(bool),
    Int(i64),
    Double(f64),
    /// With a NUL after the text, for C.
    String(Box<str>),
    Bytes(Box<[u8]>),
    List(Container),
    /// To its readers it is a list.
    Tuple(Tuple),
    /// Keys and values alternate, in the order in which they were given.
    Map(Container),
    Handle(Ref<Header>),
    /// To its readers it is a handle: an immediate value, which a host may use as one.
    ImmediateHandle(Value),
    Opaque(Opaque),
    /// To its readers it is another value.
    Keyed(Box<Keyed>),
}

/// What a value is, to its readers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs)]
pub enum ValueKind {
    Nil,
    Bool,
    Int,
    Double,
    String,
    Bytes,
    List,
    Map,
    Handle,
    Opaque,
}

/// The items of a list or a map.
pub struct Container {
    items: Box<[Value]>,
    depth: u8,
}

/// A host's object, which only that host can read.
pub struct Opaque {
    type_name: *const c_char,
    object: UserData,
    /// Tells its type from others of that name, for a host whose types are objects.
    class: Value,
}

// SAFETY: the name is constant, and `UserData` is `Send + Sync`.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

impl_body!(Data, Value);

impl From<Data> for Value {
    #[inline(always)]
    fn from(data: Data) -> Self {
        #[cold]
        #[inline(never)]
        fn large_number(number: Scalar) -> Value {
            let data = match number {
                Scalar::Bool(it) => Data::Bool(it),
                Scalar::Int(it) => Data::Int(it),
                Scalar::Double(it) => Data::Double(it),
            };
            ValueObject::create_leaf(data, true).into()
        }

        // Not dropped, so that a number costs no call.
        let data = ManuallyDrop::new(data);
        let is_leaf = match *data {
            Data::Bool(it) => return Self::of_bool(it),
            Data::Int(it) => {
                return Self::small_int(it).unwrap_or_else(|| large_number(Scalar::Int(it)));
            }
            Data::Double(it) => {
                return Self::small_double(it).unwrap_or_else(|| large_number(Scalar::Double(it)));
            }
            Data::String(_) | Data::Bytes(_) | Data::ImmediateHandle(_) => true,
            Data::Tuple(ref tuple) => tuple.is_leaf,
            Data::List(_) | Data::Map(_) | Data::Handle(_) | Data::Opaque(_) | Data::Keyed(_) => {
                false
            }
        };
        ValueObject::create_leaf(ManuallyDrop::into_inner(data), is_leaf).into()
    }
}

/// The depth of a container of `items`.
#[inline]
fn depth_around<'a>(items: impl Iterator<Item = &'a Value>) -> Result<u8> {
    match items.map(Value::depth).max().unwrap_or(0) {
        MAX_DEPTH => Err(error!(InvalidArgument, "a value may nest at most {MAX_DEPTH} deep")),
        deepest => Ok(deepest + 1),
    }
}

impl Container {
    fn new(items: Vec<Value>) -> Result<Self> {
        Ok(Self { depth: depth_around(items.iter())?, items: items.into() })
    }
}

impl Data {
    /// Those of a list or a tuple.
    fn items(&self) -> Option<&[Value]> {
        match self {
            Self::List(list) => Some(&list.items),
            Self::Tuple(tuple) => Some(tuple.items()),
            _ => None,
        }
    }
}

impl Value {
    /// A copy of `text`.
    pub fn string(text: &str) -> Result<Self> {
        let bytes = memory::joined(&[text.as_bytes(), b"\0"])?;
        // SAFETY: both parts are UTF-8.
        Ok(Data::String(unsafe { String::from_utf8_unchecked(bytes) }.into()).into())
    }

    /// Fails past [`MAX_DEPTH`].
    pub fn list(items: Vec<Self>) -> Result<Self> {
        Ok(Data::List(Container::new(items)?).into())
    }

    /// Fails past [`MAX_DEPTH`].
    #[inline(always)]
    pub fn tuple(fields: Box<[Field]>) -> Result<Self> {
        Ok(Data::Tuple(Tuple::new(fields)?).into())
    }

    /// From keys and values that alternate. The keys are distinct, and none is a list or a map.
    pub fn map(items: Vec<Self>) -> Result<Self> {
        let mut keys = HashSet::new();
        keys.try_reserve(items.len() / 2).map_err(|_| memory::lack_of(size_of_val(&*items)))?;
        for (index, key) in items.iter().step_by(2).enumerate() {
            if key.depth() > 0 {
                return Err(error!(InvalidArgument, "key {index} of a map is {}", key.describe()));
            } else if !keys.insert(Key(key)) {
                return Err(error!(InvalidArgument, "key {index} of a map repeats an earlier one"));
            }
        }
        Ok(Data::Map(Container::new(items)?).into())
    }

    /// # Safety
    /// `type_name` is a C string that outlives the value.
    pub unsafe fn opaque(type_name: *const c_char, object: UserData, class: Self) -> Self {
        Data::Opaque(Opaque { type_name, object, class }).into()
    }

    /// What it reads as, which is never keyed.
    #[inline]
    fn readable(&self) -> &Self {
        self.as_keyed().map_or(self, |keyed| &keyed.readable)
    }

    /// `None` if it reads as nil or as an immediate.
    #[inline]
    fn data(&self) -> Option<&Data> {
        self.readable().own_data()
    }

    /// What it holds, if it is itself a bool or a number.
    #[inline]
    fn own_scalar(&self) -> Option<Scalar> {
        self.immediate_scalar().or_else(|| match *self.own_data()? {
            Data::Int(it) => Some(Scalar::Int(it)),
            Data::Double(it) => Some(Scalar::Double(it)),
            _ => None,
        })
    }

    #[inline]
    fn own_data(&self) -> Option<&Data> {
        self.shared().map(|object| &**object)
    }

    /// What it is.
    #[inline]
    pub fn kind(&self) -> ValueKind {
        let readable = self.readable();
        match readable.own_data() {
            None => match readable.immediate_scalar() {
                None => ValueKind::Nil,
                Some(Scalar::Bool(_)) => ValueKind::Bool,
                Some(Scalar::Int(_)) => ValueKind::Int,
                Some(Scalar::Double(_)) => ValueKind::Double,
            },
            Some(Data::Bool(_)) => ValueKind::Bool,
            Some(Data::Int(_)) => ValueKind::Int,
            Some(Data::Double(_)) => ValueKind::Double,
            Some(Data::String(_)) => ValueKind::String,
            Some(Data::Bytes(_)) => ValueKind::Bytes,
            Some(Data::List(_) | Data::Tuple(_)) => ValueKind::List,
            Some(Data::Map(_)) => ValueKind::Map,
            Some(Data::Handle(_) | Data::ImmediateHandle(_)) => ValueKind::Handle,
            Some(Data::Opaque(_) | Data::Keyed(_)) => ValueKind::Opaque,
        }
    }

    /// Zero unless it is a container.
    #[inline]
    pub(crate) fn depth(&self) -> u8 {
        match self.data() {
            Some(Data::List(inner) | Data::Map(inner)) => inner.depth,
            Some(Data::Tuple(inner)) => inner.depth,
            _ => 0,
        }
    }

    #[inline]
    pub(crate) fn as_tuple(&self) -> Option<&Tuple> {
        if let Some(Data::Tuple(tuple)) = self.own_data() { Some(tuple) } else { None }
    }

    /// Empty unless it is a tuple.
    #[inline]
    pub(crate) fn fields(&self) -> &[Field] {
        self.as_tuple().map_or(&[], Tuple::fields)
    }

    /// Whether it is a list that was made as a tuple.
    #[inline]
    pub fn is_tuple(&self) -> bool {
        self.as_tuple().is_some()
    }

    /// The type's name and the class of an opaque object.
    pub(crate) fn opaque_type(&self) -> Option<(&CStr, &Self)> {
        let Some(Data::Opaque(opaque)) = self.data() else { return None };
        // SAFETY: promised to `opaque`.
        Some((unsafe { CStr::from_ptr(opaque.type_name) }, &opaque.class))
    }

    fn describe(&self) -> &'static str {
        match self.kind() {
            ValueKind::Nil => "nil",
            ValueKind::Bool => "a bool",
            ValueKind::Int => "an integer",
            ValueKind::Double => "a double",
            ValueKind::String => "a string",
            ValueKind::Bytes => "bytes",
            ValueKind::List => "a list",
            ValueKind::Map => "a map",
            ValueKind::Handle => "a handle",
            ValueKind::Opaque => "an opaque object",
        }
    }

    #[cold]
    fn mismatch(&self, wanted: &str) -> Error {
        error!(InvalidArgument, "expected {wanted}, got {}", self.describe())
    }

    #[inline]
    fn expect<'a, T>(&'a self, wanted: &str, get: impl Fn(&'a Data) -> Option<T>) -> Result<T> {
        self.data().and_then(get).ok_or_else(|| self.mismatch(wanted))
    }

    #[inline(always)]
    fn expect_scalar<T>(&self, wanted: &str, get: impl Fn(Scalar) -> Option<T>) -> Result<T> {
        #[cold]
        #[inline(never)]
        fn of_object(value: &Value) -> Option<Scalar> {
            value.readable().own_scalar()
        }

        match self.immediate_scalar().and_then(&get) {
            Some(found) => Ok(found),
            None => of_object(self).and_then(get).ok_or_else(|| self.mismatch(wanted)),
        }
    }

    /// The integer, if that is an immediate.
    #[inline(always)]
    pub fn as_small_int(&self) -> Option<i64> {
        if let Some(Scalar::Int(it)) = self.immediate_scalar() { Some(it) } else { None }
    }
}

/// Each of these fails with what it expected and what it found.
#[allow(missing_docs)]
impl Value {
    #[inline]
    pub fn as_bool(&self) -> Result<bool> {
        self.expect_scalar("a bool", |it| if let Scalar::Bool(it) = it { Some(it) } else { None })
    }

    #[inline]
    pub fn as_int(&self) -> Result<i64> {
        self.expect_scalar(
            "an integer",
            |it| if let Scalar::Int(it) = it { Some(it) } else { None },
        )
    }

    /// Also an integer that a double holds exactly.
    #[inline]
    pub fn as_double(&self) -> Result<f64> {
        self.expect_scalar("a double", |it| match it {
            Scalar::Double(it) => Some(it),
            Scalar::Int(it) => Some(it as f64).filter(|&near| near as i128 == it.into()),
            Scalar::Bool(_) => None,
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
        self.expect("a list", Data::items)
    }

    /// The length of a list.
    #[inline]
    pub fn count(&self) -> Result<usize> {
        if self.is_tuple() { Ok(self.fields().len()) } else { self.as_list().map(<[_]>::len) }
    }

    /// One item of a list, which for a tuple costs less than all of them.
    #[inline]
    pub fn item(&self, index: usize) -> Result<Self> {
        #[inline(never)]
        fn of_list(list: &Value, index: usize) -> Result<Value> {
            match list.count()? {
                count if index >= count => {
                    Err(error!(InvalidArgument, "there is no item {index} among {count}"))
                }
                _ => Ok(list.as_list()?[index].clone()),
            }
        }

        self.fields().get(index).map_or_else(|| of_list(self, index), |it| Ok(it.to_value()))
    }

    /// Keys and values alternate.
    pub fn as_map(&self) -> Result<&[Self]> {
        self.expect("a map", |it| if let Data::Map(it) = it { Some(&*it.items) } else { None })
    }

    /// The host's pointer, which may be an immediate value.
    pub fn as_handle(&self) -> Result<*mut c_void> {
        self.expect("a handle", |it| match it {
            Data::Handle(it) => Some(it.pointer().as_ptr().cast()),
            Data::ImmediateHandle(it) => Some(it.as_raw().cast()),
            _ => None,
        })
    }

    /// Like `as_opaque`, if the name has the very address that the value was made with, as nearly always.
    #[inline]
    pub(crate) fn as_opaque_at(&self, type_name: *const c_char) -> Option<*mut c_void> {
        match self.data()? {
            Data::Opaque(it) if it.type_name == type_name => Some(it.object.pointer()),
            _ => None,
        }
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
