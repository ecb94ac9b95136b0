//! One mapping, cut into equal cells.
//!
//! The record of which cells are free lives outside them, so a free cell's page can be given back
//! and a dead actor's header stays readable.

use std::mem;
use std::ptr::NonNull;

use super::{Magazine, has_room};
use crate::sys;

const WORD: usize = u64::BITS as usize;

pub struct Slab {
    memory: NonNull<u8>,
    bytes: usize,
    cell_size: usize,
    /// 2^32 over that, rounded up. It divides a cell's offset exactly.
    reciprocal: u64,
    /// One bit per cell, set while the cell is here.
    free: Box<[u64]>,
    free_count: usize,
    /// No word of `free` before this one has a bit set.
    first_free_word: usize,
    reclaimed_since_discard: bool,
}

impl Slab {
    /// `bytes` makes at least 64 cells, and is a huge page at most.
    pub fn new(bytes: usize, cell_size: usize) -> Option<Self> {
        let cells = bytes / cell_size / WORD * WORD;
        Some(Self {
            memory: sys::map(bytes)?,
            bytes,
            cell_size,
            reciprocal: (1u64 << 32).div_ceil(cell_size as u64),
            free: vec![u64::MAX; cells / WORD].into(),
            free_count: cells,
            first_free_word: 0,
            reclaimed_since_discard: false,
        })
    }

    pub fn start(&self) -> usize {
        self.memory.addr().get()
    }

    pub fn is_unused(&self) -> bool {
        self.free_count == self.cell_count()
    }

    pub fn is_exhausted(&self) -> bool {
        self.free_count == 0
    }

    fn cell_count(&self) -> usize {
        self.free.len() * WORD
    }

    fn cell(&self, index: usize) -> NonNull<u8> {
        debug_assert!(index < self.cell_count());
        // SAFETY: every index comes from `free`, which covers no more than the mapping.
        unsafe { self.memory.add(index * self.cell_size) }
    }

    fn is_free(&self, index: usize) -> bool {
        self.free[index / WORD] & (1 << (index % WORD)) != 0
    }

    /// Moves cells to `magazine`, lowest first, until it is full or they run out.
    pub fn issue(&mut self, magazine: &mut Magazine) {
        while has_room(magazine) && !self.is_exhausted() {
            let word = &mut self.free[self.first_free_word];
            if *word == 0 {
                self.first_free_word += 1;
                continue;
            }
            let index = self.first_free_word * WORD + word.trailing_zeros() as usize;
            *word &= *word - 1;
            self.free_count -= 1;
            magazine.push(self.cell(index));
        }
    }

    /// Takes back `cells` up to the first that belongs to another slab, and returns the rest.
    pub fn reclaim_leading<'a>(&mut self, mut cells: &'a [NonNull<u8>]) -> &'a [NonNull<u8>] {
        self.reclaimed_since_discard = true;
        while let [cell, rest @ ..] = cells {
            let offset = cell.addr().get().wrapping_sub(self.start());
            if offset >= self.bytes {
                break;
            }
            let index = ((offset as u64 * self.reciprocal) >> 32) as usize;
            debug_assert!(!self.is_free(index), "a cell was freed twice");
            self.free[index / WORD] |= 1 << (index % WORD);
            self.free_count += 1;
            self.first_free_word = self.first_free_word.min(index / WORD);
            cells = rest;
        }
        cells
    }

    pub fn issued(&self) -> impl Iterator<Item = NonNull<u8>> {
        let indices = (0..self.cell_count()).filter(|&index| !self.is_free(index));
        indices.map(|index| self.cell(index))
    }

    /// Gives back the free pages, so that a few survivors of a burst don't pin all its memory.
    pub fn discard_free_pages(&mut self) {
        if self.free_count < self.cell_count() / 2 || !mem::take(&mut self.reclaimed_since_discard)
        {
            return;
        }
        // SAFETY: this is the whole mapping.
        unsafe { sys::forgo_huge_pages(self.memory, self.bytes) };

        let (page, cells) = (sys::page_size(), self.cell_count());
        let is_free = |&start: &usize| {
            let overlapping = start / self.cell_size..(start + page).div_ceil(self.cell_size);
            overlapping.take_while(|&index| index < cells).all(|index| self.is_free(index))
        };
        let free_pages: Vec<usize> = (0..self.bytes).step_by(page).filter(is_free).collect();
        for run in free_pages.chunk_by(|start, next| start + page == *next) {
            // SAFETY: every cell on these pages is free.
            unsafe { sys::discard(self.memory.add(run[0]), run.len() * page) };
        }
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        // SAFETY: the depot drops a slab only when all its cells are free.
        unsafe { sys::unmap(self.memory, self.bytes) }
    }
}
