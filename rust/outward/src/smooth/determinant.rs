//! The log determinant of a blend's covariance, also where its weights underflow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nalgebra::DMatrix;

use super::pieces::{Pieces, Workspace};
use crate::cloud::dot;

/// A slope this near the span of heavier ones lies in it, but for rounding.
const COPLANAR: f64 = 1e-11;

/// The log determinant of a flat covariance matrix, if every pivot is at least `floor` and at least
/// `share` of its diagonal entry.
pub(super) fn log_determinant(matrix: &[f64], floor: f64, share: f64) -> Option<f64> {
    let size = matrix.len().isqrt();
    let factor = DMatrix::from_column_slice(size, size, matrix).cholesky()?.unpack_dirty();
    let pivots = (0..size).map(|at| (factor[(at, at)].powi(2), matrix[at * (size + 1)]));
    pivots.map(|(pivot, entry)| (pivot >= floor.max(share * entry)).then(|| pivot.ln())).sum()
}

impl Pieces {
    /// The log determinant of the covariance just blended in `work`.
    pub fn log_determinant(&self, work: &mut Workspace, temperature: f64) -> f64 {
        if let Some(log) = log_determinant(&work.blend.covariance, 1e-12, 1e-6) {
            return log;
        }
        // Some direction is spanned only by very light pieces. Take pieces from the heaviest down,
        // until the rest are negligible even along the lightest direction.
        let count = self.potential().len();
        let margin = 28.0 + (count as f64).ln();
        let mut gap = self.spanning_gap() + (margin + 20.0) * temperature;
        loop {
            self.find_near(work, gap);
            let best = work.near.iter().fold(f64::NEG_INFINITY, |best, piece| best.max(piece.1));
            // The bits of numbers that are not negative are in the same order as the numbers.
            let by_depth =
                work.near.iter().map(|&(label, value)| Reverse(((best - value).to_bits(), label)));
            let mut queue: BinaryHeap<_> = by_depth.collect();
            let mut graded = Graded::new(self.units.len());
            while let Some(Reverse((depth, label))) = queue.pop() {
                let log_weight = -f64::from_bits(depth) / temperature;
                if log_weight <= graded.lightest() - margin {
                    return graded.log_determinant();
                }
                graded.add(self.slope(label), log_weight);
            }
            let needed = (margin - graded.lightest()) * temperature;
            if needed <= gap || work.near.len() == count {
                return graded.log_determinant();
            }
            gap = if needed.is_finite() { 1.01 * needed } else { 2.0 * gap };
        }
    }
}

/// Weighted slopes, heaviest first, in a basis that grows with their span. Each axis is scaled by
/// the weighted length of the slope that opened it, so nothing that matters underflows.
struct Graded {
    first: Vec<f64>,
    residual: Vec<f64>,
    /// Orthonormal, one after another.
    axes: Vec<f64>,
    /// The log of each axis's squared scale.
    levels: Vec<f64>,
    /// For each slope, the root of its weight, and then its weighted, scaled coordinates.
    rows: Vec<f64>,
    dimension: usize,
}

impl Graded {
    fn new(dimension: usize) -> Self {
        let room = Vec::with_capacity;
        let (first, residual, levels) = (room(dimension), room(dimension), room(dimension));
        let (axes, rows) = (room(dimension * dimension), room(4 * dimension * (dimension + 1)));
        Self { first, residual, axes, levels, rows, dimension }
    }

    /// The least level; minus infinity while the slopes do not span.
    fn lightest(&self) -> f64 {
        let spans = self.levels.len() == self.dimension;
        self.levels.iter().copied().fold(if spans { 0.0 } else { f64::NEG_INFINITY }, f64::min)
    }

    fn add(&mut self, slope: impl Iterator<Item = f64>, log_weight: f64) {
        let Self { first, residual, axes, levels, rows, dimension } = self;
        residual.clear();
        residual.extend(slope);
        if first.is_empty() {
            first.clone_from(residual);
        }
        residual.iter_mut().zip(&*first).for_each(|(value, first)| *value -= first);
        let root = |log: f64| if log < -100.0 { 0.0 } else { (0.5 * log).exp() };
        let end = rows.len() + *dimension + 1;
        rows.push(root(log_weight));
        for (axis, level) in axes.chunks_exact(*dimension).zip(&*levels) {
            let along = dot(residual, axis);
            residual.iter_mut().zip(axis).for_each(|(value, axis)| *value -= along * axis);
            rows.push(along * root(log_weight - level));
        }
        let length = dot(residual, residual).sqrt();
        if length > COPLANAR && levels.len() < *dimension {
            axes.extend(residual.iter().map(|value| value / length));
            levels.push(log_weight + 2.0 * length.ln());
            rows.push(1.0);
        }
        rows.resize(end, 0.0);
    }

    /// The Gram determinant of the rows is the covariance's, times a power of the total weight.
    fn log_determinant(&self) -> f64 {
        if self.levels.len() < self.dimension {
            return f64::NEG_INFINITY;
        }
        let width = self.dimension + 1;
        let rows = DMatrix::from_row_slice(self.rows.len() / width, width, &self.rows);
        let logs = rows.qr().unpack_r().map_diagonal(|pivot| 2.0 * pivot.abs().ln());
        self.levels.iter().sum::<f64>() + logs.sum() - width as f64 * logs[0]
    }
}
