//! What an `async` call needs of asyncio. Nothing here is used before the program has imported it.
//!
//! Nothing public tells whether an iteration of a loop would be idle, or lets a task step aside.
//! `test_shortcuts.py` checks the private names that do.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PySet, PyWeakrefReference};

use super::shim::{self, Object, Returned};
use super::{slots, stdlib};

enum Asyncio {
    /// Up to 3.11 the current tasks are in a dict, by their loops, and none can start eagerly.
    Old {
        current_tasks: Py<PyDict>,
        /// The references in the `WeakSet` of all tasks, and their callback.
        all_tasks: Py<PySet>,
        on_task_freed: Py<PyAny>,
    },
    New {
        task: Py<PyAny>,
        current_task: Py<PyAny>,
        enter_task: Py<PyAny>,
        leave_task: Py<PyAny>,
    },
}

fn asyncio(py: Python<'_>) -> PyResult<&'static Asyncio> {
    static ASYNCIO: PyOnceLock<Asyncio> = PyOnceLock::new();
    let get = |name| stdlib::import(py, "asyncio.tasks", name);
    ASYNCIO.get_or_try_init(py, || {
        if py.version_info() < (3, 12) {
            let all_tasks = get("_all_tasks")?;
            return Ok(Asyncio::Old {
                all_tasks: all_tasks.getattr("data")?.cast_into()?.unbind(),
                on_task_freed: all_tasks.getattr("_remove")?.unbind(),
                current_tasks: get("_current_tasks")?.cast_into()?.unbind(),
            });
        }
        Ok(Asyncio::New {
            task: get("Task")?.unbind(),
            current_task: get("current_task")?.unbind(),
            enter_task: get("_enter_task")?.unbind(),
            leave_task: get("_leave_task")?.unbind(),
        })
    })
}

pub fn current_task<'py>(event_loop: &Object<'py>) -> Returned<'py> {
    let py = event_loop.py();
    match asyncio(py)? {
        Asyncio::Old { current_tasks, .. } => {
            let task = current_tasks.bind(py).get_item(event_loop)?;
            Ok(task.unwrap_or_else(|| py.None().into_bound(py)))
        }
        Asyncio::New { current_task, .. } => shim::call(current_task.bind(py), (event_loop,)),
    }
}

/// Makes `task` current on a loop that has none, or undoes that.
pub fn set_current(event_loop: &Object<'_>, task: &Object<'_>, is_current: bool) -> PyResult<()> {
    let py = task.py();
    match asyncio(py)? {
        Asyncio::Old { current_tasks, .. } if is_current => {
            current_tasks.bind(py).set_item(event_loop, task)
        }
        Asyncio::Old { current_tasks, .. } => current_tasks.bind(py).del_item(event_loop),
        Asyncio::New { enter_task, leave_task, .. } => {
            let switch = if is_current { enter_task } else { leave_task };
            shim::call_with(switch.bind(py), event_loop, task.clone(), None).map(drop)
        }
    }
}

/// Up to 3.11, does for `all_tasks` what a task's `__init__` would, with no Python code.
pub fn list_task<'py>(task: &Object<'py>) -> PyResult<Option<Bound<'py, PyWeakrefReference>>> {
    let py = task.py();
    let Asyncio::Old { all_tasks, on_task_freed, .. } = asyncio(py)? else { return Ok(None) };
    let entry = PyWeakrefReference::new_with(task, on_task_freed)?;
    all_tasks.bind(py).add(&entry).map(|()| Some(entry))
}

/// Undoes that, which is cheaper than leaving it to the end of the task.
pub fn unlist_task(entry: Option<Bound<'_, PyWeakrefReference>>) -> PyResult<()> {
    let Some(entry) = entry else { return Ok(()) };
    let Asyncio::Old { all_tasks, .. } = asyncio(entry.py())? else { return Ok(()) };
    all_tasks.bind(entry.py()).discard(&entry).map(drop)
}

/// False while `asyncio.Task` is not the native class. `nest_asyncio` replaces that, and lets a
/// step run its loop again, which then must not be inside the executor's reader or another task.
pub fn has_native_tasks(py: Python<'_>) -> bool {
    static FOUND: PyOnceLock<Option<(Py<PyDict>, Py<PyAny>)>> = PyOnceLock::new();
    let find = || {
        let names = stdlib::import(py, "asyncio.tasks", "__dict__").ok()?.cast_into().ok()?;
        Some((names.unbind(), stdlib::import(py, "_asyncio", "Task").ok()?.unbind()))
    };
    FOUND.get_or_init(py, find).as_ref().is_some_and(|(names, native)| {
        matches!(names.bind(py).get_item(intern!(py, "Task")), Ok(Some(it)) if it.is(native))
    })
}

/// False for a loop that is not asyncio's own.
pub fn has_nothing_ready(event_loop: &Object<'_>) -> bool {
    let ready = shim::getattr(event_loop, intern!(event_loop.py(), "_ready"));
    ready.and_then(|it| it.is_empty()).unwrap_or(false)
}

/// Whether the running task's next suspension would raise. True for a task of unknown kind.
pub fn has_cancel_pending(task: &Object<'_>) -> bool {
    let must_cancel = slots::plain_getattr(task, intern!(task.py(), "_must_cancel"));
    must_cancel.and_then(|it| it.extract()).unwrap_or(true)
}

/// `asyncio.Task`, if that can start eagerly.
pub fn eager_task_class(py: Python<'_>) -> PyResult<Option<&Object<'_>>> {
    Ok(if let Asyncio::New { task, .. } = asyncio(py)? { Some(task.bind(py)) } else { None })
}
