//! An adaptive tree, whose cells are halved along every axis where the interpolant errs.

mod growth;
mod lattice;
mod nodes;
mod refine;

use growth::Growth;
use lattice::Lattice;
pub(super) use nodes::Nodes;
use outward_runtime::{Error, Result};

use super::patch::Layout;
use super::{Density, Interpolant};

/// When [`DensityTree::refined`] stops.
///
/// ```
/// use outward_sampling::interpolant::Tolerances;
/// let strict = Tolerances { max_leaves: 4_000_000, ..Tolerances::new(1e-5) };
/// assert_eq!(strict.leaf, 0.01);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tolerances {
    /// The leaves' absolute errors in mass may add up to this share of the total mass.
    pub tree: f64,
    /// The relative error allowed in each heavy leaf.
    pub leaf: f64,
    /// The share of the total mass above which a leaf is heavy.
    pub heavy_share: f64,
    /// The budget. It is cut to the tree's own limit, [`DensityTree::max_leaves`].
    pub max_leaves: usize,
    /// Whether to remember vertices, so that none that cells share is evaluated twice.
    pub cache: bool,
}

impl Tolerances {
    /// The given tolerance for the whole tree, 1% for leaves, and a budget of two million leaves.
    pub fn new(tree: f64) -> Self {
        Self { tree, leaf: 0.01, heavy_share: 0.01, max_leaves: 2_000_000, cache: true }
    }
}

/// What [`DensityTree::refined`] reached.
///
/// ```
/// use outward_sampling::interpolant::{DensityTree, Tolerances};
/// let density = |x: &[f64]| x[0].sqrt();
/// let budget = Tolerances { max_leaves: 300, ..Tolerances::new(1e-9) };
/// let cut_short = DensityTree::new(&[0.0], &[1.0], density, 1)?.refined(density, budget)?;
/// assert!(!cut_short.converged && cut_short.tree.leaves().len() == 300);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Refinement {
    /// The finer tree.
    pub tree: DensityTree,
    /// False if the budget, or the spacing of doubles, ended the refinement first.
    pub converged: bool,
    /// The count of leaves and the estimated relative error, before each round and after the last.
    pub rounds: Vec<(usize, f64)>,
}

/// One cell of a tree.
///
/// ```
/// use outward_sampling::interpolant::DensityTree;
/// let tree = DensityTree::new(&[0.0], &[1.0], |x: &[f64]| x[0], 2)?;
/// let leaf = tree.node(tree.leaf_at(&[0.3])?).unwrap();
/// assert_eq!((leaf.level, leaf.corners), (2, vec![0.25, 0.5]));
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Node {
    /// The lowest corner.
    pub lower: Vec<f64>,
    /// The highest corner.
    pub upper: Vec<f64>,
    /// How often the root was halved to reach it.
    pub level: usize,
    /// The values that the density gave at its corners.
    pub corners: Vec<f64>,
    /// `None` for the root, which is node 0.
    pub parent: Option<usize>,
    /// Empty for a leaf.
    pub children: std::ops::Range<usize>,
}

/// A tree over a box. It holds the density's values, not the density; cloning is cheap.
///
/// ```
/// use outward_sampling::interpolant::{DensityTree, Tolerances};
/// let bell = |x: &[f64]| (-0.5 * (x[0] * x[0] + x[1] * x[1])).exp();
/// let coarse = DensityTree::new(&[-6.0; 2], &[6.0; 2], bell, 1)?;
/// let tree = coarse.refined(bell, Tolerances::new(1e-3))?.tree;
/// assert!((tree.interpolant().total_mass() / std::f64::consts::TAU - 1.0).abs() < 1e-3);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Interpolant"))]
pub struct DensityTree(Interpolant);

impl DensityTree {
    /// Halves the box `openings` times, or more if the density is zero at every vertex so far.
    pub fn new(
        lower: &[f64],
        upper: &[f64],
        density: impl Density,
        openings: usize,
    ) -> Result<Self> {
        let mut growth = Growth::from_root(Lattice::new(lower, upper)?, density)?;
        growth.open_to(openings)?;
        if growth.is_zero() {
            growth.open_to(growth.nodes.lattice.survey_level())?;
        }
        growth.finish()
    }

    /// Splits leaves until the tolerances are met. `density` must be the one the tree began with.
    pub fn refined(&self, density: impl Density, tolerances: Tolerances) -> Result<Refinement> {
        let values = &self.0.patches[0].values;
        if density.scale() != values.unit.scale {
            return Err(Error::invalid(
                "the density",
                "must be on the scale that the tree began with",
            ));
        }
        let growth =
            Growth::new(self.nodes().clone(), values.given().to_vec(), density, tolerances.cache);
        refine::refine(growth, tolerances)
    }

    /// The most leaves in a tree of this dimension: 2^23, and at most 2^26 corners in all.
    pub fn max_leaves(dimension: usize) -> usize {
        1 << 26usize.saturating_sub(dimension).min(23)
    }

    /// The law that the tree stands for.
    pub fn interpolant(&self) -> &Interpolant {
        &self.0
    }

    /// The indices of the nodes that are leaves, depth first.
    pub fn leaves(&self) -> &[u32] {
        &self.nodes().leaves
    }

    /// The index of the leaf that holds `point`.
    pub fn leaf_at(&self, point: &[f64]) -> Result<usize> {
        let patch = &self.0.patches[0];
        crate::check_length("the position", point.len(), patch.lower.len())?;
        if !patch.contains(point) {
            let reason =
                format!("{point:?} is outside the tree, {:?} to {:?}", patch.lower, patch.upper);
            return Err(Error::invalid("the position", reason));
        }
        Ok(self.nodes().locate(point))
    }

    /// The node with this index, if there is one.
    pub fn node(&self, index: usize) -> Option<Node> {
        let (patch, nodes) = (&self.0.patches[0], self.nodes());
        let level = usize::from(*nodes.levels.get(index)?);
        let (mut lower, mut upper) = (patch.lower.clone(), patch.upper.clone());
        let first = nodes.place(index, |axis, from, to| (lower[axis], upper[axis]) = (from, to));
        let corners = patch.corners(patch.values.given(), first).collect();
        let (parent, children) = (nodes.parent(index), nodes.children(index));
        Some(Node { lower, upper, level, corners, parent, children })
    }

    fn nodes(&self) -> &Nodes {
        match &self.0.patches[0].layout {
            Layout::Tree(nodes) => nodes,
            Layout::Grid(_) => unreachable!("a tree is never made from a grid"),
        }
    }
}

impl TryFrom<Interpolant> for DensityTree {
    type Error = Error;

    fn try_from(interpolant: Interpolant) -> Result<Self> {
        match &interpolant.patches[..] {
            [only] if matches!(only.layout, Layout::Tree(_)) => Ok(Self(interpolant)),
            _ => Err(Error::Unsupported("the interpolant is not a single tree".into())),
        }
    }
}
