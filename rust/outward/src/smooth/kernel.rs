//! The softmax of affine pieces at one point: its weights, and their mean and covariance.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use fearless_simd_macros::simd;

const LANES: usize = 8;
/// Pieces are handled four vectors at a time, so that four chains of additions overlap.
const VECTORS: usize = 4;
const BLOCK: usize = LANES * VECTORS;

/// Taylor coefficients of `2^x`, exact to rounding for `x` within a half.
const EXP2: [f64; 13] = {
    let (mut terms, mut order) = ([1.0; 13], 1);
    while order < terms.len() {
        terms[order] = terms[order - 1] * LN_2 / order as f64;
        order += 1;
    }
    terms
};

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
    centred: Vec<Row>,
    products: Vec<[f64; LANES]>,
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
            centred: Vec::new(),
            products: Vec::new(),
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
            exponentiate(simd, self, LOG2_E / temperature, -cutoff * LOG2_E);
            if order >= Order::Mean {
                mean(simd, panel, self);
            }
            if order == Order::Covariance {
                covariance(simd, panel, self);
            }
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

type Vectors<S> = [f64x8<S>; VECTORS];

#[inline(always)]
fn load<S: Simd>(simd: S, row: &Row) -> Vectors<S> {
    let [a, b, c, d] = &row.0;
    [
        f64x8::from_slice(simd, a),
        f64x8::from_slice(simd, b),
        f64x8::from_slice(simd, c),
        f64x8::from_slice(simd, d),
    ]
}

#[inline(always)]
fn store<S: Simd>([a, b, c, d]: Vectors<S>) -> Row {
    Row([a.to_array(), b.to_array(), c.to_array(), d.to_array()])
}

#[inline(always)]
fn add_products<S: Simd>(sums: &mut Vectors<S>, left: Vectors<S>, right: Vectors<S>) {
    for part in 0..VECTORS {
        sums[part] = left[part].mul_add(right[part], sums[part]);
    }
}

#[inline(always)]
fn largest<S: Simd>([a, b, c, d]: Vectors<S>) -> f64x8<S> {
    a.max(b).max(c.max(d))
}

#[inline(always)]
fn sum<S: Simd>([a, b, c, d]: Vectors<S>) -> f64x8<S> {
    (a + b) + (c + d)
}

/// Writes each piece's value, and returns the largest.
#[simd]
fn values<S: Simd>(simd: S, panel: &Panel, query: &[f64], values: &mut Vec<Row>) -> f64 {
    values.resize(panel.count.div_ceil(BLOCK), Row::default());
    let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
    for (block, out) in panel.rows.chunks_exact(panel.dimension + 1).zip(values) {
        let mut sums = load(simd, &block[0]);
        for (row, &coordinate) in block[1..].iter().zip(query) {
            add_products(&mut sums, load(simd, row), [f64x8::splat(simd, coordinate); VECTORS]);
        }
        best = best.max(largest(sums));
        *out = store(sums);
    }
    best.reduce_max()
}

/// Turns each value into `2^(rate * (value - best))`, or zero if that exponent is below `floor`.
#[simd]
fn exponentiate<S: Simd>(simd: S, blend: &mut Blend, rate: f64, floor: f64) {
    // Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    let (zero, best) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, blend.best));
    let mut total = zero;
    blend.live.clear();
    for (index, row) in blend.weights.iter_mut().enumerate() {
        let mut parts = load(simd, row);
        if !((largest(parts) - best) * rate).simd_ge(floor).any_true() {
            *row = Row::default();
            continue;
        }
        for part in &mut parts {
            let exponent = (*part - best) * rate;
            let kept = exponent.simd_ge(floor);
            let exponent = exponent.max(floor);
            let rounded = exponent + ROUNDER;
            let fraction = exponent - (rounded - ROUNDER);
            let mut power = f64x8::splat(simd, EXP2[12]);
            for order in (0..12).rev() {
                power = power.mul_add(fraction, EXP2[order]);
            }
            *part = kept.select(power * f64x8::from_bits(rounded.to_bits() << 52), zero);
        }
        total += sum(parts);
        *row = store(parts);
        blend.live.push(index);
    }
    blend.total = total.reduce_sum();
}

#[simd]
fn mean<S: Simd>(simd: S, panel: &Panel, blend: &mut Blend) {
    let height = panel.dimension + 1;
    for (column, mean) in blend.mean.iter_mut().enumerate() {
        let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
        for &block in &blend.live {
            let slopes = load(simd, &panel.rows[block * height + 1 + column]);
            add_products(&mut sums, load(simd, &blend.weights[block]), slopes);
        }
        *mean = sum(sums).reduce_sum() / blend.total;
    }
}

/// Sums products about the mean, so that a narrow blend keeps its digits.
#[simd]
fn covariance<S: Simd>(simd: S, panel: &Panel, blend: &mut Blend) {
    let (dimension, zero) = (panel.dimension, f64x8::splat(simd, 0.0));
    blend.centred.resize(dimension, Row::default());
    blend.products.clear();
    blend.products.resize(dimension * (dimension + 1) / 2, [0.0; LANES]);
    for &block in &blend.live {
        let weights = load(simd, &blend.weights[block]);
        let slopes = &panel.rows[block * (dimension + 1) + 1..][..dimension];
        let mut products = blend.products.iter_mut();
        for (column, (row, &mean)) in slopes.iter().zip(&blend.mean).enumerate() {
            let mut own = load(simd, row);
            let mut weighted = [zero; VECTORS];
            for part in 0..VECTORS {
                own[part] -= mean;
                weighted[part] = own[part] * weights[part];
            }
            blend.centred[column] = store(own);
            for (other, product) in blend.centred[..=column].iter().zip(&mut products) {
                let other = load(simd, other);
                let mut total = f64x8::from_slice(simd, product);
                for part in 0..VECTORS {
                    total = weighted[part].mul_add(other[part], total);
                }
                *product = total.to_array();
            }
        }
    }
    blend.covariance.resize(dimension * dimension, 0.0);
    let pairs = (0..dimension).flat_map(|row| (0..=row).map(move |column| (row, column)));
    for ((row, column), product) in pairs.zip(&blend.products) {
        let entry = f64x8::from_slice(simd, product).reduce_sum() / blend.total;
        blend.covariance[row * dimension + column] = entry;
        blend.covariance[column * dimension + row] = entry;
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
