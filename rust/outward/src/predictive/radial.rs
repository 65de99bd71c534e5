//! The law of the distance along a ray.
//!
//! Density in space is known at fixed radii, and is linear between them in `radius^d`, the volume
//! swept so far. Past the last it falls as a power. Masses and quantiles are then closed forms.

use outward_sampling::interpolant::linear_quantile;

use super::TAIL_INDEX;
use crate::mixture::power;

/// The centre, then radii in a geometric sequence around one.
pub(super) const KNOTS: usize = 16;
const LAST: usize = KNOTS - 1;

#[derive(Clone, Debug)]
pub(super) struct Knots {
    radii: [f64; KNOTS],
    pub single_radii: [f32; KNOTS],
    volumes: [f64; KNOTS],
    /// One over the volume between each knot and the next.
    inverse_steps: [f64; LAST],
    dimension: u32,
}

impl Knots {
    pub fn new(dimension: usize) -> Self {
        // The radius of a typical point concentrates as the dimension grows.
        let step = (0.4 / (dimension as f64).sqrt()).min(0.22);
        let mut single_radii = std::array::from_fn(|k| libm::exp(step * (k as f64 - 7.5)) as f32);
        single_radii[0] = 0.0;
        let radii = single_radii.map(f64::from);
        let dimension = dimension as u32;
        let volumes = radii.map(|radius| power([radius], dimension)[0]);
        let inverse_steps = std::array::from_fn(|k| 1.0 / (volumes[k + 1] - volumes[k]));
        Self { radii, single_radii, volumes, inverse_steps, dimension }
    }

    /// A radius with less than 2^-53 of any ray's mass beyond it.
    pub fn horizon(&self) -> f64 {
        1e3 * self.radii[LAST]
    }

    /// The mass of each of `R` rays up to its exit.
    #[inline(always)]
    pub fn masses<const R: usize>(&self, densities: &[[f32; R]], exits: [f64; R]) -> [f64; R] {
        let swept = power(exits, self.dimension);
        let beyond = power(exits.map(|exit| self.radii[LAST] / exit), TAIL_INDEX);
        let mut masses: [f64; R] = std::array::from_fn(|ray| {
            self.tail_mass(densities[LAST][ray].into()) * (1.0 - beyond[ray]).max(0.0)
        });
        for k in 0..LAST {
            let step = self.volumes[k + 1] - self.volumes[k];
            for ray in 0..R {
                let past = swept[ray] - self.volumes[k];
                let past = if past > 0.0 { past } else { 0.0 };
                let width = if past < step { past } else { step };
                let (near, far) = (f64::from(densities[k][ray]), f64::from(densities[k + 1][ray]));
                masses[ray] += width * (near + 0.5 * width * self.inverse_steps[k] * (far - near));
            }
        }
        masses
    }

    /// The radius within which a ray has `mass`.
    pub fn radius(&self, densities: &[f32; KNOTS], mass: f64) -> f64 {
        let density = |knot: usize| f64::from(densities[knot]);
        let shell = |k: usize| {
            0.5 * (self.volumes[k + 1] - self.volumes[k]) * (density(k) + density(k + 1))
        };
        // Counting has no branch to mispredict.
        let (mut within, mut k) = ([0.0; KNOTS], 0);
        for knot in 0..LAST {
            within[knot + 1] = within[knot] + shell(knot);
            k += usize::from(within[knot + 1] <= mass);
        }
        let rest = mass - within[k];
        if k == LAST {
            let beyond = (1.0 - rest / self.tail_mass(density(LAST))).max(f64::EPSILON);
            return self.radii[LAST] * libm::pow(beyond, -1.0 / f64::from(TAIL_INDEX));
        }
        let share = linear_quantile(density(k), density(k + 1), (rest / shell(k)).min(1.0));
        let volume = self.volumes[k] + share * (self.volumes[k + 1] - self.volumes[k]);
        match self.dimension {
            2 => volume.sqrt(),
            3 => libm::cbrt(volume),
            dimension => libm::pow(volume, 1.0 / f64::from(dimension)),
        }
    }

    /// The log of the interpolated density at `radius`.
    pub fn log_density(&self, densities: &[f32; KNOTS], radius: f64) -> f64 {
        let densities = densities.map(f64::from);
        let k = self.radii[1..].partition_point(|&knot| knot <= radius);
        if k == LAST {
            let decay = f64::from(self.dimension + TAIL_INDEX);
            return libm::log(densities[LAST]) - decay * libm::log(radius / self.radii[LAST]);
        }
        let past = power([radius], self.dimension)[0] - self.volumes[k];
        let share = (past * self.inverse_steps[k]).clamp(0.0, 1.0);
        libm::log((1.0 - share) * densities[k] + share * densities[k + 1])
    }

    fn tail_mass(&self, density: f64) -> f64 {
        density * (self.volumes[LAST] * f64::from(self.dimension) / f64::from(TAIL_INDEX))
    }
}
