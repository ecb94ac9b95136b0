//! The workloads with many actors at work at once, as in `cpp/crowds.hpp`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bench_peers::{nanoseconds_per, process_cpu_time, sum_up_to, Tally};
use tokio::sync::mpsc::{unbounded_channel, UnboundedReceiver, UnboundedSender};

use crate::runtime;

type Addresses<M> = Arc<[UnboundedSender<M>]>;

fn mailboxes<M>(count: usize) -> (Addresses<M>, Vec<UnboundedReceiver<M>>) {
    let (addresses, mailboxes): (Vec<_>, _) = (0..count).map(|_| unbounded_channel()).unzip();
    (addresses.into(), mailboxes)
}

/// What is sent once the figure has been taken may find its actor gone.
fn tell<M>(address: &UnboundedSender<M>, message: M) {
    let _ = address.send(message);
}

fn await_sum(mut finish: UnboundedReceiver<u64>, reports: usize, expected: u64) {
    let sum: u64 = (0..reports).map(|_| finish.blocking_recv().unwrap()).sum();
    assert_eq!(sum, expected, "wrong sum");
}

fn share_of(size: u64, parts: usize) -> u64 {
    (size / parts as u64).max(1)
}

struct Dice(u32);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(1664525).wrapping_add(1013904223);
        (self.0 as usize * limit) >> 32
    }
}

pub fn random_walk(walkers: usize, size: u64) -> f64 {
    const ACTORS: usize = 257;
    let runtime = runtime();
    let (report, finish) = unbounded_channel();
    let (places, mailboxes) = mailboxes::<(String, u64, u64)>(ACTORS);
    for (seed, mut mailbox) in (0..).zip(mailboxes) {
        let (places, report, mut dice) = (places.clone(), report.clone(), Dice(seed));
        runtime.spawn(async move {
            while let Some((name, hops_left, sum)) = mailbox.recv().await {
                let sum = sum + name.len() as u64;
                match hops_left {
                    1 => tell(&report, sum),
                    _ => tell(&places[dice.below(ACTORS)], (name, hops_left - 1, sum)),
                }
            }
        });
    }
    let (name, hops) = ("w".repeat(40), share_of(size, walkers));
    let start = Instant::now();
    places[..walkers].iter().for_each(|place| tell(place, (name.clone(), hops, 0)));
    await_sum(finish, walkers, (walkers * name.len()) as u64 * hops);
    nanoseconds_per(start.elapsed(), walkers as u64 * hops)
}

pub fn big(size: u64) -> f64 {
    const ACTORS: usize = 120;
    enum Message {
        Start(u64),
        Ping(usize, u64),
        Pong(u64),
    }
    let runtime = runtime();
    let (report, finish) = unbounded_channel();
    let (members, mailboxes) = mailboxes(ACTORS);
    for (index, mut mailbox) in mailboxes.into_iter().enumerate() {
        let (members, report, mut dice) = (members.clone(), report.clone(), Dice(index as u32));
        runtime.spawn(async move {
            let mut ping = |left| tell(&members[dice.below(ACTORS)], Message::Ping(index, left));
            let mut sum = 0;
            while let Some(message) = mailbox.recv().await {
                match message {
                    Message::Start(pings) => ping(pings),
                    Message::Ping(from, left) => tell(&members[from], Message::Pong(left)),
                    Message::Pong(1) => tell(&report, sum + 1),
                    Message::Pong(left) => {
                        sum += left;
                        ping(left - 1);
                    }
                }
            }
        });
    }
    let pings = share_of(size, 2 * ACTORS);
    let start = Instant::now();
    members.iter().for_each(|member| tell(member, Message::Start(pings)));
    await_sum(finish, ACTORS, ACTORS as u64 * sum_up_to(pings));
    nanoseconds_per(start.elapsed(), 2 * ACTORS as u64 * pings)
}

pub fn chameneos(meetings: u64) -> f64 {
    const CREATURES: usize = 100;
    enum Message {
        Meet(usize, usize),
        Change(usize),
    }
    let runtime = runtime();
    let (report, finish) = unbounded_channel();
    let (mall, mut arrivals) = unbounded_channel();
    let (creatures, mailboxes) = mailboxes(CREATURES);
    let start = Instant::now();
    for (index, mut mailbox) in mailboxes.into_iter().enumerate() {
        let (creatures, mall, mut colour) = (creatures.clone(), mall.clone(), index % 3);
        runtime.spawn(async move {
            for its_meetings in 0.. {
                tell(&mall, (index, colour, its_meetings));
                match mailbox.recv().await {
                    Some(Message::Meet(other, other_colour)) => {
                        colour = (6 - colour - other_colour) % 3;
                        tell(&creatures[other], Message::Change(colour));
                    }
                    Some(Message::Change(new_colour)) => colour = new_colour,
                    None => break,
                }
            }
        });
    }
    runtime.spawn(async move {
        let (mut left, mut waiting) = (meetings, None::<usize>);
        while let Some((creature, colour, its_meetings)) = arrivals.recv().await {
            if left == 0 {
                tell(&report, its_meetings);
            } else if let Some(partner) = waiting.take() {
                left -= 1;
                tell(&creatures[partner], Message::Meet(creature, colour));
            } else {
                waiting = Some(creature);
            }
        }
    });
    await_sum(finish, CREATURES, 2 * meetings);
    nanoseconds_per(start.elapsed(), meetings)
}

pub fn philosophers(size: u64) -> f64 {
    const SEATS: usize = 20;
    enum Request {
        Lend,
        TakeBack(u64),
    }
    let runtime = runtime();
    let (waiter, mut requests) = unbounded_channel();
    let (guests, mailboxes) = mailboxes(SEATS);
    let meals = share_of(size, SEATS);
    let start = Instant::now();
    for (seat, mut may_eat) in mailboxes.into_iter().enumerate() {
        let waiter = waiter.clone();
        runtime.spawn(async move {
            let mut left = meals;
            while left > 0 {
                tell(&waiter, (seat, Request::Lend));
                if may_eat.recv().await == Some(true) {
                    tell(&waiter, (seat, Request::TakeBack(left)));
                    left -= 1;
                }
            }
        });
    }
    drop(waiter);
    let eaten = runtime.spawn(async move {
        let (mut is_lent, mut sum) = ([false; SEATS], 0);
        while let Some((seat, request)) = requests.recv().await {
            let next = (seat + 1) % SEATS;
            match request {
                Request::Lend if is_lent[seat] || is_lent[next] => tell(&guests[seat], false),
                Request::Lend => {
                    (is_lent[seat], is_lent[next]) = (true, true);
                    tell(&guests[seat], true);
                }
                Request::TakeBack(meal) => {
                    (is_lent[seat], is_lent[next]) = (false, false);
                    sum += meal;
                }
            }
        }
        sum
    });
    assert_eq!(runtime.block_on(eaten).unwrap(), SEATS as u64 * sum_up_to(meals), "wrong sum");
    nanoseconds_per(start.elapsed(), SEATS as u64 * meals)
}

pub fn bounded_buffer(size: u64) -> f64 {
    const EACH: usize = 40;
    const CAPACITY: usize = 50;
    enum Message {
        Put(usize, u64),
        Consumed(usize, u64),
    }
    let runtime = runtime();
    let (manager, mut news) = unbounded_channel();
    let (producers, permits) = mailboxes::<()>(EACH);
    let (consumers, deliveries) = mailboxes(EACH);
    let items = share_of(size, EACH);
    let start = Instant::now();
    for (index, (mut permits, mut deliveries)) in permits.into_iter().zip(deliveries).enumerate() {
        let (from_producer, from_consumer) = (manager.clone(), manager.clone());
        runtime.spawn(async move {
            for item in 1..=items {
                tell(&from_producer, Message::Put(index, item));
                permits.recv().await;
            }
        });
        runtime.spawn(async move {
            while let Some(item) = deliveries.recv().await {
                tell(&from_consumer, Message::Consumed(index, item));
            }
        });
    }
    let consumed = runtime.spawn(async move {
        let mut idle_consumers: VecDeque<_> = (0..EACH).collect();
        let (mut buffer, mut held_producers) = (VecDeque::new(), VecDeque::new());
        let (mut missing, mut sum) = (EACH as u64 * items, 0);
        while missing > 0 {
            match news.recv().await.unwrap() {
                Message::Put(producer, item) => {
                    match idle_consumers.pop_front() {
                        Some(consumer) => tell(&consumers[consumer], item),
                        None => buffer.push_back(item),
                    }
                    if buffer.len() >= CAPACITY - EACH {
                        held_producers.push_back(producer);
                    } else {
                        tell(&producers[producer], ());
                    }
                }
                Message::Consumed(consumer, item) => {
                    match buffer.pop_front() {
                        Some(next) => tell(&consumers[consumer], next),
                        None => idle_consumers.push_back(consumer),
                    }
                    if let Some(producer) = held_producers.pop_front() {
                        tell(&producers[producer], ());
                    }
                    (missing, sum) = (missing - 1, sum + item);
                }
            }
        }
        sum
    });
    assert_eq!(runtime.block_on(consumed).unwrap(), EACH as u64 * sum_up_to(items), "wrong sum");
    nanoseconds_per(start.elapsed(), EACH as u64 * items)
}

pub fn kilobytes(messages: u64) -> f64 {
    let runtime = runtime();
    let (reader, mut mailbox) = unbounded_channel::<[u64; 128]>();
    let read = runtime.spawn(async move {
        let mut sum = 0;
        while let Some(words) = mailbox.recv().await {
            sum += words[0] + words[127];
        }
        sum
    });
    let start = Instant::now();
    (1..=messages).for_each(move |value| tell(&reader, [value; 128]));
    assert_eq!(runtime.block_on(read).unwrap(), 2 * sum_up_to(messages), "wrong sum");
    nanoseconds_per(start.elapsed(), messages)
}

/// In microseconds.
pub struct Trickle {
    pub p50: f64,
    pub p99: f64,
    pub cpu_each: f64,
}

pub fn trickle(messages: u64) -> Trickle {
    let runtime = runtime();
    let (listener, mut mailbox) = unbounded_channel::<(u64, Instant)>();
    let heard = runtime.spawn(async move {
        let (mut tally, mut latencies) = (Tally::new(messages), Vec::new());
        while let Some((number, sent)) = mailbox.recv().await {
            latencies.push(sent.elapsed());
            tally.add(number);
        }
        tally.check();
        latencies
    });
    let cpu_at_start = process_cpu_time();
    (1..=messages).for_each(move |number| {
        std::thread::sleep(Duration::from_millis(1));
        tell(&listener, (number, Instant::now()));
    });
    let mut latencies = runtime.block_on(heard).unwrap();
    let cpu_each = nanoseconds_per(process_cpu_time() - cpu_at_start, messages) / 1e3;
    latencies.sort_unstable();
    let percentile =
        |percent: usize| latencies[latencies.len() * percent / 100].as_secs_f64() * 1e6;
    Trickle { p50: percentile(50), p99: percentile(99), cpu_each }
}
