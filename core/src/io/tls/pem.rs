//! Certificates and keys, from PEM text or a PEM file. No error quotes what they hold.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use memchr::memmem;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::base::{Error, Result, error};

const BEGIN: &str = "-----BEGIN";
const END: &str = "-----END";
/// A system's whole bundle of roots is a fiftieth of this.
const MAX_FILE: usize = 16 << 20;

/// It is displayed as what it is for, and where it came from.
pub struct Pem {
    origin: String,
    text: String,
}

impl Pem {
    /// `given` is the text itself if it holds a PEM marker.
    pub fn read(role: &str, given: &Path) -> Result<Self> {
        let (bytes, role) = (given.as_os_str().as_encoded_bytes(), format!("the TLS {role}"));
        if memmem::find(bytes, BEGIN.as_bytes()).is_some() {
            return Ok(Self { origin: role, text: tidy(bytes) });
        } else if bytes.is_empty() {
            return Err(error!(InvalidArgument, "{role} is empty: pass PEM text or a file's path"));
        }
        let origin = format!("{role} {given:?}");
        match read_file(given) {
            Ok(bytes) => Ok(Self { origin, text: tidy(&bytes) }),
            Err(_) if may_be_secret(given) => Err(error!(
                InvalidArgument,
                "{role} is neither a readable file's path nor PEM text, which has a {BEGIN} line"
            )),
            Err(cause) if cause.kind() == io::ErrorKind::IsADirectory => {
                Err(error!(InvalidArgument, "{origin} is a directory, not a PEM file"))
            }
            Err(cause) => Err(Error::from_system(format_args!("read {origin}"), &cause)),
        }
    }

    pub fn has_certificate(&self) -> bool {
        self.text.contains("BEGIN CERTIFICATE-")
    }

    pub fn has_key(&self) -> bool {
        self.text.contains("PRIVATE KEY-")
    }

    /// One or more.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let all: std::result::Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(self.text.as_bytes()).collect();
        all.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
            .map_err(|cause| self.lacks("certificate", &cause))
    }

    pub fn key(&self) -> Result<PrivateKeyDer<'static>> {
        if ["BEGIN ENCRYPTED PRIVATE KEY", "4,ENCRYPTED"].iter().any(|it| self.text.contains(it)) {
            return Err(error!(
                InvalidArgument,
                "{self} is encrypted: decrypt it first, as `openssl pkey` does"
            ));
        }
        PrivateKeyDer::from_pem_slice(self.text.as_bytes())
            .map_err(|cause| self.lacks("private key", &cause))
    }

    /// The parser's own messages may quote a line.
    fn lacks(&self, wanted: &str, cause: &pem::Error) -> Error {
        let why = match cause {
            pem::Error::NoItemsFound if !self.text.contains(BEGIN) => "it is not PEM",
            pem::Error::NoItemsFound => "its PEM sections are of other kinds",
            pem::Error::MissingSectionEnd { .. } => "a section has no END line",
            pem::Error::IllegalSectionStart { .. } => {
                "a BEGIN line is damaged, or has no line break"
            }
            _ => "a section is not valid Base64",
        };
        error!(InvalidArgument, "cannot read a {wanted} from {self}: {why}")
    }
}

impl fmt::Display for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() {
        ..=MAX_FILE => Ok(bytes),
        _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is over 16 MiB")),
    }
}

/// Whether what was taken for a path may be a key that has lost its markers.
fn may_be_secret(given: &Path) -> bool {
    /// The smallest key has 32 bytes, which no text encoding fits in this.
    const SHORT: usize = 32;
    let bytes = given.as_os_str().as_encoded_bytes();
    let is_like_a_path = bytes.len() < SHORT
        || given.extension().is_some_and(|it| it.len() <= "crt-bundle".len())
        || given.ancestors().any(|it| it.file_name().is_some() && it.is_dir());
    !is_like_a_path || bytes.iter().any(u8::is_ascii_control)
}

/// Leaves the ASCII, with each marker at the start of a line. The parser would silently pass over a
/// section that is indented, follows a byte order mark, or was joined on with no line break.
fn tidy(bytes: &[u8]) -> String {
    let is_kept = |byte: &&u8| byte.is_ascii_graphic() || b" \r\n".contains(byte);
    let text: String = bytes.iter().filter(is_kept).copied().map(char::from).collect();
    text.replace(BEGIN, &format!("\n{BEGIN}")).replace(END, &format!("\n{END}"))
}
