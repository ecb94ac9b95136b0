//! Causes, the timeline, the dump, metrics and long turns.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::actor::Actor;
use actorrt_core::base::series::Series;
use actorrt_core::base::trace::cause::{self, Cause, CauseHandle};
use actorrt_core::base::trace::{Site, timeline};
use actorrt_core::base::{Handle, Result, UserData, Value, tsan};
use actorrt_core::scheduler::long_turns;
use actorrt_core::top::dump::{self, Backtraces};
use actorrt_core::top::metrics;

use crate::actor::actorrt_actor;
use crate::boundary::{self, Opaque, Out, choice, duration, give, guard, handle, lend, required};
use crate::handle::{actorrt_callback, actorrt_release};
use crate::message::actorrt_site;
use crate::status::actorrt_status;
use crate::value::{actorrt_value, give_value, take_value};

/// Does what ACTORRT_DEBUG=1 in the environment does, or undoes it: a call that fails logs the chain of
/// messages that led to it, and a deadlock's error has those of its waits.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_debug_set(enabled: bool) {
    guard(|| {
        cause::set_enabled(enabled);
        Ok(())
    });
}

/// Whether sends are being recorded, so that a binding should find out where they come from.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_site_is_wanted() -> bool {
    Site::is_wanted()
}

/// Says where the calling thread's next send comes from, for one that takes no site. It is copied.
/// `site` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_site_announce(site: *const actorrt_site) {
    site.as_ref().inspect(|site| site.announce());
}

/// A message and the chain of those that led to it, for a binding that runs the later steps of a call
/// by other means than `actorrt_future_then`.
pub struct actorrt_cause;

impl Opaque for actorrt_cause {
    type Core = CauseHandle;
}

/// That of the running call. It is NULL unless sends are being recorded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_cause_current(cause: *mut *mut actorrt_cause) -> actorrt_status {
    let current = || Cause::current().map_or(ptr::null_mut(), |it| give(CauseHandle::create(it)));
    guard(|| Out::new(cause, "cause")?.set(current()))
}

/// Calls `callback(data)` now, as a later part of that message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_cause_run(
    cause: *mut actorrt_cause,
    callback: actorrt_callback,
    data: *mut c_void,
) -> actorrt_status {
    guard(|| {
        let (cause, callback) = (handle(cause, "cause")?.to_ref(), required(callback, "callback")?);
        cause.run(|| tsan::in_host(|| callback(data)));
        Ok(())
    })
}

/// Does what ACTORRT_TRACE=path in the environment does: keeps the latest `max_turns` turns, up to 10
/// million or with 0 the default of 100,000. They are written to `path`, in the Chrome trace format, by
/// `actorrt_trace_stop`, `actorrt_shutdown` or the exit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_trace_start(
    path: *const c_char,
    max_turns: usize,
) -> actorrt_status {
    let capacity = if max_turns == 0 { timeline::DEFAULT_CAPACITY } else { max_turns };
    guard(|| timeline::start(boundary::path(path, "path")?, capacity))
}

/// Writes the trace, if one is being recorded.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_trace_stop() -> actorrt_status {
    guard(timeline::stop)
}

/// The form of a dump.
#[repr(C)]
pub enum actorrt_dump_format {
    /// For people.
    ACTORRT_DUMP_TEXT = 0,
    /// For programs. Later releases may add keys.
    ACTORRT_DUMP_JSON = 1,
}

/// A string with each named or busy actor's state, queue and waits, and the counters of the schedulers
/// and pools. It needs no other thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_dump(
    format: MaybeUninit<actorrt_dump_format>,
    text: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| dump_with(format, &|_| Vec::new(), text))
}

/// Returns a new reference to a list of strings that say where the calls of `actor` are, or NULL.
/// `actor` is borrowed, and may be any language's.
pub type actorrt_backtraces = Option<
    unsafe extern "C" fn(context: *mut c_void, actor: *mut actorrt_actor) -> *mut actorrt_value,
>;

/// Like `actorrt_dump`, for a binding that can see its calls' stacks. It calls `backtraces` on this
/// thread for each busy actor, with no lock held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_dump_with_backtraces(
    format: MaybeUninit<actorrt_dump_format>,
    backtraces: actorrt_backtraces,
    context: *mut c_void,
    drop: actorrt_callback,
    text: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let context = UserData::new(context, drop);
        let backtraces = required(backtraces, "backtraces")?;
        let of_actor = |actor: &Actor| {
            let list = context.lend(|it| backtraces(it, lend(actor)));
            let texts = strings_in(list);
            actorrt_release(list.cast());
            texts.unwrap_or_else(|error| vec![format!("no backtraces: {error}")])
        };
        dump_with(format, &of_actor, text)
    })
}

unsafe fn strings_in(list: *mut actorrt_value) -> Result<Vec<String>> {
    match take_value(list, "the callback's result")? {
        list if list.is_nil() => Ok(Vec::new()),
        list => list.as_list()?.iter().map(|it| Ok(it.as_str()?.to_owned())).collect(),
    }
}

unsafe fn dump_with(
    format: MaybeUninit<actorrt_dump_format>,
    backtraces: Backtraces<'_>,
    text: *mut *mut actorrt_value,
) -> Result {
    const FORMATS: [fn(Backtraces<'_>) -> String; 2] = [dump::text, dump::json];
    let (write, text) = (choice(format, &FORMATS, "format")?, Out::new(text, "text")?);
    text.set(give_value(Value::string(&write(backtraces))?))
}

/// Writes the dump to stderr. It is for a debugger, and leaves out what a stopped thread has locked.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_dump_print() {
    guard(|| {
        dump::print();
        Ok(())
    });
}

/// A string with the counters of the actors, the schedulers, the pools and the named spaces, in version
/// 0.0.4 of Prometheus' text format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_metrics(text: *mut *mut actorrt_value) -> actorrt_status {
    guard(|| Out::new(text, "text")?.set(give_value(Value::string(&metrics::text())?)))
}

/// Gives the number of the class `name`, for an actor's `class_id`. It stays the same for the life
/// of the process and its forks. Past 500 classes it is 0, which is that of the actors that have none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_metrics_class(
    name: *const c_char,
    class_id: *mut u32,
) -> actorrt_status {
    guard(|| {
        let name = required(boundary::lossy_text(name), "name")?;
        Out::new(class_id, "class_id")?.set(Series::of_class(&name).number())
    })
}

/// A turn that runs for longer than this, the library's own waits aside, logs a warning. It is 10 s at
/// first, and ACTORRT_FOREVER turns it off.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_long_turn_set_limit(limit_ns: i64) {
    long_turns::set_limit(duration(limit_ns));
}
