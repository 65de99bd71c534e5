//! A list for each key, all in one buffer.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Lists<T> {
    spans: Vec<Range<usize>>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    pub fn empty(keys: usize) -> Self {
        Self { spans: vec![0..0; keys], items: Vec::new() }
    }

    pub fn new(keys: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut lists = Self::empty(keys);
        lists.extend(entries);
        lists
    }

    pub fn keys(&self) -> usize {
        self.spans.len()
    }

    /// Appends each item to its key's list. A list that grows moves to the end of the buffer.
    pub fn extend(&mut self, entries: impl Iterator<Item = (u32, T)> + Clone) {
        let mut counts = vec![0u32; self.keys()];
        entries.clone().for_each(|(key, _)| counts[key as usize] += 1);
        let grown = self.spans.iter().zip(&counts).filter(|(_, count)| **count > 0);
        self.items.reserve(grown.map(|(span, &count)| span.len() + count as usize).sum());
        for (span, count) in self.spans.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
            let start = self.items.len();
            self.items.extend_from_within(span.clone());
            *span = start..self.items.len();
            self.items.resize(span.end + count as usize, T::default());
        }
        entries.for_each(|(key, item)| {
            let span = &mut self.spans[key as usize];
            self.items[span.end] = item;
            span.end += 1;
        });
    }

    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        &self.items[self.spans[key].clone()]
    }

    pub fn of_mut(&mut self, key: usize) -> &mut [T] {
        &mut self.items[self.spans[key].clone()]
    }

    /// Starts loading a list that is soon to be read: path searches mostly wait on memory.
    #[inline]
    pub fn prefetch(&self, key: usize) {
        #[cfg(target_arch = "x86_64")]
        if let Some(span) = self.spans.get(key) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let start = self.items.as_ptr().wrapping_add(span.start).cast::<i8>();
            for line in 0..3 {
                // SAFETY: a prefetch reads nothing, whatever its address, and x86-64 has SSE.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(64 * line)) };
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = key;
    }
}
