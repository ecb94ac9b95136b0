//! Reading one file as it grows, or is truncated.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use super::registry::{WatchClient, WatchGuard};

use crate::sys::{self, FileId, WatchScope, file_id};

const CHUNK: usize = 64 << 10;
/// How many of the last bytes are read again. The size alone would not show that a file has been
/// truncated and has grown back.
const OVERLAP: usize = 256;

/// Bytes, and their offset.
pub type Chunk = (Vec<u8>, u64);

pub struct Reader {
    file: File,
    pub id: FileId,
    /// It stays when the file is renamed.
    _watch: WatchGuard,
    offset: u64,
    /// The bytes that end at `offset`.
    last: Vec<u8>,
}

pub fn check_regular(metadata: Metadata) -> io::Result<Metadata> {
    match metadata.is_file() {
        true => Ok(metadata),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    }
}

impl Reader {
    pub fn open(path: &Path, client: &WatchClient, at_end: bool) -> io::Result<Self> {
        let _watch = client.watch(path, WatchScope::Everything)?;
        let file = sys::open_without_blocking(path)?;
        let metadata = check_regular(file.metadata()?)?;
        let offset = if at_end { metadata.len() } else { 0 };
        let mut last = vec![0; offset.min(OVERLAP as u64) as usize];
        let start = offset - last.len() as u64;
        sys::read_at(&file, &mut last, start)?;
        Ok(Self { file, id: file_id(&metadata), _watch, offset, last })
    }

    pub fn has_unread(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() != self.offset)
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
