//! Which sources are attached to which descriptors.
//!
//! A descriptor can be closed and its number reused at any moment, so each use of a number has a
//! generation. Events and attachments of an earlier one find nothing.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};

use super::source::Source;
use crate::sys::{Poller, RawFd, Readiness, Trigger};

/// How a source watches a descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WatchMode {
    /// For one of the library's own, which it reads and writes until they would block.
    Edge(Readiness),
    /// For a waker that several sources watch.
    SharedWaker,
    /// For one of the host's: once, and then after each `rearm`. If the host closes it while a
    /// duplicate is open, the poller can no longer be told to drop it, and would report it for ever.
    Oneshot(Readiness),
}

/// One use of a descriptor's number, as the poller reports it.
#[derive(Clone, Copy)]
struct Token {
    descriptor: RawFd,
    generation: u32,
}

impl Token {
    fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | self.descriptor as u64
    }

    fn from_bits(bits: u64) -> Self {
        Self { descriptor: bits as RawFd, generation: (bits >> 32) as u32 }
    }
}

/// One source's interest in a token.
#[derive(Clone, Copy)]
pub struct Attachment {
    token: Token,
    /// A later one's is greater.
    number: u64,
    interest: Readiness,
}

#[derive(Default)]
pub struct Descriptors {
    /// By number.
    entries: Vec<Option<Entry>>,
    attachments: u64,
}

struct Entry {
    token: Token,
    trigger: Trigger,
    attachments: usize,
    /// Grouped by interest, so that an event walks only the sources that it is for.
    armed: Vec<(Readiness, Sources)>,
}

/// By the numbers of their attachments.
type Sources = BTreeMap<u64, Weak<dyn Source>>;

impl Entry {
    fn armed_for(&mut self, interest: Readiness) -> &mut Sources {
        let index = self.armed.iter().position(|it| it.0 == interest).unwrap_or_else(|| {
            self.armed.push((interest, Sources::new()));
            self.armed.len() - 1
        });
        &mut self.armed[index].1
    }

    fn join(&mut self, number: u64, interest: Readiness, source: &Weak<dyn Source>) -> Attachment {
        self.attachments += 1;
        self.armed_for(interest).insert(number, source.clone());
        Attachment { token: self.token, number, interest }
    }

    fn arm(&self, poller: &Poller) -> io::Result<()> {
        let armed = self.armed.iter().filter(|(_, sources)| !sources.is_empty());
        match armed.map(|&(interest, _)| interest).reduce(|all, interest| all | interest) {
            Some(interest) => {
                poller.modify(self.token.descriptor, self.token.to_bits(), interest, self.trigger)
            }
            None => Ok(()),
        }
    }
}

impl Descriptors {
    fn entry(&mut self, token: Token) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(token.descriptor as usize)?.as_mut()?;
        (entry.token.generation == token.generation).then_some(entry)
    }

    /// `None` for a descriptor that is always ready.
    pub fn attach(
        &mut self,
        poller: &Poller,
        descriptor: RawFd,
        source: &Weak<dyn Source>,
        mode: WatchMode,
    ) -> io::Result<Option<Attachment>> {
        let (interest, trigger) = match mode {
            WatchMode::Edge(interest) => (interest, Trigger::Edge),
            WatchMode::SharedWaker => (Readiness::READ, Trigger::Edge),
            WatchMode::Oneshot(interest) => (interest, Trigger::Oneshot),
        };
        self.attachments += 1;
        let number = self.attachments;
        let token = Token { descriptor, generation: number as u32 };
        // Only the poller knows whether the number still means what it did.
        match poller.add(descriptor, token.to_bits(), interest, trigger) {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            Err(_) => match self.entries.get_mut(descriptor as usize).and_then(Option::as_mut) {
                Some(entry) if entry.trigger == trigger && !matches!(mode, WatchMode::Edge(_)) => {
                    let attachment = entry.join(number, interest, source);
                    let armed = entry.arm(poller).map(|()| Some(attachment));
                    return armed.inspect_err(|_| self.detach(poller, &attachment));
                }
                Some(_) => {
                    let clash = "a stream cannot share it with another or with a watcher";
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, clash));
                }
                None => poller.modify(descriptor, token.to_bits(), interest, trigger)?,
            },
        }
        let index = descriptor as usize;
        self.entries.resize_with(self.entries.len().max(index + 1), || None);
        let entry = Entry { token, trigger, attachments: 0, armed: Vec::new() };
        Ok(Some(self.entries[index].insert(entry).join(number, interest, source)))
    }

    pub fn detach(&mut self, poller: &Poller, attachment: &Attachment) {
        let Some(entry) = self.entry(attachment.token) else { return };
        entry.armed_for(attachment.interest).remove(&attachment.number);
        entry.attachments -= 1;
        if entry.attachments == 0 {
            poller.remove(attachment.token.descriptor);
            self.entries[attachment.token.descriptor as usize] = None;
        }
    }

    pub fn is_current(&mut self, attachment: &Attachment) -> bool {
        self.entry(attachment.token).is_some()
    }

    /// False if the descriptor has been closed.
    pub fn rearm(
        &mut self,
        poller: &Poller,
        attachment: &Attachment,
        source: &Weak<dyn Source>,
    ) -> bool {
        let Some(entry) = self.entry(attachment.token) else { return false };
        entry.armed_for(attachment.interest).insert(attachment.number, source.clone());
        entry.arm(poller).is_ok()
    }

    /// Adds to `ready` the sources that a poller's event is for.
    pub fn route(
        &mut self,
        poller: &Poller,
        (bits, readiness): (u64, Readiness),
        ready: &mut Vec<(Arc<dyn Source>, Readiness)>,
    ) {
        let Some(entry) = self.entry(Token::from_bits(bits)) else { return };
        for (_, sources) in entry.armed.iter_mut().filter(|it| it.0.has(readiness)) {
            ready.extend(sources.values().filter_map(Weak::upgrade).map(|it| (it, readiness)));
            if entry.trigger != Trigger::Edge {
                sources.clear();
            }
        }
        if entry.trigger == Trigger::Oneshot {
            // If it has been closed, the next to rearm finds out.
            _ = entry.arm(poller);
        }
    }
}
