//! Seeing what the actors do: why a message was sent, and when it ran.

pub mod cause;

mod site;
pub mod timeline;

pub use site::Site;

use crate::base::{error, setting, warning};

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Call once, before the first actor.
pub(crate) fn read_environment() {
    match setting::read("ACTORRT_DEBUG", "1 or 0", switch) {
        Ok(is_on) => is_on.into_iter().for_each(cause::set_enabled),
        Err(error) => warning!("{error}"),
    }
    let path = setting::raw("ACTORRT_TRACE");
    let path = path.to_str().map_or(&*path, |text| text.trim().as_ref());
    let started = match switch(&path.to_string_lossy().to_lowercase()) {
        _ if path.is_empty() => Ok(()),
        Some(false) => Ok(()),
        Some(true) => Err(error!(InvalidArgument, "it is {path:?}, not the name of a file")),
        None => timeline::start(path.as_ref(), timeline::DEFAULT_CAPACITY),
    };
    if let Err(error) = started {
        warning!("ACTORRT_TRACE is ignored: {error}");
    }
}
