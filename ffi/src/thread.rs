//! A host's threads that work for the actors.

use actorrt_core::exec::gate;

/// For a host's thread that does only the actors' work, such as the tasks that their calls start. A
/// shutdown then takes its sends for as long as it takes the actors' own.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_thread_adopt() {
    gate::adopt_thread();
}
