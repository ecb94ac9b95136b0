//! The futures that must all be ready before another can be. The deadlock check follows these links.
//!
//! Of two links that close a cycle at once, one must see the other. So each first marks the future
//! that it leads to, then is published under its own future's lock, and only then looks further.

use std::collections::{HashSet, VecDeque};
use std::ptr;

use super::upstream::Upstream;
use super::{Edges, Future, State, Subject};
use crate::base::handle::word::{self, Word};
use crate::base::sync::Ordering::SeqCst;
use crate::base::{Handle, Ref, Weak};

/// Whether it has ever needed any. It is in the header, where a weak reference can read it.
pub(super) const MAY_NEED: u64 = word::FIRST_FLAG << 1;

#[inline]
fn may_need(word: &Word) -> bool {
    // SeqCst pairs with `note_needs`.
    word.load(SeqCst) & MAY_NEED != 0
}

impl State {
    #[inline]
    pub(super) fn needs(&self) -> &[Weak<Future>] {
        match &self.edges {
            Some(edges) if edges.needs_upstream => edges.upstream.futures(),
            _ => self.rare_edges().map_or(&[], |rare| &rare.other_needs),
        }
    }
}

impl Edges {
    pub(super) fn set_other_needs(&mut self, needs: Vec<Weak<Future>>) {
        if !needs.is_empty() || self.rare.peek().is_some() {
            self.rare.get().other_needs = needs;
        }
    }
}

impl Future {
    /// For a search that starts at a waiter.
    pub(crate) fn needs(&self) -> Vec<Ref<Self>> {
        self.needs_up_to(usize::MAX).unwrap_or_default()
    }

    /// The same, or `None` if they are more than `limit`.
    pub(crate) fn needs_up_to(&self, limit: usize) -> Option<Vec<Ref<Self>>> {
        self.list_needs(limit, true)
    }

    fn list_needs(&self, limit: usize, is_search: bool) -> Option<Vec<Ref<Self>>> {
        let mut state = self.state();
        state.is_searched |= is_search;
        let needs = state.needs();
        (needs.len() <= limit).then(|| needs.iter().filter_map(Weak::upgrade).collect())
    }

    /// What it needs, and what those need in turn, each once and the nearest first.
    pub(crate) fn all_needs(&self) -> Vec<Ref<Self>> {
        self.all_needs_up_to(usize::MAX).unwrap_or_default()
    }

    /// The same, or `None` if they are more than `limit`.
    pub(crate) fn all_needs_up_to(&self, limit: usize) -> Option<Vec<Ref<Self>>> {
        self.list_all_needs(limit, true)
    }

    /// The same for a look that is no search, and so makes no later link search.
    #[inline]
    pub(crate) fn peek_at_needs(&self, limit: usize) -> Option<Vec<Ref<Self>>> {
        match may_need(&self.header().word) {
            true => self.list_all_needs(limit, false),
            false => Some(Vec::new()),
        }
    }

    fn list_all_needs(&self, limit: usize, is_search: bool) -> Option<Vec<Ref<Self>>> {
        let mut unseen = VecDeque::from(self.list_needs(limit, is_search)?);
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some(next) = unseen.pop_front() {
            if seen.insert(ptr::from_ref(&*next)) {
                let left = limit.checked_sub(found.len() + 1 + unseen.len())?;
                unseen.extend(next.list_needs(left, is_search)?);
                found.push(next);
            }
        }
        Some(found)
    }

    /// Whether a [deadline](super::deadline) may settle it before what it needs is ready.
    pub(crate) fn is_timed(&self) -> bool {
        matches!(self.state().upstream(), Upstream::Timed(_))
    }

    pub(crate) fn has_needs(&self) -> bool {
        !self.state().needs().is_empty()
    }

    /// Whether its needs are a single chain that ends within `reach` links, as those of nested calls do.
    #[inline]
    pub(crate) fn leads_to_no_cycle(&self, reach: usize) -> bool {
        !may_need(&self.header().word) || self.chain_ends_within(reach)
    }

    fn chain_ends_within(&self, reach: usize) -> bool {
        let state = self.state();
        let next = match state.needs() {
            [] => None,
            [only] if !may_need(only.word()) => None,
            [only] if reach > 0 => only.upgrade(),
            _ => return false,
        };
        drop(state);
        next.is_none_or(|next| next.chain_ends_within(reach - 1))
    }

    /// Call under the lock, when it is given any.
    #[inline]
    pub(super) fn note_needs(&self) {
        if !may_need(&self.header().word) {
            self.header().word.fetch_or(MAY_NEED, SeqCst);
            // Loom knows SeqCst only as a fence.
            #[cfg(loom)]
            crate::base::sync::fence(SeqCst);
        }
    }

    /// True if a waiter may need this future, so that the new links could close a cycle.
    pub(crate) fn set_needs(&self, needs: &[&Self]) -> bool {
        // SeqCst pairs with `link`.
        needs.iter().for_each(|needed| needed.is_needed.store(true, SeqCst));
        let mut state = self.state();
        if !(needs.is_empty() && state.edges.is_none())
            && let Some(edges) = state.edges()
        {
            edges.needs_upstream = false;
            edges.set_other_needs(needs.iter().map(|needed| needed.downgrade()).collect());
            self.note_needs();
        }
        state.is_searched
    }

    /// Makes it need `needed` alone. The result is that of `set_needs`, or `None` if the link cannot
    /// be part of a cycle, since nothing leads here.
    pub(crate) fn link_to(&self, needed: &Self) -> Option<bool> {
        self.link(needed, self.set_needs(&[needed]))
    }

    /// That result, for a link that has been published.
    #[inline]
    pub(super) fn link(&self, needed: &Self, is_searched: bool) -> Option<bool> {
        // A stopping actor's exit leads to its suspended calls without needing their futures.
        let is_reached = self.is_needed.load(SeqCst) || needed.subject() == Subject::Exit;
        (is_searched || is_reached).then_some(is_searched)
    }
}
