//! TLS settings for streams.

use std::ffi::{CStr, CString};

use crate::capi::TlsOptions;
use crate::runtime::prelude::*;

/// PEM text, or a path in the file system's encoding.
type Pem<'a> = Option<&'a [u8]>;

fn c_pem(pem: Pem<'_>, role: &str) -> capi::Result<Option<CString>> {
    let refuse = |_| {
        Failure::invalid(format!("the TLS {role} contains a NUL, so it is neither PEM nor a path"))
    };
    pem.map(CString::new).transpose().map_err(refuse)
}

handle_class! {
    Tls(capi::Tls) in "actorrt._native"
    impl {
        #[staticmethod]
        fn create(
            is_server: bool,
            chain: Pem<'_>,
            key: Pem<'_>,
            roots: Pem<'_>,
            client_optional: bool,
            alpn: Vec<CString>,
        ) -> capi::Result<capi::Tls> {
            let pems = [c_pem(chain, "chain")?, c_pem(key, "key")?, c_pem(roots, "roots")?];
            let [chain, key, roots]: [Option<&CStr>; 3] = pems.each_ref().map(Option::as_deref);
            let options = TlsOptions { chain, key, roots, client_optional, alpn: &alpn };
            if is_server { capi::Tls::server(&options) } else { capi::Tls::client(&options) }
        }
    }
}
