//! The workloads on tokio: an actor is a task that reads an unbounded channel.

mod crowds;

use std::future::poll_fn;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bench_peers::{
    nanoseconds_per, resident_bytes, sum_up_to, Tally, TimerCpuProbe, TimerLatenessProbe,
    TimerProbe,
};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{channel, unbounded_channel, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::time::DelayQueue;

const WORKERS: usize = 2;
const RING_ACTORS: u64 = 1000;
const FAN_IN_SENDERS: u64 = 100;
const SKYNET_BRANCHING: u64 = 10;

fn runtime() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(WORKERS)
        .enable_time()
        .build()
        .expect("the runtime starts")
}

async fn counter(mut mailbox: UnboundedReceiver<u64>, values: u64) {
    const BATCH: usize = 1024;
    let mut tally = Tally::new(values);
    let mut batch = Vec::with_capacity(BATCH);
    while mailbox.recv_many(&mut batch, BATCH).await > 0 {
        if batch.drain(..).any(|value| tally.add(value)) {
            break;
        }
    }
    tally.check();
}

fn count(messages: u64) -> f64 {
    let runtime = runtime();
    let (target, mailbox) = unbounded_channel();
    let counter = runtime.spawn(counter(mailbox, messages));
    let start = Instant::now();
    for value in 1..=messages {
        target.send(value).unwrap();
    }
    runtime.block_on(counter).unwrap();
    nanoseconds_per(start.elapsed(), messages)
}

fn fan_in(messages: u64) -> f64 {
    let runtime = runtime();
    let (target, mailbox) = unbounded_channel();
    let counter = runtime.spawn(counter(mailbox, messages));
    let start = Instant::now();
    for first in 1..=FAN_IN_SENDERS {
        let target = target.clone();
        runtime.spawn(async move {
            for value in (first..=messages).step_by(FAN_IN_SENDERS as usize) {
                target.send(value).unwrap();
            }
        });
    }
    runtime.block_on(counter).unwrap();
    nanoseconds_per(start.elapsed(), messages)
}

fn bounded<const SENDERS: u64>(messages: u64) -> f64 {
    const CAPACITY: usize = 64;
    let runtime = runtime();
    let (target, mut mailbox) = channel(CAPACITY);
    let counter = runtime.spawn(async move {
        let (mut tally, mut batch) = (Tally::new(messages), Vec::with_capacity(CAPACITY));
        while mailbox.recv_many(&mut batch, CAPACITY).await > 0 {
            if batch.drain(..).any(|value| tally.add(value)) {
                break;
            }
        }
        tally.check();
    });
    let start = Instant::now();
    for first in 1..=SENDERS {
        let target = target.clone();
        runtime.spawn(async move {
            for value in (first..=messages).step_by(SENDERS as usize) {
                target.send(value).await.unwrap();
            }
        });
    }
    runtime.block_on(counter).unwrap();
    nanoseconds_per(start.elapsed(), messages)
}

type Adder = UnboundedSender<(u64, oneshot::Sender<u64>)>;

fn spawn_adder(runtime: &Runtime) -> Adder {
    let (adder, mut mailbox): (Adder, _) = unbounded_channel();
    runtime.spawn(async move {
        let mut total = 0;
        while let Some((value, reply)) = mailbox.recv().await {
            total += value;
            reply.send(total).unwrap();
        }
    });
    adder
}

/// A task that answers with what it has awaited from an adder, and so takes one request at a time.
fn spawn_broker(runtime: &Runtime) -> Adder {
    let adder = spawn_adder(runtime);
    let (broker, mut mailbox): (Adder, _) = unbounded_channel();
    runtime.spawn(async move {
        while let Some((value, reply)) = mailbox.recv().await {
            reply.send(add(&adder, value).await.unwrap()).unwrap();
        }
    });
    broker
}

fn add(adder: &Adder, value: u64) -> oneshot::Receiver<u64> {
    let (reply, answer) = oneshot::channel();
    adder.send((value, reply)).unwrap();
    answer
}

fn ask(calls: u64) -> f64 {
    let runtime = runtime();
    let adder = spawn_adder(&runtime);
    let start = Instant::now();
    let mut total = 0;
    for value in 1..=calls {
        total = add(&adder, value).blocking_recv().unwrap();
    }
    assert_eq!(total, sum_up_to(calls));
    nanoseconds_per(start.elapsed(), calls)
}

fn await_ask<const HAS_TIMEOUT: bool>(spawn: fn(&Runtime) -> Adder, calls: u64) -> f64 {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let runtime = runtime();
    let adder = spawn(&runtime);
    let start = Instant::now();
    let asker = runtime.spawn(async move {
        let mut total = 0;
        for value in 1..=calls {
            total = match HAS_TIMEOUT {
                true => timeout(TIMEOUT, add(&adder, value)).await.unwrap().unwrap(),
                false => add(&adder, value).await.unwrap(),
            };
        }
        total
    });
    assert_eq!(runtime.block_on(asker).unwrap(), sum_up_to(calls));
    nanoseconds_per(start.elapsed(), calls)
}

struct Token {
    hops_left: u64,
    sum: u64,
}

async fn ring_node(
    number: u64,
    mut mailbox: UnboundedReceiver<Token>,
    next: UnboundedSender<Token>,
    total: UnboundedSender<u64>,
) {
    while let Some(token) = mailbox.recv().await {
        let (hops_left, sum) = (token.hops_left - 1, token.sum + number);
        if hops_left == 0 {
            total.send(sum).unwrap();
        } else {
            next.send(Token { hops_left, sum }).unwrap();
        }
    }
}

fn ring(actors: u64, hops: u64) -> f64 {
    let runtime = runtime();
    let (total, mut finished) = unbounded_channel();
    let (nodes, mailboxes): (Vec<_>, Vec<_>) = (0..actors).map(|_| unbounded_channel()).unzip();
    for (number, mailbox) in (1..).zip(mailboxes) {
        let next = nodes[(number % actors) as usize].clone();
        runtime.spawn(ring_node(number, mailbox, next, total.clone()));
    }

    let start = Instant::now();
    nodes[0].send(Token { hops_left: hops, sum: 0 }).unwrap();
    let expected = hops / actors * sum_up_to(actors) + sum_up_to(hops % actors);
    assert_eq!(finished.blocking_recv(), Some(expected), "wrong sum");
    nanoseconds_per(start.elapsed(), hops)
}

/// A task's own result is the cheapest way to report to its parent, so no node needs a channel.
fn spawn_skynet(first: u64, leaves: u64) -> tokio::task::JoinHandle<u64> {
    tokio::spawn(async move {
        if leaves == 1 {
            return first;
        }
        let parts = leaves.min(SKYNET_BRANCHING);
        let children: Vec<_> = (0..parts)
            .map(|part| {
                let (begin, end) = (leaves * part / parts, leaves * (part + 1) / parts);
                spawn_skynet(first + begin, end - begin)
            })
            .collect();
        let mut sum = 0;
        for child in children {
            sum += child.await.unwrap();
        }
        sum
    })
}

fn skynet(leaves: u64) -> f64 {
    let runtime = runtime();
    let start = Instant::now();
    let sum = runtime.block_on(async { spawn_skynet(1, leaves).await.unwrap() });
    assert_eq!(sum, sum_up_to(leaves), "wrong sum");
    start.elapsed().as_secs_f64() * 1e3
}

/// Each idle actor adds its number to this when it is greeted.
static GREETED_SUM: AtomicU64 = AtomicU64::new(0);

async fn idler(number: u64, mut mailbox: UnboundedReceiver<()>) {
    while mailbox.recv().await.is_some() {
        GREETED_SUM.fetch_add(number, Ordering::SeqCst);
    }
}

fn await_greeted_sum(expected: u64) {
    while GREETED_SUM.load(Ordering::SeqCst) < expected {
        std::thread::yield_now();
    }
    assert_eq!(GREETED_SUM.load(Ordering::SeqCst), expected, "wrong sum");
}

fn idle_memory(actors: u64) -> f64 {
    // Waiting after each batch keeps a backlog of messages out of the figure. One more batch goes
    // before the baseline, to keep the runtime's start-up out too.
    const BATCH: u64 = 100;
    let runtime = runtime();
    let total = BATCH + actors;
    let mut handles = Vec::with_capacity(total as usize);
    let mut baseline = 0.0;
    for number in 1..=total {
        let (handle, mailbox) = unbounded_channel();
        runtime.spawn(idler(number, mailbox));
        handle.send(()).unwrap();
        handles.push(handle);
        if number % BATCH == 0 || number == total {
            await_greeted_sum(sum_up_to(number));
        }
        if number == BATCH {
            baseline = resident_bytes();
        }
    }
    let growth = resident_bytes() - baseline;

    // A second greeting shows that all of them were still alive.
    for handle in &handles {
        handle.send(()).unwrap();
    }
    await_greeted_sum(2 * sum_up_to(total));
    growth / actors as f64
}

/// A task that owns many timers keeps them in a `DelayQueue`, which is cheaper than a task each.
fn timers<Probe: TimerProbe>(size: u64) -> f64 {
    let runtime = runtime();
    let mut probe = Probe::new(size);
    let sleeper = runtime.spawn(async move {
        let mut pending = DelayQueue::new();
        for timer in 1..=size {
            pending.insert(timer, probe.start(timer));
        }
        while let Some(expired) = poll_fn(|context| pending.poll_expired(context)).await {
            probe.fire(expired.into_inner());
        }
        probe.result()
    });
    runtime.block_on(sleeper).unwrap()
}

fn main() -> ExitCode {
    bench_peers::run(&[
        ("count", count),
        ("count-all", count),
        ("ping-pong", |hops| ring(2, hops)),
        ("ring", |hops| ring(RING_ACTORS, hops)),
        ("fan-in", fan_in),
        ("bounded-1", bounded::<1>),
        ("bounded-100", bounded::<100>),
        ("skynet", skynet),
        ("ask", ask),
        ("await-ask", |calls| await_ask::<false>(spawn_adder, calls)),
        ("await-nested", |calls| await_ask::<false>(spawn_broker, calls)),
        ("await-within", |calls| await_ask::<true>(spawn_adder, calls)),
        ("idle-memory", idle_memory),
        ("timers", timers::<TimerCpuProbe>),
        ("timer-lateness", timers::<TimerLatenessProbe>),
        ("walk-1", |size| crowds::random_walk(1, size)),
        ("walk-100", |size| crowds::random_walk(100, size)),
        ("big", crowds::big),
        ("chameneos", crowds::chameneos),
        ("philosophers", crowds::philosophers),
        ("bounded-buffer", crowds::bounded_buffer),
        ("kilobytes", crowds::kilobytes),
        ("trickle-p50", |size| crowds::trickle(size).p50),
        ("trickle-p99", |size| crowds::trickle(size).p99),
        ("trickle-cpu", |size| crowds::trickle(size).cpu_each),
    ])
}
