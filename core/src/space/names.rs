//! Names under which any language in the process can find a space. They are apart from actors'.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use super::Space;
use crate::base::runtime::{Part, part};
use crate::base::{Error, Handle, Mutex, RUNTIME, Ref, Result, error};
use crate::exec::executor::live::Counters;

impl Part for part::Spaces {
    type State = Mutex<BTreeMap<CString, Ref<Space>>>;
}

/// Gives `space` the name, in place of whatever had it, and keeps it alive.
pub fn register(name: &CStr, space: &Space) -> Result {
    if name.is_empty() {
        return Err(error!(InvalidArgument, "`name` is empty"));
    }
    let replaced = RUNTIME.spaces.lock().insert(name.into(), space.to_ref());
    drop(replaced);
    Ok(())
}

/// The space that has the name.
pub fn lookup(name: &CStr) -> Result<Ref<Space>> {
    RUNTIME.spaces.lock().get(name).cloned().ok_or_else(|| unknown(name))
}

/// Frees the name.
pub fn unregister(name: &CStr) -> Result {
    let space = RUNTIME.spaces.lock().remove(name);
    space.map(drop).ok_or_else(|| unknown(name))
}

/// Those of each space that has a name.
pub(crate) fn counters() -> Vec<Counters> {
    let spaces = RUNTIME.spaces.lock().clone();
    let of = |(name, space): (&CString, &Ref<Space>)| {
        Some((name.to_string_lossy().into(), space.store.counters()?))
    };
    spaces.iter().filter_map(of).collect()
}

fn unknown(name: &CStr) -> Error {
    error!(NotFound, "no space is registered as {name:?}")
}
