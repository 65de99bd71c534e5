//! When an atlas is worth building: once searches have cost about as much as the build will.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Frame;
use super::atlas::Atlas;
use crate::cloud::Cloud;

const QUERIES_A_POINT: usize = 16;
/// A build cannot be interrupted, and this many tests take about a fifth of a second.
const MAX_TESTS: usize = 20_000_000;

/// Points, their prices, and a bound on each price's error: the same in every call.
pub(crate) type Pieces<'a> = (&'a Cloud, &'a [f64], &'a [f64]);

#[derive(Debug)]
enum Built {
    Plane(Atlas<2, 8>),
    Space(Atlas<3, 24>),
}

#[derive(Debug)]
pub(crate) struct Shortcut {
    frame: Frame,
    reach: f64,
    asked: AtomicUsize,
    built: OnceLock<Built>,
}

impl Shortcut {
    /// `reach` is the size of the largest query to expect; it affects speed alone.
    pub fn new(frame: Frame, reach: f64) -> Self {
        Self { frame, reach, asked: AtomicUsize::new(0), built: OnceLock::new() }
    }

    /// Builds at once for a batch that will repay it alone.
    pub fn expect(&self, rows: usize, pieces: Pieces) {
        if rows > QUERIES_A_POINT * pieces.0.len() {
            self.count(rows, pieces);
        }
    }

    /// For each row of `queries`, the point that wins whatever the errors in the prices, where that
    /// is quick to tell.
    pub fn winners(&self, queries: &[f64], pieces: Pieces) -> Option<Vec<Option<u32>>> {
        self.count(queries.len() / pieces.0.dimension, pieces);
        Some(match self.built.get()? {
            Built::Plane(atlas) => atlas.winners(queries),
            Built::Space(atlas) => atlas.winners(queries),
        })
    }

    fn count(&self, rows: usize, (points, prices, errors): Pieces) {
        // About twice what usual clouds need. Ties along a whole wall would be split for ever.
        let tests = match points.dimension {
            2 => 400 * points.len(),
            3 => 1000 * points.len(),
            _ => return,
        };
        if tests > MAX_TESTS || self.built.get().is_some() {
            return;
        }
        // One caller passes the mark and builds. The others search on, and never wait.
        let asked = self.asked.fetch_add(rows, Ordering::Relaxed);
        if (asked..asked + rows).contains(&(QUERIES_A_POINT * points.len())) {
            let (frame, reach) = (&self.frame, self.reach);
            let width = 4.0 * errors.iter().copied().fold(0.0, f64::max);
            let built = match points.dimension {
                2 => Built::Plane(Atlas::new(points, prices, width, frame, reach, tests)),
                _ => Built::Space(Atlas::new(points, prices, width, frame, reach, tests)),
            };
            self.built.get_or_init(|| built);
        }
    }
}
