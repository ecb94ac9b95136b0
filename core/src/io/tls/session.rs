//! One connection's protocol state. A failure is the reason in words, and is final.

use std::io::{BufRead, Write};

use rustls::pki_types::ServerName;
use rustls::{CertificateError, ClientConnection, Connection, InvalidMessage, ServerConnection};

use super::{Config, TlsPeer};
use crate::base::{self, error};

/// What one record holds.
const MAX_RECORD: usize = 16 << 10;

pub struct Session(Connection);

impl Session {
    /// A client needs the name that the server's certificate must have.
    pub fn new(config: &Config, server_name: Option<&str>) -> base::Result<Self> {
        let connection = match (config, server_name) {
            (Config::Server(config), _) => ServerConnection::new(config.clone()).map(Into::into),
            (Config::Client(config), Some(name)) => {
                let name = ServerName::try_from(name.to_owned()).map_err(|_| {
                    error!(InvalidArgument, "{name:?} is neither a DNS name nor an IP address")
                })?;
                ClientConnection::new(config.clone(), name).map(Into::into)
            }
            (Config::Client(_), None) => {
                return Err(error!(
                    InvalidArgument,
                    "a TLS client with no host needs a server name among its stream's options"
                ));
            }
        };
        connection.map(Self).map_err(|cause| error!(ConnectionFailed, "cannot begin TLS: {cause}"))
    }

    pub fn is_handshaking(&self) -> bool {
        self.0.is_handshaking()
    }

    /// Takes all of `records`, and appends what they hold to `plaintext`, up to any failure. Only an
    /// unfinished record stays in here. True if the peer has said that no more comes.
    pub fn decrypt(&mut self, mut records: &[u8], plaintext: &mut Vec<u8>) -> Result<bool, String> {
        while !records.is_empty() {
            self.0.read_tls(&mut records).map_err(|cause| cause.to_string())?;
            let processed = self.0.process_new_packets();
            let mut reader = self.0.reader();
            while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
                let size = chunk.len();
                plaintext.try_reserve(size).map_err(|cause| cause.to_string())?;
                plaintext.extend_from_slice(chunk);
                reader.consume(size);
            }
            if processed.map_err(|cause| self.explain(&cause))?.peer_has_closed() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes a record of the start of `plaintext`, and says of how much.
    pub fn encrypt(&mut self, plaintext: &[u8]) -> Result<usize, String> {
        match self.0.writer().write(&plaintext[..plaintext.len().min(MAX_RECORD)]) {
            Ok(0) => Err("nothing more can be encrypted".into()),
            taken => taken.map_err(|cause| cause.to_string()),
        }
    }

    /// Makes the record that says that no more comes: `close_notify`.
    pub fn close(&mut self) {
        self.0.send_close_notify();
    }

    /// Appends what is to be sent.
    pub fn take_records(&mut self, records: &mut Vec<u8>) {
        while self.0.wants_write() && self.0.write_tls(records).is_ok() {}
    }

    /// Until the handshake is over, the peer has not proved that the certificate is its own.
    pub fn peer(&self) -> TlsPeer {
        let certificate = self.0.peer_certificates().and_then(<[_]>::first);
        TlsPeer::new(certificate.map_or(&[], |it| it), self.0.alpn_protocol())
    }

    /// Plainer words for the common mistakes.
    fn explain(&self, cause: &rustls::Error) -> String {
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage as Invalid};
        match cause {
            InvalidCertificate(CertificateError::UnknownIssuer) => {
                "the peer's certificate has an unknown issuer: it leads to no trusted root".into()
            }
            // rustls has no name of its own for this one.
            InvalidCertificate(CertificateError::Other(other))
                if format!("{other:?}").contains("CaUsedAsEndEntity") =>
            {
                "the peer's own certificate is an authority's: it needs CA:FALSE".into()
            }
            Invalid(
                InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion,
            ) if self.is_handshaking() => "the peer does not speak TLS".into(),
            AlertReceived(alert) => format!("the peer sent the alert {alert:?}"),
            other => other.to_string(),
        }
    }
}
