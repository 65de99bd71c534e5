//! What a search keeps: the points near the best, up to a count.

use smallvec::SmallVec;

/// Keeps each point whose value no other passes by more than a gap plus that other's width.
#[derive(Clone)]
pub(crate) struct Finds<'a> {
    /// By slot; empty for none.
    widths: &'a [f64],
    gap: f64,
    most: usize,
    /// The least value still of interest. It is finite, and never falls during a search.
    pub(super) floor: f64,
    /// The part of the floor that the gap sets.
    least_kept: f64,
    kept: SmallVec<(u32, f64), 8>,
}

impl<'a> Finds<'a> {
    pub(super) fn new(widths: &'a [f64]) -> Self {
        Self {
            widths,
            gap: 0.0,
            most: 0,
            floor: f64::MIN,
            least_kept: f64::MIN,
            kept: SmallVec::new(),
        }
    }

    /// Asks for all points within `gap` of the best that reach `floor`.
    #[inline]
    pub fn want_all(&mut self, gap: f64, floor: f64) {
        (self.gap, self.floor, self.most) = (gap, floor.max(f64::MIN), usize::MAX / 8);
        self.least_kept = self.floor;
        self.kept.clear();
    }

    /// Asks for the `most` best of the points within `gap` of the best.
    #[inline]
    pub fn want_best(&mut self, gap: f64, most: usize) {
        self.want_all(gap, f64::MIN);
        self.most = most;
    }

    /// Makes room for a leaf's points, and offers its best.
    #[inline(always)]
    pub(super) fn offer_best(&mut self, slot: u32, value: f64) {
        if self.kept.len() > 2 * self.most + 4 {
            self.trim();
        }
        self.offer(slot, value);
    }

    /// Any point can raise the floor, so that what is kept does not depend on how points are grouped.
    #[inline(always)]
    pub(super) fn offer(&mut self, slot: u32, value: f64) {
        let floor = value - self.gap - self.widths.get(slot as usize).unwrap_or(&0.0);
        self.floor = if floor > self.floor { floor } else { self.floor };
        self.least_kept = if floor > self.least_kept { floor } else { self.least_kept };
        self.kept.push((slot, value));
    }

    /// The slots and values found, in no set order.
    #[inline]
    pub(super) fn finish(&mut self) -> &[(u32, f64)] {
        if self.kept.len() > 1 {
            self.trim();
        }
        &self.kept
    }

    fn trim(&mut self) {
        let (kept, mut len) = (self.kept.as_mut_slice(), 0);
        for place in 0..kept.len() {
            kept[len] = kept[place];
            len += usize::from(kept[place].1 >= self.least_kept);
        }
        if len > self.most {
            let least = keep_best(&mut kept[..len], self.most);
            // Later points must beat the last one kept, so that a plateau of ties is passed over.
            (self.floor, len) = (self.floor.max(least.next_up()), self.most);
        }
        self.kept.truncate(len);
    }
}

/// Moves the `most` best to the front, and returns the least value among them.
fn keep_best(found: &mut [(u32, f64)], most: usize) -> f64 {
    found.select_nth_unstable_by(most - 1, |a, b| b.1.total_cmp(&a.1)).1.1
}
