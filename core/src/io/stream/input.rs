//! What a stream has read, and not yet delivered.

use std::io;

use super::framing::{Decoded, Framing};
use crate::sys::Channel;

/// Reads begin small, since most connections are idle or carry short messages.
const MIN_READ: usize = 2 << 10;
const MAX_READ: usize = 64 << 10;

#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    /// Where the next frame begins.
    start: usize,
    /// How many bytes from there have been found to be no whole frame.
    searched: usize,
    /// The size of the last read.
    last_read: usize,
}

/// How a read ended.
pub enum ReadSize {
    /// It filled the buffer, so there may be more.
    Full,
    Short,
    Eof,
}

impl Input {
    pub fn unframed(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Whether it has bytes that the framing has not seen.
    pub fn has_unsearched(&self) -> bool {
        self.searched < self.unframed().len()
    }

    /// For a new framing.
    pub fn search_again(&mut self) {
        self.searched = 0;
    }

    pub fn read(&mut self, channel: &Channel) -> io::Result<ReadSize> {
        self.bytes.drain(..self.start);
        self.start = 0;
        let limit = (self.last_read * 4).clamp(MIN_READ, MAX_READ);
        self.last_read = channel.read(&mut self.bytes, limit)?;
        Ok(match self.last_read {
            0 => ReadSize::Eof,
            size if size == limit => ReadSize::Full,
            _ => ReadSize::Short,
        })
    }

    /// Replaces the bytes of the last read with what `decode` appends for them.
    pub fn decode_last_read<T>(&mut self, decode: impl FnOnce(&[u8], &mut Vec<u8>) -> T) -> T {
        let encoded = self.bytes.split_off(self.bytes.len() - self.last_read);
        decode(&encoded, &mut self.bytes)
    }

    pub fn clear(&mut self) {
        (self.start, self.searched) = (self.bytes.len(), 0);
    }

    /// Gives back the memory of a burst.
    pub fn shrink(&mut self) {
        if self.unframed().is_empty() && self.bytes.capacity() > 8 * MIN_READ {
            *self = Self { last_read: self.last_read, ..Self::default() };
        }
    }

    /// The next frame, which counts as delivered. It may run host code.
    pub fn next(&mut self, framing: &Framing, max_frame: usize) -> Result<&[u8], Decoded> {
        let input = &self.bytes[self.start..];
        match framing.decode(input, self.searched, max_frame) {
            Decoded::Frame(frame, next) => {
                (self.start, self.searched) = (self.start + next, 0);
                Ok(&input[frame])
            }
            other => {
                self.searched = input.len();
                Err(other)
            }
        }
    }
}
