//! A law on one convex cell, in any dimension, that follows the base density along rays.
//!
//! A draw takes a uniform direction in the cell's frame, and the rays that differ from it by the
//! signs of a few blocks of coordinates. It picks one of them in proportion to the base's mass
//! along it, then a radius from the base cut where that ray leaves the cell. Any ray of the set
//! gives the same set, so the density of a point is a closed form in its own set of rays.
//!
//! The choice among rays may use only some of the walls, and stay exact. The chosen ray's true
//! exit comes from the potential, by shortening the ray each time a point on it is outside.

use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use smallvec::{SmallVec, smallvec};

use super::frame::slack;
use super::radial::{KNOTS, Knots};
use crate::cells::Walls;
use crate::mixture::{Mixture, RayOrigin};

/// Each retry shortens the ray to a wall of the cell's, so only rounding can use them all.
const MAX_RETRIES: usize = 200;

type Coordinates<T> = SmallVec<[T; 8]>;

#[derive(Debug)]
pub(super) struct Star {
    center: Box<[f64]>,
    /// A lower triangle, by rows, that takes the unit sphere to typical points of the cell.
    axes: Box<[f64]>,
    /// The log volume of the unit ball's image.
    log_volume: f64,
    origin: RayOrigin,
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
}

/// One ray of a set.
struct Ray {
    direction: Coordinates<f64>,
    densities: [f64; KNOTS],
    /// Where it meets the nearest wall known so far, and its mass up to there.
    exit: f64,
    mass: f64,
}

/// A set of `R` rays.
struct Rays<const R: usize> {
    directions: Coordinates<[f64; R]>,
    densities: [[f64; R]; KNOTS],
    exits: [f64; R],
    masses: [f64; R],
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
            origin: setting.base.ray_origin(&center),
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
        let (mut ray, mut share) = match point.len() {
            ..=3 => self.rays::<2, 4>(setting, point).choose(pick),
            _ => self.rays::<4, 16>(setting, point).choose(pick),
        };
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
        let mut unit: Coordinates<f64> = smallvec![0.0; point.len()];
        for (axis, row) in self.rows().enumerate() {
            let known: f64 = row[..axis].iter().zip(&unit).map(|(a, x)| a * x).sum();
            unit[axis] = (point[axis] - self.center[axis] - known) / row[axis];
        }
        let radius = normalize(&mut unit);
        if !radius.is_finite() {
            return f64::NEG_INFINITY;
        }
        let (mut ray, mean_mass) = match point.len() {
            ..=3 => self.rays::<2, 4>(setting, &unit).first(),
            _ => self.rays::<4, 16>(setting, &unit).first(),
        };
        let preference = ray.mass / mean_mass;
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

    /// The `R = 2^B` rays that flip `B` blocks of `unit`'s coordinates; the first flips none.
    #[inline]
    fn rays<const B: usize, const R: usize>(&self, setting: &Setting, unit: &[f64]) -> Rays<R> {
        let blocks: Coordinates<[f64; B]> = (self.rows())
            .map(|row| {
                let mut sums = [0.0; B];
                row.iter().zip(unit).enumerate().for_each(|(k, (a, x))| sums[k % B] += a * x);
                sums
            })
            .collect();
        let mut nearest = [0.0; R];
        for &(label, nearness) in &self.walls {
            let mut speeds = [0.0; B];
            for (entry, block) in setting.walls.normal(label as usize).zip(&blocks) {
                (0..B).for_each(|b| speeds[b] += entry * block[b]);
            }
            let rates: [f64; R] = signed_sums(speeds.map(|speed| speed * nearness));
            nearest =
                std::array::from_fn(|r| if rates[r] > nearest[r] { rates[r] } else { nearest[r] });
        }
        let exits = nearest.map(|rate| 1.0 / rate);
        let directions: Coordinates<[f64; R]> =
            blocks.iter().map(|&block| signed_sums(block)).collect();
        let densities =
            setting.base.along_rays(&self.center, self.origin, &directions, &setting.knots.radii);
        Rays { directions, masses: setting.knots.masses(&densities, exits), densities, exits }
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.center.len()).map(|axis| &self.axes[axis * (axis + 1) / 2..][..=axis])
    }
}

impl<const R: usize> Rays<R> {
    /// The ray that holds the share `pick` of all the mass, and the share of its own mass there.
    fn choose(&self, pick: f64) -> (Ray, f64) {
        let mut left = pick * self.masses.iter().sum::<f64>();
        let mut index = 0;
        while index + 1 < R && left >= self.masses[index] {
            left -= self.masses[index];
            index += 1;
        }
        (self.ray(index), (left / self.masses[index]).min(1.0))
    }

    /// The ray with no sign flipped, and the mean mass of all.
    fn first(&self) -> (Ray, f64) {
        (self.ray(0), self.masses.iter().sum::<f64>() / R as f64)
    }

    fn ray(&self, index: usize) -> Ray {
        Ray {
            direction: self.directions.iter().map(|steps| steps[index]).collect(),
            densities: std::array::from_fn(|knot| self.densities[knot][index]),
            exit: self.exits[index],
            mass: self.masses[index],
        }
    }
}

/// The sum of `terms` under every choice of signs.
#[inline]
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
