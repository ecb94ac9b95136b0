//! What the unit tests share.

/// The same cases on every run.
#[cfg(not(loom))]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Runs `model` under every interleaving with up to three preemptions, which is where nearly all
/// concurrency bugs show.
#[cfg(loom)]
pub fn check(model: impl Fn() + Send + Sync + 'static) {
    // The counts are too large to be built on a model's small stack.
    crate::base::handle::live_count();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}
