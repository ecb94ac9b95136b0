//! The settings of a stream.

use std::time::Duration;

use crate::base::{Result, error};
use crate::io::tls::{Config, Session};

/// For a frame, and for unsent output.
const MAX_LIMIT: usize = 1 << 30;

/// The bounds of a stream.
#[derive(Clone, Copy)]
pub struct Limits {
    /// In bytes, without the delimiter or prefix.
    pub max_frame: usize,
    /// How many bytes may wait to be sent.
    pub max_output: usize,
    /// For the lookup and all attempts together, and a TLS handshake after them.
    pub connect_timeout: Duration,
    /// For a TLS handshake alone.
    pub handshake_timeout: Duration,
    /// How long output may wait without any of it being taken.
    pub send_timeout: Duration,
    /// How long a close may take to send what is left.
    pub close_timeout: Duration,
    /// Whether it stays open for writing after the peer has finished.
    pub is_half_open: bool,
}

impl Limits {
    fn check(&self) -> Result {
        let sizes = [("a frame", self.max_frame), ("unsent output", self.max_output)];
        match sizes.into_iter().find(|(_, size)| !(1..=MAX_LIMIT).contains(size)) {
            Some((what, size)) => {
                Err(error!(InvalidArgument, "the limit on {what} is 1 to {MAX_LIMIT}, not {size}"))
            }
            None => Ok(()),
        }
    }
}

/// What a stream is made with.
pub struct StreamOptions {
    /// The stream keeps these.
    pub limits: Limits,
    /// `None` for a plain stream.
    pub tls: Option<Config>,
    /// What a TLS client expects in the server's certificate, in place of the host.
    pub server_name: Option<String>,
}

impl StreamOptions {
    pub(in crate::io) fn is_tls_client(&self) -> bool {
        self.tls.as_ref().is_some_and(Config::is_client)
    }

    pub(in crate::io) fn check(&self) -> Result {
        if self.server_name.is_some() && !self.is_tls_client() {
            return Err(error!(InvalidArgument, "a server name needs a TLS client's settings"));
        }
        self.limits.check()
    }

    /// `host` is the one that the stream connects to, if any.
    pub(super) fn tls_session(&self, host: Option<&str>) -> Result<Option<Session>> {
        let server_name = self.server_name.as_deref().or(host);
        self.tls.as_ref().map(|config| Session::new(config, server_name)).transpose()
    }
}
