//! The latest turns of each thread, as a file in the Chrome trace format.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::cause::Label;
use crate::base::context::context;
use crate::base::runtime::{self, Observer};
use crate::base::{Error, Instant, RUNTIME, Result, error, log};
use crate::sys;

/// How many turns are kept, unless the host says otherwise.
pub const DEFAULT_CAPACITY: usize = 100_000;
const MAX_CAPACITY: usize = 10_000_000;

pub(crate) struct Recording {
    path: PathBuf,
    file: File,
    began: Instant,
    capacity: usize,
    turns: VecDeque<Span>,
    /// By their start, and the address of their label.
    running: BTreeMap<(Instant, usize), Span>,
    dropped: u64,
}

struct Span {
    label: Arc<Label>,
    sent: Option<Moment>,
    began: Moment,
    /// Never, while it runs.
    ended: Instant,
}

/// A time on one thread.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    thread: sys::ThreadName,
    time: Instant,
}

impl Moment {
    /// `None` unless a timeline is being recorded.
    pub fn now() -> Option<Self> {
        Observer::Timeline.is_present().then(|| {
            let thread = context().name.get().unwrap_or_else(sys::ThreadName::current);
            context().name.set(Some(thread));
            Self { thread, time: Instant::now() }
        })
    }
}

/// Keeps the latest `capacity` turns, until [`stop`] or the end of the process writes them to `path`.
pub fn start(path: &Path, capacity: usize) -> Result {
    runtime::prepare();
    let mut recording = RUNTIME.timeline.lock();
    if let Some(Recording { path, .. }) = &*recording {
        return Err(error!(InvalidArgument, "a trace is being recorded already, for {path:?}"));
    } else if !(1..=MAX_CAPACITY).contains(&capacity) {
        return Err(error!(
            InvalidArgument,
            "a trace keeps 1 to {MAX_CAPACITY} turns, not {capacity}"
        ));
    }
    // An earlier trace stays until this one is written.
    let file = File::options().append(true).create(true).open(path);
    let file = file.map_err(|cause| refusal(path, &cause))?;
    let (path, began, turns) = (path.into(), Instant::now(), VecDeque::new());
    *recording = Some(Recording {
        path,
        file,
        began,
        capacity,
        turns,
        running: BTreeMap::new(),
        dropped: 0,
    });
    Observer::Timeline.set(true);
    Ok(())
}

/// Writes the file. It does nothing if no trace is being recorded.
pub fn stop() -> Result {
    let mut slot = RUNTIME.timeline.lock();
    Observer::Timeline.set(false);
    let Some(recording) = slot.take() else { return Ok(()) };
    drop(slot);
    sys::without_sigpipe(|| recording.write()).map_err(|cause| refusal(&recording.path, &cause))
}

fn refusal(path: &Path, cause: &io::Error) -> Error {
    let error = Error::from_system(format_args!("write a trace to {path:?}"), cause);
    match error.status() {
        error::Status::ConnectionFailed => error!(InvalidArgument, "{error}"),
        _ => error,
    }
}

/// Runs `turn`, as a slice if a timeline is being recorded.
pub(super) fn record<T>(label: &Arc<Label>, sent: Option<Moment>, turn: impl FnOnce() -> T) -> T {
    let Some(began) = Moment::now() else { return turn() };
    let key = (began.time, Arc::as_ptr(label).addr());
    if let Some(recording) = &mut *RUNTIME.timeline.lock() {
        let label = label.clone();
        recording.running.insert(key, Span { label, sent, began, ended: Instant::NEVER });
    }
    let result = turn();
    finish(key);
    result
}

fn finish(key: (Instant, usize)) {
    let ended = Instant::now();
    let Some(recording) = &mut *RUNTIME.timeline.lock() else { return };
    let Some(turn) = recording.running.remove(&key) else { return };
    if recording.turns.len() == recording.capacity {
        recording.turns.pop_front();
        recording.dropped += 1;
    }
    recording.turns.push_back(Span { ended, ..turn });
}

/// The file may be a pipe that nobody reads.
struct Output<'a>(&'a File);

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        log::may_block(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Recording {
    fn write(&self) -> io::Result<()> {
        // A pipe cannot be emptied, and need not be.
        _ = self.file.set_len(0);
        let now = Instant::now();
        let mut out = BufWriter::new(Output(&self.file));
        let (process, mut separator) = (std::process::id(), "");
        write!(out, r#"{{"otherData":{},"traceEvents":["#, json!({"droppedTurns": self.dropped}))?;
        let mut emit = |at: Moment, mut event: Json| {
            let time = at.time.since(self.began).as_nanos() as f64 / 1e3;
            (event["pid"], event["tid"], event["ts"]) =
                (process.into(), at.thread.id.into(), time.into());
            // Chromium joins an arrow only to slices of its own category.
            event["cat"] = "message".into();
            writeln!(out, "{}{event}", std::mem::replace(&mut separator, ","))
        };
        let (mut methods, mut threads) = (HashMap::new(), HashMap::new());
        let turns = self.turns.iter().chain(self.running.values());
        for (id, Span { label, sent, began, ended }) in turns.enumerate() {
            let Label { actor, site } = &**label;
            let name = &*methods.entry(site).or_insert_with(|| site.method());
            let mut args = json!({"actor": actor, "from": site.place()});
            if *ended == Instant::NEVER {
                args["unfinished"] = true.into();
            }
            let time = now.min(*ended).since(began.time).as_nanos().max(1) as f64 / 1e3;
            emit(*began, json!({"ph": "X", "name": name, "dur": time, "args": args}))?;
            threads.insert(began.thread.id, *began);
            let Some(sent) = sent.filter(|sent| sent.time >= self.began) else { continue };
            // An arrow has to start in a slice, and the sender need not be in a turn.
            let send = format!("send {name}");
            let args = json!({"to": actor, "from": site.place()});
            emit(sent, json!({"ph": "X", "name": send, "dur": 0.001, "args": args}))?;
            emit(sent, json!({"ph": "s", "name": "message", "id": id}))?;
            emit(*began, json!({"ph": "f", "bp": "e", "name": "message", "id": id}))?;
            threads.insert(sent.thread.id, sent);
        }
        for at in threads.into_values() {
            emit(
                at,
                json!({"ph": "M", "name": "thread_name", "args": {"name": at.thread.name()}}),
            )?;
        }
        writeln!(out, "]}}")?;
        out.flush()
    }
}
