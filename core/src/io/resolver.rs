//! Looks names up on a pool, since the system's resolver blocks.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::base::runtime::{Part, part};
use crate::base::sync::TryOnce;
use crate::base::{Lent, RUNTIME, Ref, Result, Task};
use crate::pool::{Growth, Options, Order, Pool, Settings, Submission};
use crate::sys;

/// Enough that a few names that time out do not hold up the rest.
const MAX_LOOKUPS: usize = 16;

impl Part for part::Resolver {
    type State = TryOnce<Ref<Pool>>;
}

fn start_pool() -> Result<Ref<Pool>> {
    let settings = Settings {
        min_threads: 0,
        max_threads: MAX_LOOKUPS,
        queue_size: 0,
        delay_queue_size: 0,
        keep_alive: Duration::from_secs(1),
        scale_out: Duration::MAX,
        growth: Growth::Eager,
    };
    let (name, hooks) = ("actorrt-dns".into(), Default::default());
    let pool = Pool::private(settings, Options { name, order: Order::Fifo, queue: None, hooks })?;
    pool.start().map(|()| pool)
}

/// Calls `finish` on another thread, with a function that does the lookup. It may skip that call.
pub fn resolve(
    host: String,
    port: u16,
    finish: impl FnOnce(&dyn Fn() -> io::Result<Vec<SocketAddr>>) + Send + 'static,
) -> Result {
    let look_up = move || sys::look_up(&host, port);
    let at_once = Duration::ZERO;
    let how = Submission { delay: at_once, timeout: at_once, priority: 0, has_future: false };
    let pool: &Pool = RUNTIME.resolver.get_or_try_init(start_pool)?;
    Lent::new(pool).submit(Task::from_fn(move || finish(&look_up)), how, false).map(drop)
}
