//! The default target: the unit ball with uniform radius and direction, cut into `n + 1` cells of
//! equal probability.
//!
//! In the usual symbols the law is ν, its cells are L_j and their means, the centres, are m_j.
//! Cells are grouped in shells, and labels run outward; in one dimension they run left to right.

mod angle;
pub(crate) mod height;
pub(crate) mod locate;
pub(crate) mod partition;

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2};
use outward_runtime::check;

use crate::{Error, Result};
use partition::{Deal, Split, Splits};

/// The most coordinates in a reference that is kept for the next call.
const LARGEST_KEPT: u128 = 1 << 16;

// Small fits come in long runs of one shape, and can spend half their time on the reference.
thread_local!(static LAST: RefCell<Option<Reference>> = const { RefCell::new(None) });

/// The reference partition for `n` source points. Clones share their data.
///
/// ```
/// use outward::reference::Reference;
/// let reference = Reference::new(99, 2)?;
/// assert_eq!(reference.centers().dim(), (100, 2));
/// assert_eq!(reference.locate(ndarray::array![[0.05, 0.0], [2.0, 0.0]].view())?, [Some(0), None]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredReference", into = "StoredReference"))]
pub struct Reference(Arc<Partition>);

struct Partition {
    cells: usize,
    dimension: usize,
    /// In one dimension each interval counts as a shell.
    shells: Deal,
    /// The splits of the inner shells, which may hold one more cell, and of the outer ones.
    splits: [Arc<Split>; 2],
    centers: OnceLock<Array2<f64>>,
}

/// The cells `first..first + count`, which share a range of radii.
#[derive(Clone, Copy)]
pub(crate) struct Shell<'a> {
    pub first: usize,
    pub count: usize,
    pub split: &'a Split,
}

impl Reference {
    /// Cuts the ball in `dimension` dimensions into `n + 1` cells.
    pub fn new(n: usize, dimension: usize) -> Result<Self> {
        for (name, value) in [("n", n), ("dimension", dimension)] {
            if value == 0 {
                return Err(Error::invalid(name, "must be at least 1, but is 0"));
            }
        }
        check::limit("n", n as u128, check::MAX_POINTS, "use a subsample")?;
        check::limit("dimension", dimension as u128, check::MAX_DIMENSION, "use fewer columns")?;
        let cells = n + 1;
        let size = cells as u128 * dimension as u128;
        check::limit("(n + 1) * dimension", size, check::MAX_OUTPUT, "use a subsample")?;
        let same = |last: &Self| (last.n(), last.dimension()) == (n, dimension);
        if let Some(last) = LAST.with_borrow(|last| last.clone().filter(same)) {
            return Ok(last);
        }
        let shells = Deal::new(cells, partition::shell_count(cells, dimension));
        let mut known = Splits::default();
        let splits = [0, shells.groups - 1].map(|shell| known.get(dimension, shells.count(shell)));
        let centers = OnceLock::new();
        let reference = Self(Arc::new(Partition { cells, dimension, shells, splits, centers }));
        LAST.set((size <= LARGEST_KEPT).then(|| reference.clone()));
        Ok(reference)
    }

    /// The count of source points: one less than the count of cells.
    pub fn n(&self) -> usize {
        self.0.cells - 1
    }

    /// The count of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.0.dimension
    }

    /// The mean of each cell, one row a label, in row-major order. The same on every CPU.
    pub fn centers(&self) -> ArrayView2<'_, f64> {
        self.0.centers.get_or_init(|| self.compute_centers()).view()
    }

    /// The radius halfway through a cell's shell; in one dimension, the size of its midpoint.
    ///
    /// # Panics
    /// If `label` is above `n`.
    pub fn shell_mid_radius(&self, label: usize) -> f64 {
        assert!(label < self.cells(), "label {label} is above n");
        self.mid_radius(self.shell_of(label)).abs()
    }

    #[inline]
    pub(crate) fn cells(&self) -> usize {
        self.0.cells
    }

    #[inline]
    pub(crate) fn shell_of(&self, label: usize) -> Shell<'_> {
        self.shell(self.0.shells.group_of(label))
    }

    pub(crate) fn shells(&self) -> impl ExactSizeIterator<Item = Shell<'_>> {
        (0..self.0.shells.groups).map(|index| self.shell(index))
    }

    #[inline]
    fn shell(&self, index: usize) -> Shell<'_> {
        let Partition { shells, splits, .. } = &*self.0;
        let count = shells.count(index);
        let split = &splits[usize::from(count != shells.count(0))];
        Shell { first: shells.first(index), count, split }
    }

    /// The radius with `cells_inside` cells' worth of probability within it. In one dimension it
    /// is signed and runs from -1.
    #[inline]
    pub(crate) fn radius(&self, cells_inside: f64) -> f64 {
        let cells = self.cells() as f64;
        if self.dimension() == 1 {
            (2.0 * cells_inside - cells) / cells
        } else {
            cells_inside / cells
        }
    }

    /// The inner and outer radius of a shell.
    pub(crate) fn radii(&self, shell: Shell<'_>) -> [f64; 2] {
        [shell.first, shell.first + shell.count].map(|inside| self.radius(inside as f64))
    }

    pub(crate) fn mid_radius(&self, shell: Shell<'_>) -> f64 {
        self.radius(shell.first as f64 + 0.5 * shell.count as f64)
    }

    fn compute_centers(&self) -> Array2<f64> {
        let width = self.dimension();
        let mut centers = Array2::zeros((self.cells(), width));
        let values = centers.as_slice_mut().expect("a new array is row-major");
        for shell in self.shells() {
            let rows = &mut values[shell.first * width..][..shell.count * width];
            match width {
                1 => rows[0] = self.mid_radius(shell),
                _ => shell.split.write_means(self.mid_radius(shell), rows, width),
            }
        }
        centers
    }
}

impl PartialEq for Reference {
    fn eq(&self, other: &Self) -> bool {
        (self.n(), self.dimension()) == (other.n(), other.dimension())
    }
}

impl fmt::Debug for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Reference {{ n: {}, dimension: {} }}", self.n(), self.dimension())
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredReference {
    n: usize,
    dimension: usize,
}

#[cfg(feature = "serde")]
impl From<Reference> for StoredReference {
    fn from(reference: Reference) -> Self {
        Self { n: reference.n(), dimension: reference.dimension() }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredReference> for Reference {
    type Error = Error;

    fn try_from(stored: StoredReference) -> Result<Self> {
        Self::new(stored.n, stored.dimension)
    }
}
