//! Trying one seed after another.

use super::{Options, Simulation};
use crate::base::{Error, Result, error, runtime, setting};
use crate::exec::wait;

/// Calls `body` with a new simulation for each of `count` seeds from that of `options` on, or only for
/// the one in `ACTORRT_SEED`. Gives the first for which it fails, and how.
pub fn explore(
    options: &Options,
    count: u64,
    mut body: impl FnMut(&Simulation) -> Result,
) -> Result<Option<(u64, Error)>> {
    let replayed = setting::read("ACTORRT_SEED", "a whole number", |text| text.parse().ok())?;
    if count == 0 {
        return Err(error!(InvalidArgument, "exploring takes at least one seed"));
    }
    let (first, count) = replayed.map_or((options.seed, count), |seed: u64| (seed, 1));
    for (tried, seed) in (0..count).map(|tried| (tried + 1, first.wrapping_add(tried))) {
        wait::check_interrupt()?;
        let simulation = Simulation::new(Options { seed, ..options.clone() })?;
        let outcome = body(&simulation);
        simulation.close();
        if outcome.is_ok() && simulation.world.generation != runtime::generation() {
            return Err(error!(
                Inherited,
                "the simulation was made before this process was forked"
            ));
        }
        if let Err(cause) = outcome {
            let message = format_args!(
                "seed {seed} failed, in run {tried} of {count}; replay it with ACTORRT_SEED={seed}: {cause}"
            );
            let original = cause.original().clone();
            return Ok(Some((seed, Error::from_host(cause.status(), "", message, original))));
        }
    }
    Ok(None)
}
