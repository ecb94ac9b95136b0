//! The parts of CPython's object protocol that PyO3 has no safe form of.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use pyo3::exceptions::PyBaseException;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTraceback, PyTuple, PyType};

use super::shim::{Object, Returned, Str, Tuple};

fn slot(class: Borrowed<'_, '_, PyAny>, number: c_int) -> *mut c_void {
    // SAFETY: each caller passes a type.
    unsafe { ffi::PyType_GetSlot(class.as_ptr().cast(), number) }
}

fn class_of<'a, 'py>(object: &'a Object<'py>) -> Borrowed<'a, 'py, PyAny> {
    // SAFETY: the object keeps its type alive.
    unsafe { Borrowed::from_ptr(object.py(), object.get_type_ptr().cast()) }
}

#[inline]
pub fn has_exact_type(object: &Object<'_>, class: &Py<PyAny>) -> bool {
    object.get_type_ptr().cast() == class.as_ptr()
}

/// Unlike `isinstance`, this ignores `__class__`.
#[inline]
pub fn has_type(object: &Object<'_>, class: &Py<PyType>) -> bool {
    // SAFETY: both are live types.
    unsafe { ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_ptr().cast()) != 0 }
}

/// Whether it is `None`, or exactly an `int`, a `str`, a `float` or a `bool`.
#[inline]
pub fn is_scalar(object: &Object<'_>) -> bool {
    object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_none()
}

pub fn is_descriptor(object: &Object<'_>) -> bool {
    !slot(class_of(object), ffi::Py_tp_descr_get).is_null()
}

/// Whether it has `__next__`, `__anext__` or `__await__`.
#[inline]
pub fn is_resumable(object: &Object<'_>) -> bool {
    let has = |number| !slot(class_of(object), number).is_null();
    // SAFETY: it is alive.
    (unsafe { ffi::PyIter_Check(object.as_ptr()) != 0 })
        || has(ffi::Py_am_await)
        || has(ffi::Py_am_anext)
}

fn shares_slot(object: &Object<'_>, with: &Bound<'_, PyType>, number: c_int) -> bool {
    slot(class_of(object), number) == slot(with.as_any().as_borrowed(), number)
}

pub fn compares_by_identity(object: &Object<'_>) -> bool {
    shares_slot(object, &object.py().get_type::<PyAny>(), ffi::Py_tp_richcompare)
}

pub fn is_unhashable(object: &Object<'_>) -> bool {
    shares_slot(object, &object.py().get_type::<PyList>(), ffi::Py_tp_hash)
}

/// `object.__hash__(object)`, whatever its class defines.
pub fn identity_hash(object: &Object<'_>) -> isize {
    let hash = slot(object.py().get_type::<PyAny>().as_any().as_borrowed(), ffi::Py_tp_hash);
    // SAFETY: that slot of `object` has this type, and takes any object.
    unsafe { mem::transmute::<*mut c_void, ffi::hashfunc>(hash)(object.as_ptr()) }
}

/// `descriptor.__get__(owner)`, for one that runs no Python code, such as a function.
pub fn descriptor_get<'py>(descriptor: &Object<'py>, owner: &Object<'py>) -> Returned<'py> {
    let get = slot(class_of(descriptor), ffi::Py_tp_descr_get);
    // SAFETY: that slot has this type, and gives a new reference or an error.
    unsafe {
        let get = mem::transmute::<*mut c_void, Option<ffi::descrgetfunc>>(get);
        let bound =
            get.expect("a descriptor")(descriptor.as_ptr(), owner.as_ptr(), ptr::null_mut());
        Bound::from_owned_ptr_or_err(owner.py(), bound)
    }
}

/// `object.__getattribute__(object, name)`.
pub fn plain_getattr<'py>(object: &Object<'py>, name: &Str<'py>) -> Returned<'py> {
    // SAFETY: the result is a new reference or an error.
    unsafe {
        let found = ffi::PyObject_GenericGetAttr(object.as_ptr(), name.as_ptr());
        Bound::from_owned_ptr_or_err(object.py(), found)
    }
}

/// `object.__setattr__(object, name, value)`, which also works on a frozen dataclass.
pub fn plain_setattr(object: &Object<'_>, name: &Object<'_>, value: &Object<'_>) -> PyResult<()> {
    // SAFETY: all three are alive.
    let status =
        unsafe { ffi::PyObject_GenericSetAttr(object.as_ptr(), name.as_ptr(), value.as_ptr()) };
    if status == 0 { Ok(()) } else { Err(PyErr::fetch(object.py())) }
}

/// `class.__new__(class)`, for one that runs no Python code.
pub fn allocate<'py>(class: &Bound<'py, PyType>) -> Returned<'py> {
    let (new, arguments) =
        (slot(class.as_any().as_borrowed(), ffi::Py_tp_new), PyTuple::empty(class.py()));
    // SAFETY: that slot has this type, and gives a new reference or an error.
    unsafe {
        let new =
            mem::transmute::<*mut c_void, Option<ffi::newfunc>>(new).expect("it has a `__new__`");
        Bound::from_owned_ptr_or_err(
            class.py(),
            new(class.as_type_ptr(), arguments.as_ptr(), ptr::null_mut()),
        )
    }
}

pub fn reference_count(object: &Object<'_>) -> isize {
    // SAFETY: it is alive.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

/// Does nothing unless they are an exception, and a traceback or `None`.
pub fn set_traceback(exception: &Object<'_>, traceback: &Object<'_>) {
    let is_traceback = traceback.is_none() || traceback.is_instance_of::<PyTraceback>();
    if exception.is_instance_of::<PyBaseException>() && is_traceback {
        // SAFETY: that has been checked.
        unsafe { ffi::PyException_SetTraceback(exception.as_ptr(), traceback.as_ptr()) };
    }
}

/// `(*first, *rest)`, with one allocation.
pub fn prepend<'py>(first: [Object<'py>; 2], rest: &Tuple<'py>) -> PyResult<Tuple<'py>> {
    // SAFETY: each slot of the new tuple is filled once, with a reference that it takes over.
    unsafe {
        let tuple = ffi::PyTuple_New((first.len() + rest.len()) as ffi::Py_ssize_t);
        let tuple = Bound::from_owned_ptr_or_err(rest.py(), tuple)?;
        for (index, item) in (0..).zip(first.into_iter().chain(rest)) {
            ffi::PyTuple_SetItem(tuple.as_ptr(), index, item.into_ptr());
        }
        Ok(tuple.cast_into_unchecked())
    }
}

/// A subclass of `tuple` with a legacy finalizer, which does nothing.
#[pyfunction]
pub fn uncollectable_tuple_class(py: Python<'_>) -> Returned<'_> {
    unsafe extern "C" fn finalize(_: *mut ffi::PyObject) {}

    let mut slots = [
        ffi::PyType_Slot { slot: ffi::Py_tp_del, pfunc: finalize as *mut _ },
        ffi::PyType_Slot { slot: 0, pfunc: ptr::null_mut() },
    ];
    let (name, flags) = (c"actorrt._native.Sentinel".as_ptr(), ffi::Py_TPFLAGS_DEFAULT as _);
    let slots = slots.as_mut_ptr();
    let mut spec = ffi::PyType_Spec { name, basicsize: 0, itemsize: 0, flags, slots };
    // SAFETY: the name is static, the rest is copied, and it gives a new reference or an error.
    unsafe {
        let class = ffi::PyType_FromSpecWithBases(&raw mut spec, py.get_type::<PyTuple>().as_ptr());
        Bound::from_owned_ptr_or_err(py, class)
    }
}
