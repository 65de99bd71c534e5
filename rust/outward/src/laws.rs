//! Laws on the reference: mixtures of its cells, with draws, integrals, moments and densities.
//!
//! A [`CellLaw`] is the sum over cells of `weight_j` times ν_j, the reference law within cell `j`.
//! To get a law in source space, send its labelled points through a map of your own, and have
//! [`check_cells`] confirm that the map keeps each in its cell.

mod cut;
mod density;
pub(crate) mod design;
mod draw;
mod integration;
mod levels;
mod moments;
mod region;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use outward_sampling::Cumulative;

pub use cut::DensityCut;
pub use density::CellDensity;
pub(crate) use density::RadialDensity;
pub(crate) use draw::place;
pub use draw::{LabelledPoints, check_cells};
pub use integration::{Integration, weighted_sum};
pub use levels::DensitySample;
pub(crate) use levels::check_mass;
pub use region::{Density, DensityRegion};

use crate::reference::{Reference, Shell};
use crate::{Error, Result};

/// How far from one the weights may sum: enough for weights held in single precision.
const WEIGHT_TOLERANCE: f64 = 1e-6;

/// A mixture of reference cells. Clones share their data.
///
/// ```
/// use outward::{laws::CellLaw, reference::Reference};
/// let reference = Reference::new(3, 1)?;
/// let law = CellLaw::new(&reference, Some(&[0, 3]), Some(&[0.25, 0.75]))?;
/// assert_eq!(law.mean()[0], 0.375);
/// assert!((CellLaw::whole(&reference).moment(&[2])? - 1.0 / 3.0).abs() < 1e-15);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredCellLaw", into = "StoredCellLaw"))]
pub struct CellLaw {
    reference: Reference,
    /// `None` when every cell has the same weight.
    support: Option<Arc<Support>>,
}

/// The cells of positive weight, ascending.
#[derive(Debug)]
struct Support {
    cells: Vec<u32>,
    weights: Vec<f64>,
    cumulative: OnceLock<Cumulative>,
}

impl CellLaw {
    /// The reference law itself: every cell with the same weight.
    pub fn whole(reference: &Reference) -> Self {
        Self { reference: reference.clone(), support: None }
    }

    /// A mixture of distinct `cells` (by default all) with `weights` (by default equal) that sum
    /// to one.
    pub fn new(
        reference: &Reference,
        cells: Option<&[usize]>,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        if cells.is_none() && weights.is_none() {
            return Ok(Self::whole(reference));
        }
        let count = cells.map_or(reference.cells(), <[usize]>::len);
        let order = cells.map(|cells| ascending_order(cells, reference.n())).transpose()?;
        let total = weights.map_or(Ok(count as f64), |weights| checked_total(weights, count))?;
        // Weights that already sum to one stay as they are, so a stored law loads unchanged.
        let total = if (total - 1.0).abs() <= count as f64 * f64::EPSILON { 1.0 } else { total };
        let (cells, weights) = (0..count)
            .map(|rank| order.as_ref().map_or(rank, |order| order[rank]))
            .map(|at| {
                (cells.map_or(at, |all| all[at]) as u32, weights.map_or(1.0, |all| all[at]) / total)
            })
            .filter(|(_, weight)| *weight > 0.0)
            .unzip();
        let support = Support { cells, weights, cumulative: OnceLock::new() };
        Ok(Self { reference: reference.clone(), support: Some(Arc::new(support)) })
    }

    /// The partition that the cells belong to.
    pub fn reference(&self) -> &Reference {
        &self.reference
    }

    /// The label and weight of each cell of positive weight, by ascending label.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone {
        (0..self.cell_count()).map(|index| self.cell(index))
    }

    fn cell_count(&self) -> usize {
        self.support.as_ref().map_or(self.reference.cells(), |support| support.cells.len())
    }

    fn cell(&self, index: usize) -> (usize, f64) {
        match &self.support {
            Some(support) => (support.cells[index] as usize, support.weights[index]),
            None => (index, 1.0 / self.reference.cells() as f64),
        }
    }

    /// Each shell that has weight, with the indices of its cells among [`Self::cells`].
    fn by_shell(&self) -> impl Iterator<Item = (Shell<'_>, Range<usize>)> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let label = (start < self.cell_count()).then(|| self.cell(start).0)?;
            let shell = self.reference.shell_of(label);
            let past = shell.first + shell.count;
            let count = self.support.as_ref().map_or(shell.count, |support| {
                let nearby = &support.cells[start..support.cells.len().min(start + shell.count)];
                nearby.partition_point(|&cell| (cell as usize) < past)
            });
            start += count;
            Some((shell, start - count..start))
        })
    }

    fn weight(&self, label: usize) -> f64 {
        match self.support.as_deref() {
            Some(Support { cells, weights, .. }) if cells.len() < self.reference.cells() => {
                cells.binary_search(&(label as u32)).map_or(0.0, |index| weights[index])
            }
            _ => self.cell(label).1,
        }
    }
}

fn ascending_order(cells: &[usize], n: usize) -> Result<Vec<usize>> {
    let mut order: Vec<usize> = (0..cells.len()).collect();
    order.sort_unstable_by_key(|&at| cells[at]);
    let repeat = order.array_windows().find(|&&[a, b]| cells[a] == cells[b]);
    let reason = match (order.last().map(|&at| cells[at]), repeat) {
        (None, _) => "is empty; give at least one label".to_owned(),
        (Some(last), _) if last > n => format!("must be labels from 0 to {n}, but holds {last}"),
        (_, Some(pair)) => format!("holds {} twice; give each label once", cells[pair[0]]),
        _ => return Ok(order),
    };
    Err(Error::invalid("cells", reason))
}

fn checked_total(weights: &[f64], count: usize) -> Result<f64> {
    if weights.len() != count {
        let (expected, found) =
            (format!("({count},), one a cell"), format!("({},)", weights.len()));
        return Err(Error::Shape { name: "weights", expected, found });
    }
    if let Some(at) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
        let reason = format!("must be finite and nonnegative, but entry {at} is {}", weights[at]);
        return Err(Error::invalid("weights", reason));
    }
    let total: f64 = weights.iter().sum();
    if (total - 1.0).abs() > WEIGHT_TOLERANCE {
        let reason = format!("must sum to 1, but sum to {total}; divide them by their sum");
        return Err(Error::invalid("weights", reason));
    }
    Ok(total)
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredCellLaw {
    reference: Reference,
    support: Option<(Vec<usize>, Vec<f64>)>,
}

#[cfg(feature = "serde")]
impl From<CellLaw> for StoredCellLaw {
    fn from(law: CellLaw) -> Self {
        let support = law.support.is_some().then(|| law.cells().unzip());
        Self { reference: law.reference, support }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredCellLaw> for CellLaw {
    type Error = Error;

    fn try_from(stored: StoredCellLaw) -> Result<Self> {
        let (cells, weights) = stored.support.unzip();
        Self::new(&stored.reference, cells.as_deref(), weights.as_deref())
    }
}
