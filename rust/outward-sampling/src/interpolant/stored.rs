//! The stored form of an interpolant: its edges or splits, and the values as they were given.

use std::sync::Arc;

use outward_runtime::{Error, Result};

use super::grid::Grid;
use super::patch::{Layout, Patch};
use super::tree::Nodes;
use super::{Interpolant, Scale};

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Stored(Vec<(StoredLayout, Vec<f64>, Scale)>);

#[derive(serde::Serialize, serde::Deserialize)]
enum StoredLayout {
    Grid { edges: Vec<Vec<f64>> },
    Tree { lower: Vec<f64>, upper: Vec<f64>, splits: Vec<u32> },
}

impl From<Interpolant> for Stored {
    fn from(interpolant: Interpolant) -> Self {
        let store = |patch: &Arc<Patch>| {
            let layout = match &patch.layout {
                Layout::Grid(grid) => StoredLayout::Grid { edges: grid.edges.clone() },
                Layout::Tree(nodes) => {
                    let (lower, upper) = nodes.lattice.bounds();
                    StoredLayout::Tree { lower, upper, splits: nodes.splits.clone() }
                }
            };
            (layout, patch.values.given().to_vec(), patch.values.unit.scale)
        };
        Self(interpolant.patches.iter().map(store).collect())
    }
}

impl TryFrom<Stored> for Interpolant {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        let restore = |(layout, values, scale): (StoredLayout, Vec<f64>, Scale)| {
            let layout = match layout {
                StoredLayout::Grid { edges } => {
                    let grid = Grid::new(edges)?;
                    crate::check_length("the densities", values.len(), grid.vertex_count())?;
                    Layout::Grid(grid)
                }
                StoredLayout::Tree { lower, upper, splits } => {
                    Layout::Tree(Nodes::replay(&lower, &upper, &splits, values.len())?)
                }
            };
            Patch::new(layout, values, scale).map(Arc::new)
        };
        Self::of(stored.0.into_iter().map(restore).collect::<Result<_>>()?)
    }
}
