//! Sending one publication to every subscriber.
//!
//! Each message has a share of a [`Parcel`], and its subscriber's place in that one's chunk. Those
//! with room get theirs first, so a full subscriber holds up only the publisher.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{Chunk, Handler, Subscriber, Topic};
use crate::actor::call::{Request, TypedCall};
use crate::actor::{self, Actor, Delivery, Envelope};
use crate::base::trace::Site;
use crate::base::value::Arguments;
use crate::base::{Error, Header, Ref, Result, Status, Task, Value, error, tsan, warning};
use crate::exec::{Future, Interest, Promise, Subject, gate};
use crate::supervision::reference::{self, Reference};

const PUBLICATION: &str = "a publication";

/// A publication for the subscribers of one chunk. With one for each, the subscribers' workers do not
/// all contend on one count.
struct Parcel {
    /// A list.
    arguments: Value,
    /// What is in that.
    items: Box<[Value]>,
    /// For a router by key, in place of the first argument.
    key: Option<u64>,
    subscribers: Chunk,
}

/// A message's share of one. A host's ThreadSanitizer has to be told that its end comes before the
/// arguments' destructor.
struct Share(Arc<Parcel>);

impl Drop for Share {
    #[inline]
    fn drop(&mut self) {
        tsan::release(&*self.0);
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        tsan::acquire(self);
    }
}

/// A subscriber that the fast path has left.
struct Addressee {
    parcel: Arc<Parcel>,
    index: usize,
    target: Ref<Header>,
}

#[inline(always)]
fn message(parcel: Arc<Parcel>, index: usize) -> Task {
    let share = Share(parcel);
    Task::from_call(move |context| {
        let Parcel { arguments, items, subscribers, .. } = &*share.0;
        match &subscribers[index].handler {
            Handler::Opaque(_, reader) => reader.call(context, items),
            Handler::Typed(_, method) => method.call_with_either(context, arguments, items),
            Handler::Named(_) => unreachable!("it gets a named call"),
        }
    })
}

impl Addressee {
    fn with_request<T>(&self, send: impl FnOnce(&dyn Reference, Request<'_>) -> T) -> T {
        let Parcel { arguments, key, subscribers, .. } = &*self.parcel;
        let arguments = Arguments::list(arguments).expect("`publish` has made the list");
        let build = || Ok(message(self.parcel.clone(), self.index));
        let request = match &subscribers[self.index].handler {
            Handler::Named(name) => Request::named(name, arguments),
            &Handler::Typed(context_type, _) | &Handler::Opaque(context_type, _) => {
                Site::suggest(|| PUBLICATION.into());
                let key = key.or_else(|| arguments.first()?.routing_hash());
                Request::Typed(TypedCall::once(context_type, key, &build))
            }
        };
        send(reference::known(&self.target), request)
    }

    fn send(&self, delivery: Delivery) -> Result {
        self.with_request(|to, request| to.accept(&mut Envelope::call(request), delivery).map(drop))
    }

    fn send_async(&self) -> Ref<Future> {
        self.with_request(|to, request| to.tell_async(request))
    }
}

/// For a subscriber that has refused a publication.
fn report(error: &Error) {
    // One that has stopped is about to leave, and one that drops what it has no room for counts that.
    if !matches!(error.status(), Status::Closed | Status::Full) {
        warning!("dead letter: {PUBLICATION}: {error}");
    }
}

impl Subscriber {
    fn would_hold_back(&self) -> bool {
        let is_full = |target: Ref<Header>| reference::known(&target).would_hold_back();
        !Actor::is_unguarded(&self.target) && self.target.upgrade().is_some_and(is_full)
    }
}

impl Topic {
    /// Gives each subscriber `arguments`. A full one holds the publisher back, or drops, as its mailbox
    /// says. If that wait fails, they have all got it even so.
    ///
    /// With [`Delivery::Try`] it fails with `Full`, and none gets it, if any would hold it back. For a
    /// router by key, `key` stands for the first argument.
    pub fn publish(
        &self,
        arguments: &Arguments<'_>,
        key: Option<&Value>,
        delivery: Delivery,
    ) -> Result {
        if !matches!(delivery, Delivery::Wait | Delivery::Try) {
            return Err(error!(InvalidArgument, "a publication either waits or tries"));
        }
        let chunks = self.admit().map_err(|error| delivery.report(PUBLICATION, error))?;
        let mut subscribers = chunks.iter().flat_map(|chunk| chunk.iter());
        if delivery == Delivery::Try && subscribers.any(Subscriber::would_hold_back) {
            return Err(error!(Full, "a subscriber has no room"));
        }
        let full = send_unless_full(chunks, arguments, key);

        // It would block at the first, and keep the publication from the others.
        if delivery == Delivery::Wait && full.len() > 1 && actor::with_current(|it| it.is_none()) {
            let waited = actor::wait(&queue_to(&full), Duration::MAX);
            return waited.or_else(actor::backpressure::overdraw_after);
        }
        let mut waited = Ok(());
        for addressee in full {
            if delivery == Delivery::Wait && waited.is_ok() {
                let Err(error) = addressee.send(Delivery::Wait) else { continue };
                if matches!(error.status(), Status::Timeout | Status::Interrupted) {
                    waited = Err(error);
                }
            }
            _ = addressee.send(Delivery::Queue).inspect_err(report);
        }
        waited
    }

    /// The same, and it holds nobody back. The future is ready when the publication is within every
    /// subscriber's bound. Cancelling that takes nothing back.
    pub fn publish_async(&self, arguments: &Arguments<'_>, key: Option<&Value>) -> Ref<Future> {
        match self.admit() {
            Ok(chunks) => queue_to(&send_unless_full(chunks, arguments, key)),
            Err(error) => Future::settled(Err(error)),
        }
    }

    fn admit(&self) -> Result<Vec<Chunk>> {
        gate::admit_work().map(|()| self.0.lock().chunks.values().cloned().collect())
    }
}

/// Gives the subscribers that are full.
fn send_unless_full(
    chunks: Vec<Chunk>,
    arguments: &Arguments<'_>,
    key: Option<&Value>,
) -> Vec<Addressee> {
    let key = key.and_then(Value::routing_hash);
    let mut full = Vec::new();
    let mut send_slowly = |addressee: Addressee| match addressee.send(Delivery::Try) {
        Err(error) if error.status() == Status::Full => full.push(addressee),
        sent => _ = sent.inspect_err(report),
    };
    let mut made = Value::default();
    let list = if chunks.is_empty() { &[] } else { arguments.in_form(true, &mut made) };
    let site = Site::is_wanted().then(Site::take);
    let mut shares = Vec::new();
    for subscribers in chunks {
        let items = arguments.in_form(false, &mut Value::default()).into();
        let parcel = Arc::new(Parcel { arguments: list[0].clone(), items, key, subscribers });
        // All at once, while no worker is giving its own back.
        shares.extend(parcel.subscribers.iter().map(|_| parcel.clone()));
        parcel.subscribers.iter().for_each(|it| Actor::expect_weak_send(&it.target));
        for (index, share) in shares.drain(..).enumerate() {
            let target = &parcel.subscribers[index].target;
            match Actor::count_if_free(target) {
                Some(place) => place.deliver(message(share, index)),
                None => {
                    site.clone().into_iter().for_each(Site::reannounce);
                    let addressee = |target| Addressee { parcel: share, index, target };
                    target.upgrade().map(addressee).into_iter().for_each(&mut send_slowly);
                }
            }
        }
    }
    site.inspect(|_| Site::forget());
    full
}

/// Queues it to all of them now. The future is ready when it is within their bounds.
fn queue_to(full: &[Addressee]) -> Ref<Future> {
    let sends = Vec::from_iter(full.iter().map(Addressee::send_async));
    if sends.is_empty() {
        return Future::settled(Ok(Value::default()));
    }
    let (promise, all) = Promise::new();
    all.set_subject(Subject::Room);
    all.set_needs(&Vec::from_iter(sends.iter().map(|it| &**it)));
    let shared = Arc::new((promise, AtomicUsize::new(sends.len())));
    for sent in sends {
        let shared = shared.clone();
        // A subscriber that has stopped, or has dropped it, is no failure of the publisher's.
        sent.on_settled(Interest::Reads, move |_| {
            if shared.1.fetch_sub(1, Ordering::AcqRel) == 1 {
                shared.0.settle(Ok(Value::default()));
            }
        });
    }
    all
}
