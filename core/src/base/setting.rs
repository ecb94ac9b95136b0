//! Settings in the environment.

use std::ffi::OsString;

use crate::base::{Result, error};
use crate::sys;

/// Empty if it is unset, and always in a privileged program, whose user must not steer it.
pub fn raw(name: &str) -> OsString {
    std::env::var_os(name).filter(|_| !sys::is_privileged_program()).unwrap_or_default()
}

/// `None` if it is unset or blank. `parse` gets it without the spaces around it, and in lower case.
pub fn read<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let setting = raw(name);
    let text = setting.to_string_lossy().trim().to_lowercase();
    let unfit = || error!(InvalidArgument, "{name} is {setting:?}, not {expected}");
    (!text.is_empty()).then(|| parse(&text).ok_or_else(unfit)).transpose()
}
