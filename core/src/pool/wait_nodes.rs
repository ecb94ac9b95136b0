//! Shows the deadlock check what a pool's threads wait for.
//!
//! One future stands for all the threads. It needs a node for each that is blocked, which needs
//! what that thread waits for. So a wait for the pool as a whole (to be idle, to end, or for a
//! permit) needs only the one, and tasks without a future count too. None is ever answered.

use crate::base::Ref;
use crate::exec::future::FutureBody;
use crate::exec::{Future, Subject};

pub struct WaitNodes {
    pub threads: Ref<Future>,
    all: Vec<Ref<Future>>,
    unused: Vec<Ref<Future>>,
}

fn new_node() -> Ref<Future> {
    let node = Future::create_private(FutureBody::default());
    node.set_subject(Subject::Task);
    node
}

impl WaitNodes {
    pub fn new() -> Self {
        Self { threads: new_node(), all: Vec::new(), unused: Vec::new() }
    }

    /// For a thread that blocks on `awaited`. Also says whether a search from there is called for.
    pub fn attach(&mut self, awaited: &Future) -> (Ref<Future>, bool) {
        if self.unused.is_empty() {
            self.grow();
        }
        let node = self.unused.pop().expect("it has just grown");
        let is_searched = node.set_needs(&[awaited]);
        (node, is_searched)
    }

    pub fn detach(&mut self, node: Ref<Future>) {
        node.set_needs(&[]);
        self.unused.push(node);
    }

    /// By doubling, since all the nodes are set anew.
    fn grow(&mut self) {
        self.unused.resize_with(self.all.len().max(1), new_node);
        self.all.extend_from_slice(&self.unused);
        if self.threads.set_needs(&Vec::from_iter(self.all.iter().map(|node| &**node))) {
            // Reading their needs marks them as searched, as the older nodes are.
            self.unused.iter().for_each(|node| _ = node.needs());
        }
    }
}
