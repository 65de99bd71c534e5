//! The part of a row's covariance that its scales leave over.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};
use outward_runtime::batch;
use rand::Rng;

use super::forest::Forest;
use crate::Result;
use crate::conformal::frames::Frames;
use crate::mixture::grow::factorize;

/// Correlations depend on the row for at most this many outputs; there are too many beyond.
const MOST_CORRELATED: usize = 8;
/// The tails assumed in weighing rows.
const FREEDOM: f64 = 6.0;
/// The forest's shares that are tried.
const SHARES: [f64; 7] = [0.0, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99];
/// The log likelihood that a share of one must earn.
const CHARGE: f64 = 6.0;

/// How the covariance of whitened errors depends on the row: a forest's mean of their products,
/// mixed with the identity.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Correlation {
    forest: Forest,
    share: f64,
}

impl Correlation {
    /// The model and each row's factor without having seen it, or `None` if nothing is gained.
    pub fn fit(
        inputs: ArrayView2<f32>,
        white: ArrayView2<f64>,
        rng: &mut impl Rng,
    ) -> Result<Option<(Self, Array3<f64>)>> {
        let (rows, dimension) = white.dim();
        if !(2..=MOST_CORRELATED).contains(&dimension) {
            return Ok(None);
        }
        let total = FREEDOM + dimension as f64;
        let pairs: Vec<_> = lower_triangle(dimension).collect();
        let damping = white.map_axis(Axis(1), |error| total / (FREEDOM + error.dot(&error)));
        let products = Array2::from_shape_fn((rows, pairs.len()), |(row, pair)| {
            damping[row] * white[[row, pairs[pair].0]] * white[[row, pairs[pair].1]]
        });
        let (forest, means) = Forest::fit(inputs, products.view(), Array1::ones(rows).view(), rng)?;
        let trials = batch::map(SHARES.len(), |trial| {
            let share = SHARES[trial];
            let frames = Frames {
                centers: Array2::zeros(white.dim()),
                scales: Array2::ones(white.dim()),
                factors: factors(means.view(), share, dimension),
            };
            let shaped = frames.shape_each(white);
            let costs = shaped.outer_iter().enumerate().map(|(row, error)| {
                frames.row(row).log_determinant()
                    + total / 2.0 * (error.dot(&error) / FREEDOM).ln_1p()
            });
            Ok((costs.sum::<f64>() + CHARGE * share, share, frames.factors))
        })?;
        let best = trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, share, factors) = best.expect("there are trials");
        Ok((share > 0.0).then_some((Self { forest, share }, factors)))
    }

    pub fn predict(&self, inputs: ArrayView2<f32>, dimension: usize) -> Array3<f64> {
        factors(self.forest.predict(inputs).mapv(f64::from).view(), self.share, dimension)
    }

    pub fn fits(&self, inputs: usize, dimension: usize) -> bool {
        dimension <= MOST_CORRELATED && self.forest.fits(inputs, lower_triangle(dimension).count())
    }
}

fn lower_triangle(dimension: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..dimension).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

fn factors(means: ArrayView2<f64>, share: f64, dimension: usize) -> Array3<f64> {
    let mut factors = Array3::zeros((means.nrows(), dimension, dimension));
    let mut work = DMatrix::zeros(dimension, dimension);
    for (means, mut factor) in means.outer_iter().zip(factors.outer_iter_mut()) {
        for ((i, j), mean) in lower_triangle(dimension).zip(means) {
            factor[[i, j]] = share * mean + if i == j { 1.0 - share } else { 0.0 };
        }
        if !factorize(factor.as_slice_mut().expect("standard layout"), &mut work) {
            factor.assign(&Array2::eye(dimension));
        }
    }
    factors
}
