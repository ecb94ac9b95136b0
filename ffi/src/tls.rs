//! TLS settings for streams, and what a handshake has established.

use std::ffi::{CString, c_char};
use std::ptr;

use actorrt_core::base::{Ref, Result};
use actorrt_core::io::{Tls, TlsOptions, TlsPeer};

use crate::boundary::{
    Opaque, Options, Out, array, give, guard, handle, init_options, path, read_options, text,
};
use crate::status::actorrt_status;
use crate::stream::actorrt_stream;

/// The TLS settings of a server or a client, for `actorrt_stream_options`. They never change, and any
/// number of streams may share them.
pub struct actorrt_tls;

impl Opaque for actorrt_tls {
    type Core = Tls;
}

/// What TLS settings are made from. `chain`, `key` and `roots` are each PEM text if they hold
/// "-----BEGIN", and otherwise the path of a PEM file, which is read at once.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_tls_options {
    /// Set by the init function.
    pub size: usize,
    /// This side's certificate, and then those that lead from it to a root. A client needs one only if
    /// its server asks. Default: NULL.
    pub chain: *const c_char,
    /// The private key of that certificate, not encrypted. Default: NULL.
    pub key: *const c_char,
    /// The certificates that the peer's must lead to. Default: NULL, with which a client takes the
    /// system's, and a server asks for no certificate.
    pub roots: *const c_char,
    /// Whether a server that has `roots` also admits clients with no certificate. Default: false.
    pub client_optional: bool,
    /// Up to 64 application protocols, best first, of 1 to 255 bytes each. Default: none.
    pub alpn: *const *const c_char,
    /// How many there are.
    pub alpn_count: usize,
}

impl Options for actorrt_tls_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        chain: ptr::null(),
        key: ptr::null(),
        roots: ptr::null(),
        client_optional: false,
        alpn: ptr::null(),
        alpn_count: 0,
    };
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_tls_options_init(
    options: *mut actorrt_tls_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

unsafe fn create(
    options: *const actorrt_tls_options,
    tls: *mut *mut actorrt_tls,
    make: fn(&TlsOptions) -> Result<Ref<Tls>>,
) -> actorrt_status {
    guard(|| {
        let (tls, options) = (Out::new(tls, "tls")?, read_options(options)?);
        let protocols = array(options.alpn, options.alpn_count, "alpn")?.iter();
        tls.set(give(make(&TlsOptions {
            chain: path(options.chain, "chain").ok(),
            key: path(options.key, "key").ok(),
            roots: path(options.roots, "roots").ok(),
            is_client_optional: options.client_optional,
            alpn: protocols.map(|&it| Ok(text(it, "alpn")?.to_bytes())).collect::<Result<_>>()?,
        })?))
    })
}

/// Makes a server's settings, which need `chain` and `key`. A file that cannot be read is
/// ACTORRT_NOT_FOUND or ACTORRT_ACCESS_DENIED. Unusable contents are ACTORRT_INVALID_ARGUMENT, and so
/// is any call of a library that was built without TLS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_tls_server(
    options: *const actorrt_tls_options,
    tls: *mut *mut actorrt_tls,
) -> actorrt_status {
    create(options, tls, Tls::server)
}

/// Makes a client's settings, which verify the server's certificate and name. It fails as
/// `actorrt_tls_server` does, and with ACTORRT_NOT_FOUND if it needs the system's roots and finds none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_tls_client(
    options: *const actorrt_tls_options,
    tls: *mut *mut actorrt_tls,
) -> actorrt_status {
    create(options, tls, Tls::client)
}

/// The peer's verified certificate, in DER. Like the three functions below, it lends what lasts as long
/// as the stream's handle, and gives NULL if there is none, as before the TLS handshake has succeeded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_peer_certificate(
    stream: *mut actorrt_stream,
    der: *mut *const u8,
    size: *mut usize,
) -> actorrt_status {
    guard(|| {
        let (der, size) = (Out::new(der, "der")?, Out::new(size, "size")?);
        let bytes = handle(stream, "stream")?.tls_peer()?.map_or(&[][..], |it| &it.certificate);
        der.set(if bytes.is_empty() { ptr::null() } else { bytes.as_ptr() })?;
        size.set(bytes.len())
    })
}

unsafe fn lend_text(
    stream: *mut actorrt_stream,
    (output, name): (*mut *const c_char, &str),
    pick: impl FnOnce(&TlsPeer) -> Option<&CString>,
) -> actorrt_status {
    guard(|| {
        let output = Out::new(output, name)?;
        let found = handle(stream, "stream")?.tls_peer()?.and_then(pick);
        output.set(found.map_or(ptr::null(), |it| it.as_ptr()))
    })
}

/// The common name of that certificate's subject.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_peer_common_name(
    stream: *mut actorrt_stream,
    name: *mut *const c_char,
) -> actorrt_status {
    lend_text(stream, (name, "name"), |peer| peer.common_name.as_ref())
}

/// One of that certificate's alternative names, counted from 0: a DNS name, an IP address, an e-mail
/// address or a URI. NULL after the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_peer_name(
    stream: *mut actorrt_stream,
    index: usize,
    name: *mut *const c_char,
) -> actorrt_status {
    lend_text(stream, (name, "name"), |peer| peer.names.get(index))
}

/// The application protocol that the handshake has agreed on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_alpn(
    stream: *mut actorrt_stream,
    protocol: *mut *const c_char,
) -> actorrt_status {
    lend_text(stream, (protocol, "protocol"), |peer| peer.alpn.as_ref())
}
