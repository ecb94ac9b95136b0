//! `actorrt._native`.

mod sys;

#[pyo3::pymodule]
mod _native {
    #[pyo3::pyfunction]
    fn abi_version() -> u32 {
        // SAFETY: it has no preconditions.
        unsafe { crate::sys::actorrt_abi_version() }
    }
}
