//! The timer workloads on actix. An actix actor stays on one thread, so one arbiter is enough.

use std::process::ExitCode;

use actix::{Actor, AsyncContext, Context, Handler, Message, System};
use bench_peers::{TimerCpuProbe, TimerLatenessProbe, TimerProbe};
use tokio::sync::oneshot;

struct Fire(u64);

impl Message for Fire {
    type Result = ();
}

struct Sleeper<Probe> {
    timers: u64,
    probe: Probe,
    result: Option<oneshot::Sender<f64>>,
}

impl<Probe: TimerProbe> Actor for Sleeper<Probe> {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        // A task per timer, because the context polls every pending `notify_later` on each wake,
        // which takes quadratic time.
        for timer in 1..=self.timers {
            let delay = actix::clock::sleep(self.probe.start(timer));
            let address = context.address();
            actix::spawn(async move {
                delay.await;
                address.do_send(Fire(timer));
            });
        }
    }
}

impl<Probe: TimerProbe> Handler<Fire> for Sleeper<Probe> {
    type Result = ();

    fn handle(&mut self, Fire(timer): Fire, _: &mut Context<Self>) {
        if self.probe.fire(timer) {
            let result = self.result.take().expect("only one timer is the last");
            result.send(self.probe.result()).unwrap();
        }
    }
}

fn timers<Probe: TimerProbe>(size: u64) -> f64 {
    System::new().block_on(async {
        let (result, finished) = oneshot::channel();
        let sleeper = Sleeper { timers: size, probe: Probe::new(size), result: Some(result) };
        let _address = sleeper.start();
        finished.await.unwrap()
    })
}

fn main() -> ExitCode {
    bench_peers::run(&[
        ("timers", timers::<TimerCpuProbe>),
        ("timer-lateness", timers::<TimerLatenessProbe>),
    ])
}
