//! Moments and marginal quantiles: closed forms in one dimension, and from one fixed set of
//! points above it.

use ndarray::{Array1, Array2, Axis, array};
use outward_runtime::{batch, check};

use super::{Cells, Predictive, check_levels};
use crate::Result;
use crate::cache::cached;

/// The least number of points behind a summary; every cell gets the same share.
const POINTS: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Summary {
    mean: Array1<f64>,
    covariance: Array2<f64>,
    /// Each coordinate of the points, ascending.
    marginals: Vec<Vec<f64>>,
}

impl Predictive {
    /// The mean. Above one dimension it is taken over at least 65,536 fixed points, spread
    /// evenly over the cells, and its standard error is under 0.4% of a deviation.
    pub fn mean(&self) -> Result<Array1<f64>> {
        Ok(match &self.0.cells {
            Cells::Line(gaps) => array![gaps.mean_and_variance().0],
            Cells::Space(_) => self.summary()?.mean.clone(),
        })
    }

    /// The covariance matrix, from the same points as the [`mean`](Self::mean).
    pub fn covariance(&self) -> Result<Array2<f64>> {
        Ok(match &self.0.cells {
            Cells::Line(gaps) => array![[gaps.mean_and_variance().1]],
            Cells::Space(_) => self.summary()?.covariance.clone(),
        })
    }

    /// Each coordinate's own quantiles, a row a level. They are exact in one dimension, and
    /// above it come from the same points as the [`mean`](Self::mean).
    pub fn quantile(&self, levels: &[f64]) -> Result<Array2<f64>> {
        if self.dimension() == 1 {
            return Ok(self.ppf(levels)?.insert_axis(Axis(1)));
        }
        check_levels(levels)?;
        check::output_size(levels.len(), self.dimension())?;
        let marginals = &self.summary()?.marginals;
        Ok(Array2::from_shape_fn((levels.len(), self.dimension()), |(row, axis)| {
            let values = &marginals[axis];
            match levels[row] {
                0.0 => f64::NEG_INFINITY,
                1.0 => f64::INFINITY,
                level => values[(level * values.len() as f64).ceil() as usize - 1],
            }
        }))
    }

    /// How many [`integration_points`](Self::integration_points) in each cell the summaries use.
    pub fn points_per_cell(&self) -> usize {
        POINTS.div_ceil(self.cell_count())
    }

    fn summary(&self) -> Result<&Summary> {
        cached(&self.0.summary, || self.summarise())
    }

    fn summarise(&self) -> Result<Summary> {
        let mut points = self.integration_points(self.points_per_cell())?;
        let marginals = batch::map(self.dimension(), |axis| {
            let mut values = points.column(axis).to_vec();
            values.sort_unstable_by(f64::total_cmp);
            Ok(values)
        })?;
        // Sums start from the medians and are scaled first, so no offset or unit is lost.
        let count = points.nrows() as f64;
        let medians = Array1::from_iter(marginals.iter().map(|values| values[values.len() / 2]));
        points -= &medians;
        let shift = points.sum_axis(Axis(0)) / count;
        points -= &shift;
        points /= count.sqrt();
        let covariance = points.t().dot(&points);
        Ok(Summary { mean: medians + shift, covariance, marginals })
    }
}
