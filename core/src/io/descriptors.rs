//! Which sources hear of which descriptors.
//!
//! A number can be closed and reused at any moment, so each use of it has a generation. Reports and
//! attachments of an earlier one find nothing.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};

use super::source::Source;
use crate::sys::{Poller, RawFd, Readiness, Trigger};

/// How a source wants to hear of a descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attention {
    /// For one of the library's own, which it reads and writes until they would block.
    Edges(Readiness),
    /// For a waker that several sources hear.
    Rings,
    /// For one of the host's: once, and then after each `rearm`. If the host closes it while a
    /// duplicate is open, the poller can no longer be told to drop it, and would report it for ever.
    Once(Readiness),
}

/// One use of a descriptor's number.
#[derive(Clone, Copy)]
struct Use {
    descriptor: RawFd,
    generation: u32,
}

impl Use {
    fn token(self) -> u64 {
        u64::from(self.generation) << 32 | self.descriptor as u64
    }

    fn of(token: u64) -> Self {
        Self { descriptor: token as RawFd, generation: (token >> 32) as u32 }
    }
}

/// One source's part in that.
#[derive(Clone, Copy)]
pub struct Attachment {
    of: Use,
    /// A later one's is greater.
    number: u64,
    wanted: Readiness,
}

#[derive(Default)]
pub struct Descriptors {
    /// By number.
    entries: Vec<Option<Entry>>,
    attachments: u64,
}

struct Entry {
    of: Use,
    trigger: Trigger,
    attachments: usize,
    /// By what they want, of which there are few kinds, so that nothing walks past the others.
    armed: Vec<(Readiness, Sources)>,
}

/// By the numbers of their attachments.
type Sources = BTreeMap<u64, Weak<dyn Source>>;

impl Entry {
    fn armed_for(&mut self, wanted: Readiness) -> &mut Sources {
        let index = self.armed.iter().position(|it| it.0 == wanted).unwrap_or_else(|| {
            self.armed.push((wanted, Sources::new()));
            self.armed.len() - 1
        });
        &mut self.armed[index].1
    }

    fn join(&mut self, number: u64, wanted: Readiness, source: &Weak<dyn Source>) -> Attachment {
        self.attachments += 1;
        self.armed_for(wanted).insert(number, source.clone());
        Attachment { of: self.of, number, wanted }
    }

    fn arm(&self, poller: &Poller) -> io::Result<()> {
        let armed = self.armed.iter().filter(|(_, sources)| !sources.is_empty());
        match armed.map(|&(wanted, _)| wanted).reduce(|all, wanted| all | wanted) {
            Some(wanted) => {
                poller.modify(self.of.descriptor, self.of.token(), wanted, self.trigger)
            }
            None => Ok(()),
        }
    }
}

impl Descriptors {
    fn entry(&mut self, of: Use) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(of.descriptor as usize)?.as_mut()?;
        (entry.of.generation == of.generation).then_some(entry)
    }

    /// `None` for a descriptor that is always ready.
    pub fn attach(
        &mut self,
        poller: &Poller,
        descriptor: RawFd,
        source: &Weak<dyn Source>,
        attention: Attention,
    ) -> io::Result<Option<Attachment>> {
        let (wanted, trigger) = match attention {
            Attention::Edges(wanted) => (wanted, Trigger::Edges),
            Attention::Rings => (Readiness::READ, Trigger::Edges),
            Attention::Once(wanted) => (wanted, Trigger::Once),
        };
        self.attachments += 1;
        let number = self.attachments;
        let of = Use { descriptor, generation: number as u32 };
        // Only the poller knows whether the number still means what it did.
        match poller.add(descriptor, of.token(), wanted, trigger) {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            Err(_) => match self.entries.get_mut(descriptor as usize).and_then(Option::as_mut) {
                Some(entry)
                    if entry.trigger == trigger && !matches!(attention, Attention::Edges(_)) =>
                {
                    let attachment = entry.join(number, wanted, source);
                    let armed = entry.arm(poller).map(|()| Some(attachment));
                    return armed.inspect_err(|_| self.detach(poller, &attachment));
                }
                Some(_) => {
                    let clash = "a stream cannot share it with another or with a watcher";
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, clash));
                }
                None => poller.modify(descriptor, of.token(), wanted, trigger)?,
            },
        }
        let index = descriptor as usize;
        self.entries.resize_with(self.entries.len().max(index + 1), || None);
        let entry = Entry { of, trigger, attachments: 0, armed: Vec::new() };
        Ok(Some(self.entries[index].insert(entry).join(number, wanted, source)))
    }

    pub fn detach(&mut self, poller: &Poller, attachment: &Attachment) {
        let Some(entry) = self.entry(attachment.of) else { return };
        entry.armed_for(attachment.wanted).remove(&attachment.number);
        entry.attachments -= 1;
        if entry.attachments == 0 {
            poller.remove(attachment.of.descriptor);
            self.entries[attachment.of.descriptor as usize] = None;
        }
    }

    pub fn is_current(&mut self, attachment: &Attachment) -> bool {
        self.entry(attachment.of).is_some()
    }

    /// False if the descriptor has been closed.
    pub fn rearm(
        &mut self,
        poller: &Poller,
        attachment: &Attachment,
        source: &Weak<dyn Source>,
    ) -> bool {
        let Some(entry) = self.entry(attachment.of) else { return false };
        entry.armed_for(attachment.wanted).insert(attachment.number, source.clone());
        entry.arm(poller).is_ok()
    }

    /// Adds to `ready` the sources that a report is for.
    pub fn route(
        &mut self,
        poller: &Poller,
        (token, readiness): (u64, Readiness),
        ready: &mut Vec<(Arc<dyn Source>, Readiness)>,
    ) {
        let Some(entry) = self.entry(Use::of(token)) else { return };
        for (_, sources) in entry.armed.iter_mut().filter(|it| it.0.has(readiness)) {
            ready.extend(sources.values().filter_map(Weak::upgrade).map(|it| (it, readiness)));
            if entry.trigger != Trigger::Edges {
                sources.clear();
            }
        }
        if entry.trigger == Trigger::Once {
            // If it has been closed, the next to rearm finds out.
            _ = entry.arm(poller);
        }
    }
}
