//! Exact draws from the multilinear interpolant of a density, on a grid or an adaptive tree.
//!
//! A draw takes `d + 1` uniforms. The last chooses a cell by its mass; the others invert the
//! cell's conditional CDFs, one axis after another. A cell's `2^d` corners are always numbered in
//! binary, with the first axis as the highest bit.
//!
//! ```
//! use outward_sampling::interpolant::Interpolant;
//! use rand::SeedableRng;
//! let edges = vec![vec![0.0, 0.5, 1.0], vec![0.0, 2.0]];
//! let ramp = Interpolant::on_grid(edges, |point: &[f64]| point[0])?;
//! let draws = ramp.sample(10_000, &mut rand_pcg::Pcg64::seed_from_u64(1))?;
//! assert!((draws.column(0).mean().unwrap() - 2.0 / 3.0).abs() < 0.01);
//! # Ok::<(), outward_sampling::Error>(())
//! ```

mod cells;
mod density;
mod draw;
mod evaluate;
mod grid;
mod kernel;
mod moments;
mod patch;
#[cfg(feature = "serde")]
mod stored;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;

pub use cells::{Cells, check_disjoint};
pub use density::{Density, LogDensity, Scale};
use grid::Grid;
pub use grid::{MAX_VERTICES, grid_points};
pub use kernel::linear_quantile;
use outward_runtime::{Error, Result};
use patch::{Layout, Patch};
pub use tree::{DensityTree, Node, Refinement, Tolerances};

use crate::cumulative::Cumulative;

/// A probability law: the normalised interpolant on one or several disjoint grids or trees.
///
/// Cloning is cheap.
///
/// ```
/// use outward_sampling::interpolant::{Interpolant, Scale};
/// let left = Interpolant::tabulated(vec![vec![0.0, 1.0]], vec![1.0, 1.0], Scale::Linear)?;
/// let right = Interpolant::tabulated(vec![vec![2.0, 3.0]], vec![3.0, 3.0], Scale::Linear)?;
/// let both = Interpolant::union([&left, &right])?;
/// assert_eq!((both.dimension(), both.total_mass()), (1, 4.0));
/// assert_eq!(both.bounds(), (vec![0.0], vec![3.0]));
/// assert_eq!(both.cell_masses()?, [1.0, 3.0]);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "stored::Stored", into = "stored::Stored"))]
pub struct Interpolant {
    /// In one dimension, from left to right.
    patches: Vec<Arc<Patch>>,
    choice: Cumulative,
    /// The log of each patch's probability.
    log_shares: Vec<f64>,
}

impl Interpolant {
    /// Evaluates `density` once, at the vertices of the grid with these increasing edges.
    pub fn on_grid(edges: Vec<Vec<f64>>, mut density: impl Density) -> Result<Self> {
        let values = density.evaluate(grid_points(&edges)?)?;
        Self::tabulated(edges, values, density.scale())
    }

    /// Interpolates `values` at the vertices, in the row-major order of [`grid_points`].
    pub fn tabulated(edges: Vec<Vec<f64>>, values: Vec<f64>, scale: Scale) -> Result<Self> {
        Self::of(vec![Arc::new(Patch::new(Layout::Grid(Grid::new(edges)?), values, scale)?)])
    }

    /// Joins interpolants whose boxes do not overlap, each weighted by its total mass.
    pub fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        Self::of(parts.into_iter().flat_map(|part| part.patches.iter().cloned()).collect())
    }

    fn of(mut patches: Vec<Arc<Patch>>) -> Result<Self> {
        let boxes = patches.iter().map(|patch| (&patch.lower[..], &patch.upper[..]));
        check_disjoint(&boxes.collect::<Vec<_>>())?;
        if patches[0].lower.len() == 1 {
            patches.sort_by(|a, b| a.lower[0].total_cmp(&b.lower[0]));
        }
        let largest = patches.iter().map(|patch| patch.log_mass()).fold(f64::MIN, f64::max);
        let logs = patches.iter().map(|patch| patch.log_mass() - largest);
        let (choice, total) = Cumulative::from_weights(logs.clone().map(libm::exp).collect())?;
        let log_shares = logs.map(|log| log - libm::log(total)).collect();
        Ok(Self { patches, choice, log_shares })
    }

    /// The count of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.patches[0].lower.len()
    }

    /// The lower and upper corners of the box that holds every cell.
    pub fn bounds(&self) -> (Vec<f64>, Vec<f64>) {
        let (mut lower, mut upper) = (self.patches[0].lower.clone(), self.patches[0].upper.clone());
        for patch in &self.patches {
            lower.iter_mut().zip(&patch.lower).for_each(|(all, one)| *all = all.min(*one));
            upper.iter_mut().zip(&patch.upper).for_each(|(all, one)| *all = all.max(*one));
        }
        (lower, upper)
    }

    /// The integral of the interpolant before it is normalised.
    pub fn total_mass(&self) -> f64 {
        self.patches.iter().map(|patch| patch.absolute(patch.mean_value)).sum()
    }

    /// The log of [`Self::total_mass`]; finite even where that overflows or underflows.
    pub fn log_total_mass(&self) -> f64 {
        let heaviest = self.patches.iter().map(|patch| patch.log_mass()).fold(f64::MIN, f64::max);
        heaviest - self.log_shares.iter().copied().fold(f64::MIN, f64::max)
    }

    /// The integral over each cell: row-major for a grid, and by leaf for a tree.
    pub fn cell_masses(&self) -> Result<Vec<f64>> {
        let mut masses = Vec::new();
        for patch in &self.patches {
            let relative = patch.layout.masses(patch.values.relative())?;
            masses.extend(relative.into_iter().map(|mass| patch.absolute(mass)));
        }
        Ok(masses)
    }

    /// The densities, or log densities, as they were given to a single grid.
    pub fn vertex_values(&self) -> Result<&[f64]> {
        match &self.patches[..] {
            [only] if matches!(only.layout, Layout::Grid(_)) => Ok(only.values.given()),
            _ => Err(Error::Unsupported("only a single grid has a table of vertex values".into())),
        }
    }

    /// The patch that a uniform chooses, and a fresh uniform to choose a cell of it.
    #[inline(always)]
    fn choose_patch(&self, uniform: f64) -> (&Patch, f64) {
        if let [only] = &self.patches[..] {
            return (only, uniform);
        }
        let (index, rest) = self.choice.split(uniform);
        (&self.patches[index], rest)
    }

    #[inline(always)]
    fn choose_cell(&self, uniform: f64) -> (&Patch, usize) {
        let (patch, rest) = self.choose_patch(uniform);
        (patch, patch.choice.find(rest))
    }
}

impl std::fmt::Debug for Interpolant {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cells: usize = self.patches.iter().map(|patch| patch.choice.len()).sum();
        (formatter.debug_struct("Interpolant"))
            .field("bounds", &self.bounds())
            .field("cells", &cells)
            .finish()
    }
}
