//! What the Rust programs share: the command line, the measurements and the checks.
//! `workloads.py` defines the workloads, and `runtimes.py` the command line.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use rustix::time::{clock_gettime, ClockId};

/// A workload's name, and the function that measures it at a given size.
pub type Workload = (&'static str, fn(u64) -> f64);

/// Runs the workload that the command line names. A failed check panics.
pub fn run(workloads: &[Workload]) -> ExitCode {
    const BAD_USAGE: u8 = 2;
    const NO_SUCH_WORKLOAD: u8 = 3;

    let args: Vec<String> = std::env::args().collect();
    let size = args.get(2).and_then(|text| text.parse::<u64>().ok());
    let ([_, name, _], Some(size @ 1..)) = (args.as_slice(), size) else {
        eprintln!("usage: {} <workload> <size>", args[0]);
        return ExitCode::from(BAD_USAGE);
    };
    let Some((_, measure)) = workloads.iter().find(|(known, _)| known == name) else {
        eprintln!("no such workload: {name}");
        return ExitCode::from(NO_SUCH_WORKLOAD);
    };
    println!("{}", measure(size));
    ExitCode::SUCCESS
}

pub fn sum_up_to(last: u64) -> u64 {
    last * (last + 1) / 2
}

pub fn nanoseconds_per(elapsed: Duration, operations: u64) -> f64 {
    elapsed.as_secs_f64() * 1e9 / operations as f64
}

pub fn resident_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let mut words = status.split_whitespace();
    words.find(|word| *word == "VmRSS:");
    let kibibytes = words.next().and_then(|word| word.parse::<f64>().ok());
    kibibytes.expect("/proc/self/status has VmRSS") * 1024.0
}

pub fn process_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("CPU time is not negative")
}

/// The same as `timerDelay` in `cpp/harness.hpp`.
fn timer_delay(timer: u64) -> Duration {
    Duration::from_millis(100 + timer * 617 % 1000)
}

/// Adds up the values from 1 to N, in any order.
pub struct Tally {
    values: u64,
    seen: u64,
    sum: u64,
}

impl Tally {
    pub fn new(values: u64) -> Self {
        Self { values, seen: 0, sum: 0 }
    }

    /// Returns true for the last value.
    pub fn add(&mut self, value: u64) -> bool {
        self.sum += value;
        self.seen += 1;
        self.seen == self.values
    }

    pub fn check(&self) {
        assert_eq!(self.sum, sum_up_to(self.values), "wrong sum");
    }
}

/// All that differs between the two timer workloads. Timers are numbered from 1.
pub trait TimerProbe: Send + Unpin + 'static {
    fn new(timers: u64) -> Self;
    /// Returns the delay for a timer that is about to be started.
    fn start(&mut self, timer: u64) -> Duration;
    /// Returns true for the last timer.
    fn fire(&mut self, timer: u64) -> bool;
    fn result(&mut self) -> f64;
}

/// Measures the process's CPU time, in nanoseconds per timer.
pub struct TimerCpuProbe {
    fired: Tally,
    cpu_at_start: Duration,
}

impl TimerProbe for TimerCpuProbe {
    fn new(timers: u64) -> Self {
        Self { fired: Tally::new(timers), cpu_at_start: process_cpu_time() }
    }

    fn start(&mut self, timer: u64) -> Duration {
        timer_delay(timer)
    }

    fn fire(&mut self, timer: u64) -> bool {
        self.fired.add(timer)
    }

    fn result(&mut self) -> f64 {
        self.fired.check();
        nanoseconds_per(process_cpu_time() - self.cpu_at_start, self.fired.values)
    }
}

/// Measures the 99th percentile of lateness, in microseconds.
pub struct TimerLatenessProbe {
    fired: Tally,
    due: Vec<Instant>,
    /// `None` for a timer that fired early.
    late: Vec<Option<Duration>>,
}

impl TimerProbe for TimerLatenessProbe {
    fn new(timers: u64) -> Self {
        Self {
            fired: Tally::new(timers),
            due: vec![Instant::now(); timers as usize],
            late: vec![None; timers as usize],
        }
    }

    fn start(&mut self, timer: u64) -> Duration {
        self.due[timer as usize - 1] = Instant::now() + timer_delay(timer);
        timer_delay(timer)
    }

    fn fire(&mut self, timer: u64) -> bool {
        let index = timer as usize - 1;
        self.late[index] = Instant::now().checked_duration_since(self.due[index]);
        self.fired.add(timer)
    }

    fn result(&mut self) -> f64 {
        self.fired.check();
        let late: Option<Vec<Duration>> = self.late.iter().copied().collect();
        let mut late = late.expect("a timer fired early");
        late.sort_unstable();
        late[late.len() * 99 / 100].as_secs_f64() * 1e6
    }
}
