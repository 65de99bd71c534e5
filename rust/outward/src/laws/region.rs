//! The set where a density reaches a threshold, as a region.

use ndarray::{Array1, ArrayView2};

use super::{CellLaw, DensityCut};
use crate::Result;
use crate::regions::{Region, Volume};

/// A density that can be cut at a mass: a [`CellLaw`] or a [`SmoothMap`](crate::smooth::SmoothMap).
pub trait Density: Clone {
    /// The log density at each point.
    fn log_density(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>>;

    /// The highest threshold at which the set holds at least `mass`.
    fn density_cut(&self, mass: f64) -> Result<DensityCut>;

    /// The highest-density region that holds at least `mass`.
    fn density_region(&self, mass: f64) -> Result<DensityRegion<Self>> {
        Ok(DensityRegion { cut: self.density_cut(mass)?, density: self.clone() })
    }
}

/// A highest-density region. Its mass is under the density, and is no coverage guarantee.
///
/// ```
/// use outward::laws::{CellLaw, Density};
/// use outward::{reference::Reference, regions::Region};
/// let region = CellLaw::whole(&Reference::new(99, 2)?).density_region(0.5)?;
/// assert_eq!(region.contains(ndarray::array![[0.4, 0.0], [0.0, 0.6]].view())?, [true, false]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DensityRegion<D> {
    density: D,
    cut: DensityCut,
}

impl<D> DensityRegion<D> {
    /// The threshold and the mass.
    pub fn cut(&self) -> &DensityCut {
        &self.cut
    }
}

impl<D: Density> Region for DensityRegion<D> {
    fn dimension(&self) -> usize {
        self.cut.outline.ncols()
    }

    fn contains(&self, points: ArrayView2<'_, f64>) -> Result<Vec<bool>> {
        Ok(self
            .density
            .log_density(points)?
            .iter()
            .map(|&log| log >= self.cut.least_log_density())
            .collect())
    }

    fn bounded(&self) -> Result<bool> {
        Ok(true)
    }

    fn volume(&self) -> Result<Volume> {
        Ok(self.cut.volume)
    }

    fn bounds(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        self.cut.bounds(|points| Ok(self.density.log_density(points)?.to_vec()))
    }
}

impl Density for CellLaw {
    fn log_density(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        self.log_density(points)
    }

    fn density_cut(&self, mass: f64) -> Result<DensityCut> {
        self.density_cut(mass)
    }
}
