//! One box of cells with its values: what grids and trees have in common.

use outward_runtime::Result;

use super::density::{Scale, Values};
use super::grid::Grid;
use super::tree::Nodes;
use crate::cumulative::Cumulative;

pub(super) enum Layout {
    Grid(Grid),
    Tree(Nodes),
}

impl Layout {
    /// Calls `side(axis, lower, upper)` for each side of `cell`, and returns the index of its
    /// first corner's value.
    #[inline(always)]
    pub fn place(&self, cell: usize, mut side: impl FnMut(usize, f64, f64)) -> usize {
        match self {
            Self::Grid(grid) => grid
                .place_each([cell as u32], |axis, [(lower, upper)]| side(axis, lower, upper))[0]
                as usize,
            Self::Tree(nodes) => nodes.place(nodes.leaves[cell] as usize, side),
        }
    }

    /// The cell that holds a point of the box.
    pub fn locate(&self, point: &[f64]) -> usize {
        match self {
            Self::Grid(grid) => grid.locate(point),
            Self::Tree(nodes) => nodes.cell_of[nodes.locate(point)] as usize,
        }
    }

    /// Each cell's mean value times its share of the box's volume.
    pub fn masses(&self, values: &[f64]) -> Result<Vec<f64>> {
        match self {
            Self::Grid(grid) => grid.masses(values),
            Self::Tree(nodes) => nodes.masses(values),
        }
    }
}

pub(super) struct Patch {
    pub layout: Layout,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub values: Values,
    /// Where each corner's value lies, from a cell's first.
    pub corner_offsets: Vec<u32>,
    pub choice: Cumulative,
    /// The mean of the relative values' interpolant over the box.
    pub mean_value: f64,
    /// The log of the integral of the relative values' interpolant.
    pub log_relative_mass: f64,
    /// The mass that a mean relative value of one stands for; it may overflow or underflow.
    unit_mass: f64,
}

impl Patch {
    pub fn new(layout: Layout, values: Vec<f64>, scale: Scale) -> Result<Self> {
        let ((lower, upper), corner_offsets, count) = match &layout {
            Layout::Grid(grid) => (grid.bounds(), grid.corner_offsets(), grid.vertex_count()),
            Layout::Tree(nodes) => {
                let corners = nodes.lattice.corner_count();
                (nodes.lattice.bounds(), (0..corners as u32).collect(), nodes.len() * corners)
            }
        };
        crate::check_length("the densities", values.len(), count)?;
        let values = Values::new(values, scale, |index| match &layout {
            Layout::Grid(grid) => format!("{:?}", grid.vertex(index)),
            Layout::Tree(_) => format!("position {index}"),
        })?;
        let (choice, mean_value) = Cumulative::from_weights(layout.masses(values.relative())?)?;
        let sides = lower.iter().zip(&upper).map(|(lower, upper)| upper - lower);
        let log_relative_mass = libm::log(mean_value) + sides.clone().map(libm::log).sum::<f64>();
        let unit =
            if scale == Scale::Linear { values.unit.given } else { libm::exp(values.unit.given) };
        let unit_mass = unit * sides.product::<f64>();
        Ok(Self {
            layout,
            lower,
            upper,
            values,
            corner_offsets,
            choice,
            mean_value,
            log_relative_mass,
            unit_mass,
        })
    }

    pub fn log_mass(&self) -> f64 {
        self.log_relative_mass + self.values.unit.log()
    }

    /// The true mass behind one of [`Layout::masses`].
    pub fn absolute(&self, relative: f64) -> f64 {
        if self.unit_mass.is_normal() {
            return relative * self.unit_mass;
        }
        libm::exp(libm::log(relative / self.mean_value) + self.log_mass())
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        let sides = self.lower.iter().zip(&self.upper);
        sides.zip(point).all(|((lower, upper), x)| lower <= x && x <= upper)
    }

    /// The entries of `values` at the corners of the cell whose first is at `first`.
    #[inline(always)]
    pub fn corners<'a>(&'a self, values: &'a [f64], first: usize) -> impl Iterator<Item = f64> {
        let values = &values[first..];
        self.corner_offsets.iter().map(move |&offset| values[offset as usize])
    }
}
