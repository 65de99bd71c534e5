//! Moments and quantiles of a batch of distributions.

use ndarray::{Array2, Array3, ArrayView2, ArrayViewMut2, Axis};
use outward_runtime::check;

use super::frames::Frame;
use super::group::Group;
use super::{Distributions, INTEGRATION_POINTS};
use crate::cloud::dot;
use crate::{Error, Result};

impl Distributions {
    /// [`INTEGRATION_POINTS`] fixed, equally weighted outcomes for each row, spread evenly over
    /// the transport's cells. The mean of a function over them estimates its expectation.
    pub fn integration_points(&self) -> Result<Array3<f64>> {
        let shape = (self.len(), INTEGRATION_POINTS, self.dimension());
        let table = self.integrate(shape.1 * shape.2, |outcomes, row| {
            row.copy_from_slice(outcomes.as_slice().expect("standard layout"));
        })?;
        Ok(table.into_shape_with_order(shape).expect("standard layout"))
    }

    /// Each row's mean.
    pub fn mean(&self) -> Result<Array2<f64>> {
        if self.0.predictor.limits().is_some() {
            return self.integrate(self.dimension(), |outcomes, means| {
                means
                    .iter_mut()
                    .zip(outcomes.columns())
                    .for_each(|(mean, values)| *mean = values.sum() / values.len() as f64);
            });
        }
        let moments = self.for_groups(|_, group| group.moments())?;
        self.tabulate(&moments, self.dimension(), self.cost(), |frame, (mean, _), row| {
            row.iter_mut().zip(mean).for_each(|(value, mean)| *value = *mean);
            frame.unshape(row);
        })
    }

    /// Each row's covariance matrix.
    pub fn covariance(&self) -> Result<Array3<f64>> {
        let dimension = self.dimension();
        let table = if self.0.predictor.limits().is_some() {
            self.integrate(dimension * dimension, |outcomes, row| {
                let deviations = &outcomes - outcomes.mean_axis(Axis(0)).expect("there are points");
                let covariance = deviations.t().dot(&deviations) / outcomes.nrows() as f64;
                row.iter_mut().zip(&covariance).for_each(|(entry, value)| *entry = *value);
            })?
        } else {
            let moments = self.for_groups(|_, group| group.moments())?;
            let cost = self.cost() * dimension as f64;
            self.tabulate(&moments, dimension * dimension, cost, |frame, (_, shaped), row| {
                transform_covariance(frame, shaped.view(), row);
            })?
        };
        Ok(table
            .into_shape_with_order((self.len(), dimension, dimension))
            .expect("standard layout"))
    }

    /// Each output's quantiles, with shape (rows, levels, outputs). They are exact for one output,
    /// and are taken from the integration points for more.
    pub fn quantile(&self, levels: &[f64]) -> Result<Array3<f64>> {
        if let Some(level) = levels.iter().find(|level| !(0.0..=1.0).contains(*level)) {
            return Err(Error::invalid(
                "a quantile's level",
                format!("must be from 0 to 1, but is {level}"),
            ));
        }
        let (frames, dimension) = (&self.0.frames, self.dimension());
        let width = check::output_size(levels.len(), dimension)?;
        if width == 0 || self.is_empty() {
            return Ok(Array3::zeros((self.len(), levels.len(), dimension)));
        }
        // The quantiles of `factor z`: a row's own follow by a shift and a scale.
        let common = |group: &Group| match dimension {
            1 => Ok(group.law()?.quantile(levels)?.into_iter().collect()),
            _ => {
                let mut quantiles = vec![0.0; width];
                fill_quantiles(frames.row(0), group.points()?.view(), levels, &mut quantiles);
                Ok(quantiles)
            }
        };
        let finish = |frame: Frame, row: &mut [f64]| {
            for (axis, value) in (0..dimension).cycle().zip(row) {
                let spread = frame.scale[axis] * if dimension == 1 { frame.factor[0] } else { 1.0 };
                *value = frame.center[axis] + spread * *value;
                self.0.predictor.limits().inspect(|limits| *value = limits.clip_on(axis, *value));
            }
        };
        let table = if frames.shares_factor() || dimension == 1 {
            let quantiles: Vec<Option<Vec<f64>>> = self.for_groups(|_, group| common(group))?;
            self.tabulate(&quantiles, width, 3.0 * width as f64, |frame, quantiles, row| {
                row.copy_from_slice(quantiles);
                finish(frame, row);
            })?
        } else {
            let points = self.for_groups(|_, group| group.points())?;
            self.tabulate(
                &points,
                width,
                self.cost() * INTEGRATION_POINTS as f64,
                |frame, points, row| {
                    fill_quantiles(frame, points.view(), levels, row);
                    finish(frame, row);
                },
            )?
        };
        Ok(table
            .into_shape_with_order((self.len(), levels.len(), dimension))
            .expect("standard layout"))
    }

    /// A table filled by `work(a row's integration points, its numbers)`.
    fn integrate(
        &self,
        width: usize,
        work: impl Fn(ArrayView2<f64>, &mut [f64]) + Sync,
    ) -> Result<Array2<f64>> {
        let points = self.for_groups(|_, group| group.points())?;
        self.tabulate(
            &points,
            width,
            self.cost() * INTEGRATION_POINTS as f64,
            |frame, &points, row| {
                let mut outcomes = points.clone();
                let flat = outcomes.as_slice_mut().expect("standard layout");
                flat.chunks_exact_mut(points.ncols()).for_each(|point| self.unshape(frame, point));
                work(outcomes.view(), row);
            },
        )
    }
}

fn transform_covariance(frame: Frame, shaped: ArrayView2<f64>, entries: &mut [f64]) {
    let dimension = frame.center.len();
    let mut result = ArrayViewMut2::from_shape((dimension, dimension), entries).expect("square");
    let mut half: smallvec::SmallVec<f64, 16> = std::iter::repeat_n(0.0, dimension).collect();
    for i in 0..dimension {
        for (entry, row) in half.iter_mut().zip(shaped.outer_iter()) {
            *entry = frame.factor_row(i).iter().zip(row).map(|(a, b)| a * b).sum();
        }
        for j in 0..=i {
            result[[i, j]] = frame.scale[i] * frame.scale[j] * dot(frame.factor_row(j), &half);
            result[[j, i]] = result[[i, j]];
        }
    }
}

/// The quantiles of each coordinate of `factor z` over the points, a level a row.
fn fill_quantiles(frame: Frame, points: ArrayView2<f64>, levels: &[f64], quantiles: &mut [f64]) {
    let (count, dimension) = points.dim();
    let points = points.to_slice().expect("standard layout");
    let mut values = vec![0.0; count];
    for axis in 0..dimension {
        let direction = frame.factor_row(axis);
        values
            .iter_mut()
            .zip(points.chunks_exact(dimension))
            .for_each(|(value, point)| *value = dot(direction, point));
        let sorted = levels.len() > 4;
        if sorted {
            values.sort_unstable_by(f64::total_cmp);
        }
        for (&level, quantiles) in levels.iter().zip(quantiles.chunks_exact_mut(dimension)) {
            let rank = ((level * count as f64) as usize).min(count - 1);
            quantiles[axis] = match level {
                0.0 => f64::NEG_INFINITY,
                1.0 => f64::INFINITY,
                _ if sorted => values[rank],
                _ => *values.select_nth_unstable_by(rank, f64::total_cmp).1,
            };
        }
    }
}
