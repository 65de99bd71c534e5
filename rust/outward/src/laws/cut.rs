//! What is known of a highest-density set: its threshold, mass, volume and box.

use ndarray::{Array2, ArrayView2};
use rand::RngExt;

use super::design::{stream, uniform};
use crate::Result;
use crate::regions::Volume;

/// Log densities this close are tied: a flat density is rarely flat to the last bit.
pub(super) const TIE: f64 = 1e-10;
/// How many points climb toward each side of a set's box, and for how many rounds.
pub(super) const CLIMBERS: usize = 24;
const ROUNDS: usize = 120;

/// Where to cut a density so that the set above holds a given mass.
///
/// ```
/// use outward::{Reference, laws::CellLaw};
/// let cut = CellLaw::whole(&Reference::new(99, 2)?).density_cut(0.5)?;
/// assert!((cut.volume().value - std::f64::consts::PI / 4.0).abs() < 1e-12);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredCut", into = "StoredCut"))]
pub struct DensityCut {
    pub(super) log_threshold: f64,
    pub(super) mass: f64,
    pub(super) volume: Volume,
    /// If `exact`, two corners of the set's box; otherwise a team of climbers for each side.
    pub(super) outline: Array2<f64>,
    pub(super) exact: bool,
}

impl DensityCut {
    /// The log of the least density in the set.
    pub fn log_threshold(&self) -> f64 {
        self.log_threshold
    }

    /// The least log density that counts as in the set: the threshold, less a margin for ties.
    pub fn least_log_density(&self) -> f64 {
        self.log_threshold - TIE
    }

    /// The mass in the set, with every tie at the threshold included.
    pub fn mass(&self) -> f64 {
        self.mass
    }

    /// The volume of the set.
    pub fn volume(&self) -> Volume {
        self.volume
    }

    /// The corners of the set's box. Unless the cut is exact, the outline's points climb outward
    /// within the set by differential evolution, and the box is where they end, a little enlarged.
    pub fn bounds(
        &self,
        mut log_density: impl FnMut(ArrayView2<'_, f64>) -> Result<Vec<f64>>,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut points = self.outline.clone();
        let (rows, dimension) = points.dim();
        let mut rng = stream(0, 0);
        let height = |points: &Array2<f64>, row: usize| {
            let side = row / CLIMBERS;
            [-1.0, 1.0][side % 2] * points[[row, side / 2]]
        };
        for _ in 0..if self.exact { 0 } else { ROUNDS } {
            let mut trials = points.clone();
            for first in (0..rows).step_by(CLIMBERS) {
                let team = first..first + CLIMBERS;
                let best =
                    team.clone().max_by(|&a, &b| height(&points, a).total_cmp(&height(&points, b)));
                for row in team.clone() {
                    // Now and then a step across teams, at any scale, keeps a team from collapsing.
                    let (from, step) = match uniform(&mut rng) < 0.2 {
                        true => (0..rows, (-10.0 * uniform(&mut rng)).exp()),
                        false => (team.clone(), 0.4 + 0.6 * uniform(&mut rng)),
                    };
                    let [a, b] = [(); 2].map(|()| points.row(rng.random_range(from.clone())));
                    let mut trial = trials.row_mut(row);
                    trial.scaled_add(
                        uniform(&mut rng),
                        &(&points.row(best.unwrap_or(row)) - &points.row(row)),
                    );
                    trial.scaled_add(step, &(&a - &b));
                }
            }
            for (row, log) in log_density(trials.view())?.into_iter().enumerate().take(rows) {
                if log >= self.least_log_density() && height(&trials, row) > height(&points, row) {
                    points.row_mut(row).assign(&trials.row(row));
                }
            }
        }
        let margin = if self.exact { 0.0 } else { 5e-4 * dimension as f64 };
        let sides = points.columns().into_iter().map(|column| {
            let low = column.fold(f64::INFINITY, |low, &value| low.min(value));
            let high = column.fold(f64::NEG_INFINITY, |high, &value| high.max(value));
            (low - margin * (high - low), high + margin * (high - low))
        });
        Ok(sides.unzip())
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredCut {
    log_threshold: f64,
    mass: f64,
    volume: [f64; 2],
    outline: Array2<f64>,
    exact: bool,
}

#[cfg(feature = "serde")]
impl From<DensityCut> for StoredCut {
    fn from(DensityCut { log_threshold, mass, volume, outline, exact }: DensityCut) -> Self {
        Self { log_threshold, mass, volume: [volume.value, volume.error], outline, exact }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredCut> for DensityCut {
    type Error = crate::Error;

    fn try_from(stored: StoredCut) -> Result<Self> {
        let StoredCut { log_threshold, mass, volume: [value, error], outline, exact } = stored;
        let rows = if exact { 2 } else { outline.ncols().saturating_mul(2 * CLIMBERS) };
        if outline.nrows() != rows {
            return Err(crate::Error::Stored("a density cut's outline has the wrong size".into()));
        }
        Ok(Self { log_threshold, mass, volume: Volume { value, error }, outline, exact })
    }
}
