//! What the standard library tells of files only on Unix.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

/// A device and an inode. Once a file is deleted and closed, another may get its id.
pub type FileId = (u64, u64);

pub fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

pub fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// Opens it for reading, without waiting for a writer if it is a named pipe.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Whether it is the file of a socket that nobody has any more, as after a crash.
pub fn is_stale_socket(path: &Path) -> bool {
    // A listener refuses the wrong type of socket in another way, and does not notice.
    let probe = || UnixDatagram::unbound()?.connect(path);
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && probe().is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
}
