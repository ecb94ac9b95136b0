//! Settings in the environment.

use crate::error;
use crate::error::Result;

/// `None` if it is unset or blank. `parse` gets it without the spaces around it, and in lower case.
pub fn read<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let setting = std::env::var_os(name).unwrap_or_default();
    let text = setting.to_string_lossy().trim().to_lowercase();
    let unfit = || error!(InvalidArgument, "{name} is {setting:?}, not {expected}");
    (!text.is_empty()).then(|| parse(&text).ok_or_else(unfit)).transpose()
}
