//! The built-in predictive distribution: mass `1 / (n + 1)` in every cell of a transport, spread
//! within the cell after a smooth base density.
//!
//! | Cell | Law within it |
//! |---|---|
//! | One dimension | Linear between the base's values at its ends; a power tail outside |
//! | Two or three, and the base nearly linear on it | The base's linear interpolant on simplices |
//! | Any other with an interior | The base along rays from a centre, with power tails |
//! | No interior, from tied scores | An atom at the tied score |

mod base;
mod build;
mod frame;
mod gaps;
mod marginals;
mod plan;
mod radial;
mod shapes;
mod star;
mod summary;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2, ArrayView2};
use outward_runtime::{batch, check};
use rand::{Rng, RngExt};

use crate::mixture::Mixture;
use crate::{Error, Result, Transport};
use gaps::Gaps;
use plan::Plan;
use shapes::Shapes;
use summary::Summary;

/// The most coordinates in a point: past it, volumes along a ray leave the range of doubles.
pub const MAX_DIMENSION: usize = 256;
/// The most numbers in all the cells' frames, which take `d (d + 1) / 2` each: 4 GiB.
pub const MAX_FRAME_ENTRIES: usize = 1 << 29;
/// In a tail, the mass beyond a distance falls as this power of it.
const TAIL_INDEX: u32 = 6;
/// The seed of the fixed integration points.
const FIXED_SEED: u64 = 0x006f_7574_7761_7264;

/// A distribution for the next score, with mass exactly `1 / (n + 1)` in each cell.
///
/// ```
/// use outward::{Target, predictive::Predictive};
/// use rand::SeedableRng;
/// let scores = ndarray::array![[0.0, 1.0], [2.0, 0.5], [-1.0, -2.0], [0.5, 0.0]];
/// let transport = outward::fit(scores.view(), Target::Default)?;
/// let predictive = Predictive::new(&transport, None)?;
/// let draws = predictive.sample(5000, &mut rand_pcg::Pcg64::seed_from_u64(0))?;
/// let labels = transport.labels(draws.view())?;
/// assert!(labels.iter().filter(|&&label| label == 3).count().abs_diff(1000) < 100);
/// assert!(predictive.log_density(draws.view())?.iter().all(|log| log.is_finite()));
/// let interval = predictive.quantile(&[0.05, 0.95])?;
/// assert!(interval[[0, 0]] < predictive.mean()?[0] && predictive.mean()?[0] < interval[[1, 0]]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredPredictive", into = "StoredPredictive"))]
pub struct Predictive(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    transport: Transport,
    base: Mixture,
    cells: Cells,
    summary: OnceLock<Summary>,
}

#[derive(Debug)]
enum Cells {
    Line(Gaps),
    Space(Box<Shapes>),
}

impl Predictive {
    /// Fills the cells of a transport onto a reference. Without a `base`, one is fitted to the
    /// source points; the cells' masses are exact either way.
    pub fn new(transport: &Transport, base: Option<Mixture>) -> Result<Self> {
        transport.reference()?;
        let dimension = transport.dimension();
        let remedy = "use fewer columns, or a prediction region";
        check::limit("a distribution's dimension", dimension as u128, MAX_DIMENSION, remedy)?;
        let entries = (transport.n() as u128 + 1) * (dimension * (dimension + 1) / 2) as u128;
        let remedy = "use fewer rows or columns";
        check::limit("(n + 1) d (d + 1) / 2", entries, MAX_FRAME_ENTRIES, remedy)?;
        let base = base.map_or_else(|| base::fit(transport), Ok)?;
        if base.dimension() != dimension {
            let reason = format!("has dimension {}, but the scores {dimension}", base.dimension());
            return Err(Error::invalid("base", reason));
        }
        let cells = match dimension {
            1 => Cells::Line(Gaps::new(transport.source().column(0).to_vec(), &base)),
            _ => Cells::Space(Box::new(Shapes::new(transport, &base)?)),
        };
        let transport = transport.clone();
        Ok(Self(Arc::new(Parts { transport, base, cells, summary: OnceLock::new() })))
    }

    /// The transport whose cells are filled.
    pub fn transport(&self) -> &Transport {
        &self.0.transport
    }

    /// The density that shapes each cell.
    pub fn base(&self) -> &Mixture {
        &self.0.base
    }

    /// The number of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.0.base.dimension()
    }

    /// Draws `size` independent points, a row each. It takes one number from `rng`.
    pub fn sample(&self, size: usize, rng: &mut impl Rng) -> Result<Array2<f64>> {
        let (seed, cells) = (rng.random(), self.cell_count());
        self.draw_rows(size, |row| Plan::random(seed, row, cells))
    }

    /// Fixed, equally weighted points for integration: `per_cell` in each cell, in label order.
    pub fn integration_points(&self, per_cell: usize) -> Result<Array2<f64>> {
        self.stratified(per_cell, 0..check::output_size(self.cell_count(), per_cell)?, None)
    }

    /// Some `rows` of a set with `per_cell` points in each cell, so that a large set can be
    /// taken in parts. A `seed` makes each point random within its stratum; without one, these
    /// are rows of [`integration_points`](Self::integration_points).
    pub fn stratified(
        &self,
        per_cell: usize,
        rows: Range<usize>,
        seed: Option<u64>,
    ) -> Result<Array2<f64>> {
        if per_cell == 0 || rows.end.div_ceil(per_cell) > self.cell_count() {
            return Err(Error::invalid(
                "per_cell",
                "must be positive, and cover the rows asked for",
            ));
        }
        let middle = seed.is_none() && self.dimension() == 1;
        let seed = seed.unwrap_or(FIXED_SEED);
        self.draw_rows(rows.len(), |row| Plan::stratified(seed, rows.start + row, per_cell, middle))
    }

    /// The log density at each row of `points`. It leaves the [`atoms`](Self::atoms) out, so it
    /// integrates to the mass of the other cells.
    pub fn log_density(&self, points: ArrayView2<f64>) -> Result<Array1<f64>> {
        let cells = &self.0.cells;
        let points = check::points("point", &points, self.dimension())?;
        let cost = nanoseconds_per_draw(self.dimension())
            + self.transport().potential().nanoseconds_per_query();
        let log_cells = libm::log(self.cell_count() as f64);
        let logs = batch::map_rows(&points, self.dimension(), 1, cost, |_, points, logs| {
            match cells {
                Cells::Line(gaps) => {
                    logs.iter_mut()
                        .zip(points)
                        .for_each(|(log, &x)| *log = gaps.cell_log_density(x));
                }
                Cells::Space(shapes) => shapes.cell_log_densities(points, logs)?,
            }
            logs.iter_mut().for_each(|log| *log -= log_cells);
            Ok(())
        })?;
        Ok(logs.into())
    }

    /// The labels of the cells with no interior, and a row for each: the tied score that holds
    /// its mass. Scores without ties have none.
    pub fn atoms(&self) -> Result<(Vec<usize>, Array2<f64>)> {
        let cells = &self.0.cells;
        let mut places: Vec<Option<&[f64]>> = vec![None; self.cell_count()];
        batch::fill_rows(
            &mut places,
            1,
            nanoseconds_per_draw(self.dimension()),
            |first, places| {
                for (label, place) in (first..).zip(places) {
                    *place = match cells {
                        Cells::Line(gaps) => gaps.atom(label),
                        Cells::Space(shapes) => shapes.atom(label)?,
                    };
                }
                Ok(())
            },
        )?;
        let labels: Vec<usize> = (0..places.len()).filter(|&j| places[j].is_some()).collect();
        let points = places.into_iter().flatten().flatten().copied().collect();
        Ok((labels, self.matrix(points)))
    }

    /// The probability of a score at or below each value. One dimension only.
    pub fn cdf(&self, values: &[f64]) -> Result<Array1<f64>> {
        let gaps = self.gaps("cdf")?;
        if let Some(row) = values.iter().position(|value| value.is_nan()) {
            return Err(Error::NotFinite { name: "point", row });
        }
        map_values(values, |value| gaps.cdf(value))
    }

    /// The inverse of [`cdf`](Self::cdf) at each level from 0 to 1. One dimension only.
    pub fn ppf(&self, levels: &[f64]) -> Result<Array1<f64>> {
        let gaps = self.gaps("ppf")?;
        check_levels(levels)?;
        map_values(levels, |level| gaps.ppf(level))
    }

    fn gaps(&self, call: &str) -> Result<&Gaps> {
        match &self.0.cells {
            Cells::Line(gaps) => Ok(gaps),
            Cells::Space(_) => Err(Error::Unsupported(format!(
                "{call} needs one dimension, but there are {}; quantile gives each coordinate's \
                 own quantiles",
                self.dimension()
            ))),
        }
    }

    fn draw_rows(&self, rows: usize, plan: impl Fn(usize) -> Plan + Sync) -> Result<Array2<f64>> {
        let dimension = self.dimension();
        let mut points = vec![0.0; check::output_size(rows, dimension)?];
        batch::fill_rows(
            &mut points,
            dimension,
            nanoseconds_per_draw(dimension),
            |first, points| match &self.0.cells {
                Cells::Line(gaps) => {
                    for (Plan { label, pick, .. }, point) in (first..).map(&plan).zip(points) {
                        *point = gaps.cell_quantile(label, pick);
                    }
                    Ok(())
                }
                Cells::Space(shapes) => shapes.draw(|row| plan(first + row), points),
            },
        )?;
        Ok(self.matrix(points))
    }

    fn matrix(&self, rows: Vec<f64>) -> Array2<f64> {
        let shape = (rows.len() / self.dimension(), self.dimension());
        Array2::from_shape_vec(shape, rows).expect("the rows are whole")
    }

    fn cell_count(&self) -> usize {
        self.0.transport.n() + 1
    }
}

fn nanoseconds_per_draw(dimension: usize) -> f64 {
    match dimension {
        ..=3 => 50.0,
        _ => 1000.0 + 10.0 * (dimension * dimension) as f64,
    }
}

fn check_levels(levels: &[f64]) -> Result<()> {
    match levels.iter().find(|level| !(0.0..=1.0).contains(*level)) {
        Some(level) if (1.0..=100.0).contains(level) => Err(Error::invalid(
            "q",
            format!(
                "must be from 0 to 1, but has {level}; for a percentage pass {}",
                level / 100.0
            ),
        )),
        Some(level) => Err(Error::invalid("q", format!("must be from 0 to 1, but has {level}"))),
        None => Ok(()),
    }
}

fn map_values(values: &[f64], function: impl Fn(f64) -> f64 + Sync) -> Result<Array1<f64>> {
    let results = batch::map_rows(values, 1, 1, 20.0, |_, values, results| {
        results.iter_mut().zip(values).for_each(|(result, &value)| *result = function(value));
        Ok(())
    })?;
    Ok(results.into())
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredPredictive {
    transport: Transport,
    base: Mixture,
}

#[cfg(feature = "serde")]
impl From<Predictive> for StoredPredictive {
    fn from(predictive: Predictive) -> Self {
        Self { transport: predictive.transport().clone(), base: predictive.base().clone() }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredPredictive> for Predictive {
    type Error = Error;

    fn try_from(stored: StoredPredictive) -> Result<Self> {
        Self::new(&stored.transport, Some(stored.base))
    }
}
