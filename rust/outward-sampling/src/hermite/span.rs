//! An interval under test: how large its u-error is, and where to cut it.

use super::piece::{Knot, OFFSET_ERROR, Shape};

/// Where each interval is checked. They lie on no simple lattice, so that a periodic density
/// cannot hide between them.
const CHECKS: [f64; 3] = [0.276_393_202_3, 0.504_938_271_6, 0.732_050_807_6];
/// The most probability in one piece.
const MAX_MASS: f64 = 1.0 / 48.0;
const MAX_PARTS: f64 = 16.0;

/// The accuracy that a table aims for.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub order: usize,
    pub resolution: f64,
    /// The rounding in one value of the CDF.
    pub noise: f64,
}

pub(super) enum Verdict {
    Keep { error: f64 },
    Cut { parts: usize, error: f64 },
}

pub(super) struct Span {
    pub left: Knot,
    pub right: Knot,
    pub shape: Shape,
    /// The error of the interval that this one was cut from.
    parent_error: f64,
}

impl Span {
    pub fn new(left: Knot, right: Knot, parent_error: f64) -> Self {
        Self { shape: Shape::between(&left, &right), left, right, parent_error }
    }

    pub fn mass(&self) -> f64 {
        self.right.u - self.left.u
    }

    pub fn width(&self) -> f64 {
        self.right.x - self.left.x
    }

    fn spacing_of_doubles(&self) -> f64 {
        let largest = self.left.x.abs().max(self.right.x.abs());
        largest - largest.next_down()
    }

    /// The u-error that rounding the quantile to a double causes.
    fn rounding(&self) -> f64 {
        let doubles = self.width() / self.spacing_of_doubles();
        self.mass() * (0.5 / doubles.max(1.0) / self.shape.least_slope + OFFSET_ERROR)
    }

    pub fn check_points(&self) -> [f64; 3] {
        CHECKS.map(|t| (self.left.x + self.width() * self.shape.at(t)).min(self.right.x))
    }

    /// The largest error of the polynomial in exact arithmetic, from the CDF at the check points.
    fn interpolation_error(&self, levels: &[f64], noise: f64) -> f64 {
        let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
        for ((t, x), level) in CHECKS.into_iter().zip(self.check_points()).zip(levels) {
            let rounded_by = (x - self.left.x) / self.width() - self.shape.at(t);
            let expected = self.mass() * (t + rounded_by / self.shape.slope_at(t));
            // A smooth CDF errs by a multiple of this bump; dividing by it gives the peak.
            let bump = (0..self.shape.order.div_ceil(2)).map(|_| 4.0 * t * (1.0 - t));
            let peak = (level - self.left.u - expected) / bump.product::<f64>();
            (least, most) = (least.min(peak), most.max(peak));
        }
        // Checks that disagree mean a kink, whose error can peak between them.
        most.max(-least) + (most - least - 4.0 * noise).max(0.0)
    }

    pub fn judge(&self, levels: &[f64], goal: Goal) -> Verdict {
        let rounding = self.rounding();
        if self.left.x.next_up() >= self.right.x {
            return Verdict::Keep { error: rounding };
        }
        let error = self.interpolation_error(levels, goal.noise).min(self.mass());
        let reachable = rounding < 0.9 * goal.resolution;
        let mut allowed = 0.98 * goal.resolution - if reachable { rounding } else { 0.0 };
        let irregular = self.shape.order == 1 && goal.order > 1;
        if irregular {
            // These are mostly in the tails, where the extra knots buy accuracy in x.
            allowed = allowed.min((0.1 * goal.resolution).max(6.0 * goal.noise));
        }
        // A small error that cutting did not reduce is the CDF's own rounding of its argument.
        let wide = self.width() > 64.0 * self.spacing_of_doubles();
        let stalled = wide && error <= 16.0 * rounding && error > self.parent_error / 3.0;
        if (error <= allowed || stalled) && self.mass() <= MAX_MASS {
            return Verdict::Keep { error: error + rounding };
        }
        let needed = libm::pow(error / (0.9 * allowed), 1.0 / (self.shape.order + 1) as f64);
        // A long way from the goal the error is a poor guide: leave room for one more cut.
        let parts = match needed {
            _ if irregular => needed.min(8.0),
            ..=MAX_PARTS => needed,
            _ => needed / (0.6 * MAX_PARTS),
        };
        let parts = parts.max(self.mass() / MAX_MASS).ceil().clamp(2.0, MAX_PARTS);
        Verdict::Cut { parts: parts as usize, error }
    }

    /// Appends the increasing interior points that cut the interval into about `parts`.
    pub fn cut_points(&self, parts: usize, points: &mut Vec<f64>) {
        let (left, right) = (self.left.x, self.right.x);
        let (near, far) = (left.abs().min(right.abs()), left.abs().max(right.abs()));
        // Zero is always a knot. Next to it doubles span hundreds of decades, and so can a pole.
        let at_zero = near == 0.0 && self.shape.order == 1;
        let closer = far * far.sqrt().min(1.0 / 64.0);
        let cuts = (1..parts).map(|part| part as f64 / parts as f64).map(|t| {
            if near > 0.0 && far > 64.0 * near {
                // The ratio of the ends can overflow.
                return (libm::pow(left.abs(), 1.0 - t) * libm::pow(right.abs(), t)).copysign(left);
            }
            left + t * self.width()
        });
        let before = (at_zero && left == 0.0).then_some(closer);
        let after = (at_zero && right == 0.0).then_some(-closer);
        let mut latest = left;
        for x in before.into_iter().chain(cuts).chain(after) {
            if latest < x && x < right {
                points.push(x);
                latest = x;
            }
        }
        if latest == left {
            points.push(left.midpoint(right));
        }
    }
}
