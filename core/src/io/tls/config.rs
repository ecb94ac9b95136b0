//! Checking a host's certificates, and making rustls's settings of them.
//!
//! Sessions are never resumed. So each connection is verified anew, streams share no cache, and a
//! server sends no tickets, which a client that only writes would leave unread: its close would
//! then be a reset, and could lose the end of what it wrote.

use std::path::Path;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::crypto::{CryptoProvider, SupportedKxGroup, ring};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use super::TlsOptions;
use super::pem::Pem;
use crate::base::{Error, Result, error};

/// What a [`Tls`](super::Tls) holds.
#[derive(Clone)]
pub enum Config {
    /// It answers handshakes.
    Server(Arc<ServerConfig>),
    /// It begins them.
    Client(Arc<ClientConfig>),
}

impl Config {
    pub(super) fn server(options: &TlsOptions) -> Result<Self> {
        // rustls would pick P-384 whenever a client has it, which makes a handshake several times as
        // costly. TLS 1.3 requires P-256 of every client.
        let provider = provider(&[X25519, SECP256R1]);
        let identity = identity(options, &provider)?
            .ok_or_else(|| error!(InvalidArgument, "a TLS server needs a chain and a key"))?;
        let verifier = match (options.roots, options.is_client_optional) {
            (None, false) => WebPkiClientVerifier::no_client_auth(),
            (None, true) => {
                return Err(error!(
                    InvalidArgument,
                    "optional client certificates need the roots to check them against"
                ));
            }
            (Some(given), is_optional) => {
                let roots = Arc::new(roots(given)?);
                let strict = WebPkiClientVerifier::builder_with_provider(roots, provider.clone());
                let builder = if is_optional { strict.allow_unauthenticated() } else { strict };
                builder.build().map_err(refused)?
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(refused)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(identity);
        config.alpn_protocols = protocols(&options.alpn)?;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self::Server(config.into()))
    }

    pub(super) fn client(options: &TlsOptions) -> Result<Self> {
        if options.is_client_optional {
            return Err(error!(InvalidArgument, "only a TLS server has optional clients"));
        }
        let provider = provider(&[X25519, SECP256R1, SECP384R1]);
        let identity = identity(options, &provider)?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(refused)?
            .with_root_certificates(options.roots.map_or_else(system_roots, roots)?);
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = protocols(&options.alpn)?;
        config.resumption = Resumption::disabled();
        Ok(Self::Client(config.into()))
    }

    pub(crate) fn is_client(&self) -> bool {
        matches!(self, Self::Client(_))
    }
}

/// Never the process's default, which is not ours to set.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only cc")]
fn provider(key_exchanges: &[&'static dyn SupportedKxGroup]) -> Arc<CryptoProvider> {
    CryptoProvider { kx_groups: key_exchanges.into(), ..ring::default_provider() }.into()
}

fn refused(cause: impl std::fmt::Display) -> Error {
    error!(InvalidArgument, "cannot set up TLS: {cause}")
}

fn identity(
    options: &TlsOptions,
    provider: &CryptoProvider,
) -> Result<Option<Arc<SingleCertAndKey>>> {
    let (chain, key) = match (options.chain, options.key) {
        (Some(chain), Some(key)) => (Pem::read("chain", chain)?, Pem::read("key", key)?),
        (None, None) => return Ok(None),
        (Some(_), None) => return Err(error!(InvalidArgument, "the TLS chain has no key with it")),
        (None, Some(_)) => return Err(error!(InvalidArgument, "the TLS key has no chain with it")),
    };
    if !chain.has_certificate() && chain.has_key() && key.has_certificate() {
        return Err(error!(
            InvalidArgument,
            "{chain} holds a key, and {key} a certificate: they are swapped"
        ));
    }
    let certificates = chain.certificates()?;
    let signer = provider.key_provider.load_private_key(key.key()?).map_err(|_| {
        error!(
            InvalidArgument,
            "{key} is damaged, or is none of RSA (2048 to 4096 bits), P-256, P-384 and Ed25519"
        )
    })?;
    let identity = CertifiedKey::new(certificates, signer);
    match identity.keys_match() {
        Ok(()) => Ok(Some(Arc::new(identity.into()))),
        Err(rustls::Error::InconsistentKeys(_)) => {
            Err(error!(InvalidArgument, "{key} does not match the first certificate of {chain}"))
        }
        Err(cause) => Err(unusable(&chain, 1, cause)),
    }
}

fn roots(given: &Path) -> Result<RootCertStore> {
    let (pem, mut store) = (Pem::read("roots", given)?, RootCertStore::empty());
    for (number, certificate) in (1..).zip(pem.certificates()?) {
        store.add(certificate).map_err(|cause| unusable(&pem, number, cause))?;
    }
    Ok(store)
}

fn unusable(pem: &Pem, number: usize, cause: rustls::Error) -> Error {
    // rustls would call it the peer's.
    let cause = match cause {
        rustls::Error::InvalidCertificate(flaw) => flaw.to_string(),
        other => other.to_string(),
    };
    error!(InvalidArgument, "certificate {number} of {pem} is no valid X.509 version 3: {cause}")
}

/// A system's store may well have a few that are unreadable, which are passed over.
fn system_roots() -> Result<RootCertStore> {
    let (found, mut store) = (rustls_native_certs::load_native_certs(), RootCertStore::empty());
    store.add_parsable_certificates(found.certs);
    if store.is_empty() {
        let cause = found.errors.first().map(|it| format!(" ({it})")).unwrap_or_default();
        return Err(error!(
            NotFound,
            "the system has no root certificates{cause}: install them, or pass roots"
        ));
    }
    Ok(store)
}

fn protocols(names: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    /// They must fit in a hello, with room for the rest of it.
    const MAX_PROTOCOLS: usize = 64;
    if names.len() > MAX_PROTOCOLS {
        let count = names.len();
        return Err(error!(InvalidArgument, "ALPN takes {MAX_PROTOCOLS} protocols, not {count}"));
    }
    let copy = |name: &&[u8]| match name.len() {
        1..=255 => Ok(name.to_vec()),
        size => Err(error!(InvalidArgument, "an ALPN protocol is 1 to 255 bytes, not {size}")),
    };
    names.iter().map(copy).collect()
}
