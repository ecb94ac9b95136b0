//! Tells the deadlock check that the end of a close needs the ends of all its members, which may go on
//! joining.

use crate::actor;
use crate::base::Ref;
use crate::exec::{Future, Promise};

pub(super) struct Needs {
    pub ended: Promise,
    /// Needs all the lots of newcomers so far.
    all: Option<Ref<Future>>,
    /// Links are weak, so what they lead to is held here.
    ends: Vec<Ref<Future>>,
    nodes: Vec<(Promise, Ref<Future>)>,
}

impl Needs {
    pub fn new(ended: Promise) -> Self {
        Self { ended, all: None, ends: Vec::new(), nodes: Vec::new() }
    }

    /// It searches only from the new ones, so many lots take no longer than one large one.
    pub fn add(&mut self, ends: Vec<Ref<Future>>) {
        let Some(ended) = self.ended.future().filter(|_| !ends.is_empty()) else { return };
        let lot = self.node(&ends);
        let earlier = self.all.take();
        let all = self.node(&Vec::from_iter(earlier.into_iter().chain([lot.clone()])));
        actor::check_link(ended.set_needs(&[&all]), &lot);
        self.all = Some(all);
        self.ends.extend(ends);
    }

    fn node(&mut self, needed: &[Ref<Future>]) -> Ref<Future> {
        let (promise, node) = Promise::private();
        node.set_needs(&Vec::from_iter(needed.iter().map(|it| &**it)));
        self.nodes.push((promise, node.clone()));
        node
    }
}
