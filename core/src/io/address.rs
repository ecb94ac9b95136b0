//! Where a socket is, or is to go.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use socket2::SockAddr;

use crate::base::{Result, error};
use crate::sys;

/// The longest name that DNS has.
const MAX_HOST: usize = 253;

/// An address that the host passes in.
#[derive(Clone, Copy)]
pub enum Endpoint<'a> {
    /// A name or a numeric address, and a port.
    Host(&'a str, u16),
    /// A Unix socket.
    Path(&'a Path),
    /// A Unix socket that has a name and no file.
    Abstract(&'a [u8]),
}

/// An address that is reported to the host.
#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    /// Of a TCP or UDP socket.
    Numeric(SocketAddr),
    /// A host that has not been looked up, and a port. With no port it is a Unix socket's path,
    /// which may be empty.
    Named(OsString, u16),
    /// The name of an abstract Unix socket.
    Abstract(Box<[u8]>),
}

impl Default for Address {
    fn default() -> Self {
        Self::Named(OsString::new(), 0)
    }
}

impl From<&SockAddr> for Address {
    fn from(address: &SockAddr) -> Self {
        match (address.as_socket(), address.as_abstract_namespace()) {
            (Some(numeric), _) => Self::Numeric(numeric),
            (_, Some(name)) => Self::Abstract(name.into()),
            _ => Self::Named(address.as_pathname().map(Into::into).unwrap_or_default(), 0),
        }
    }
}

impl Address {
    /// As text. That of an abstract socket is a NUL and then its name.
    pub fn host(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Numeric(SocketAddr::V6(it)) if it.scope_id() != 0 => {
                format!("{}%{}", it.ip(), it.scope_id()).into_bytes().into()
            }
            Self::Numeric(it) => it.ip().to_string().into_bytes().into(),
            Self::Named(name, _) => name.as_encoded_bytes().into(),
            Self::Abstract(name) => abstract_path(name).into(),
        }
    }

    /// Zero for a Unix socket.
    pub fn port(&self) -> u16 {
        match self {
            Self::Numeric(it) => it.port(),
            Self::Named(_, port) => *port,
            Self::Abstract(_) => 0,
        }
    }
}

fn abstract_path(name: &[u8]) -> Vec<u8> {
    [b"\0", name].concat()
}

impl Endpoint<'_> {
    /// `None` if it has a name, which has to be looked up.
    pub(super) fn parse(self) -> Result<Option<SockAddr>> {
        match self {
            Self::Host(host, _) if !(1..=MAX_HOST).contains(&host.trim().len()) => {
                Err(error!(InvalidArgument, "a host is 1 to {MAX_HOST} bytes long"))
            }
            Self::Host(host, port) => {
                let bare = host.trim().trim_start_matches('[').trim_end_matches(']');
                let plain = bare.parse().map(|ip: IpAddr| SocketAddr::new(ip, port));
                Ok(plain.or_else(|_| format!("[{bare}]:{port}").parse()).ok().map(SockAddr::from))
            }
            Self::Path(path) if path.as_os_str().is_empty() => {
                Err(error!(InvalidArgument, "a socket's path cannot be empty"))
            }
            Self::Path(path) => {
                sys::unix_address(path.as_os_str().as_encoded_bytes()).map(Some).map_err(|_| {
                    let size = path.as_os_str().len();
                    error!(InvalidArgument, "a socket's path has at most 107 bytes, not {size}")
                })
            }
            Self::Abstract(name) => {
                let address = sys::unix_address(&abstract_path(name));
                address.ok().filter(|_| !name.is_empty()).map(Some).ok_or_else(|| {
                    let size = name.len();
                    error!(
                        InvalidArgument,
                        "an abstract socket's name is 1 to 107 bytes, not {size}"
                    )
                })
            }
        }
    }

    /// As a certificate would have it: with no brackets or scope. `parsed` is what `parse` gave.
    pub(super) fn server_name(self, parsed: Option<&SockAddr>) -> Option<String> {
        let Self::Host(host, _) = self else { return None };
        let numeric = parsed.and_then(SockAddr::as_socket);
        Some(numeric.map_or_else(|| host.trim().into(), |it| it.ip().to_string()))
    }

    /// For a call that cannot wait for a lookup.
    pub(super) fn numeric(self) -> Result<SockAddr> {
        match (self.parse()?, self) {
            (Some(address), _) => Ok(address),
            (None, Self::Host(host, port)) if host.trim().eq_ignore_ascii_case("localhost") => {
                Ok(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port).into())
            }
            _ => Err(error!(InvalidArgument, "{self} is neither a numeric address nor localhost")),
        }
    }
}

impl fmt::Display for Endpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host, port) => write!(f, "{:?} port {port}", host.trim()),
            Self::Path(path) => write!(f, "{path:?}"),
            Self::Abstract(name) => write!(f, "the abstract socket \"{}\"", name.escape_ascii()),
        }
    }
}
