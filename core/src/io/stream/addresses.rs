//! A stream's two addresses. They are kept, since the system forgets them at a reset or a close.

use crate::io::Address;
use crate::sys::Channel;

/// Both are empty for a pipe.
#[derive(Default)]
pub struct Addresses {
    pub local: Address,
    pub peer: Address,
}

impl Addresses {
    pub fn learn_local(&mut self, channel: &Channel) {
        if let Some(Ok(local)) = channel.socket().map(|socket| socket.local_addr()) {
            self.local = Address::from(&local);
        }
    }

    /// False if it is not connected.
    pub fn learn_peer(&mut self, channel: &Channel) -> bool {
        let peer = channel.socket().and_then(|socket| socket.peer_addr().ok());
        peer.map(|peer| self.peer = Address::from(&peer)).is_some()
    }

    /// If nobody listens on a local port, the system may pick that very port for the client, and
    /// TCP then connects the client to itself.
    pub fn is_self_connect(&self) -> bool {
        matches!(self.local, Address::Numeric(_)) && self.local == self.peer
    }
}
