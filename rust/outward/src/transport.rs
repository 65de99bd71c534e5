//! The fitted transport: where each candidate point goes when it joins the source.
//!
//! | Symbol | Name here |
//! |---|---|
//! | `Z_i` | `source` |
//! | `m_j` | `targets` |
//! | `k(z)` | a label |
//! | `phi_j` | `phi`; `offsets` when points are centred |
//! | `Phi` | the potential |

mod assign;
mod fit;
#[cfg(feature = "serde")]
mod stored;

use std::sync::Arc;

pub use assign::{Assignment, assign};
pub use fit::{Target, fit};
use ndarray::{Array1, Array2, ArrayView2};

use crate::cloud::Cloud;
use crate::reference::Reference;
use crate::solver::{Chains, NONE};
use crate::{Error, Potential, Result, check};

/// An exact transport from `n` source points and any one candidate to `n + 1` targets.
/// It is immutable, and cloning it copies a pointer.
///
/// ```
/// use ndarray::array;
/// let source = array![[0.0, 1.0], [1.0, -1.0], [-1.0, 0.0]];
/// let transport = outward::fit(source.view(), outward::Target::Default)?;
/// let label = transport.labels(array![[3.0, 3.0]].view())?[0];
/// assert_eq!(transport.assignment(label)?, [1, 3, 2, 0]);
/// let (normals, limits) = transport.halfspaces(label)?;
/// assert!((normals.dot(&array![3.0, 3.0]) - limits).iter().all(|&excess| excess <= 0.0));
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "stored::Stored", into = "stored::Stored"))]
pub struct Transport(Arc<Fitted>);

#[derive(Debug)]
struct Fitted {
    source: Cloud,
    targets: Targets,
    /// The auxiliary row, numbered `n`, occupies the root.
    chains: Chains,
    free_label: usize,
    potential: Potential,
}

#[derive(Debug)]
enum Targets {
    Reference(Reference),
    Points(Cloud),
}

impl Targets {
    fn view(&self) -> ArrayView2<'_, f64> {
        match self {
            Self::Reference(reference) => reference.centers(),
            Self::Points(points) => points.view(),
        }
    }
}

impl Transport {
    /// The number of source points.
    pub fn n(&self) -> usize {
        self.0.source.len()
    }

    /// The number of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.0.source.dimension
    }

    /// The source points, as they were given.
    pub fn source(&self) -> ArrayView2<'_, f64> {
        self.0.source.view()
    }

    /// The `n + 1` targets, by label.
    pub fn targets(&self) -> ArrayView2<'_, f64> {
        self.0.targets.view()
    }

    /// The reference whose centres are the targets; an error for custom targets.
    pub fn reference(&self) -> Result<&Reference> {
        match &self.0.targets {
            Targets::Reference(reference) => Ok(reference),
            Targets::Points(_) => Err(Error::Unsupported(
                "this needs reference cells, which an array of targets does not have; fit with no \
                 target, or with target=Reference(n, dimension)"
                    .into(),
            )),
        }
    }

    /// The convex potential whose pieces are the cells.
    pub fn potential(&self) -> &Potential {
        &self.0.potential
    }

    /// The offsets of the potential `max_j <z, target_j> - phi_j`, in original units.
    pub fn phi(&self) -> Array1<f64> {
        self.potential().uncentred_offsets().into()
    }

    /// The label of each row of `points`; of tied labels, the smallest.
    pub fn labels(&self, points: ArrayView2<f64>) -> Result<Array1<usize>> {
        self.potential().labels(points).map(Array1::from)
    }

    /// The label of each row of `points`, and the potential there.
    pub fn evaluate(&self, points: ArrayView2<f64>) -> Result<(Array1<usize>, Array1<f64>)> {
        let labels = self.labels(points)?;
        let points = check::points("point", &points, self.dimension())?;
        let rows = points.chunks_exact(self.dimension()).zip(&labels);
        let values = rows.map(|(point, &label)| self.potential().piece(point, label)).collect();
        Ok((labels, values))
    }

    /// The target of each source point and, last, of a candidate that has this label.
    pub fn assignment(&self, label: usize) -> Result<Vec<u32>> {
        self.check_label(label)?;
        let chains = &self.0.chains;
        let mut assignment = vec![0; self.n() + 1];
        (0..).zip(&chains.occupants).for_each(|(target, &row)| assignment[row as usize] = target);
        for target in chains.path(label) {
            assignment[chains.occupants[target] as usize] = chains.parents[target];
        }
        assignment[self.n()] = label as u32;
        Ok(assignment)
    }

    /// The closed cell of a label as `normals @ z <= limits`, one row for each other label.
    pub fn halfspaces(&self, label: usize) -> Result<(Array2<f64>, Array1<f64>)> {
        self.check_label(label)?;
        let (potential, dimension) = (self.potential(), self.dimension());
        let (slopes, offsets) = (potential.slope_cloud(), potential.offsets());
        let (mut normals, mut limits) =
            (Array2::zeros((self.n(), dimension)), Array1::zeros(self.n()));
        let rows = normals.as_slice_mut().expect("a new array").chunks_exact_mut(dimension);
        let own = slopes.row(label);
        for (row, (normal, limit)) in rows.zip(&mut limits).enumerate() {
            let other = row + usize::from(row >= label);
            *limit = offsets[other] - offsets[label];
            for (axis, (normal, slope)) in normal.iter_mut().zip(slopes.row(other)).enumerate() {
                *normal = slope - own[axis];
                *limit += *normal * potential.origin()[axis];
            }
        }
        Ok((normals, limits))
    }

    /// The label whose cell holds the origin: the root of the tree of moves.
    pub fn free_label(&self) -> usize {
        self.0.free_label
    }

    /// The source at `label` when the candidate takes [`Self::free_label`].
    pub fn occupant(&self, label: usize) -> Option<usize> {
        self.0.chains.occupants.get(label).map(|&row| row as usize).filter(|&row| row < self.n())
    }

    /// Where that source moves when the candidate, or another source, takes `label`.
    pub fn parent(&self, label: usize) -> Option<usize> {
        self.0
            .chains
            .parents
            .get(label)
            .filter(|&&parent| parent != NONE)
            .map(|&parent| parent as usize)
    }

    pub(crate) fn check_label(&self, label: usize) -> Result<()> {
        if label > self.n() {
            return Err(Error::invalid(
                "label",
                format!("must be from 0 to {}, but is {label}", self.n()),
            ));
        }
        Ok(())
    }
}
