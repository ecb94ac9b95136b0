//! Which sources hear of which descriptors.
//!
//! A number can be closed and reused at any moment, so each use of it has a generation. Reports and
//! attachments of an earlier one find nothing.

use std::io;
use std::os::fd::RawFd;
use std::sync::{Arc, Weak};

use super::source::Source;
use crate::os::{Poller, Readiness, Trigger};

/// How a source wants to hear of a descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attention {
    /// For one of the library's own, which it reads and writes until they would block.
    Edges(Readiness),
    /// For a doorbell that several sources hear.
    Rings,
    /// For one of the host's: once, and then after each `rearm`. If the host closes it while a
    /// duplicate is open, the poller can no longer be told to drop it, and would report it for ever.
    Once(Readiness),
}

/// One use of a descriptor's number.
#[derive(Clone, Copy)]
pub struct Attachment {
    descriptor: RawFd,
    generation: u32,
}

impl Attachment {
    fn token(self) -> u64 {
        u64::from(self.generation) << 32 | self.descriptor as u64
    }

    fn of(token: u64) -> Self {
        Self { descriptor: token as RawFd, generation: (token >> 32) as u32 }
    }
}

#[derive(Default)]
pub struct Descriptors {
    /// By number.
    entries: Vec<Option<Entry>>,
    generations: u32,
}

struct Entry {
    attachment: Attachment,
    trigger: Trigger,
    parties: Vec<Party>,
}

struct Party {
    source: Weak<dyn Source>,
    wanted: Readiness,
    is_armed: bool,
}

impl Entry {
    fn arm(&self, poller: &Poller) -> io::Result<()> {
        let armed = self.parties.iter().filter(|party| party.is_armed);
        match armed.map(|party| party.wanted).reduce(|all, wanted| all | wanted) {
            Some(wanted) => {
                let Attachment { descriptor, .. } = self.attachment;
                poller.modify(descriptor, self.attachment.token(), wanted, self.trigger)
            }
            None => Ok(()),
        }
    }
}

impl Descriptors {
    fn entry(&mut self, attachment: &Attachment) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(attachment.descriptor as usize)?.as_mut()?;
        (entry.attachment.generation == attachment.generation).then_some(entry)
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
        self.generations = self.generations.wrapping_add(1);
        let attachment = Attachment { descriptor, generation: self.generations };
        let party = Party { source: source.clone(), wanted, is_armed: true };
        // Only the poller knows whether the number still means what it did.
        match poller.add(descriptor, attachment.token(), wanted, trigger) {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            Err(_) => match self.entries.get_mut(descriptor as usize).and_then(Option::as_mut) {
                Some(entry)
                    if entry.trigger == trigger && !matches!(attention, Attention::Edges(_)) =>
                {
                    entry.parties.push(party);
                    return entry.arm(poller).map(|()| Some(entry.attachment));
                }
                Some(_) => {
                    let clash = "a stream cannot share it with another or with a watcher";
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, clash));
                }
                None => poller.modify(descriptor, attachment.token(), wanted, trigger)?,
            },
        }
        let index = descriptor as usize;
        self.entries.resize_with(self.entries.len().max(index + 1), || None);
        self.entries[index] = Some(Entry { attachment, trigger, parties: vec![party] });
        Ok(Some(attachment))
    }

    pub fn detach(&mut self, poller: &Poller, attachment: &Attachment, source: &Weak<dyn Source>) {
        let Some(entry) = self.entry(attachment) else { return };
        entry.parties.retain(|party| !party.source.ptr_eq(source));
        if entry.parties.is_empty() {
            poller.remove(attachment.descriptor);
            self.entries[attachment.descriptor as usize] = None;
        }
    }

    pub fn is_current(&mut self, attachment: &Attachment) -> bool {
        self.entry(attachment).is_some()
    }

    /// False if the descriptor has been closed.
    pub fn rearm(
        &mut self,
        poller: &Poller,
        attachment: &Attachment,
        source: &Weak<dyn Source>,
    ) -> bool {
        let Some(entry) = self.entry(attachment) else { return false };
        entry.parties.iter_mut().for_each(|party| party.is_armed |= party.source.ptr_eq(source));
        entry.arm(poller).is_ok()
    }

    /// Adds to `ready` the sources that a report is for.
    pub fn route(
        &mut self,
        poller: &Poller,
        (token, readiness): (u64, Readiness),
        ready: &mut Vec<(Arc<dyn Source>, Readiness)>,
    ) {
        let Some(entry) = self.entry(&Attachment::of(token)) else { return };
        for party in entry.parties.iter_mut().filter(|it| it.is_armed && it.wanted.has(readiness)) {
            party.is_armed = entry.trigger == Trigger::Edges;
            ready.extend(party.source.upgrade().map(|source| (source, readiness)));
        }
        if entry.trigger == Trigger::Once {
            // If it has been closed, the next to rearm finds out.
            _ = entry.arm(poller);
        }
    }
}
