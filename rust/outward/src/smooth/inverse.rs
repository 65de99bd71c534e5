//! The inverse of the smooth map: the minimum of `potential(z) - <target, z>`, by Newton's method
//! in a trust region.
//!
//! A cold problem is nearly piecewise linear, so it is solved warm first and then cooled in stages.
//! The minimum exists only strictly inside the targets' hull, and no point is returned without
//! proof of that.

use nalgebra::{DMatrix, DVector};

use super::SmoothMap;
use super::determinant::log_determinant;
use super::kernel::Order;
use super::pieces::Workspace;
use crate::cloud::{absolute_sum, dot};
use crate::{Error, Result, batch};

/// The residual, relative to the targets' extent, that an answer must reach.
const TOLERANCE: f64 = 1e-9;
/// The rounding in a blend's mean.
const NOISE: f64 = 2e-15;
const COOLING: f64 = 8.0;
const MAX_STAGES: usize = 80;

/// The mean and the variance of each coordinate of the scaled slopes.
#[derive(Debug)]
pub(super) struct Shape {
    mean: Vec<f64>,
    variance: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Near enough to the minimum at this temperature to start a colder stage.
    Rough(f64),
    /// The minimum at this temperature, to rounding.
    Exact(f64),
    /// A verdict on whether the target is inside the hull.
    Hull,
}

/// The objective and its derivatives at one query, with the temperature as the unit of value.
struct Iterate {
    query: DVector<f64>,
    value: f64,
    /// A bound on the rounding in `value`.
    noise: f64,
    gradient: DVector<f64>,
    hessian: DMatrix<f64>,
    /// Whether the query, as a direction, separates the target from every slope.
    separates: bool,
}

struct Newton<'a> {
    map: &'a SmoothMap,
    work: &'a mut Workspace,
    target: &'a [f64],
    /// Whether the target has been proved strictly inside the hull.
    inside: bool,
}

impl SmoothMap {
    /// Refuses targets whose hull has no interior.
    pub(super) fn shape(&self) -> Result<&Shape> {
        let shape = self.0.shape.get_or_init(|| {
            let mut work = self.pieces().workspace();
            self.pieces().blend_flat(&mut work);
            let covariance = work.blend.covariance;
            log_determinant(&covariance, 1e-14, 0.0)?;
            let variance = covariance.iter().step_by(self.dimension() + 1).copied().collect();
            Some(Shape { mean: work.blend.mean, variance })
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
        Newton { map: self, work, target: &target, inside: false }.is_inside()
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
        let mut newton = Newton { map: self, work, target: &scaled, inside: false };
        let mut radius = 4.0 * (1.0 + scales.potential / heat);
        let mut warmer: Option<(f64, DVector<f64>)> = None;
        for stage in 0..MAX_STAGES {
            let goal = if heat == temperature { Goal::Exact(heat) } else { Goal::Rough(heat) };
            let reached = newton.minimise(goal, &mut query, radius, 16 + 4 * stage)?;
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

impl Newton<'_> {
    fn is_inside(&mut self) -> Result<bool> {
        if !self.inside {
            self.minimise(Goal::Hull, &mut DVector::zeros(self.target.len()), 64.0, 200)?;
        }
        Ok(self.inside)
    }

    /// Moves `query` toward the minimum for at most `steps`, and says whether the goal was reached.
    fn minimise(
        &mut self,
        goal: Goal,
        query: &mut DVector<f64>,
        mut radius: f64,
        steps: usize,
    ) -> Result<bool> {
        let heat = goal.temperature();
        let mut here = self.evaluate(goal, query.clone());
        let mut settled = false;
        for _ in 0..steps {
            batch::checkpoint()?;
            let residual = here.gradient.norm();
            if residual <= 0.25 * NOISE || (goal == Goal::Hull && (self.inside || here.separates)) {
                settled = true;
                break;
            }
            // This much damping keeps the step within the radius, and fades with the residual.
            let size = self.target.len();
            let damped =
                DMatrix::from_diagonal_element(size, size, residual / radius) + &here.hessian;
            let Some(factor) = damped.cholesky() else {
                radius /= 4.0;
                continue;
            };
            let step = -factor.solve(&here.gradient);
            let predicted = -step.dot(&(&here.gradient + 0.5 * &here.hessian * &step));
            if matches!(goal, Goal::Rough(_)) && predicted < 1e-5 && step.norm() < 0.1 * radius {
                settled = true;
                break;
            }
            let there = self.evaluate(goal, &here.query + heat * &step);
            // Once the value has no digits left to judge a step by, the gradient still has.
            let gain = if predicted > 8.0 * here.noise {
                (here.value - there.value) / predicted
            } else if goal == Goal::Hull || residual > TOLERANCE {
                -0.5 * step.dot(&(&here.gradient + &there.gradient)) / predicted
            } else {
                1.0 - there.gradient.norm() / residual
            };
            if gain > 0.01 {
                if gain > 0.5 && radius < 100.0 * step.norm() {
                    radius *= 8.0;
                }
                here = there;
            } else if residual < 0.01 * TOLERANCE && goal != Goal::Hull {
                settled = true;
                break;
            } else {
                radius = 0.25 * radius.min(2.0 * step.norm());
            }
        }
        *query = here.query;
        Ok(if matches!(goal, Goal::Exact(_)) { here.gradient.norm() <= TOLERANCE } else { settled })
    }

    fn evaluate(&mut self, goal: Goal, query: DVector<f64>) -> Iterate {
        let (pieces, heat, size) = (self.map.pieces(), goal.temperature(), self.target.len());
        self.work.query.copy_from_slice(query.as_slice());
        match goal {
            Goal::Hull => pieces.blend_flat(self.work),
            _ => pieces.blend(self.work, heat, Order::Covariance),
        }
        let blend = &self.work.blend;
        let excess = blend.best - dot(self.target, query.as_slice());
        let iterate = Iterate {
            value: excess / heat + blend.total.ln(),
            noise: NOISE * (8.0 + (absolute_sum(query.as_slice()) + blend.best.abs()) / heat),
            gradient: DVector::from_fn(size, |at, _| blend.mean[at] - self.target[at]),
            hessian: DMatrix::from_column_slice(size, size, &blend.covariance),
            separates: excess < 0.0,
            query,
        };
        self.inside = self.inside || iterate.proves_inside();
        iterate
    }
}

impl Goal {
    fn temperature(self) -> f64 {
        match self {
            Self::Rough(temperature) | Self::Exact(temperature) => temperature,
            Self::Hull => 1.0,
        }
    }
}

impl Iterate {
    /// With `s` the full Newton step, the weights `w_j * (1 + <slope_j - mean, s>)` average the
    /// slopes to the target exactly. If `s` is short they are all positive, so the target is inside.
    fn proves_inside(&self) -> bool {
        let reach = 2.5 * (self.gradient.len() as f64).sqrt() * (self.gradient.norm() + NOISE);
        reach < self.hessian.diagonal().min()
            && self
                .hessian
                .clone()
                .cholesky()
                .is_some_and(|factor| reach * factor.inverse().trace() < 1.0)
    }
}
