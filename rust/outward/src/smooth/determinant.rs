//! The log determinant of a blend's covariance, also where its weights underflow.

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
    /// The log determinant of the covariance just blended in `work`. `gap` is a typical difference
    /// between neighbouring pieces.
    pub fn log_determinant(&self, work: &mut Workspace, temperature: f64, gap: f64) -> f64 {
        if let Some(log) = log_determinant(&work.blend.covariance, 1e-12, 1e-6) {
            return log;
        }
        // Some direction is spanned only by very light pieces: widen until they are all in.
        let count = self.potential().len();
        let margin = 32.0 + (count as f64).ln();
        let mut gap = (2.0 * margin * temperature).max(gap);
        loop {
            self.find_near(work, gap);
            let complete = work.near.len() == count || gap == f64::INFINITY;
            match self.graded_log_determinant(&work.near, temperature) {
                Some((log, lightest)) if complete || (margin - lightest) * temperature <= gap => {
                    return log;
                }
                Some((_, lightest)) => gap = 1.01 * (margin - lightest) * temperature,
                None if complete => return f64::NEG_INFINITY,
                None => gap *= 8.0,
            }
        }
    }

    /// Gram-Schmidt on the slopes, pivoted by weighted length in log space. Dividing each new axis
    /// by its pivot leaves a covariance that is well conditioned. Also returns the least log pivot;
    /// `None` if the slopes do not span.
    fn graded_log_determinant(
        &self,
        near: &[(usize, f64)],
        temperature: f64,
    ) -> Option<(f64, f64)> {
        let dimension = self.units.len();
        let &(top, best) =
            near.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| near.len() > dimension)?;
        let log_weights: Vec<f64> =
            near.iter().map(|piece| (piece.1 - best) / temperature).collect();
        let mut residuals = Vec::with_capacity(near.len() * dimension);
        for &(label, _) in near {
            residuals
                .extend(self.slope(label).zip(self.slope(top)).map(|(slope, top)| slope - top));
        }
        let mut scaled = DMatrix::zeros(near.len(), dimension);
        let (mut log_scale, mut lightest, mut axis) = (0.0, 0.0_f64, vec![0.0; dimension]);
        for mut column in scaled.column_iter_mut() {
            let mut pivot = f64::NEG_INFINITY;
            for (residual, log_weight) in residuals.chunks_exact_mut(dimension).zip(&log_weights) {
                let square = dot(residual, residual);
                if square < COPLANAR * COPLANAR {
                    residual.fill(0.0);
                } else if log_weight + square > pivot && log_weight + square.ln() > pivot {
                    pivot = log_weight + square.ln();
                    axis.iter_mut().zip(&*residual).for_each(|(a, r)| *a = r / square.sqrt());
                }
            }
            if pivot == f64::NEG_INFINITY {
                return None;
            }
            let rows = residuals.chunks_exact_mut(dimension).zip(&log_weights);
            for ((residual, log_weight), out) in rows.zip(column.iter_mut()) {
                let along = dot(residual, &axis);
                // The bound only matters where a huge log weight has absorbed the pivot's length.
                let exponent = (0.5 * (log_weight - pivot)).min(-COPLANAR.ln());
                if exponent > -40.0 {
                    *out = along * exponent.exp();
                }
                residual.iter_mut().zip(&axis).for_each(|(r, a)| *r -= along * a);
            }
            (log_scale, lightest) = (log_scale + pivot, lightest.min(pivot));
        }
        let roots =
            DMatrix::from_iterator(near.len(), 1, log_weights.iter().map(|log| (0.5 * log).exp()));
        let total = roots.norm_squared();
        let mean = scaled.tr_mul(&roots) / total;
        let covariance = scaled.tr_mul(&scaled) / total - &mean * mean.transpose();
        Some((log_scale + log_determinant(covariance.as_slice(), 0.0, 0.0)?, lightest))
    }
}
