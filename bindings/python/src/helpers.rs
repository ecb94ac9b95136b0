//! The parts of the package that this module calls. `_wiring.py` provides them.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};

#[derive(FromPyObject)]
pub struct Helpers {
    pub actor_class: Py<PyType>,
    pub function_class: Py<PyType>,
    pub method_class: Py<PyAny>,
    /// Of generators, coroutines and `contextlib`'s context managers.
    pub lazy_classes: Vec<Py<PyType>>,
    pub pool_future_class: Py<PyType>,
    pub modules: Py<PyDict>,
    pub adopt: Py<PyAny>,
    pub new_context: Py<PyAny>,
    pub copy_context: Py<PyAny>,
    pub run_in_context: Py<PyAny>,
    pub getattr: Py<PyAny>,
    pub to_exception: Py<PyAny>,
    pub describe_exception: Py<PyAny>,
    pub describe_member: Py<PyAny>,
    pub missing_member: Py<PyAny>,
    pub log: Py<PyAny>,
    pub end_child: Py<PyAny>,
    pub on_long_wait: Py<PyAny>,
    pub after_event: Py<PyAny>,
    pub on_stop: Py<PyAny>,
    pub on_failure: Py<PyAny>,
    pub continue_call: Py<PyAny>,
    pub hide_lazy: Py<PyAny>,
    pub route_call: Py<PyAny>,
    pub is_refusal: Py<PyAny>,
    pub await_future: Py<PyAny>,
    pub add_done_callback: Py<PyAny>,
    pub remove_done_callback: Py<PyAny>,
    pub wrap_space: Py<PyAny>,
    pub describe_field: Py<PyAny>,
    pub is_equal: Py<PyAny>,
    pub check_actual: Py<PyAny>,
    pub check_formal: Py<PyAny>,
    pub then: Py<PyAny>,
    pub export_future: Py<PyAny>,
    pub relay_timer: Py<PyAny>,
    pub dispatch_event: Py<PyAny>,
    pub find_sender: Py<PyAny>,
}

static HELPERS: PyOnceLock<Helpers> = PyOnceLock::new();

pub fn install(py: Python<'_>, helpers: Helpers) {
    // A reload of the package brings the same again.
    _ = HELPERS.set(py, helpers);
}

pub fn helpers(py: Python<'_>) -> &'static Helpers {
    HELPERS.get(py).expect("importing the package installs them")
}
