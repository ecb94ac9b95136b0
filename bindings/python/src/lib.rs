//! `actorrt._native`: translates between Python and the C ABI.
//!
//! What is on the path of a message is here. The rest of the API is in the package, over these
//! functions, and `_native.pyi` has their types.

// The layers, lowest first. Each uses only those before it, as `test_binding_layers.py` checks.
mod sys;

mod capi;

mod cpython;

mod runtime;

mod actor;

mod value;

mod call;

mod api;

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;

/// The exports are a module of their own, so that none is made for an interpreter that is refused.
#[pymodule(gil_used = false)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let (py, found, needed) = (module.py(), capi::abi_version(), capi::ABI_VERSION);
    cpython::gate::admit(py)?;
    if found < needed {
        return Err(PyImportError::new_err(format!(
            "this process has loaded libactorrt with ABI {found}, and the package needs {needed}"
        )));
    }
    cpython::stdlib::load(py)?;
    let exports = pyo3::wrap_pymodule!(exports)(py).into_bound(py);
    for name in exports.index()? {
        module.add(&name.extract::<String>()?, exports.getattr(name.cast()?)?)?;
    }
    module.add("ActorBase", actor::cell::make_base(py)?)?;
    module.add("VERSION", env!("ACTORRT_VERSION"))
}

#[pymodule(name = "_native", module = "actorrt", submodule, gil_used = false)]
mod exports {
    #[pymodule_export]
    use crate::{
        actor::blueprint::{ActorClass, Blueprint, Member},
        actor::cell::{ActorCell, has_actors},
        actor::decimal::{keep_decimal, lend_decimal, run_in, task_context},
        actor::{guard::Guard, marshal::marshal, proxy::Proxy, snapshot::Snapshot},
        api::actor::{
            actor_name, actors, cell_of, current, demonitor, event_count, is_alive, is_monitoring,
            kill, link, links, lookup, monitor, own_cell, proxy_of, register, registered_names,
            stop, trap_exits, unlink, unregister, wait_till_caught_up, watch,
        },
        api::assignment::mocked_proxies,
        api::executor::{Executor, Simulation, explore, now},
        api::host::Host,
        api::io::{InactivityTimeout, Listener, Loop, Stream, UdpSocket, Watcher},
        api::method::{
            Method, Timer, asking, bind, call_back, has_options, tell_each, telling_async, waiting,
        },
        api::pool::{Pool, Queue, Task, default_max_threads, finish_task, with_proxies},
        api::process::{
            adopt_thread, drain, dump, finish, finish_on_sigterm, forget_parent, if_uncollectable,
            live_handles, metrics, set_debug, set_exit_grace, set_log_handler, set_long_turn_limit,
            shutdown, start_trace, stop_trace, to_seconds,
        },
        api::router::{resize, router},
        api::scope::{in_scope, report_unheard},
        api::space::{lookup_space, register_space, unregister_space},
        api::spawn::{create, end_construction, initialize, start},
        api::steps::{Steps, own_call, stepping_call},
        api::supervisor::{nest, supervise, supervisor},
        api::tls::Tls,
        api::topic::{Subscription, Topic},
        api::waits::{
            Batcher, Condition, Promise, begin_exclusive, defer_exit, delay, end_exclusive,
            is_exclusive, receive, receive_async, report_unread, resume, resume_on, send,
            set_awaited, when_all, when_any, withdraw,
        },
        call::future::Future,
        cpython::gate::{begin_fork, end_fork},
        cpython::{slots::uncollectable_tuple_class, stdlib::running_loop},
        runtime::error::{mark_abort, set_error_translator},
        runtime::fork::{end_if_child, fork_guarded, generation, set_child_exit},
        runtime::running::running_actors,
        runtime::scope::{Scope, set_scope_finder},
        runtime::workers::{close_gate, note_tracer_change, set_worker_hooks},
        value::keyed::set_key_functions,
        value::types::{Opaque, Space, SpaceInit, Wildcard, set_space_factory},
    };
}
