//! A law on one convex cell, in any dimension, that follows the base density along rays.
//!
//! A draw takes a uniform direction in the cell's frame, and the rays that differ from it by the
//! signs of a few blocks of coordinates. It picks one of them in proportion to the base's mass
//! along it, then a radius from the base cut where that ray leaves the cell. Any ray of the set
//! gives the same set, so the density of a point is a closed form in its own set of rays.
//!
//! The choice among rays may use only some of the walls, and stay exact. The chosen ray's true
//! exit comes from the potential, by shortening the ray each time a point on it is outside.

use fearless_simd::dispatch;
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use smallvec::SmallVec;

use super::frame::slack;
use super::radial::{KNOTS, Knots};
use crate::cells::Walls;
use crate::mixture::{Mixture, Vicinity};

/// Each retry shortens the ray to a wall of the cell's, so only rounding can use them all.
const MAX_RETRIES: usize = 200;

type Coordinates<T> = SmallVec<T, 8>;

#[derive(Debug)]
pub(super) struct Star {
    center: Box<[f64]>,
    /// A lower triangle, by rows, that takes the unit sphere to typical points of the cell.
    axes: Box<[f64]>,
    /// The log volume of the unit ball's image.
    log_volume: f64,
    vicinity: Vicinity,
    /// Labels of walls, each with one over the centre's slack.
    walls: Box<[(u32, f64)]>,
    /// Whether those are all of the cell's walls.
    complete: bool,
}

/// What a star is evaluated against.
pub(super) struct Setting<'a> {
    pub base: &'a Mixture,
    pub knots: &'a Knots,
    pub walls: Walls<'a>,
    pub level: fearless_simd::Level,
}

/// One ray of a set.
struct Ray {
    direction: Coordinates<f64>,
    densities: [f32; KNOTS],
    /// Where it meets the nearest wall known so far, and its mass up to there.
    exit: f64,
    mass: f64,
}

impl Star {
    /// `axes` is a lower-triangular root of a covariance. Returns `None` unless it is
    /// invertible and `center` is strictly inside every wall of `labels`.
    pub fn new(
        setting: &Setting,
        center: Vec<f64>,
        axes: &DMatrix<f64>,
        labels: &[u32],
        complete: bool,
    ) -> Option<Self> {
        let dimension = center.len();
        let half = dimension as f64 / 2.0;
        let vicinity = setting.base.vicinity(&center, axes);
        let axes = axes * (dimension as f64).sqrt();
        let log_ball = half * libm::log(std::f64::consts::PI) - libm::lgamma(half + 1.0);
        let log_volume = log_ball + axes.diagonal().iter().map(|x| libm::log(x.abs())).sum::<f64>();
        let walls: Box<[_]> = labels
            .iter()
            .map(|&label| (label, 1.0 / slack(&setting.walls, label as usize, &center)))
            .collect();
        let inside = walls.iter().all(|&(_, nearness)| nearness > 0.0 && nearness.is_finite());
        let triangle = (0..dimension).flat_map(|i| (0..=i).map(move |j| (i, j)));
        (inside && log_volume.is_finite()).then(|| Self {
            vicinity,
            center: center.into(),
            axes: triangle.map(|at| axes[at]).collect(),
            log_volume,
            walls,
            complete,
        })
    }

    /// Writes one draw. `pick`, uniform on [0, 1), chooses the ray and the radius.
    pub fn draw(&self, setting: &Setting, pick: f64, rng: &mut impl Rng, point: &mut [f64]) {
        point.fill_with(|| rng.sample(StandardNormal));
        normalize(point);
        let (mut ray, mut share) = self.ray(setting, point, Some(pick));
        for _ in 0..MAX_RETRIES {
            let radius = setting.knots.radius(&ray.densities, share * ray.mass).min(ray.exit);
            if self.place_or_shorten(setting, &mut ray, radius, point) {
                return;
            }
            share = rng.random();
        }
        point.copy_from_slice(&self.center);
    }

    /// The log density at a point of the closed cell.
    pub fn log_density(&self, setting: &Setting, point: &[f64]) -> f64 {
        let mut unit: Coordinates<f64> = std::iter::repeat_n(0.0, point.len()).collect();
        for axis in 0..point.len() {
            let row = self.row(axis);
            let known: f64 = row[..axis].iter().zip(&unit).map(|(a, x)| a * x).sum();
            unit[axis] = (point[axis] - self.center[axis] - known) / row[axis];
        }
        let radius = normalize(&mut unit);
        if !radius.is_finite() {
            return f64::NEG_INFINITY;
        }
        let (mut ray, preference) = self.ray(setting, &unit, None);
        for _ in 0..MAX_RETRIES {
            let end = ray.exit.min(setting.knots.horizon());
            if self.place_or_shorten(setting, &mut ray, end, &mut unit) {
                break;
            }
        }
        libm::log(preference / ray.mass) + setting.knots.log_density(&ray.densities, radius)
            - self.log_volume
    }

    /// Writes the point at `radius`, and returns whether it is in the cell. If it is not, the
    /// ray now ends at a wall before it.
    fn place_or_shorten(
        &self,
        setting: &Setting,
        ray: &mut Ray,
        radius: f64,
        point: &mut [f64],
    ) -> bool {
        for ((x, center), step) in point.iter_mut().zip(&self.center).zip(&ray.direction) {
            *x = center + radius * step;
        }
        let crossed = if self.complete { None } else { setting.walls.rival(point) };
        let Some(label) = crossed else { return true };
        let speed: f64 = setting.walls.normal(label).zip(&ray.direction).map(|(a, x)| a * x).sum();
        let exit = slack(&setting.walls, label, &self.center) / speed;
        // Otherwise the point is on the wall, and only its rounding put it outside.
        let shorter = exit > 0.0 && exit < radius * (1.0 - 1e-12);
        if shorter {
            ray.exit = exit;
            ray.mass = setting.knots.masses(&ray.densities.map(|x| [x]), [exit])[0];
        }
        !shorter
    }

    /// With `pick`, the ray of `unit`'s set that holds that share of all the mass, and the share
    /// of its own mass there. Without, `unit`'s own ray, and its mass over the set's mean.
    #[inline(never)]
    fn ray(&self, setting: &Setting, unit: &[f64], pick: Option<f64>) -> (Ray, f64) {
        dispatch!(setting.level, _simd => match unit.len() {
            2 => self.ray_among::<2, 4, { 4 * KNOTS }>(setting, &unit[..2], pick),
            3 => self.ray_among::<2, 4, { 4 * KNOTS }>(setting, &unit[..3], pick),
            _ => self.ray_among::<4, 16, { 16 * KNOTS }>(setting, unit, pick),
        })
    }

    /// [`Self::ray`] among the `R = 2^B` rays that flip `B` blocks of coordinates.
    #[inline(always)]
    fn ray_among<const B: usize, const R: usize, const N: usize>(
        &self,
        setting: &Setting,
        unit: &[f64],
        pick: Option<f64>,
    ) -> (Ray, f64) {
        let dimension = unit.len();
        let mut blocks: Coordinates<[f64; B]> = std::iter::repeat_n([0.0; B], dimension).collect();
        let mut directions: Coordinates<[f64; R]> =
            std::iter::repeat_n([0.0; R], dimension).collect();
        let (blocks, directions) = (&mut blocks[..dimension], &mut directions[..dimension]);
        for axis in 0..dimension {
            for (k, entry) in self.row(axis).iter().enumerate() {
                blocks[axis][k % B] += entry * unit[k];
            }
            directions[axis] = signed_sums(blocks[axis]);
        }
        let mut nearest = [0.0; R];
        for &(label, nearness) in &self.walls {
            let mut speeds = [0.0; B];
            for (block, entry) in blocks.iter().zip(setting.walls.normal(label as usize)) {
                for b in 0..B {
                    speeds[b] += entry * block[b];
                }
            }
            let rates: [f64; R] = signed_sums(speeds.map(|speed| speed * nearness));
            for ray in 0..R {
                nearest[ray] = if rates[ray] > nearest[ray] { rates[ray] } else { nearest[ray] };
            }
        }
        let exits = nearest.map(|rate| 1.0 / rate);
        let (center, radii) = (&self.center[..dimension], &setting.knots.single_radii);
        let densities: [f32; N] =
            setting.base.along_rays(center, &self.vicinity, directions, radii);
        let densities = densities.as_chunks::<R>().0;
        let masses = setting.knots.masses(densities, exits);
        let total: f64 = masses.iter().sum();
        let (index, share) = match pick {
            Some(pick) => split(&masses, pick * total),
            None => (0, masses[0] * R as f64 / total),
        };
        let ray = Ray {
            direction: directions.iter().map(|steps| steps[index]).collect(),
            densities: std::array::from_fn(|knot| densities[knot][index]),
            exit: exits[index],
            mass: masses[index],
        };
        (ray, share)
    }

    #[inline(always)]
    fn row(&self, axis: usize) -> &[f64] {
        &self.axes[axis * (axis + 1) / 2..][..=axis]
    }
}

/// The part in which the running sum of `masses` passes `level`, and the share of it below.
#[inline(always)]
fn split<const R: usize>(masses: &[f64; R], level: f64) -> (usize, f64) {
    let mut below = [0.0; R];
    for ray in 1..R {
        below[ray] = below[ray - 1] + masses[ray - 1];
    }
    let index = below[1..].iter().filter(|&&sum| sum <= level).count();
    (index, ((level - below[index]) / masses[index]).min(1.0))
}

/// The sum of `terms` under every choice of signs.
#[inline(always)]
fn signed_sums<const B: usize, const R: usize>(terms: [f64; B]) -> [f64; R] {
    let mut sums = [0.0; R];
    for (block, term) in terms.into_iter().enumerate() {
        for k in 0..1 << block {
            (sums[k], sums[k + (1 << block)]) = (sums[k] + term, sums[k] - term);
        }
    }
    sums
}

/// Scales `vector` to length one, and returns the length it had. Zero becomes the first axis.
fn normalize(vector: &mut [f64]) -> f64 {
    let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    if length == 0.0 {
        vector[0] = 1.0;
    } else {
        vector.iter_mut().for_each(|x| *x /= length);
    }
    length
}
