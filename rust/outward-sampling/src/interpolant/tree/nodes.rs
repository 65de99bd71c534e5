//! The shape of a tree. Node `i` has its corner values at `i * 2^d` onwards.

use std::ops::Range;

use outward_runtime::{Result, batch};

use super::lattice::{Key, Lattice};

#[derive(Clone)]
pub struct Nodes {
    pub lattice: Lattice,
    pub(super) origins: Vec<Key>,
    pub(super) levels: Vec<u8>,
    /// Zero for a leaf. Siblings are consecutive.
    first_children: Vec<u32>,
    /// The nodes that were split, in the order that their children were made.
    pub splits: Vec<u32>,
    /// Depth first, so that neighbours in the list are near in space. Set by `list_leaves`.
    pub leaves: Vec<u32>,
    /// Each leaf's position in `leaves`.
    pub cell_of: Vec<u32>,
}

impl Nodes {
    pub(super) fn root(lattice: Lattice) -> Self {
        let (origins, levels, first_children) = (vec![0], vec![0], vec![0]);
        let (splits, leaves, cell_of) = Default::default();
        Self { lattice, origins, levels, first_children, splits, leaves, cell_of }
    }

    /// Rebuilds a stored tree, which must have `value_count` corner values.
    #[cfg(feature = "serde")]
    pub fn replay(
        lower: &[f64],
        upper: &[f64],
        splits: &[u32],
        value_count: usize,
    ) -> Result<Self> {
        let mut nodes = Self::root(Lattice::new(lower, upper)?);
        let corners = nodes.lattice.corner_count();
        crate::check_length("the densities", value_count, (1 + splits.len() * corners) * corners)?;
        for node in splits.iter().map(|&node| node as usize) {
            if node >= nodes.len() || !nodes.is_leaf(node) || !nodes.can_split(node) {
                return Err(crate::Error::Stored(format!("the tree cannot split its node {node}")));
            }
            nodes.split(node);
        }
        nodes.list_leaves()?;
        Ok(nodes)
    }

    pub fn len(&self) -> usize {
        self.levels.len()
    }

    pub(super) fn leaf_count(&self) -> usize {
        self.len() - self.splits.len()
    }

    pub(super) fn is_leaf(&self, node: usize) -> bool {
        self.first_children[node] == 0
    }

    pub(super) fn can_split(&self, node: usize) -> bool {
        usize::from(self.levels[node]) < self.lattice.max_level
    }

    pub(super) fn parent(&self, node: usize) -> Option<usize> {
        Some(self.splits[node.checked_sub(1)? / self.lattice.corner_count()] as usize)
    }

    pub(super) fn children(&self, node: usize) -> Range<usize> {
        let first = self.first_children[node] as usize;
        first..if first == 0 { 0 } else { first + self.lattice.corner_count() }
    }

    pub(super) fn split(&mut self, node: usize) {
        let (origin, level) = (self.origins[node], self.levels[node] + 1);
        let half = Key::from(self.lattice.width(level));
        self.first_children[node] = self.len() as u32;
        self.splits.push(node as u32);
        self.origins.extend(self.lattice.corners.iter().map(|corner| origin + corner * half));
        self.levels.resize(self.origins.len(), level);
        self.first_children.resize(self.origins.len(), 0);
    }

    pub(super) fn list_leaves(&mut self) -> Result<()> {
        self.leaves.clear();
        self.cell_of.resize(self.len(), 0);
        let mut stack = vec![0];
        while let Some(node) = stack.pop() {
            if self.is_leaf(node) {
                if self.leaves.len().is_multiple_of(1 << 16) {
                    batch::checkpoint()?;
                }
                self.cell_of[node] = self.leaves.len() as u32;
                self.leaves.push(node as u32);
            }
            stack.extend(self.children(node).rev());
        }
        Ok(())
    }

    #[inline(always)]
    pub fn place(&self, node: usize, mut side: impl FnMut(usize, f64, f64)) -> usize {
        let (lattice, origin) = (&self.lattice, self.origins[node]);
        let width = lattice.width(self.levels[node]);
        for axis in 0..lattice.dimension() {
            let start = lattice.coordinate(origin, axis);
            side(axis, lattice.position(axis, start), lattice.position(axis, start + width));
        }
        node * lattice.corner_count()
    }

    /// The leaf under `node` that holds a point, given whether it is `past(axis, coordinate)`.
    pub(super) fn descend(&self, mut node: usize, past: impl Fn(usize, u64) -> bool) -> usize {
        while !self.is_leaf(node) {
            let first = self.first_children[node] as usize;
            let middle = self.origins[first + self.lattice.corner_count() - 1];
            let axes = 0..self.lattice.dimension();
            let bits = axes.map(|axis| past(axis, self.lattice.coordinate(middle, axis)));
            node = first + bits.fold(0, |child, bit| 2 * child + usize::from(bit));
        }
        node
    }

    pub fn locate(&self, point: &[f64]) -> usize {
        self.descend(0, |axis, middle| point[axis] >= self.lattice.position(axis, middle))
    }

    pub fn masses(&self, values: &[f64]) -> Result<Vec<f64>> {
        let corners = self.lattice.corner_count();
        batch::map_rows(&self.leaves, 1, 1, (4 + corners) as f64, |_, leaves, masses| {
            for (leaf, mass) in leaves.iter().map(|&leaf| leaf as usize).zip(masses) {
                let sum: f64 = values[leaf * corners..][..corners].iter().sum();
                *mass = sum * self.lattice.volume(self.levels[leaf] + 1);
            }
            Ok(())
        })
    }
}
