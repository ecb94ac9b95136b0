//! Durations as Python gives them.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::shim;

/// In nanoseconds, from seconds, a `timedelta`, or `None` for ever.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Time(pub i64);

impl Time {
    pub const FOREVER: Self = Self(i64::MAX);

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl<'py> FromPyObject<'_, 'py> for Time {
    type Error = PyErr;

    fn extract(time: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if time.is_none() {
            return Ok(Self::FOREVER);
        }
        let seconds: f64 = time.extract().or_else(|_: PyErr| {
            let wrong = |_| {
                let kind = time.get_type();
                PyTypeError::new_err(format!("a duration is seconds or a timedelta, not {kind}"))
            };
            let total = shim::getattr(&time, intern!(time.py(), "total_seconds")).map_err(wrong)?;
            shim::call0(&total)?.extract()
        })?;
        if seconds.is_nan() {
            return Err(PyValueError::new_err("a duration cannot be NaN"));
        }
        // Rounded up, so that nothing is early. The cast saturates.
        Ok(Self((seconds * 1e9).ceil().max(0.0) as i64))
    }
}
