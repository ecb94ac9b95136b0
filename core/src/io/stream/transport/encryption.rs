//! TLS between a transport's buffers and its descriptor.
//!
//! Output stays in the transport's buffer, as plaintext, until the system has taken the whole record
//! that holds it, and only one record is made ahead. So limits, events and `unsent` count what the
//! host wrote. Input is decrypted as it is read, so none can wait in the session for an edge that
//! never comes.

use std::mem;

use super::{Half, Input, Transport};
use crate::io::tls::Session;
use crate::io::{Disconnect, Reason, TlsPeer};

pub struct Encryption {
    session: Session,
    /// What the system has yet to take.
    records: Vec<u8>,
    /// How many bytes at the start of the output have been made into a record.
    encrypted: usize,
    /// The size of the `close_notify` record, once that is made.
    close_size: Option<usize>,
}

impl Encryption {
    pub fn new(session: Session) -> Box<Self> {
        Box::new(Self { session, records: Vec::new(), encrypted: 0, close_size: None })
    }
}

impl Transport {
    pub fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.session.is_handshaking())
    }

    /// `None` until the handshake has succeeded.
    pub fn tls_peer(&self) -> Option<TlsPeer> {
        self.tls.as_ref().filter(|_| !self.is_handshaking()).map(|tls| tls.session.peer())
    }

    /// Sends the records that are made. True if none is left.
    pub fn send_records(&mut self) -> bool {
        let Some(tls) = &mut self.tls else { return true };
        let mut records = mem::take(&mut tls.records);
        tls.session.take_records(&mut records);
        let sent = self.send_raw(&records);
        let is_done = sent == records.len();
        if !is_done && let Some(tls) = &mut self.tls {
            records.drain(..sent);
            tls.records = records;
        }
        is_done
    }

    /// Says how much has gone. What has not must be the start of the next call's `bytes`.
    pub(super) fn send_encrypted(&mut self, bytes: &[u8]) -> usize {
        let mut sent = 0;
        while (sent < bytes.len() && !self.is_broken && !self.is_handshaking())
            && self.send_records()
            && let Some(tls) = &mut self.tls
        {
            if tls.encrypted > 0 {
                let count = tls.encrypted.min(bytes.len() - sent);
                (sent, tls.encrypted) = (sent + count, tls.encrypted - count);
                continue;
            }
            match tls.session.encrypt(&bytes[sent..]) {
                Ok(count) => tls.encrypted = count,
                // No record follows, since a `close_notify` would say that nothing is missing.
                Err(why) => self.fail_tls(&why),
            }
        }
        sent
    }

    /// Call when all output is sent. True once the system has the `close_notify` too.
    pub(super) fn send_close_notify(&mut self) -> bool {
        if let Some(tls) = self.tls.as_mut().filter(|tls| tls.close_size.is_none()) {
            tls.session.close();
            tls.session.take_records(&mut tls.records);
            tls.close_size = Some(tls.records.len());
        }
        self.send_records()
    }

    /// A peer need not wait for our `close_notify`, and its system then answers that with a reset,
    /// although it has all that the host wrote.
    pub(super) fn lacks_only_close_notify(&self) -> bool {
        let size = self.tls.as_ref().and_then(|tls| tls.close_size);
        size.zip(self.channel.as_ref()).is_some_and(|(size, it)| it.is_output_acknowledged(size))
    }

    /// Follows each read, which may have got nothing.
    pub(super) fn decrypt(&mut self, input: &mut Input, has_read: bool) {
        let Some(tls) = &mut self.tls else { return };
        if has_read {
            match input.decode_last_read(|records, text| tls.session.decrypt(records, text)) {
                Ok(false) => {}
                Ok(true) => self.read_half = Half::Ending,
                Err(why) => {
                    // Our own alert, if the system has room.
                    self.send_records();
                    self.fail_tls(&why);
                }
            }
        } else if self.read_half != Half::Open && self.is_handshaking() {
            self.fail_tls("the peer closed the connection");
        } else if self.read_half != Half::Open && !self.is_closing() {
            let message = "the connection ended with no TLS close_notify, so input may be missing";
            self.break_off(Disconnect::new(Reason::Lost, message));
        }
    }

    fn fail_tls(&mut self, why: &str) {
        let what = if self.is_handshaking() { "the TLS handshake failed" } else { "TLS failed" };
        // A peer that refuses us may reset the connection too, but its alert says why.
        self.disconnect.take_if(|it| it.reason == Reason::Lost);
        self.set_disconnect(Disconnect::new(Reason::TlsFailed, format_args!("{what}: {why}")));
        self.is_broken = true;
        if self.read_half == Half::Open {
            self.read_half = Half::Ending;
        }
    }
}
