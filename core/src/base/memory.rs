//! Allocations whose size the host chooses. These fail with a status, where our own records, which
//! are small, would abort the process.

use crate::base::{Error, Result, error};

/// An empty vector with room for exactly `count` items.
#[inline]
pub fn try_with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| lack_of(count.saturating_mul(size_of::<T>())))?;
    Ok(items)
}

/// A copy of `parts`, end to end.
pub fn joined(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut bytes = try_with_capacity(parts.iter().map(|part| part.len()).sum())?;
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    Ok(bytes)
}

#[cold]
pub(crate) fn lack_of(bytes: usize) -> Error {
    error!(Exhausted, "no memory for {bytes} bytes")
}
