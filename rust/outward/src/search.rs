//! The one search behind fits, labels and smoothing: the best few `<query, point_j> - price_j`.
//!
//! Few dimensions use a tree of bounds, and many a blocked scan. Neither fuses a multiply
//! with an add, so every CPU gives the same bits.

mod atlas;
mod bounds;
mod finds;
mod frame;
mod kernels;
mod shortcut;
mod split;

use fearless_simd::{Level, dispatch};

pub(crate) use finds::Finds;
pub(crate) use frame::Frame;
pub(crate) use shortcut::{Pieces, Shortcut};

use crate::cloud::{Cloud, absolute_sum, rounding};
use crate::lanes::{LANES, Lanes};
use bounds::Tree;

/// Points in a leaf: two vectors.
const LEAF: usize = 2 * LANES;
/// Queries that share one pass of a scan.
const BLOCK: usize = 4;
const MAX_TREE_DIMENSION: usize = 8;
const SMALLEST_TREE: usize = 513;

/// Whether a tree beats a scan; the break-even size grows about fourfold with each dimension.
pub(crate) fn wants_tree(len: usize, dimension: usize) -> bool {
    dimension <= MAX_TREE_DIMENSION && len >= (6usize << (2 * dimension)).max(SMALLEST_TREE)
}

/// A rough cost of one search among `len` points.
pub(crate) fn nanoseconds_per_query(len: usize, dimension: usize) -> f64 {
    if wants_tree(len, dimension) {
        (25 << dimension) as f64
    } else {
        30.0 + 0.5 * (len.div_ceil(LEAF) * (dimension + 1)) as f64
    }
}

#[derive(Debug)]
pub(crate) struct Index {
    len: usize,
    dimension: usize,
    /// For each leaf, a pair of vectors for each coordinate and then for the prices.
    leaves: Vec<[Lanes; 2]>,
    tree: Option<Tree>,
    reach: f64,
    level: Level,
}

impl Index {
    /// Indexes `points`, which are in the order of their k-d cells. `anchor(j)` is a query for which
    /// `j` is about the best; it affects speed alone.
    pub fn new<'a>(
        points: &Cloud,
        prices: &[f64],
        anchor: impl Fn(usize) -> &'a [f64],
        frame: &Frame,
    ) -> Self {
        let dimension = points.dimension;
        let mut empty = vec![[Lanes([0.0; LANES]); 2]; dimension + 1];
        empty[dimension] = [Lanes([f64::INFINITY; LANES]); 2];
        let mut leaves = empty.repeat(points.len().div_ceil(LEAF));
        for (slot, (point, price)) in points.rows().zip(prices).enumerate() {
            let leaf = &mut leaves[slot / LEAF * (dimension + 1)..];
            for (pair, value) in leaf.iter_mut().zip(point.iter().chain([price])) {
                pair[slot % LEAF / LANES].0[slot % LANES] = *value;
            }
        }
        let tree =
            wants_tree(points.len(), dimension).then(|| Tree::new(points, prices, anchor, frame));
        Self {
            len: points.len(),
            dimension,
            leaves,
            tree,
            reach: points.reach(),
            level: Level::new(),
        }
    }

    /// A bound on `|<query, point>|` over the points.
    #[inline]
    pub fn size(&self, query: &[f64]) -> f64 {
        absolute_sum(query) * self.reach
    }

    /// A bound on the rounding that the query's own terms put in a value.
    #[inline]
    pub fn error(&self, query: &[f64]) -> f64 {
        rounding(self.dimension) * self.size(query)
    }

    pub fn nanoseconds_per_query(&self) -> f64 {
        nanoseconds_per_query(self.len, self.dimension)
    }

    /// For each row of `queries`, `ask` says what to find and `read` gets the slots and values.
    /// `widths` are by slot, or empty: see [`Finds`].
    pub fn search(
        &self,
        queries: &[f64],
        widths: &[f64],
        mut ask: impl FnMut(usize, &[f64], &mut Finds),
        mut read: impl FnMut(usize, &[f64], &[(u32, f64)]),
    ) {
        let mut finds: [Finds; BLOCK] = std::array::from_fn(|_| Finds::new(widths));
        for (block, queries) in queries.chunks(BLOCK * self.dimension).enumerate() {
            let rows = || (block * BLOCK..).zip(queries.chunks_exact(self.dimension));
            rows().zip(&mut finds).for_each(|((row, query), finds)| ask(row, query, finds));
            self.search_block(queries, &mut finds);
            rows()
                .zip(&mut finds)
                .for_each(|((row, query), finds)| read(row, query, finds.finish()));
        }
    }

    #[inline(never)]
    fn search_block(&self, queries: &[f64], finds: &mut [Finds; BLOCK]) {
        dispatch!(self.level, simd => match (&self.tree, self.dimension) {
            (Some(tree), 2) => kernels::descend::<_, 2>(simd, self, tree, queries, finds),
            (Some(tree), 3) => kernels::descend::<_, 3>(simd, self, tree, queries, finds),
            (Some(tree), _) => kernels::descend::<_, 0>(simd, self, tree, queries, finds),
            (None, _) => kernels::scan(simd, self, queries, finds),
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::cloud::dot;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_level_matches_a_scalar_scan(seed: u64, len in 1..2500usize, dimension in 1..7usize) {
            let mut rng = rand_pcg::Pcg64::seed_from_u64(seed);
            let mut cloud = |len: usize| Cloud {
                values: (0..len * dimension).map(|_| rng.random_range(-1.0..1.0)).collect(),
                dimension,
            };
            let (points, queries) = (cloud(len), cloud(11));
            let frame = Frame::principal(&queries);
            let points = points.select(&frame.orders([&points, &points]).unwrap()[0]);
            let prices: Vec<f64> = points.rows().map(|point| dot(point, point) / 2.0).collect();
            let mut index = Index::new(&points, &prices, |slot| points.row(slot), &frame);
            for level in [Level::new(), Level::baseline()] {
                index.level = level;
                index.search(&queries.values, &[], |_, _, finds| finds.want_best(f64::INFINITY, 5), |_, query, found| {
                    let value = |(point, price): (&[f64], &f64)| {
                        query.iter().zip(point).fold(-price, |sum, (x, m)| sum + x * m)
                    };
                    let mut expected: Vec<f64> = points.rows().zip(&prices).map(value).collect();
                    expected.sort_by(|a, b| b.total_cmp(a));
                    expected.truncate(5);
                    let mut found: Vec<f64> = found.iter().map(|&(_, value)| value).collect();
                    found.sort_by(|a, b| b.total_cmp(a));
                    assert_eq!(found, expected);
                });
            }
        }
    }
}
