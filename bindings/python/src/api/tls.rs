//! TLS settings for streams.

use crate::runtime::prelude::*;

#[pyclass(frozen, module = "actorrt._native")]
pub struct Tls;
