//! The inverse of the smooth map: the minimum of `potential(z) - <target, z>`, by Newton's method
//! in a trust region.
//!
//! A cold problem is nearly piecewise linear, so it is solved warm first and then cooled in stages.
//! The minimum exists only strictly inside the targets' hull, and no point is returned without
//! proof of that.

use nalgebra::{DMatrix, DVector};

use super::SmoothMap;
use super::determinant::log_determinant;
use super::newton::{Goal, Newton, TOLERANCE};
use super::pieces::Workspace;
use crate::{Error, Result};

const COOLING: f64 = 8.0;
const MAX_STAGES: usize = 80;

/// The mean and the variance of each coordinate of the scaled slopes.
#[derive(Debug)]
pub(super) struct Shape {
    pub mean: Vec<f64>,
    variance: DVector<f64>,
    /// The hull holds the ball of this radius about the mean.
    pub inradius: f64,
}

impl SmoothMap {
    /// Refuses targets whose hull has no interior.
    pub(super) fn shape(&self) -> Result<&Shape> {
        let shape = self.0.shape.get_or_init(|| {
            let mut work = self.pieces().workspace();
            self.pieces().blend_flat(&mut work);
            let covariance = work.blend.covariance;
            log_determinant(&covariance, 1e-14, 0.0)?;
            let matrix = DMatrix::from_vec(self.dimension(), self.dimension(), covariance);
            let variance = matrix.diagonal();
            // A variable of mean zero that stays above -reach must pass its variance over reach.
            let reach = 2.0 * (self.dimension() as f64).sqrt();
            let inradius = 1.0 / (reach * matrix.cholesky()?.inverse().trace());
            Some(Shape { mean: work.blend.mean, variance, inradius })
        });
        shape.as_ref().ok_or_else(|| {
            Error::Unsupported(format!(
                "the targets do not affinely span all {} dimensions, so the smooth map has no \
                 inverse; fit more points, or targets that are not flat",
                self.dimension()
            ))
        })
    }

    /// Whether `target` is strictly inside the hull of the targets.
    pub(super) fn encloses(&self, target: &[f64], work: &mut Workspace) -> Result<bool> {
        let Some(target) = self.scaled_target(target) else { return Ok(false) };
        Newton::new(self, work, &target).is_inside()
    }

    /// Leaves in `work` the query that the map sends to `target`, or returns false if `target` is
    /// not strictly inside the hull.
    pub(super) fn solve(&self, target: &[f64], work: &mut Workspace) -> Result<bool> {
        let (shape, temperature, scales) = (self.shape()?, self.temperature(), self.scales());
        let Some(scaled) = self.scaled_target(target) else { return Ok(false) };
        let mut heat = temperature.max(scales.default_temperature.min(32.0 * scales.neighbour_gap));
        let mut query = DVector::from_fn(scaled.len(), |at, _| {
            (scaled[at] - shape.mean[at]) / shape.variance[at] * (scales.potential + heat)
        });
        let mut newton = Newton::new(self, work, &scaled);
        let mut radius = 4.0 * (1.0 + scales.potential / heat);
        let mut warmer: Option<(f64, DVector<f64>)> = None;
        for stage in 0..MAX_STAGES {
            let goal = if heat == temperature { Goal::Exact(heat) } else { Goal::Rough(heat) };
            let (end, reached) = newton.minimise(goal, query, radius, 16 + 4 * stage)?;
            query = end.query;
            if (!reached || heat == temperature) && !newton.is_inside()? {
                return Ok(false);
            }
            radius = 64.0;
            if !reached {
                // Far out in a heavy tail, even a warm problem acts cold.
                (heat, warmer) = (heat * COOLING * COOLING, None);
            } else if heat == temperature {
                work.query.copy_from_slice(query.as_slice());
                return Ok(true);
            } else {
                // As the temperature falls, the minimum moves along a straight line.
                let colder =
                    if heat < 1.5 * COOLING * temperature { temperature } else { heat / COOLING };
                if let Some((before, previous)) = warmer.replace((heat, query.clone())) {
                    query += (&query - previous) * ((heat - colder) / (before - heat));
                }
                heat = colder;
            }
        }
        Err(Error::Numerical(format!(
            "the inverse at {target:?} cannot reach {TOLERANCE:e} in double precision at \
             temperature {temperature:e}; use a higher temperature"
        )))
    }

    /// A target in the units of the scaled slopes, unless it is outside their box.
    fn scaled_target(&self, target: &[f64]) -> Option<Vec<f64>> {
        let (pieces, origin) = (self.pieces(), self.pieces().potential().slope_origin());
        let scaled = target
            .iter()
            .zip(origin)
            .zip(&pieces.units)
            .map(|((u, origin), unit)| (u - origin) / unit);
        scaled.map(|value| (value.abs() < 1.0).then_some(value)).collect()
    }
}
