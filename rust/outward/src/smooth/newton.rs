//! Damped Newton steps toward one target, which also gather proof that it is inside the hull.

use nalgebra::{DMatrix, DVector};

use super::SmoothMap;
use super::inverse::Shape;
use super::kernel::Order;
use super::pieces::Workspace;
use crate::cloud::{absolute_sum, dot};
use crate::{Result, batch};

/// The residual, relative to the targets' extent, that an answer must reach.
pub(super) const TOLERANCE: f64 = 1e-9;
/// The rounding in a blend's mean.
const NOISE: f64 = 2e-15;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Near enough to the minimum at this temperature to start a colder stage.
    Rough(f64),
    /// The minimum at this temperature, to rounding.
    Exact(f64),
    /// A verdict on whether the target is inside the hull.
    Hull,
}

/// The objective and its derivatives at one query, with the temperature as the unit of value.
pub(super) struct Iterate {
    pub query: DVector<f64>,
    value: f64,
    /// A bound on the rounding in `value`.
    noise: f64,
    gradient: DVector<f64>,
    hessian: DMatrix<f64>,
    /// Whether the query, as a direction, separates the target from every slope.
    separates: bool,
}

pub(super) struct Newton<'a> {
    map: &'a SmoothMap,
    work: &'a mut Workspace,
    target: &'a [f64],
    /// Whether the target has been proved strictly inside the hull.
    inside: bool,
}

impl<'a> Newton<'a> {
    pub fn new(map: &'a SmoothMap, work: &'a mut Workspace, target: &'a [f64]) -> Self {
        Self { map, work, target, inside: false }
    }

    pub fn is_inside(&mut self) -> Result<bool> {
        let size = self.target.len();
        let origin = || DVector::zeros(size);
        // The search itself sets `inside` once it has a proof.
        let outside = !self.inside && self.minimise(Goal::Hull, origin(), 64.0, 200)?.0.separates;
        if outside || self.inside {
            return Ok(self.inside);
        }
        // Near a corner, some weights are too small to prove anything. It is enough that a blend
        // reaches a little past the target, away from a ball that the hull is known to hold.
        let Shape { mean, inradius, .. } = self.map.shape()?;
        let stretch = (8.0 * NOISE / inradius).max(1e-12);
        let past: Vec<f64> =
            self.target.iter().zip(mean).map(|(u, mean)| u + stretch * (u - mean)).collect();
        let mut farther = Newton::new(self.map, self.work, &past);
        let (end, _) = farther.minimise(Goal::Hull, origin(), 64.0, 200)?;
        self.inside = farther.inside || end.gradient.norm() + NOISE < stretch * inradius;
        Ok(self.inside)
    }

    /// Takes at most `steps` toward the minimum, and says whether the goal was reached.
    pub fn minimise(
        &mut self,
        goal: Goal,
        query: DVector<f64>,
        mut radius: f64,
        steps: usize,
    ) -> Result<(Iterate, bool)> {
        let heat = goal.temperature();
        let mut here = self.evaluate(goal, query);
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
        let accurate = here.gradient.norm() <= TOLERANCE;
        Ok((here, if matches!(goal, Goal::Exact(_)) { accurate } else { settled }))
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
