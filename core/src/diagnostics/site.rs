//! Where a message comes from.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use crate::process::Observer;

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

thread_local! {
    /// The next send takes it, so it needs no destructor.
    static NEXT: ManuallyDrop<Cell<Option<Site>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

pub(super) fn shortened(text: &str) -> Box<str> {
    text.chars().take(MAX_TEXT).collect()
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
        NEXT.with(|next| next.set(Some(site)));
    }

    /// Names the method of the calling thread's next send, unless its sender has.
    #[inline]
    pub(crate) fn suggest(method: impl FnOnce() -> String) {
        if Self::is_wanted() {
            let mut site = Self::take();
            if site.method.is_empty() {
                site.method = shortened(&method());
            }
            NEXT.with(|next| next.set(Some(site)));
        }
    }

    /// For a send that was refused or abandoned.
    pub fn forget() {
        Self::take();
    }

    pub(super) fn take() -> Self {
        NEXT.with(|next| next.take()).unwrap_or_default()
    }

    /// It may have to read the program's symbols.
    pub(super) fn method(&self) -> String {
        let mut name = None;
        if self.method.is_empty() && self.function != 0 {
            // It expects a return address, and the last of its answers is the one not inlined.
            let address = std::ptr::without_provenance_mut(self.function.saturating_add(1));
            backtrace::resolve(address, |symbol| name = symbol.name().map(|it| it.to_string()));
        }
        match name.map(|name| name.replace("(anonymous namespace)::", "")) {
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
