//! What a search keeps: the best few points, or all within a gap of the best.

use smallvec::SmallVec;

pub(crate) trait Visitor {
    /// Whether the floor rises enough with one offer that a leaf's best should come first.
    const BEST_FIRST: bool;
    /// The least value still of interest. It is finite, and never falls during a search.
    fn floor(&self) -> f64;
    fn offer(&mut self, slot: u32, value: f64);
}

/// Keeps the `count` best points.
#[derive(Clone, Default)]
pub(crate) struct Best {
    count: usize,
    floor: f64,
    /// The best first, once there are `count` of them.
    kept: Vec<(u32, f64)>,
}

impl Best {
    /// Above this, keeping the list sorted costs more than the floor it gives saves.
    const MOST_SORTED: usize = 48;

    pub fn start(&mut self, count: usize) {
        (self.count, self.floor) = (count, f64::MIN);
        self.kept.clear();
    }

    /// The kept slots and values, the best first.
    pub fn found(&mut self) -> impl Iterator<Item = (u32, f64)> {
        if self.count > Self::MOST_SORTED {
            self.trim();
        }
        self.kept.iter().copied()
    }

    #[cold]
    fn trim(&mut self) {
        self.kept.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.kept.truncate(self.count);
    }
}

impl Visitor for Best {
    const BEST_FIRST: bool = false;

    #[inline(always)]
    fn floor(&self) -> f64 {
        self.floor
    }

    #[inline(always)]
    fn offer(&mut self, slot: u32, value: f64) {
        self.kept.push((slot, value));
        if self.count > Self::MOST_SORTED {
            if self.kept.len() == 2 * self.count {
                self.trim();
                self.floor = self.kept[self.count - 1].1.next_up();
            }
            return;
        }
        let mut place = self.kept.len() - 1;
        while place > 0 && self.kept[place - 1].1 < value {
            self.kept[place] = self.kept[place - 1];
            place -= 1;
        }
        self.kept[place] = (slot, value);
        if self.kept.len() >= self.count {
            self.kept.truncate(self.count);
            self.floor = self.kept[self.count - 1].1.next_up();
        }
    }
}

/// Keeps every point whose value is within a gap, plus the other's width, of every other's.
#[derive(Clone)]
pub(crate) struct Band<'a> {
    /// By slot; empty for none.
    widths: &'a [f64],
    gap: f64,
    floor: f64,
    kept: SmallVec<[(u32, f64); 8]>,
}

impl<'a> Band<'a> {
    pub fn new(widths: &'a [f64]) -> Self {
        Self { widths, gap: 0.0, floor: f64::MIN, kept: SmallVec::new() }
    }

    #[inline]
    pub fn start(&mut self, floor: f64, gap: f64) {
        (self.floor, self.gap) = (floor.max(f64::MIN), gap);
        self.kept.clear();
    }

    #[inline]
    pub fn found(&self) -> impl Iterator<Item = (u32, f64)> {
        self.kept.iter().copied().filter(|&(_, value)| value >= self.floor)
    }
}

impl Visitor for Band<'_> {
    const BEST_FIRST: bool = true;

    #[inline(always)]
    fn floor(&self) -> f64 {
        self.floor
    }

    #[inline(always)]
    fn offer(&mut self, slot: u32, value: f64) {
        let floor = value - self.gap - self.widths.get(slot as usize).unwrap_or(&0.0);
        self.floor = if floor > self.floor { floor } else { self.floor };
        self.kept.push((slot, value));
    }
}
