//! One factor of a cell's direction: an angle on an interval, with density in proportion to
//! `sin^k`. On an arc `k` is 0; on a band in `m` dimensions it is `m - 2`, and the cosine is the
//! height.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::OnceLock;

use special::Beta;

use super::height::width;

/// The positive nodes of the eight-point Gauss-Legendre rule, with their weights.
const GAUSS_LEGENDRE: [(f64, f64); 4] = [
    (0.183_434_642_495_649_8, 0.362_683_783_378_362),
    (0.525_532_409_916_329, 0.313_706_645_877_887_3),
    (0.796_666_477_413_626_7, 0.222_381_034_453_374_48),
    (0.960_289_856_497_536_3, 0.101_228_536_290_376_26),
];

/// A cosine and a sine.
type Pair = [f64; 2];

#[derive(Debug)]
pub(crate) struct Angle {
    /// The interval in quarter turns, so that the axes are at whole numbers.
    quarters: [f64; 2],
    /// The points of the circle at the interval's ends.
    ends: [Pair; 2],
    sine_power: u32,
    pub mean: Pair,
    spread: OnceLock<Spread>,
}

/// The variances and the covariance of an angle's cosine and sine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub cosine: f64,
    pub sine: f64,
    pub both: f64,
}

impl Angle {
    pub fn arc(index: usize, arcs: usize) -> Self {
        let half_width = PI / arcs as f64;
        let length = if arcs == 1 { 0.0 } else { libm::sin(half_width) / half_width };
        Self {
            quarters: [index, index + 1].map(|end| (4 * end) as f64 / arcs as f64),
            ends: [index, index + 1].map(|end| on_circle(end, arcs)),
            sine_power: 0,
            mean: on_circle(2 * index + 1, 2 * arcs).map(|value| length * value + 0.0),
            spread: OnceLock::new(),
        }
    }

    pub fn band(dimension: usize, lower: f64, upper: f64, mean: Pair) -> Self {
        Self {
            quarters: [upper, lower].map(|height| libm::acos(height) / FRAC_PI_2),
            ends: [upper, lower].map(|height| [height, width(height)]),
            sine_power: dimension as u32 - 2,
            mean,
            spread: OnceLock::new(),
        }
    }

    /// A band's lowest and highest height.
    pub fn heights(&self) -> [f64; 2] {
        [self.ends[1][0], self.ends[0][0]]
    }

    /// The point of the circle at `share` of the way along the interval.
    #[inline]
    pub fn along(&self, share: f64) -> Pair {
        // Turning from the start keeps the argument small, where the sine is quickest.
        let (sine, cosine) = libm::sincos(share * self.radians());
        let [x, y] = self.ends[0];
        [x * cosine - y * sine, x * sine + y * cosine]
    }

    /// The signed distance of a point from the nearer side of a wedge of at most half a turn.
    pub fn depth(&self, [x, y]: Pair) -> f64 {
        let [start, end] = self.ends;
        (start[0] * y - start[1] * x).min(x * end[1] - y * end[0])
    }

    /// The least and greatest cosine, then the least and greatest sine.
    pub fn ranges(&self) -> [[f64; 2]; 2] {
        [0, 1].map(|axis| {
            let values = self.quadrants().flatten().map(|end| end[axis]);
            values.fold([1.0, -1.0], |[low, high]: Pair, value| [low.min(value), high.max(value)])
        })
    }

    /// The mean of `cos^cosine_power * sin^sine_power`.
    pub fn moment(&self, cosine_power: u32, sine_power: u32) -> f64 {
        let total = if self.sine_power == 0 { self.radians() } else { self.integral(0, 0) };
        if cosine_power + sine_power == 0 {
            1.0
        } else {
            self.integral(cosine_power, sine_power) / total
        }
    }

    pub fn spread(&self) -> Spread {
        *self.spread.get_or_init(|| {
            if self.radians() * f64::from(self.sine_power + 2).sqrt() < 0.5 {
                return self.thin_spread();
            }
            let [cosine, sine] = self.mean;
            Spread {
                cosine: self.moment(2, 0) - cosine * cosine,
                sine: self.moment(0, 2) - sine * sine,
                both: self.moment(1, 1) - cosine * sine,
            }
        })
    }

    /// On a thin interval raw moments would cancel, and the quadrature rule is exact to rounding.
    fn thin_spread(&self) -> Spread {
        let (mut total, mut sums) = (0.0, [0.0; 3]);
        for (node, weight) in GAUSS_LEGENDRE.into_iter().flat_map(|(x, w)| [(-x, w), (x, w)]) {
            let point = self.along(0.5 + 0.5 * node);
            let weight = weight * point[1].powi(self.sine_power as i32);
            let (x, y) = (point[0] - self.mean[0], point[1] - self.mean[1]);
            total += weight;
            sums = [sums[0] + weight * x * x, sums[1] + weight * y * y, sums[2] + weight * x * y];
        }
        let [cosine, sine, both] = sums.map(|sum| sum / total);
        Spread { cosine, sine, both }
    }

    fn radians(&self) -> f64 {
        (self.quarters[1] - self.quarters[0]) * FRAC_PI_2
    }

    /// The ends of the interval's part in each quadrant that it meets.
    fn quadrants(&self) -> impl Iterator<Item = [Pair; 2]> {
        let [from, to] = self.quarters;
        let axis = |quarter: usize| [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]][quarter % 4];
        (from as usize..to.ceil() as usize).map(move |quarter| {
            let start = if from > quarter as f64 { self.ends[0] } else { axis(quarter) };
            let end = if to < (quarter + 1) as f64 { self.ends[1] } else { axis(quarter + 1) };
            [start, end]
        })
    }

    /// The integral of `cos^cosine_power * sin^sine_power` against the unscaled density: in each
    /// quadrant, an incomplete beta function of `sin²`.
    fn integral(&self, cosine_power: u32, sine_power: u32) -> f64 {
        let powers = [cosine_power, sine_power + self.sine_power];
        let [b, a] = powers.map(|power| 0.5 * f64::from(power + 1));
        let log_beta = a.ln_beta(b);
        // The share below a point is `whole + tail`. Keeping the smaller tail apart from the
        // whole keeps the digits of a part that lies far out in it.
        let share = |[cosine, sine]: Pair| match sine * sine * (a + b) <= a {
            true => (0.0, (sine * sine).inc_beta(a, b, log_beta)),
            false => (1.0, -(cosine * cosine).inc_beta(b, a, log_beta)),
        };
        let part = |[start, end]: [Pair; 2]| {
            let (from, to) = (share(start), share(end));
            let flips = |axis: usize| powers[axis] % 2 == 1 && start[axis] + end[axis] < 0.0;
            let size = ((to.0 - from.0) + (to.1 - from.1)).abs();
            if flips(0) == flips(1) { size } else { -size }
        };
        0.5 * log_beta.exp() * self.quadrants().map(part).sum::<f64>()
    }
}

/// The point at `part / whole` turns. Reducing in integers keeps zeros and mirror images exact.
fn on_circle(part: usize, whole: usize) -> Pair {
    let (quadrant, within) = (4 * part / whole, 4 * part % whole);
    let (small, large) = libm::sincos(FRAC_PI_2 * within.min(whole - within) as f64 / whole as f64);
    let (cosine, sine) = match (2 * within).cmp(&whole) {
        Ordering::Less => (large, small),
        Ordering::Equal => (large, large),
        Ordering::Greater => (small, large),
    };
    match quadrant % 4 {
        0 => [cosine, sine],
        1 => [-sine, cosine],
        2 => [-cosine, -sine],
        _ => [sine, -cosine],
    }
}
