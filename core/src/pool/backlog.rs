//! A pool's tasks that have not started, and the bounds on them. It lives under the pool's lock.
//!
//! Each task in the queue holds a permit, which may be an overdraft. One that a running task needs
//! has left the queue, and given its permit back.
//!
//! The newest tasks with no delay may be in the [lane](super::lane), whose positions are sequence
//! numbers. That only serves them in order, so any search first *spills* it into the queue.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::{iter, ptr};

use super::lane::{Keeper, Lane, Traffic};
use super::settings::{Options, Settings};
use super::task_queue::{Order, TaskKey, TaskQueue, Urgency};
use super::work::{Item, Usual};
use crate::base::Instant;
use crate::exec::semaphore::Woken;
use crate::exec::{Future, Semaphore};

/// How far from each end of the queue a task is looked for, before the index is asked.
const SCAN_LIMIT: usize = 16;
/// How many of the actors' latest submits are remembered.
const MAX_ACTOR_TASKS: usize = 4096;

pub struct Backlog {
    queue: TaskQueue<Item>,
    lane: Keeper<Usual>,
    /// If false, the lane stays empty and closed.
    uses_lane: bool,
    /// For the tasks with no delay, and for the delayed ones.
    semaphores: [CachedSemaphore; 2],
    /// The tasks that running ones wait for, by sequence number.
    needed: HashMap<u64, Item>,
    /// Their order. It may also name some that were cancelled.
    needed_order: VecDeque<u64>,
    /// Where the task of each future is, or was, by the future's address. It exists only while
    /// tasks wait for others in a long queue, so that most submits pay nothing for it.
    index: Option<HashMap<usize, TaskKey>>,
    /// The latest tasks for which an actor got a future, with its address. Some may have left.
    actor_tasks: VecDeque<(usize, TaskKey)>,
    /// The senders that now have room. They are told once the pool is unlocked.
    pub woken: Vec<Woken>,
}

pub struct CachedSemaphore {
    permits: Arc<Semaphore>,
    /// Free permits, kept under the pool's lock to spare each task another shared cache line.
    cached: usize,
    /// If false, the semaphore need not be asked: it is only overdrawn under the pool's lock.
    may_be_overdrawn: bool,
    /// How many tasks are in the queue.
    pub used: usize,
    /// How many have left it.
    pub dequeued: u64,
}

impl CachedSemaphore {
    fn new(size: usize) -> Self {
        let permits = Semaphore::new(size);
        Self { permits, cached: 0, may_be_overdrawn: false, used: 0, dequeued: 0 }
    }

    #[inline]
    pub fn try_acquire(&mut self) -> bool {
        let has_cached = self.cached > 0;
        self.cached -= usize::from(has_cached);
        has_cached || self.permits.try_acquire()
    }

    /// For a caller that has found no permit free, and is to overdraw before it unlocks the pool.
    pub fn for_overdraft(&mut self) -> &Arc<Semaphore> {
        self.may_be_overdrawn = true;
        &self.permits
    }

    #[inline(always)]
    fn release(&mut self) -> Option<Woken> {
        self.may_be_overdrawn = self.may_be_overdrawn && self.permits.is_overdrawn();
        self.cached += usize::from(!self.may_be_overdrawn);
        self.may_be_overdrawn.then(|| self.permits.release(1))
    }

    /// How many of `wanted` permits are in the cache, once that has been topped up.
    #[inline]
    fn stock(&mut self, wanted: usize) -> usize {
        if self.cached < wanted {
            self.cached += self.permits.try_acquire_up_to(wanted - self.cached);
        }
        self.cached.min(wanted)
    }

    fn set_limit(&mut self, size: usize) -> [Woken; 2] {
        let cached = std::mem::take(&mut self.cached);
        [self.permits.release(cached), self.for_overdraft().set_limit(size)]
    }
}

impl Backlog {
    pub fn new(options: &Options, settings: &Settings) -> Self {
        let semaphores = [settings.queue_size, settings.delay_queue_size].map(CachedSemaphore::new);
        let (needed, needed_order, index, actor_tasks, woken) = Default::default();
        let (queue, lane) = (TaskQueue::new(options.order), Keeper::new(1));
        let uses_lane = options.order == Order::Mixed && options.queue.is_none();
        Self { queue, lane, uses_lane, semaphores, needed, needed_order, index, actor_tasks, woken }
    }

    pub fn lane(&self) -> Arc<Lane<Usual>> {
        self.lane.lane()
    }

    /// Gives the number of tasks that have started since it was opened.
    #[inline(always)]
    pub fn close_lane(&mut self) -> usize {
        let Traffic { pushed, popped } = self.lane.close();
        let semaphore = &mut self.semaphores[0];
        semaphore.cached = semaphore.cached + popped - pushed;
        semaphore.used = semaphore.used + pushed - popped;
        semaphore.dequeued += popped as u64;
        popped
    }

    /// Opens those ends that both the caller and the backlog allow. Each push has a cached permit.
    #[inline(always)]
    pub fn open_lane(&mut self, may_push: bool, may_pop: bool) {
        if self.uses_lane {
            let semaphore = &mut self.semaphores[0];
            let pushes = if may_push { semaphore.stock(self.lane.room()) } else { 0 };
            // A delayed task may fall due at any moment, and then goes first.
            let is_first = self.queue.is_empty() && self.needed.is_empty();
            self.lane.open(pushes, may_pop && is_first && !semaphore.may_be_overdrawn);
        }
    }

    /// Whether a task with no delay can be [pushed](Self::push).
    #[inline]
    pub fn has_lane(&self) -> bool {
        self.uses_lane && !self.lane.is_full()
    }

    /// The caller has taken a permit.
    #[inline(always)]
    pub fn push(&mut self, task: Usual) -> TaskKey {
        self.semaphores[0].used += 1;
        TaskKey::plain(self.lane.push(task))
    }

    fn spill(&mut self) {
        while let Some((sequence, Usual { work, submitter })) = self.lane.pop() {
            let key = TaskKey::plain(sequence);
            self.queue.set_last_sequence(sequence);
            self.note_actor_task(submitter, key);
            self.file(key, work.into());
        }
    }

    /// With all the tasks in it but the needed ones.
    pub fn whole_queue(&mut self) -> &TaskQueue<Item> {
        self.spill();
        &self.queue
    }

    #[inline]
    pub fn next_sequence(&self) -> u64 {
        self.lane.next_position()
    }

    #[inline]
    pub fn next_due(&self) -> Instant {
        self.queue.next_due()
    }

    /// Whether `pop` would give a task.
    #[inline]
    pub fn may_pop(&self) -> bool {
        self.lane.len() > 0 || self.queue.has_due()
    }

    #[inline]
    pub fn semaphore(&self, is_delayed: bool) -> &CachedSemaphore {
        &self.semaphores[usize::from(is_delayed)]
    }

    #[inline]
    pub fn semaphore_mut(&mut self, is_delayed: bool) -> &mut CachedSemaphore {
        &mut self.semaphores[usize::from(is_delayed)]
    }

    #[inline]
    pub fn needed_count(&self) -> usize {
        self.needed.len()
    }

    /// How many tasks with no delay are in the queue, and how many delayed ones.
    pub fn sizes(&self) -> [usize; 2] {
        self.semaphores.each_ref().map(|it| it.used)
    }

    /// Whether any task could start now.
    #[inline]
    pub fn has_due(&self) -> bool {
        self.may_pop() || !self.needed.is_empty()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lane.len() == 0 && self.queue.is_empty() && self.needed.is_empty()
    }

    pub fn set_limits(&mut self, settings: &Settings) {
        let sizes = [settings.queue_size, settings.delay_queue_size];
        for (semaphore, size) in self.semaphores.iter_mut().zip(sizes) {
            self.woken.extend(semaphore.set_limit(size));
        }
    }

    /// Wakes every sender that waits for a permit.
    pub fn lift_limit(&mut self, is_delayed: bool) {
        self.woken.push(self.semaphore(is_delayed).permits.close());
    }

    #[inline]
    pub fn new_key(&mut self, urgency: Urgency) -> TaskKey {
        self.spill();
        self.queue.set_last_sequence(self.lane.skip() - 1);
        self.queue.new_key(urgency)
    }

    /// The caller has taken a permit.
    #[inline(always)]
    pub fn insert(&mut self, key: TaskKey, item: Item) {
        self.semaphore_mut(key.is_delayed).used += 1;
        self.file(key, item);
    }

    #[inline(always)]
    fn file(&mut self, key: TaskKey, item: Item) {
        if self.index.is_some() {
            self.add_to_index(key, &item);
        }
        self.queue.insert(key, item);
    }

    /// For an item that was accepted before, and so may overdraw.
    pub fn put_back(&mut self, key: TaskKey, item: Item) {
        let semaphore = self.semaphore_mut(key.is_delayed);
        if !semaphore.try_acquire() {
            semaphore.for_overdraft().overdraw();
        }
        self.insert(key, item);
    }

    /// Puts `item` where the one with that key is, or was.
    pub fn replace(&mut self, key: TaskKey, item: Item) -> Option<Item> {
        if let Some(old) = self.queue.remove(key) {
            self.queue.insert(key, item);
            Some(old)
        } else if let Some(old) = self.needed.get_mut(&key.sequence) {
            Some(std::mem::replace(old, item))
        } else {
            self.put_back(key, item);
            None
        }
    }

    #[inline]
    pub fn advance(&mut self) {
        self.queue.advance(Instant::now);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(TaskKey, Item)> {
        let popped = self.queue.pop().or_else(|| {
            let (sequence, task) = self.lane.pop()?;
            Some((TaskKey::plain(sequence), task.work.into()))
        });
        popped.inspect(|(key, _)| self.note_dequeued(*key))
    }

    /// Takes a task out of the queue, to run ahead of its turn.
    pub fn remove(&mut self, key: TaskKey) -> Option<Item> {
        if key.sequence >= self.lane.first_position() {
            self.spill();
        }
        self.queue.remove(key).inspect(|_| self.note_dequeued(key))
    }

    /// Takes out a task that has not started, wherever it is.
    pub fn withdraw(&mut self, key: TaskKey) -> Option<Item> {
        self.remove(key).or_else(|| self.remove_needed(key.sequence))
    }

    #[inline(always)]
    fn note_dequeued(&mut self, key: TaskKey) {
        let semaphore = self.semaphore_mut(key.is_delayed);
        (semaphore.used, semaphore.dequeued) = (semaphore.used - 1, semaphore.dequeued + 1);
        if let Some(woken) = semaphore.release() {
            self.woken.push(woken);
        }
    }

    /// Has a task of the queue go before all others.
    pub fn mark_needed(&mut self, key: TaskKey) {
        if let Some(item) = self.remove(key) {
            self.needed.insert(key.sequence, item);
            self.needed_order.push_front(key.sequence);
        }
    }

    /// With its sequence number.
    pub fn pop_needed(&mut self) -> Option<(u64, Item)> {
        loop {
            let sequence = self.needed_order.pop_front()?;
            if let Some(item) = self.remove_needed(sequence) {
                return Some((sequence, item));
            }
        }
    }

    fn remove_needed(&mut self, sequence: u64) -> Option<Item> {
        let item = self.needed.remove(&sequence)?;
        if self.needed.is_empty() {
            self.needed_order.clear();
        }
        Some(item)
    }

    /// The task in the queue that answers `future`, if it is due.
    pub fn find(&mut self, future: &Future) -> Option<TaskKey> {
        self.spill();
        let address = ptr::from_ref(future).addr();
        let is_it = |item: &Item| item.future_address() == Some(address);
        let near = self.queue.find(SCAN_LIMIT, is_it);
        if near.is_some() || self.queue.span() <= 2 * SCAN_LIMIT {
            return near;
        }
        let entry = |(key, item): (TaskKey, &Item)| Some((item.future_address()?, key));
        let index = self.index.get_or_insert_with(|| self.queue.iter().filter_map(entry).collect());
        index.get(&address).copied().filter(|&key| self.queue.get_due(key).is_some_and(is_it))
    }

    #[cold]
    fn add_to_index(&mut self, key: TaskKey, item: &Item) {
        // An index that is mostly stale is cheaper to rebuild than to keep up at each dequeue.
        let most = 2 * (self.queue.span() + SCAN_LIMIT);
        self.index.take_if(|index| index.len() > most);
        if let Some((index, address)) = self.index.as_mut().zip(item.future_address()) {
            index.insert(address, key);
        }
    }

    /// `actor` is the address of the one that got the future of that task, or zero.
    #[inline]
    pub fn note_actor_task(&mut self, actor: usize, key: TaskKey) {
        if actor != 0 {
            if self.actor_tasks.len() == MAX_ACTOR_TASKS {
                self.actor_tasks.pop_front();
            }
            self.actor_tasks.push_back((actor, key));
        }
    }

    /// A task that is due, and whose future one of `actors` got.
    pub fn find_submitted_by(&mut self, actors: &HashSet<usize>) -> Option<TaskKey> {
        self.spill();
        let asked = self.actor_tasks.iter().filter(|(actor, _)| actors.contains(actor));
        asked.map(|&(_, key)| key).find(|&key| self.queue.get_due(key).is_some())
    }

    /// Those that are not due.
    pub fn take_delayed(&mut self) -> Vec<Item> {
        let delayed = self.queue.take_delayed();
        delayed.iter().for_each(|(key, _)| self.note_dequeued(*key));
        delayed.into_iter().map(|(_, item)| item).collect()
    }

    pub fn take_all(&mut self) -> Vec<Item> {
        let mut all = Vec::from_iter(iter::from_fn(|| self.pop()).map(|(_, item)| item));
        all.append(&mut self.take_delayed());
        all.extend(iter::from_fn(|| self.pop_needed()).map(|(_, item)| item));
        self.queue.shrink();
        self.lane.shrink();
        all
    }

    /// Gives back the memory of a burst.
    pub fn shrink(&mut self) {
        self.queue.shrink();
        self.lane.shrink();
        self.needed.shrink_to_fit();
        self.needed_order.shrink_to_fit();
        if self.queue.is_empty() {
            (self.index, self.actor_tasks) = Default::default();
        }
    }
}
