//! What stands for TLS in a build without it: types that have no values.

use super::{TlsOptions, TlsPeer};
use crate::base::{Result, error};

/// What a [`Tls`](super::Tls) would hold.
#[derive(Clone)]
pub enum Config {}

impl Config {
    pub(super) fn server(_: &TlsOptions) -> Result<Self> {
        Err(error!(InvalidArgument, "this actorrt was built without TLS: turn ACTORRT_TLS on"))
    }

    pub(super) fn client(options: &TlsOptions) -> Result<Self> {
        Self::server(options)
    }

    pub(crate) fn is_client(&self) -> bool {
        match *self {}
    }
}

pub struct Session(Config);

impl Session {
    pub fn new(config: &Config, _: Option<&str>) -> Result<Self> {
        match *config {}
    }

    pub fn is_handshaking(&self) -> bool {
        match self.0 {}
    }

    pub fn decrypt(&mut self, _: &[u8], _: &mut Vec<u8>) -> std::result::Result<bool, String> {
        match self.0 {}
    }

    pub fn encrypt(&mut self, _: &[u8]) -> std::result::Result<usize, String> {
        match self.0 {}
    }

    pub fn close(&mut self) {}

    pub fn take_records(&mut self, _: &mut Vec<u8>) {}

    pub fn peer(&self) -> TlsPeer {
        match self.0 {}
    }
}
