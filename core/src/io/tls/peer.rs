//! Reading who the peer is from its certificate, which rustls has verified.

use std::ffi::CString;
use std::net::IpAddr;

use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::TlsPeer;

impl TlsPeer {
    /// A name that cannot be read whole is left out, so that it cannot pass for another.
    pub(super) fn new(certificate: &[u8], alpn: Option<&[u8]>) -> Self {
        let alpn = alpn.and_then(|it| CString::new(it).ok());
        let mut peer = Self { certificate: certificate.into(), alpn, ..Self::default() };
        let Ok(parsed) = Certificate::from_der(certificate) else { return peer };
        let fields = parsed.tbs_certificate();
        if let Ok(Some(name)) = fields.subject().common_name() {
            peer.common_name = CString::new(String::from(name)).ok();
        }
        if let Ok(Some((_, SubjectAltName(names)))) = fields.get_extension() {
            peer.names = names.iter().filter_map(|it| CString::new(text_of(it)?).ok()).collect();
        }
        peer
    }
}

fn text_of(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(text)
        | GeneralName::Rfc822Name(text)
        | GeneralName::UniformResourceIdentifier(text) => Some(text.to_string()),
        GeneralName::IpAddress(octets) => {
            let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
            let any = v4.or_else(|_| <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from));
            any.ok().map(|it| it.to_string())
        }
        _ => None,
    }
}
