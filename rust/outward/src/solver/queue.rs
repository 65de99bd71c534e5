//! Rows by distance. Only the nearest are kept in a heap, which then stays in the cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A heap this large is quick.
const SMALL: usize = 1 << 14;
/// Each refill moves at least one in this many of the far entries to the heap.
const REFILL_SHARE: usize = 16;

/// An entry is a distance's bits above a row: positive doubles sort as their bits do.
#[derive(Default)]
pub(super) struct Queue {
    near: BinaryHeap<Reverse<u128>>,
    /// In no order, and none below `horizon`.
    far: Vec<u128>,
    horizon: u128,
}

impl Queue {
    #[inline(always)]
    pub fn push(&mut self, distance: f64, row: u32) {
        let entry = u128::from(distance.to_bits()) << 64 | u128::from(row);
        if !self.far.is_empty() && entry >= self.horizon {
            self.far.push(entry);
        } else {
            self.near.push(Reverse(entry));
            if self.near.len() > SMALL && self.far.is_empty() {
                self.spill();
            }
        }
    }

    /// The nearest entry. Those whose row is no longer `wanted` may be dropped on the way.
    #[inline(always)]
    pub fn pop(&mut self, wanted: impl Fn(u32) -> bool) -> Option<(f64, u32)> {
        if self.near.is_empty() && !self.far.is_empty() {
            self.refill(&wanted);
        }
        let Reverse(entry) = self.near.pop()?;
        Some((f64::from_bits((entry >> 64) as u64), entry as u32))
    }

    /// Removes every entry, and gives its row.
    pub fn drain(&mut self) -> impl Iterator<Item = u32> {
        let near = self.near.drain().map(|Reverse(entry)| entry);
        near.chain(self.far.drain(..)).map(|entry| entry as u32)
    }

    #[cold]
    fn spill(&mut self) {
        self.far.extend(self.near.drain().map(|Reverse(entry)| entry));
        self.horizon = 0;
    }

    #[cold]
    fn refill(&mut self, wanted: &dyn Fn(u32) -> bool) {
        self.far.retain(|&entry| wanted(entry as u32));
        let kept = self.far.len().saturating_sub((SMALL / 2).max(self.far.len() / REFILL_SHARE));
        if kept > 0 {
            self.horizon = *self.far.select_nth_unstable_by_key(kept - 1, |&it| Reverse(it)).1;
        }
        self.near.extend(self.far.drain(kept..).map(Reverse));
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn pops_as_a_plain_heap_does() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
        let (mut queue, mut plain) = (Queue::default(), BinaryHeap::new());
        for row in 0..400_000 {
            if row < 200_000 && rng.random_bool(0.8) {
                let distance = rng.random_range(0..1000u32);
                queue.push(distance.into(), row);
                plain.push(Reverse((distance, row)));
            } else {
                let expected = plain.pop().map(|Reverse((distance, row))| (distance.into(), row));
                assert_eq!(queue.pop(|_| true), expected);
            }
        }
    }
}
