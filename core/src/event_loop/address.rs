//! Where a socket is, or is to go.

use std::ffi::OsString;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use socket2::SockAddr;

use crate::error;
use crate::error::Result;

/// The longest name that DNS has.
const MAX_HOST: usize = 253;

/// As the host gives it.
#[derive(Clone, Copy)]
pub enum Endpoint<'a> {
    /// A name or a numeric address, and a port.
    Host(&'a str, u16),
    /// A Unix socket.
    Path(&'a Path),
}

/// As the host is told it.
#[derive(Default)]
pub struct Address {
    /// A numeric address, or a Unix socket's path, which may be empty.
    pub host: OsString,
    /// Zero for a Unix socket.
    pub port: u16,
}

impl From<SockAddr> for Address {
    fn from(address: SockAddr) -> Self {
        let (host, port) = match address.as_socket() {
            Some(SocketAddr::V6(it)) if it.scope_id() != 0 => {
                (format!("{}%{}", it.ip(), it.scope_id()).into(), it.port())
            }
            Some(it) => (it.ip().to_string().into(), it.port()),
            None => (address.as_pathname().map(Into::into).unwrap_or_default(), 0),
        };
        Self { host, port }
    }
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
            Self::Path(path) => SockAddr::unix(path).map(Some).map_err(|_| {
                let size = path.as_os_str().len();
                error!(InvalidArgument, "a socket's path has at most 107 bytes, not {size}")
            }),
        }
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
        }
    }
}
