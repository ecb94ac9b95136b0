//! What a future is for, so that a report can say what a call waits on.

use super::{Future, FutureBody};

use crate::base::sync::Ordering::Relaxed;

/// How many futures a description follows.
const REACH: usize = 8;

/// What a future waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Subject {
    /// What a future is at first. With an owner, it is that actor's answer.
    #[default]
    Answer,
    /// An answer that its owner gives even while it is blocked on the caller.
    Callback,
    Exit,
    CatchUp,
    Room,
    Restart,
    Delay,
    Signal,
    Value,
    Tuple,
    RoomInSpace,
    Task,
    /// What a coroutine of the host's does between the waits that we know of.
    Host,
    /// The end of a drain or a close.
    Scope,
    FirstOfSeveral,
}

/// In the order of `Subject`: the words without an owner, and those before the owner's name.
const WORDS: [(&str, Option<&str>); Subject::FirstOfSeveral as usize + 1] = [
    ("a promise", Some("an answer from")),
    ("a callback", Some("an answer from")),
    ("an actor's exit", Some("the exit of")),
    ("an actor to catch up", Some("the earlier messages of")),
    ("room in a mailbox or a batcher", Some("room in the mailbox or a batcher of")),
    ("a restart", Some("a restart by")),
    ("a delay", None),
    ("a condition's signal", None),
    ("a value to receive", None),
    ("a tuple", None),
    ("room in a space", None),
    ("a pool's task", None),
    ("work on its event loop", None),
    ("a scope's members", None),
    ("the first of several futures", None),
];

impl Subject {
    /// Whether its answer is something that only one reader can have.
    pub fn is_input(self) -> bool {
        matches!(self, Self::Tuple | Self::Signal | Self::Value)
    }
}

impl FutureBody {
    /// Whether its success says that a message, an item or a tuple has gone in.
    pub(super) fn is_send(&self) -> bool {
        self.is_about(Subject::Room) || self.is_about(Subject::RoomInSpace)
    }

    pub(super) fn is_about(&self, subject: Subject) -> bool {
        self.subject.load(Relaxed) == subject as u8
    }
}

impl Future {
    /// Call before anyone can wait for it.
    pub(crate) fn set_subject(&self, subject: Subject) {
        self.subject.store(subject as u8, Relaxed);
    }

    pub(crate) fn subject(&self) -> Subject {
        // SAFETY: it starts as zero, which is the default, and only `set_subject` writes it.
        unsafe { std::mem::transmute::<u8, Subject>(self.subject.load(Relaxed)) }
    }

    /// What a wait for it waits for. It blocks on no lock for long.
    pub(crate) fn describe(&self) -> String {
        self.describe_within(REACH)
    }

    fn describe_within(&self, reach: usize) -> String {
        let (plain, owned) = WORDS[usize::from(self.subject.load(Relaxed))];
        let Some(state) = self.state_briefly() else { return plain.into() };
        let owner = state.owner.clone();
        let needs = state.needs().to_vec();
        drop(state);
        if let Some((words, owner)) = owned.zip(owner.and_then(|it| it.upgrade()?.describe())) {
            return format!("{words} {owner}");
        }
        let needs = needs.iter().filter_map(|needed| needed.upgrade());
        let mut pending = needs.filter(|needed| !needed.is_ready() && reach > 0);
        match (pending.next().map(|first| first.describe_within(reach - 1)), pending.count()) {
            (None, _) => plain.into(),
            (Some(first), 0) => first,
            (Some(first), more) => format!("{first}, and {more} more"),
        }
    }
}
