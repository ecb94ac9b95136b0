//! Cutting a stream of bytes into frames.

use std::ops::Range;

use memchr::memmem;

use crate::base::{Result, error, memory};

/// A longer one would make the search slow, and is surely a mistake.
const MAX_DELIMITER: usize = 256;

/// The host's own framing: the size of the frame that the bytes begin with, which may be more than
/// there are. Zero if it cannot tell yet, and negative if they are no frame.
pub type Measure = Box<dyn Fn(&[u8]) -> i64 + Send + Sync>;

/// Where one frame ends and the next begins. Dropping it may run host code.
#[derive(Default)]
pub enum Framing {
    /// A frame is whatever has arrived.
    #[default]
    Raw,
    /// These bytes follow each frame.
    Delimiter(Box<[u8]>),
    /// Each frame follows its size.
    LengthPrefix {
        /// In bytes.
        width: usize,
        /// If not, it is in the network's order.
        is_little_endian: bool,
    },
    /// See [`Measure`].
    Custom(Measure),
}

/// What the input begins with.
#[derive(Debug, PartialEq, Eq)]
pub enum Decoded {
    /// A frame, and where the next begins.
    Frame(Range<usize>, usize),
    Incomplete,
    TooLarge,
    Refused,
}

impl Framing {
    /// Checks its size.
    pub fn delimiter(delimiter: &[u8]) -> Result<Self> {
        match delimiter.len() {
            1..=MAX_DELIMITER => Ok(Self::Delimiter(delimiter.into())),
            size => Err(error!(
                InvalidArgument,
                "a delimiter is 1 to {MAX_DELIMITER} bytes, not {size}"
            )),
        }
    }

    /// Checks its width.
    pub fn length_prefix(width: usize, is_little_endian: bool) -> Result<Self> {
        match width {
            1..=8 => Ok(Self::LengthPrefix { width, is_little_endian }),
            _ => Err(error!(InvalidArgument, "a length prefix is 1 to 8 bytes, not {width}")),
        }
    }

    /// The first `searched` bytes of `input` were found to be incomplete before. It may run host code.
    pub(super) fn decode(&self, input: &[u8], searched: usize, max_frame: usize) -> Decoded {
        let sized = |start: usize, size: u64| match usize::try_from(size) {
            Ok(size) if size <= max_frame && size <= input.len() - start => {
                Decoded::Frame(start..start + size, start + size)
            }
            Ok(size) if size <= max_frame => Decoded::Incomplete,
            _ => Decoded::TooLarge,
        };
        match *self {
            Self::Raw => sized(0, input.len().min(max_frame) as u64),
            Self::Delimiter(ref delimiter) => {
                let from = searched.saturating_sub(delimiter.len() - 1);
                match memmem::find(&input[from..], delimiter).map(|found| from + found) {
                    Some(size) if size <= max_frame => {
                        Decoded::Frame(0..size, size + delimiter.len())
                    }
                    None if input.len().saturating_sub(delimiter.len()) < max_frame => {
                        Decoded::Incomplete
                    }
                    _ => Decoded::TooLarge,
                }
            }
            Self::LengthPrefix { width, is_little_endian } => {
                let append = |size, &byte| size << 8 | u64::from(byte);
                match input.get(..width) {
                    Some(it) if is_little_endian => sized(width, it.iter().rfold(0, append)),
                    Some(it) => sized(width, it.iter().fold(0, append)),
                    None => Decoded::Incomplete,
                }
            }
            Self::Custom(ref measure) => match u64::try_from(measure(input)) {
                Ok(0) if input.len() <= max_frame => Decoded::Incomplete,
                Ok(0) => Decoded::TooLarge,
                Ok(size) => sized(0, size),
                Err(_) => Decoded::Refused,
            },
        }
    }

    /// The bytes that the same framing would cut `frame` out of.
    pub(super) fn encode(&self, frame: &[u8]) -> Result<Vec<u8>> {
        match *self {
            Self::Raw | Self::Custom(_) => memory::joined(&[frame]),
            Self::Delimiter(ref delimiter) => {
                let wrapped = memory::joined(&[frame, delimiter])?;
                match memmem::find(&wrapped, delimiter) == Some(frame.len()) {
                    true => Ok(wrapped),
                    false => Err(error!(InvalidArgument, "the frame contains its delimiter")),
                }
            }
            Self::LengthPrefix { width, is_little_endian } => {
                let mut size = (frame.len() as u64).to_le_bytes();
                let (prefix, excess) = size.split_at_mut(width);
                if excess.iter().any(|&byte| byte != 0) {
                    let size = frame.len();
                    return Err(error!(InvalidArgument, "{size} does not fit in {width} byte(s)"));
                } else if !is_little_endian {
                    prefix.reverse();
                }
                memory::joined(&[prefix, frame])
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn framings() -> impl Strategy<Value = (Vec<u8>, usize, bool)> {
        (prop::collection::vec(0..3u8, 0..4), 1..=8usize, any::<bool>())
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn what_is_wrapped_is_cut_out_again_however_it_arrives(
            (delimiter, width, is_little_endian) in framings(),
            frames in prop::collection::vec(prop::collection::vec(0..6u8, 0..12), 0..8),
            chunk in 1..9usize,
            max_frame in 1..14usize,
        ) {
            let framing = match delimiter.is_empty() {
                true => Framing::LengthPrefix { width, is_little_endian },
                false => Framing::Delimiter(delimiter.into()),
            };
            let frames: Vec<_> = frames.into_iter().filter(|it| framing.encode(it).is_ok()).collect();
            let wire: Vec<_> = frames.iter().flat_map(|it| framing.encode(it).unwrap()).collect();

            let (mut input, mut found, mut last) = (Vec::new(), Vec::new(), Decoded::Incomplete);
            for bytes in wire.chunks(chunk) {
                let mut searched = input.len();
                input.extend(bytes);
                last = framing.decode(&input, searched, max_frame);
                while let Decoded::Frame(frame, next) = last {
                    found.push(input[frame].to_vec());
                    input.drain(..next);
                    searched = 0;
                    last = framing.decode(&input, searched, max_frame);
                }
                if last == Decoded::TooLarge {
                    break;
                }
            }

            let fitting = frames.iter().take_while(|it| it.len() <= max_frame).count();
            prop_assert_eq!(&found[..], &frames[..fitting]);
            prop_assert_eq!(last == Decoded::TooLarge, fitting < frames.len());
        }
    }
}
