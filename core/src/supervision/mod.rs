//! Reaching actors by reference or by name, and restarting those that fail.
//!
//! A [`Reference`](reference::Reference) takes named and typed calls: an actor, a [`supervised`] reference
//! that outlives its actor's restarts, or a [`router`] over several of those. The [`registry`]
//! gives any of them a name, and a [`supervisor`] decides on the restarts.
//!
//! A supervised reference's lock comes before an actor's cold state. The locks of the registry, a
//! router and a supervisor are not held across a call to a reference, except that a router asks its
//! workers whether they have stopped. No host code runs under any of them.

pub mod listing;
pub mod reference;
pub mod registry;
pub mod relay;
pub mod router;
pub mod supervised;
pub mod supervisor;
