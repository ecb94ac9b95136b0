//! The names of actors.

use std::ffi::c_char;

use actorrt_core::base::{Result, Value};
use actorrt_core::supervision::registry;

use crate::boundary::{Out, guard, text};
use crate::reference::{actorrt_ref, reference};
use crate::status::actorrt_status;
use crate::value::{actorrt_value, give_value};

/// Gives `target` a name for the whole process, in place of whatever had it. The name keeps it
/// alive, outlives a supervised actor's restarts, and is freed when the target ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_registry_add(
    name: *const c_char,
    target: *mut actorrt_ref,
) -> actorrt_status {
    guard(|| registry::register(text(name, "name")?, reference(target, "target")?))
}

/// What has the name, or ACTORRT_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_registry_lookup(
    name: *const c_char,
    target: *mut *mut actorrt_ref,
) -> actorrt_status {
    guard(|| {
        Out::new(target, "target")?
            .set(registry::lookup(text(name, "name")?)?.into_raw().as_ptr().cast())
    })
}

/// Frees the name, or is ACTORRT_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_registry_remove(name: *const c_char) -> actorrt_status {
    guard(|| registry::unregister(text(name, "name")?))
}

/// A list of strings: the names that are taken, sorted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_registry_names(names: *mut *mut actorrt_value) -> actorrt_status {
    guard(|| {
        let (names, taken) = (Out::new(names, "names")?, registry::names());
        let strings = taken.iter().map(|name| Value::string(&name.to_string_lossy()));
        names.set(give_value(Value::list(strings.collect::<Result<_>>()?)?))
    })
}
