//! Finds an actor's method by its name, with no lock.
//!
//! It is a trie over the names' hashes that only grows: an entry is complete before a `OnceBox`
//! publishes it, and stays until the actor is destroyed. Entries are added under the actor's lock.
//!
//! The methods themselves belong to the cold state. An entry refers weakly to the first that had its
//! name, so it keeps no host's data alive. A name that has been exposed again is looked up under the
//! lock.

use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::method::{Method, WeakMethod};

/// How many bits of the hash each level takes.
const BITS: u32 = 2;

/// See the module.
#[derive(Default)]
pub struct Index(OnceBox<Entry>);

pub(super) struct Entry {
    hash: u64,
    name: Box<[u8]>,
    first: WeakMethod,
    /// Relaxed is enough: it guards no data, and a send that comes after an `expose` sees it.
    is_replaced: AtomicBool,
    children: [Index; 1 << BITS],
}

/// Its high bits depend on every byte. No two C strings of under eight bytes have the same.
#[inline(always)]
fn hash(name: &[u8]) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(GOLDEN_RATIO);
    let word = match (name.last_chunk(), name.first_chunk().zip(name.last_chunk()), name) {
        (Some(&last), ..) => {
            let words = name.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            return words.fold(mix(0, u64::from_le_bytes(last)), mix);
        }
        // Loads that overlap cover any length.
        (_, Some((&first, &last)), _) => {
            let [first, last] = [first, last].map(|it| u64::from(u32::from_le_bytes(it)));
            first | last << (8 * (name.len() - 4))
        }
        (.., short) => short.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    mix(0, word)
}

impl Index {
    /// The entry for `name`, or else the empty place where it belongs.
    #[inline(always)]
    fn search(&self, name: &[u8]) -> Result<&Entry, &Self> {
        let hash = hash(name);
        let (mut place, mut path) = (self, hash);
        while let Some(entry) = place.0.get() {
            if entry.hash == hash
                && entry.name.len() == name.len()
                && (name.len() < size_of::<u64>() || *entry.name == *name)
            {
                return Ok(entry);
            }
            path = path.rotate_left(BITS);
            place = &entry.children[path as usize % (1 << BITS)];
        }
        Err(place)
    }

    #[inline(always)]
    pub(super) fn find(&self, name: &[u8]) -> Option<&Entry> {
        self.search(name).ok()
    }

    /// Notes that `method` now has its name. Call it under the actor's lock.
    pub(super) fn add(&self, method: &Method) -> &Entry {
        let name = method.name().to_bytes();
        match self.search(name) {
            Ok(entry) => {
                entry.is_replaced.store(true, Relaxed);
                entry
            }
            Err(place) => place.0.get_or_init(|| {
                let (first, (is_replaced, children)) = (method.downgrade(), Default::default());
                Box::new(Entry {
                    hash: hash(name),
                    name: name.into(),
                    first,
                    is_replaced,
                    children,
                })
            }),
        }
    }
}

impl Entry {
    /// `None` if it takes the lock to tell.
    #[inline(always)]
    pub fn method(&self) -> Option<Method> {
        if self.is_replaced.load(Relaxed) { None } else { self.first.upgrade() }
    }

    /// Tells it from the actor's other entries.
    pub fn key(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::ffi::CString;

    use super::*;

    #[test]
    fn names_that_differ_in_one_byte_or_in_length_are_kept_apart() {
        let names = (0..40).flat_map(|length| {
            (0..=length).map(move |odd| (0..length).map(|it| b'a' + u8::from(it == odd)).collect())
        });
        let new = |name: Vec<u8>| Method::new(&CString::new(name).unwrap(), false, |_, _, _| {});
        let (index, methods) = (Index::default(), Vec::from_iter(names.map(new)));
        for method in &methods {
            assert!(index.find(method.name().to_bytes()).is_none());
            index.add(method);
        }
        for method in &methods {
            let found = index.find(method.name().to_bytes()).and_then(Entry::method);
            assert_eq!(found.unwrap().name(), method.name());
        }
    }
}
