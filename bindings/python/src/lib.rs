//! `actorrt._native`: translates between Python and the C ABI.
//!
//! What is on the path of a message is here. The rest of the API is in the package, over these
//! functions, and `_native.pyi` has their types.

// Reaching the library, and getting back from it.
mod blocking;
mod executor;
mod gate;
mod held;
mod helpers;
mod native;
mod shim;
mod sys;

// What crosses.
mod error;
mod template;
mod time;
mod value;

// Actors and their calls.
mod blueprint;
mod call;
mod collection;
mod decimal;
mod guard;
mod leaving;
mod message;
mod method;
mod proxy;
mod resident;
mod snapshot;
mod spawn;

// One for each further noun.
mod batcher;
mod diagnostics;
mod event;
mod event_loop;
mod fork;
mod future;
mod inbox;
mod lifecycle;
mod pool;
mod process;
mod promise;
mod queue;
mod registry;
mod simulation;
mod space;
mod stream;
mod supervisor;
mod termination;
mod watcher;

use pyo3::prelude::*;

/// The exports are a module of their own, so that none is made for an interpreter that is refused.
#[pymodule(gil_used = false)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    gate::admit(module.py())?;
    let exports = pyo3::wrap_pymodule!(exports)(module.py()).into_bound(module.py());
    for name in exports.index()? {
        module.add(&name.extract::<String>()?, exports.getattr(name.cast()?)?)?;
    }
    Ok(())
}

#[pymodule(name = "_native", module = "actorrt", submodule, gil_used = false)]
mod exports {
    use pyo3::exceptions::PyImportError;
    use pyo3::prelude::*;

    use crate::sys;
    #[pymodule_export]
    use crate::{
        batcher::Batcher,
        blueprint::{Blueprint, Member},
        collection::{if_uncollectable, uncollectable_tuple_class},
        decimal::{fork_context, keep_decimal, lend_decimal, run_in},
        diagnostics::{Cause, dump, set_debug, set_long_turn_limit, start_trace, stop_trace},
        event_loop::Loop,
        executor::Executor,
        fork::{confined, end_if_child, generation},
        future::{
            Future, delay, has_any_failed, report_unread, resume, resume_on, when_all, when_any,
            withdraw,
        },
        guard::Guard,
        inbox::{
            begin_exclusive, check_wait, end_exclusive, is_exclusive, receive, receive_async, send,
        },
        leaving::hide,
        lifecycle::{
            current, defer_exit, demonitor, event_count, kill, link, monitor, name_of, proxy_of,
            resident_of, stop, trap_exits, unlink, wait_till_caught_up, watch,
        },
        method::{Method, Timer, asking, bind, call_back, telling_async},
        pool::{Pool, finish_task, with_proxies},
        process::{
            adopt_thread, begin_fork, close_gate, drain, end_fork, finish, forget_parent, install,
            live_handles, set_exit_grace, shutdown, to_seconds,
        },
        promise::{Condition, Promise},
        proxy::Proxy,
        queue::{Queue, Task},
        registry::{lookup, register, router, unregister},
        resident::Resident,
        simulation::{Simulation, now},
        snapshot::Snapshot,
        space::{Space, Store, lookup_space, register_space, unregister_space},
        spawn::{create, end_construction, has_actors, initialize, start},
        stream::Stream,
        supervisor::{nest, supervise, supervisor},
        template::Wildcard,
        termination::finish_on_sigterm,
        value::Opaque,
        watcher::{InactivityTimeout, Listener, UdpSocket, Watcher},
    };

    #[pymodule_export]
    const VERSION: &str = env!("ACTORRT_VERSION");

    #[pymodule_init]
    fn check_library(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        // SAFETY: it has no preconditions.
        let (found, needed) = (unsafe { sys::actorrt_abi_version() }, sys::ACTORRT_ABI_VERSION);
        match found >= needed {
            true => Ok(()),
            false => Err(PyImportError::new_err(format!(
                "this process has loaded libactorrt with ABI {found}, and the package needs {needed}"
            ))),
        }
    }
}
