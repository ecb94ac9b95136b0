//! Where a message comes from.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crate::base::context::context;
use crate::base::runtime::{self, Observer};
use crate::base::{RUNTIME, sync};

/// Longer names are cut short, which bounds the memory of a trace.
const MAX_TEXT: usize = 200;

/// What is known of one send. Each part may be empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Site {
    method: Box<str>,
    /// The address of the method, for a language that has no name for it at run time.
    function: usize,
    file: Box<str>,
    line: u32,
}

pub(super) fn shortened(text: &str) -> Box<str> {
    text.chars().take(MAX_TEXT).collect()
}

/// The library's own lock may be held by a thread that a debugger has stopped, or that a fork has left
/// behind. So it is taken only behind one of ours, which we can give up on.
fn symbol_at(function: usize) -> Option<String> {
    /// The first lookup reads the program's symbols, which takes a while.
    const PATIENCE: Duration = Duration::from_secs(2);

    let ours = runtime::generation();
    let take = || match RUNTIME.symbol_reader.compare_exchange(0, ours, Acquire, Relaxed) {
        Ok(_) => Some(true),
        Err(holder) => (holder != ours).then_some(false),
    };
    sync::spin_for(PATIENCE, take).filter(|&is_taken| is_taken)?;
    // It expects a return address, and the last of its answers is the one not inlined.
    let (address, mut name) = (std::ptr::without_provenance_mut(function.saturating_add(1)), None);
    backtrace::resolve(address, |symbol| name = symbol.name().map(|it| it.to_string()));
    RUNTIME.symbol_reader.store(0, Release);
    name
}

impl Site {
    /// Whether sends are being recorded.
    #[inline]
    pub fn is_wanted() -> bool {
        Observer::is_any_recording()
    }

    /// Has the calling thread's next send come from there.
    #[cold]
    pub fn announce(method: &str, function: usize, file: &str, line: u32) {
        let site = Self { method: shortened(method), function, file: shortened(file), line };
        context().next_site.set(Some(site));
    }

    /// Names the method of the calling thread's next send, unless its sender has.
    #[inline]
    pub(crate) fn suggest(method: impl FnOnce() -> String) {
        if Self::is_wanted() {
            let mut site = Self::take();
            if site.method.is_empty() {
                site.method = shortened(&method());
            }
            context().next_site.set(Some(site));
        }
    }

    /// For a send that was refused or abandoned.
    pub fn forget() {
        Self::take();
    }

    /// For a sender that has [taken](Self::take) it, to use it for several sends.
    pub(crate) fn reannounce(self) {
        context().next_site.set(Some(self));
    }

    pub(crate) fn take() -> Self {
        context().next_site.take().unwrap_or_default()
    }

    /// It may have to read the program's symbols.
    pub(super) fn method(&self) -> String {
        let name = (self.method.is_empty() && self.function != 0).then(|| symbol_at(self.function));
        match name.flatten().map(|name| name.replace("(anonymous namespace)::", "")) {
            Some(name) => name.split('(').next().unwrap_or_default().into(),
            None if self.method.is_empty() => "a call".into(),
            None => self.method.to_string(),
        }
    }

    /// As `file:line`.
    pub(super) fn place(&self) -> Option<String> {
        (!self.file.is_empty()).then(|| format!("{}:{}", self.file, self.line))
    }
}
