//! Values.

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use actorrt_core::base::handle::Kind;
use actorrt_core::base::value::{Data, ValueKind, ValueObject};
use actorrt_core::base::{Handle, Ref, Result, UserData, Value, memory};

use crate::boundary::{Out, any_handle, array, guard, not_utf8, tag, text};
use crate::handle::{actorrt_callback, immediate};
use crate::reference::{actorrt_ref, reference};
use crate::status::actorrt_status;

/// Immutable data that every language understands. NULL is the value nil, and is allowed wherever
/// a value is.
///
/// Each `actorrt_value_get_` function fails with ACTORRT_INVALID_ARGUMENT on another kind of value.
/// What it gives is borrowed, and lives as long as the value.
///
/// A bool, and nearly any number, lies in the pointer itself. Such a value is used as any other
/// handle is, but is never counted and never gone.
pub struct actorrt_value;

/// What a value is.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum actorrt_value_kind {
    ACTORRT_VALUE_NIL = 0,
    ACTORRT_VALUE_BOOL = 1,
    ACTORRT_VALUE_INT = 2,
    ACTORRT_VALUE_DOUBLE = 3,
    ACTORRT_VALUE_STRING = 4,
    ACTORRT_VALUE_BYTES = 5,
    ACTORRT_VALUE_LIST = 6,
    ACTORRT_VALUE_MAP = 7,
    ACTORRT_VALUE_HANDLE = 8,
    ACTORRT_VALUE_OPAQUE = 9,
}

#[inline(always)]
pub(crate) unsafe fn take_value(value: *mut actorrt_value, argument: &str) -> Result<Value> {
    Ok(Value::clone(&*borrow_value(value, argument)?))
}

/// Like `take_value`, without counting a reference.
#[inline(always)]
pub(crate) unsafe fn borrow_value(
    value: *mut actorrt_value,
    argument: &str,
) -> Result<ManuallyDrop<Value>> {
    if let Some(inline) = Value::from_inline(value) {
        return Ok(ManuallyDrop::new(inline));
    }
    tag(value, argument)?.require(Kind::Value, argument)?;
    let object = Ref::from_raw((*value.cast::<ValueObject>()).pointer());
    Ok(ManuallyDrop::new(object.into()))
}

#[inline(always)]
pub(crate) fn give_value(value: Value) -> *mut actorrt_value {
    value.into_raw().cast()
}

#[inline(always)]
pub(crate) fn lend_value(value: &Value) -> *mut actorrt_value {
    value.as_raw().cast()
}

/// Writes `quick` to `out` if there are both, and otherwise leaves all to `in_full`. An immediate
/// cannot fail and touches no memory, so it needs no guard.
#[inline(always)]
unsafe fn shortcut<T>(
    out: *mut T,
    quick: Option<T>,
    in_full: impl FnOnce() -> actorrt_status,
) -> actorrt_status {
    #[cold]
    #[inline(never)]
    fn apart(in_full: impl FnOnce() -> actorrt_status) -> actorrt_status {
        in_full()
    }

    match quick.filter(|_| !out.is_null()) {
        Some(quick) => {
            out.write(quick);
            actorrt_status::ACTORRT_OK
        }
        None => apart(in_full),
    }
}

#[inline]
pub(crate) unsafe fn create(
    out: *mut *mut actorrt_value,
    make: impl FnOnce() -> Result<Value>,
) -> actorrt_status {
    guard(|| Out::new(out, "value")?.set(give_value(make()?)))
}

#[inline(always)]
pub(crate) unsafe fn borrow_values<'a>(
    items: *const *mut actorrt_value,
    count: usize,
) -> Result<&'a [Value]> {
    for &item in array(items, count, "items")? {
        borrow_value(item, "items").map(drop)?;
    }
    array(items.cast(), count, "items")
}

unsafe fn take_values(items: *const *mut actorrt_value, count: usize) -> Result<Vec<Value>> {
    let items = borrow_values(items, count)?;
    let mut values = memory::try_with_capacity(count)?;
    values.extend_from_slice(items);
    Ok(values)
}

#[inline]
pub(crate) unsafe fn get<T>(
    value: *mut actorrt_value,
    out: *mut T,
    read: impl FnOnce(&Value) -> Result<T>,
) -> actorrt_status {
    guard(|| Out::new(out, "result")?.set(read(&*borrow_value(value, "value")?)?))
}

/// `per_count` items make one of what `count` counts.
unsafe fn get_array<T, C>(
    value: *mut actorrt_value,
    (items, count): (*mut *const C, *mut usize),
    per_count: usize,
    read: impl FnOnce(&Value) -> Result<&[T]>,
) -> actorrt_status {
    guard(|| {
        let (items, count) = (Out::new(items, "result")?, Out::new(count, "count")?);
        let value = borrow_value(value, "value")?;
        let read = read(&value)?;
        items.set(read.as_ptr().cast())?;
        count.set(read.len() / per_count)
    })
}

/// Makes a bool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_bool(
    flag: bool,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || Ok(Data::Bool(flag).into()))
}

/// Makes an integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_int(
    number: i64,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    let in_full = move || create(value, || Ok(Data::Int(number).into()));
    shortcut(value, Value::small_int(number).map(give_value), in_full)
}

/// Makes a double.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_double(
    number: f64,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    let in_full = move || create(value, || Ok(Data::Double(number).into()));
    shortcut(value, Value::small_double(number).map(give_value), in_full)
}

/// Copies `size` bytes of UTF-8, which may hold NULs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_string(
    text: *const c_char,
    size: usize,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || {
        let text = str::from_utf8(array(text.cast(), size, "text")?);
        Value::string(text.map_err(|cause| not_utf8("text", cause))?)
    })
}

/// Copies `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_bytes(
    bytes: *const u8,
    size: usize,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(
        value,
        || Ok(Data::Bytes(memory::joined(&[array(bytes, size, "bytes")?])?.into()).into()),
    )
}

/// Makes a list, which retains its items. Lists and maps nest at most 64 deep.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_list(
    items: *const *mut actorrt_value,
    count: usize,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || Value::list(take_values(items, count)?))
}

/// Makes a map of `count` entries, from twice as many items: a key, its value, and so on. The keys
/// must differ, and none may be a list or a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_map(
    items: *const *mut actorrt_value,
    count: usize,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || Value::map(take_values(items, count.saturating_mul(2))?))
}

/// Makes a value that retains any handle, such as an actor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_handle(
    handle: *mut c_void,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || match immediate(handle) {
        Some(immediate) => Ok(Data::ImmediateHandle(immediate).into()),
        None => Ok(Data::Handle(any_handle(handle, "handle")?.to_ref()).into()),
    })
}

/// Makes a value that carries an object of the host's. `type_name` is not copied, and must outlive
/// the value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_opaque(
    type_name: *const c_char,
    object: *mut c_void,
    drop: actorrt_callback,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    actorrt_value_create_instance(type_name, ptr::null_mut(), object, drop, value)
}

/// Like `actorrt_value_create_opaque`, for a host whose types are objects. `type` is retained, and
/// tells this object's type from others of that name, for a formal field of a template.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_instance(
    type_name: *const c_char,
    r#type: *mut actorrt_value,
    object: *mut c_void,
    drop: actorrt_callback,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    let object = UserData::new(object, drop);
    create(value, || {
        let type_name = text(type_name, "type_name").map(CStr::as_ptr)?;
        Ok(Value::opaque(type_name, object, take_value(r#type, "type")?))
    })
}

/// Makes a keyed value: a host's object that a space can match by its contents and its classes,
/// without calling the host. It retains the three values, none of which may be keyed.
///
/// `object` is opaque. Every function reads and compares the new value as `readable`, or as `object`
/// if that is NULL. With an opaque `key` it instead equals the values of its kind that have that key.
/// `classes` are `count` addresses for ACTORRT_FIELD_CLASS, which `object` keeps from being reused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_keyed(
    object: *mut actorrt_value,
    readable: *mut actorrt_value,
    key: *mut actorrt_value,
    classes: *const *const c_void,
    count: usize,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || {
        Value::keyed(
            take_value(object, "object")?,
            take_value(readable, "readable")?,
            take_value(key, "key")?,
            array(classes, count, "classes")?.iter().map(|class| class.addr()),
        )
    })
}

/// The `object` of a keyed value, which is borrowed. For any other value it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_object(
    value: *mut actorrt_value,
    result: *mut *mut actorrt_value,
) -> actorrt_status {
    get(value, result, |value| Ok(value.object().map_or(ptr::null_mut(), lend_value)))
}

/// What kind of value it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_kind_of(
    value: *mut actorrt_value,
    result: *mut actorrt_value_kind,
) -> actorrt_status {
    use actorrt_value_kind::*;
    get(value, result, |value| {
        Ok(match value.kind() {
            ValueKind::Nil => ACTORRT_VALUE_NIL,
            ValueKind::Bool => ACTORRT_VALUE_BOOL,
            ValueKind::Int => ACTORRT_VALUE_INT,
            ValueKind::Double => ACTORRT_VALUE_DOUBLE,
            ValueKind::String => ACTORRT_VALUE_STRING,
            ValueKind::Bytes => ACTORRT_VALUE_BYTES,
            ValueKind::List => ACTORRT_VALUE_LIST,
            ValueKind::Map => ACTORRT_VALUE_MAP,
            ValueKind::Handle => ACTORRT_VALUE_HANDLE,
            ValueKind::Opaque => ACTORRT_VALUE_OPAQUE,
        })
    })
}

/// Values of different kinds differ. 0.0 equals -0.0, NaN equals NaN, the order of a map does not
/// matter, and a handle or an opaque object equals only itself, unless it is keyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_equals(
    value: *mut actorrt_value,
    other: *mut actorrt_value,
    result: *mut bool,
) -> actorrt_status {
    get(value, result, |value| Ok(*value == *borrow_value(other, "other")?))
}

/// Reads a bool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_bool(
    value: *mut actorrt_value,
    result: *mut bool,
) -> actorrt_status {
    get(value, result, Value::as_bool)
}

/// Reads an integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_int(
    value: *mut actorrt_value,
    result: *mut i64,
) -> actorrt_status {
    let quick = Value::from_inline(value).and_then(|it| it.as_small_int());
    shortcut(result, quick, move || get(value, result, Value::as_int))
}

/// Reads a double, or an integer that a double holds exactly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_double(
    value: *mut actorrt_value,
    result: *mut f64,
) -> actorrt_status {
    get(value, result, Value::as_double)
}

/// Reads a string of `*count` bytes. A NUL follows them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_string(
    value: *mut actorrt_value,
    result: *mut *const c_char,
    count: *mut usize,
) -> actorrt_status {
    get_array(value, (result, count), 1, |value| value.as_str().map(str::as_bytes))
}

/// Reads bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_bytes(
    value: *mut actorrt_value,
    result: *mut *const u8,
    count: *mut usize,
) -> actorrt_status {
    get_array(value, (result, count), 1, Value::as_bytes)
}

/// Reads a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_list(
    value: *mut actorrt_value,
    result: *mut *const *mut actorrt_value,
    count: *mut usize,
) -> actorrt_status {
    get_array(value, (result, count), 1, Value::as_list)
}

/// Reads a map of `*count` entries, as twice as many items, in the order in which it was made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_map(
    value: *mut actorrt_value,
    result: *mut *const *mut actorrt_value,
    count: *mut usize,
) -> actorrt_status {
    get_array(value, (result, count), 2, Value::as_map)
}

/// Reads a handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_handle(
    value: *mut actorrt_value,
    result: *mut *mut c_void,
) -> actorrt_status {
    get(value, result, Value::as_handle)
}

/// Reads a handle that refers to an actor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_ref(
    value: *mut actorrt_value,
    result: *mut *mut actorrt_ref,
) -> actorrt_status {
    get(value, result, |value| {
        let handle = value.as_handle()?;
        reference(handle, "value").map(|_| handle)
    })
}

/// Reads an opaque object, if it was made with the same `type_name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_get_opaque(
    value: *mut actorrt_value,
    type_name: *const c_char,
    result: *mut *mut c_void,
) -> actorrt_status {
    get(value, result, |value| value.as_opaque(text(type_name, "type_name")?))
}
