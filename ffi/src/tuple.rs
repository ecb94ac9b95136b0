//! Tuples, and the fields that they and templates are made of.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use actorrt_core::base::value::{Field, ValueKind};
use actorrt_core::base::{Result, Value, error, memory};
use actorrt_core::space::Pattern;

use crate::boundary::{array, choice, text};
use crate::status::actorrt_status;
use crate::value::{actorrt_value, actorrt_value_kind, create, get, give_value, take_value};

/// What a field is. Only a template can have the last three.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_field_kind {
    /// `value`, which may be of any kind.
    ACTORRT_FIELD_VALUE = 0,
    /// `integer`. Like the next, it spares making a value.
    ACTORRT_FIELD_INT = 1,
    /// The `size` bytes of UTF-8 at `text`.
    ACTORRT_FIELD_STRING = 2,
    /// It matches any field of the kind `formal`. For ACTORRT_VALUE_OPAQUE, the object must also
    /// have the C string `text` as its type's name, and `value` as its type.
    ACTORRT_FIELD_FORMAL = 3,
    /// It matches any field.
    ACTORRT_FIELD_ANY = 4,
    /// It matches any keyed value that has, among its classes, the object of the opaque `value`. If
    /// `formal` is ACTORRT_VALUE_HANDLE, it also matches any handle that has no classes.
    ACTORRT_FIELD_CLASS = 5,
}

/// One field of a tuple or a template. Only the members that its kind names are read, and only
/// during the call that it is passed to.
#[repr(C)]
#[allow(missing_docs)]
pub struct actorrt_field {
    pub kind: MaybeUninit<actorrt_field_kind>,
    pub formal: MaybeUninit<actorrt_value_kind>,
    pub integer: i64,
    pub text: *const c_char,
    pub size: usize,
    pub value: *mut actorrt_value,
}

/// A tuple or a template of up to this many fields has a shortcut, if none of them owns anything.
pub(crate) const FEW: usize = 8;

impl actorrt_field {
    #[inline(always)]
    unsafe fn is(&self, kind: actorrt_field_kind) -> bool {
        self.kind.as_ptr().cast::<i32>().read() == kind as i32
    }

    /// `None` unless it is an integer or short ASCII text.
    #[inline(always)]
    unsafe fn to_small_field(&self) -> Option<Field> {
        if self.is(actorrt_field_kind::ACTORRT_FIELD_INT) {
            Some(Field::Int(self.integer))
        } else if self.is(actorrt_field_kind::ACTORRT_FIELD_STRING) {
            Field::short_ascii(array(self.text.cast(), self.size, "field.text").ok()?)
        } else {
            None
        }
    }

    /// `None` unless it is a pattern that needs no drop.
    #[inline(always)]
    pub(crate) unsafe fn to_small_pattern(&self) -> Option<Pattern> {
        if let Some(field) = self.to_small_field() {
            Some(Pattern::Actual(field))
        } else if self.is(actorrt_field_kind::ACTORRT_FIELD_FORMAL) {
            self.formal_kind().ok().filter(|&it| it != ValueKind::Opaque).map(Pattern::Formal)
        } else {
            self.is_any().then(|| Pattern::Any)
        }
    }

    /// Apart, since a fourth case would turn those tests into a jump that is often mispredicted.
    #[inline(never)]
    unsafe fn is_any(&self) -> bool {
        self.is(actorrt_field_kind::ACTORRT_FIELD_ANY)
    }

    pub(crate) unsafe fn to_pattern(&self) -> Result<Pattern> {
        use actorrt_field_kind::*;
        const KINDS: &[actorrt_field_kind] = &[
            ACTORRT_FIELD_VALUE,
            ACTORRT_FIELD_INT,
            ACTORRT_FIELD_STRING,
            ACTORRT_FIELD_FORMAL,
            ACTORRT_FIELD_ANY,
            ACTORRT_FIELD_CLASS,
        ];
        Ok(Pattern::Actual(match choice(self.kind, KINDS, "field.kind")? {
            ACTORRT_FIELD_VALUE => Field::of(&take_value(self.value, "field.value")?),
            ACTORRT_FIELD_INT => Field::Int(self.integer),
            ACTORRT_FIELD_STRING => {
                Field::from_utf8(array(self.text.cast(), self.size, "field.text")?)?
            }
            ACTORRT_FIELD_FORMAL => return self.to_formal(),
            ACTORRT_FIELD_ANY => return Ok(Pattern::Any),
            ACTORRT_FIELD_CLASS => return self.to_class(),
        }))
    }

    #[inline(always)]
    unsafe fn formal_kind(&self) -> Result<ValueKind> {
        use ValueKind::*;
        const KINDS: &[ValueKind] =
            &[Nil, Bool, Int, Double, String, Bytes, List, Map, Handle, Opaque];
        choice(self.formal, KINDS, "field.formal")
    }

    unsafe fn to_class(&self) -> Result<Pattern> {
        let is_of_handles = self.formal_kind()? == ValueKind::Handle;
        Pattern::class(take_value(self.value, "field.value")?, is_of_handles)
    }

    unsafe fn to_formal(&self) -> Result<Pattern> {
        Ok(match self.formal_kind()? {
            ValueKind::Opaque => {
                let (name, class) =
                    (text(self.text, "field.text")?, take_value(self.value, "field.value")?);
                Pattern::Instance(Box::new((name.into(), class)))
            }
            kind => Pattern::Formal(kind),
        })
    }
}

#[inline(always)]
pub(crate) unsafe fn actual_fields(
    fields: *const actorrt_field,
    count: usize,
) -> Result<Box<[Field]>> {
    let fields = array(fields, count, "fields")?;
    if fields.len() <= FEW {
        let mut small = Box::new_uninit_slice(fields.len());
        for (to, from) in small.iter_mut().zip(fields) {
            let Some(field) = from.to_small_field() else { return any_actual_fields(fields) };
            to.write(field);
        }
        return Ok(small.assume_init());
    }
    any_actual_fields(fields)
}

#[inline(never)]
unsafe fn any_actual_fields(fields: &[actorrt_field]) -> Result<Box<[Field]>> {
    let mut actual = memory::try_with_capacity(fields.len())?;
    for (index, field) in fields.iter().enumerate() {
        let Pattern::Actual(field) = field.to_pattern()? else {
            return Err(error!(
                InvalidArgument,
                "field {index} is a pattern, which only a template can have"
            ));
        };
        actual.push(field);
    }
    Ok(actual.into())
}

/// Makes a tuple: a list that is packed as a space's are, and that Python reads as a `tuple`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_create_tuple(
    fields: *const actorrt_field,
    count: usize,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    create(value, || Value::tuple(actual_fields(fields, count)?))
}

/// Whether it is a list that was made as a tuple, or came from a space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_is_tuple(
    value: *mut actorrt_value,
    result: *mut bool,
) -> actorrt_status {
    get(value, result, |value| Ok(value.is_tuple()))
}

/// The length of a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_count(
    value: *mut actorrt_value,
    result: *mut usize,
) -> actorrt_status {
    get(value, result, Value::count)
}

/// A new reference to one item of a list. For a tuple this costs less than
/// `actorrt_value_get_list`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_value_item(
    value: *mut actorrt_value,
    index: usize,
    result: *mut *mut actorrt_value,
) -> actorrt_status {
    get(value, result, |value| value.item(index).map(give_value))
}
