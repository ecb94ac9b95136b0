//! Reading one file as it grows, or is truncated.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use super::hub::{Lease, Lessee};

use crate::sys::{self, FileId, Scope, file_id};

const CHUNK: usize = 64 << 10;
/// How many of the last bytes are read again. The size alone would not show that a file has been
/// truncated and has grown back.
const OVERLAP: usize = 256;

/// Bytes, and their offset.
pub type Chunk = (Vec<u8>, u64);

pub struct Reader {
    file: File,
    pub identity: FileId,
    /// It stays when the file is renamed.
    _lease: Lease,
    offset: u64,
    /// The bytes that end at `offset`.
    last: Vec<u8>,
}

pub fn check_regular(about: Metadata) -> io::Result<Metadata> {
    match about.is_file() {
        true => Ok(about),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    }
}

impl Reader {
    pub fn open(path: &Path, lessee: &Lessee, at_end: bool) -> io::Result<Self> {
        let _lease = lessee.lease(path, Scope::Everything)?;
        let file = sys::open_without_blocking(path)?;
        let about = check_regular(file.metadata()?)?;
        let offset = if at_end { about.len() } else { 0 };
        let mut last = vec![0; offset.min(OVERLAP as u64) as usize];
        let start = offset - last.len() as u64;
        sys::read_at(&file, &mut last, start)?;
        Ok(Self { file, identity: file_id(&about), _lease, offset, last })
    }

    pub fn has_unread(&self) -> bool {
        self.file.metadata().is_ok_and(|about| about.len() != self.offset)
    }

    pub fn is_deleted(&self) -> bool {
        sys::is_deleted(&self.file)
    }

    /// `None` at its end.
    pub fn read(&mut self) -> io::Result<Option<Chunk>> {
        let mut bytes = vec![0; self.last.len() + CHUNK];
        let size = sys::read_at(&self.file, &mut bytes, self.offset - self.last.len() as u64)?;
        bytes.truncate(size);
        if !bytes.starts_with(&self.last) {
            (self.offset, self.last) = (0, Vec::new());
            return self.read();
        }
        let (offset, fresh) = (self.offset, bytes[self.last.len()..].to_vec());
        self.offset += fresh.len() as u64;
        self.last = bytes[size.saturating_sub(OVERLAP)..].to_vec();
        Ok((!fresh.is_empty()).then_some((fresh, offset)))
    }
}
