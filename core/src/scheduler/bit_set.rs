//! A set of slots that is read without a lock, a bit for each.

use std::iter::successors;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const BITS: usize = u64::BITS as usize;

/// It orders nothing: the idle set's fences do that.
pub struct AtomicBitSet(Box<[AtomicU64]>);

impl AtomicBitSet {
    pub fn new(len: usize) -> Self {
        Self((0..len.div_ceil(BITS)).map(|_| AtomicU64::new(0)).collect())
    }

    /// Only one thread at a time may call this.
    pub fn set(&self, member: usize, is_member: bool) {
        let (word, bit) = (&self.0[member / BITS], 1 << (member % BITS));
        let others = word.load(Relaxed) & !bit;
        word.store(if is_member { others | bit } else { others }, Relaxed);
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        self.0.iter().enumerate().flat_map(|(index, word)| {
            let nonzero = |bits: u64| Some(bits).filter(|&bits| bits != 0);
            let rests = successors(nonzero(word.load(Relaxed)), move |it| nonzero(it & (it - 1)));
            rests.map(move |bits| index * BITS + bits.trailing_zeros() as usize)
        })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_gives_its_members_in_order_across_words() {
        let set = AtomicBitSet::new(130);
        [129, 0, 64, 63, 7].into_iter().for_each(|member| set.set(member, true));
        set.set(7, false);
        assert_eq!(set.iter().collect::<Vec<_>>(), [0, 63, 64, 129]);
    }
}
