//! Names under which any language in the process can find a space. They are apart from actors'.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use super::Space;
use crate::base::error::{Error, Result};
use crate::base::handle::{Handle, Ref};
use crate::base::runtime::PerProcess;
use crate::base::sync::Mutex;
use crate::error;

static NAMES: PerProcess<Mutex<BTreeMap<CString, Ref<Space>>>> = PerProcess::new(Mutex::default);

/// Gives `space` the name, in place of whatever had it, and keeps it alive.
pub fn register(name: &CStr, space: &Space) -> Result {
    if name.is_empty() {
        return Err(error!(InvalidArgument, "`name` is empty"));
    }
    let replaced = NAMES.lock().insert(name.into(), space.to_ref());
    drop(replaced);
    Ok(())
}

/// The space that has the name.
pub fn lookup(name: &CStr) -> Result<Ref<Space>> {
    NAMES.lock().get(name).cloned().ok_or_else(|| unknown(name))
}

/// Frees the name.
pub fn unregister(name: &CStr) -> Result {
    let space = NAMES.lock().remove(name);
    space.map(drop).ok_or_else(|| unknown(name))
}

fn unknown(name: &CStr) -> Error {
    error!(NotFound, "no space is registered as {name:?}")
}
