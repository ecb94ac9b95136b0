//! TLS, by rustls. Nothing here does I/O on a connection: a [`Session`] turns bytes into bytes.
//!
//! Without the feature `tls`, no [`Config`] can be made, and so the rest is never reached.

#[cfg(not(feature = "tls"))]
mod absent;
#[cfg(feature = "tls")]
mod config;
#[cfg(feature = "tls")]
mod peer;
#[cfg(feature = "tls")]
mod pem;
#[cfg(feature = "tls")]
mod session;

use std::ffi::CString;
use std::path::Path;

use crate::base::{Object, Ref, Result, impl_body};
#[cfg(not(feature = "tls"))]
pub use absent::{Config, Session};
#[cfg(feature = "tls")]
pub use {config::Config, session::Session};

/// The settings of one side, which any number of streams may share.
pub type Tls = Object<Config>;

impl_body!(Config, Tls);

/// What a [`Tls`] is made from. Each path may be PEM text instead.
#[derive(Default)]
pub struct TlsOptions<'a> {
    /// This side's certificate, and then those that lead from it to a root.
    pub chain: Option<&'a Path>,
    /// The private key of that certificate.
    pub key: Option<&'a Path>,
    /// Whom the peer's certificate must come from. Without them, a client takes the system's, and
    /// a server asks for no certificate.
    pub roots: Option<&'a Path>,
    /// Whether a server that has roots also admits clients with no certificate.
    pub is_client_optional: bool,
    /// The application protocols, best first.
    pub alpn: Vec<&'a [u8]>,
}

impl Tls {
    /// For streams that answer a handshake.
    pub fn server(options: &TlsOptions) -> Result<Ref<Self>> {
        Config::server(options).map(Self::create)
    }

    /// For streams that begin one.
    pub fn client(options: &TlsOptions) -> Result<Ref<Self>> {
        Config::client(options).map(Self::create)
    }
}

/// What a handshake has established. Its text is for C, and so has no NUL inside.
#[derive(Default)]
pub struct TlsPeer {
    /// The peer's own, verified and in DER. Empty if it showed none.
    pub certificate: Box<[u8]>,
    /// That of the certificate's subject.
    pub common_name: Option<CString>,
    /// The certificate's alternative names: DNS names, IP addresses, e-mail addresses and URIs.
    pub names: Vec<CString>,
    /// The application protocol that both sides have agreed on.
    pub alpn: Option<CString>,
}
