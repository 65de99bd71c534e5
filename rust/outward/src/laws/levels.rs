//! Highest-density sets from weighted points, for densities with no closed form.

use ndarray::{Array2, Axis};

use super::cut::{CLIMBERS, DensityCut, TIE};
use crate::regions::Volume;
use crate::{Error, Result};

/// Interleaved parts of a sample, whose disagreement gives the error of a volume.
const PARTS: usize = 7;

/// Points that stand for a density, each with its log density and the mass it carries.
///
/// ```
/// use outward::laws::DensitySample;
/// let points = ndarray::array![[0.5], [2.0], [4.0]];
/// let logs = [0.5, 0.125, 0.125].map(f64::ln).to_vec();
/// let cut = DensitySample::new(points, logs, vec![0.5, 0.25, 0.25])?.cut(0.6)?;
/// assert_eq!(cut.mass(), 1.0);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DensitySample {
    points: Array2<f64>,
    log_densities: Vec<f64>,
    weights: Vec<f64>,
    /// Rows from the highest density down.
    order: Vec<usize>,
}

impl DensitySample {
    /// Takes one log density and one weight for each row of `points`.
    pub fn new(points: Array2<f64>, log_densities: Vec<f64>, weights: Vec<f64>) -> Result<Self> {
        if [log_densities.len(), weights.len()] != [points.nrows(); 2] {
            return Err(Error::invalid("points", "must each have one log density and one weight"));
        }
        let mut order: Vec<usize> = (0..weights.len()).collect();
        order.retain(|&row| log_densities[row] > f64::NEG_INFINITY);
        order.sort_by(|&a, &b| log_densities[b].total_cmp(&log_densities[a]));
        Ok(Self { points, log_densities, weights, order })
    }

    /// The highest threshold at which the set holds at least `mass`.
    pub fn cut(&self, mass: f64) -> Result<DensityCut> {
        check_mass(mass)?;
        let wanted = mass * (1.0 - f64::EPSILON * (self.order.len() + 4) as f64);
        let mut held = 0.0;
        let last = self.order.iter().find(|&&row| {
            held += self.weights[row];
            held >= wanted
        });
        let Some(&last) = last else {
            let reason = format!(
                "{mass} is unattainable: this density's total is about {held:.4}; ask for less"
            );
            return Err(Error::invalid("mass", reason));
        };
        let log_threshold = self.log_densities[last];
        let count =
            self.order.partition_point(|&row| self.log_densities[row] >= log_threshold - TIE);
        let inside = &self.order[..count];
        let held: f64 = inside.iter().map(|&row| self.weights[row]).sum();
        let (volume, outline) = (self.volume(inside), self.outline(inside));
        Ok(DensityCut { log_threshold, mass: held.clamp(mass, 1.0), volume, outline, exact: false })
    }

    /// Each point stands for a volume of its mass over its density.
    fn volume(&self, inside: &[usize]) -> Volume {
        let mut parts = [0.0; PARTS];
        for &row in inside {
            parts[row % PARTS] += self.weights[row] * (-self.log_densities[row]).exp();
        }
        let value: f64 = parts.iter().sum();
        let scatter =
            parts.iter().fold(0.0, |norm: f64, part| norm.hypot(part - value / PARTS as f64));
        Volume { value, error: scatter * (PARTS as f64 / (PARTS - 1) as f64).sqrt() }
    }

    /// For each axis, the lowest points and then the highest.
    fn outline(&self, inside: &[usize]) -> Array2<f64> {
        let mut rows = Vec::new();
        let mut inside = inside.to_vec();
        let count = inside.len().min(CLIMBERS);
        for column in self.points.columns() {
            for sign in [1.0, -1.0] {
                let key = |row: usize| sign * column[row];
                inside.select_nth_unstable_by(count - 1, |&a, &b| key(a).total_cmp(&key(b)));
                rows.extend(inside[..count].iter().cycle().take(CLIMBERS));
            }
        }
        self.points.select(Axis(0), &rows)
    }
}

pub(crate) fn check_mass(mass: f64) -> Result<()> {
    if mass > 0.0 && mass <= 1.0 {
        return Ok(());
    }
    let hint = if mass > 1.0 && mass <= 100.0 {
        format!("; did you mean {}?", mass / 100.0)
    } else {
        String::new()
    };
    Err(Error::invalid("mass", format!("must be above 0 and at most 1, but is {mass}{hint}")))
}
