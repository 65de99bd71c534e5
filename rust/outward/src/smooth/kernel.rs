//! The softmax of affine pieces at one point: its weights, and their mean and covariance.

mod loops;

use std::f64::consts::LOG2_E;

use fearless_simd::{Level, dispatch};

use loops::{covariance, list_above, values, weigh};

const LANES: usize = 8;
/// Pieces are handled four vectors at a time, so that four chains of additions overlap.
const VECTORS: usize = 4;
const BLOCK: usize = LANES * VECTORS;

/// One number for each piece of a block.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Row([[f64; LANES]; VECTORS]);

/// Affine pieces `<query, slope> - offset`, laid out for the vector loops.
#[derive(Debug)]
pub(super) struct Panel {
    dimension: usize,
    count: usize,
    /// For each block, the negated offsets and then each coordinate of the slopes.
    rows: Vec<Row>,
}

impl Panel {
    pub fn new(dimension: usize) -> Self {
        Self { dimension, count: 0, rows: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.count = 0;
        self.rows.clear();
    }

    #[inline(always)]
    fn slopes(&self, block: usize) -> &[Row] {
        &self.rows[block * (self.dimension + 1) + 1..][..self.dimension]
    }

    pub fn slope(&self, index: usize) -> impl Iterator<Item = f64> {
        self.slopes(index / BLOCK).iter().map(move |row| row.0.as_flattened()[index % BLOCK])
    }

    pub fn push(&mut self, slope: impl Iterator<Item = f64>, offset: f64) {
        let (start, slot) = (self.count / BLOCK * (self.dimension + 1), self.count % BLOCK);
        if slot == 0 {
            self.rows.push(Row([[f64::NEG_INFINITY; LANES]; VECTORS]));
            self.rows.resize(start + self.dimension + 1, Row::default());
        }
        for (row, value) in self.rows[start..].iter_mut().zip([-offset].into_iter().chain(slope)) {
            row.0.as_flattened_mut()[slot] = value;
        }
        self.count += 1;
    }
}

/// How much of a blend to compute.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Order {
    Weights,
    Mean,
    Covariance,
}

/// The result of one softmax, and room for the next.
pub(super) struct Blend {
    /// The largest piece's value.
    pub best: f64,
    /// The sum of the weights, with the largest counted as 1.
    pub total: f64,
    pub mean: Vec<f64>,
    /// Flat and symmetric.
    pub covariance: Vec<f64>,
    level: Level,
    weights: Vec<Row>,
    /// The blocks that have any weight.
    live: Vec<usize>,
    sums: Vec<[f64; LANES]>,
}

impl Blend {
    pub fn new(dimension: usize) -> Self {
        Self {
            best: 0.0,
            total: 0.0,
            mean: vec![0.0; dimension],
            covariance: Vec::new(),
            level: Level::new(),
            weights: Vec::new(),
            live: Vec::new(),
            sums: Vec::new(),
        }
    }

    /// Weighs each piece by `exp((value - best) / temperature)`, or by zero if that exponent is
    /// below `-cutoff`, which is at most 700.
    pub fn compute(
        &mut self,
        panel: &Panel,
        query: &[f64],
        temperature: f64,
        cutoff: f64,
        order: Order,
    ) {
        dispatch!(self.level, simd => {
            self.best = values(simd, panel, query, &mut self.weights);
            let columns = if order >= Order::Mean { panel.dimension } else { 0 };
            weigh(simd, panel, self, LOG2_E / temperature, -cutoff * LOG2_E, columns);
            if order == Order::Covariance {
                covariance(simd, panel, self);
            }
        });
    }

    /// Lists, in order, the pieces whose value is within `gap` of the best.
    pub fn list_near(
        &mut self,
        panel: &Panel,
        query: &[f64],
        gap: f64,
        near: &mut Vec<(usize, f64)>,
    ) {
        dispatch!(self.level, simd => {
            let floor = values(simd, panel, query, &mut self.weights) - gap;
            list_above(simd, &self.weights, floor.max(f64::MIN), near);
        });
    }

    /// The share of the weight that each of `count` pieces has.
    pub fn shares(&self, count: usize) -> Vec<f64> {
        let (scale, mut shares) = (self.total.recip(), Vec::with_capacity(count + BLOCK));
        for row in &self.weights {
            shares.extend(row.0.as_flattened().iter().map(|weight| weight * scale));
        }
        shares.truncate(count);
        shares
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn matches_a_scalar_softmax(
            pieces in prop::collection::vec(prop::array::uniform4(-1.0..1.0), 1..100),
            query in prop::array::uniform3(-3.0..3.0),
            log_temperature in -6.0..3.0_f64,
        ) {
            let (mut panel, temperature) = (Panel::new(3), log_temperature.exp());
            pieces.iter().for_each(|piece| panel.push(piece[..3].iter().copied(), piece[3]));
            let value = |piece: &[f64; 4]| crate::cloud::dot(&piece[..3], &query) - piece[3];
            let best = pieces.iter().map(value).fold(f64::MIN, f64::max);
            let weight = |piece| ((value(piece) - best) / temperature).exp();
            let total: f64 = pieces.iter().map(weight).sum();
            let average = |f: &dyn Fn(&[f64; 4]) -> f64| pieces.iter().map(|p| weight(p) * f(p)).sum::<f64>() / total;
            let mean = [0, 1, 2].map(|axis| average(&|piece| piece[axis]));
            for level in [Level::new(), Level::baseline()] {
                let mut blend = Blend { level, ..Blend::new(3) };
                blend.compute(&panel, &query, temperature, 50.0, Order::Covariance);
                prop_assert!((blend.total / total - 1.0).abs() < 1e-12);
                for (at, entry) in blend.covariance.iter().enumerate() {
                    let (i, k) = (at / 3, at % 3);
                    prop_assert!((blend.mean[i] - mean[i]).abs() < 1e-12);
                    prop_assert!((entry - average(&|p| (p[i] - mean[i]) * (p[k] - mean[k]))).abs() < 1e-12);
                }
            }
        }
    }
}
