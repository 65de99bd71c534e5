//! Splitting many leaves at once, with one call of the density for all their new vertices.

use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::Arc;

use ndarray::Array2;
use outward_runtime::{Error, Result, batch, check};

use super::lattice::{Key, KeyHasher, Lattice, scramble};
use super::{DensityTree, Nodes};
use crate::interpolant::patch::{Layout, Patch};
use crate::interpolant::{Density, Interpolant};

/// About how many points go into one call of the density.
pub(super) const POINTS_PER_CALL: usize = 1 << 15;

/// A map cannot be interrupted while it grows, so keys are spread over many.
type Cache = [HashMap<Key, u32, BuildHasherDefault<KeyHasher>>; 32];

/// The slot of `key`, which is `next` if it is new.
fn slot_of(cache: &mut Cache, key: Key, next: u32) -> Result<u32> {
    // A map itself goes by the lowest and the highest bits.
    let map = &mut cache[(scramble(key) >> 40) as usize % cache.len()];
    if map.len() == map.capacity() && map.len() > 1024 {
        batch::checkpoint()?;
    }
    Ok(*map.entry(key).or_insert(next))
}

pub(super) struct Growth<D> {
    pub nodes: Nodes,
    /// The corner values of every node, as the density gave them.
    pub values: Vec<f64>,
    pub density: D,
    /// The largest value seen, at a vertex or elsewhere.
    pub peak: f64,
    /// The `3^d` vertices of a split cell, in half widths from its origin.
    stencil: Vec<Key>,
    /// For each corner, its position in the stencil of a cell twice as wide.
    places: Vec<usize>,
    /// Where in `evaluated` each vertex so far has its value.
    cache: Option<Cache>,
    evaluated: Vec<f64>,
}

impl<D: Density> Growth<D> {
    pub fn new(nodes: Nodes, values: Vec<f64>, density: D, cache: bool) -> Self {
        let (mut stencil, mut places) = (vec![0], vec![0]);
        for axis in (0..nodes.lattice.dimension()).rev() {
            let (unit, stride) = (nodes.lattice.unit(axis), stencil.len());
            places.extend(places.clone().iter().map(|place| place + stride));
            stencil =
                (0..3).flat_map(|step| stencil.iter().map(move |key| key + step * unit)).collect();
        }
        let peak = values.iter().copied().fold(density.scale().zero(), f64::max);
        // On a line no new vertex is shared.
        let cache = (cache && nodes.lattice.dimension() > 1).then(Cache::default);
        Self { nodes, values, density, peak, stencil, places, cache, evaluated: Vec::new() }
    }

    pub fn from_root(lattice: Lattice, density: D) -> Result<Self> {
        let width = Key::from(lattice.width(0));
        let corners: Vec<Key> = lattice.corners.iter().map(|corner| corner * width).collect();
        let mut growth = Self::new(Nodes::root(lattice), Vec::new(), density, true);
        growth.values = growth.evaluate(&corners)?;
        Ok(growth)
    }

    pub fn is_zero(&self) -> bool {
        self.peak == self.density.scale().zero()
    }

    pub fn corners(&self, node: usize) -> &[f64] {
        &self.values[node * self.places.len()..][..self.places.len()]
    }

    pub fn evaluate(&mut self, keys: &[Key]) -> Result<Vec<f64>> {
        batch::checkpoint()?;
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let lattice = &self.nodes.lattice;
        let shape = (keys.len(), lattice.dimension());
        let mut points = Vec::with_capacity(shape.0 * shape.1);
        keys.iter().for_each(|&key| points.extend(lattice.point(key)));
        let values =
            self.density.evaluate(Array2::from_shape_vec(shape, points).expect("a row a key"))?;
        crate::check_length("the densities", values.len(), keys.len())?;
        let place = |index| format!("{:?}", lattice.point(keys[index]).collect::<Vec<_>>());
        self.peak = self.density.scale().peak(&values, place)?.max(self.peak);
        Ok(values)
    }

    /// Splits every leaf above `level`, again and again.
    pub fn open_to(&mut self, level: usize) -> Result<()> {
        let dimension = self.nodes.lattice.dimension();
        let leaves = 1 << level.saturating_mul(dimension).min(127);
        let limit = DensityTree::max_leaves(dimension);
        check::limit("the count of leaves", leaves, limit, "open the tree fewer times")?;
        if level > self.nodes.lattice.max_level {
            let reason = "is too narrow for doubles to tell its cells apart; shift it towards zero";
            return Err(Error::invalid("the tree's box", reason));
        }
        let mut first = 0;
        while first < self.nodes.len() {
            let nodes = &self.nodes;
            let shallow =
                |&node: &usize| nodes.is_leaf(node) && usize::from(nodes.levels[node]) < level;
            let leaves: Vec<usize> = (first..nodes.len()).filter(shallow).collect();
            first = nodes.len();
            self.split(&leaves)?;
        }
        Ok(())
    }

    pub fn split(&mut self, leaves: &[usize]) -> Result<()> {
        let count = self.places.len();
        self.values.reserve(leaves.len() * count * count);
        let mut is_new = vec![true; self.stencil.len()];
        self.places.iter().for_each(|place| is_new[2 * place] = false);
        let fresh: Vec<usize> = (0..is_new.len()).filter(|&place| is_new[place]).collect();
        let mut vertices = vec![0.0; self.stencil.len()];
        for leaves in leaves.chunks(POINTS_PER_CALL.div_ceil(fresh.len())) {
            let slots = self.evaluate_vertices(leaves, &fresh)?;
            for (&leaf, slots) in leaves.iter().zip(slots.chunks_exact(fresh.len())) {
                for (place, &value) in self.places.iter().zip(self.corners(leaf)) {
                    vertices[2 * place] = value;
                }
                for (&place, &slot) in fresh.iter().zip(slots) {
                    vertices[place] = self.evaluated[slot as usize];
                }
                for child in &self.places {
                    self.values.extend(self.places.iter().map(|corner| vertices[child + corner]));
                }
                self.nodes.split(leaf);
            }
            batch::checkpoint()?;
        }
        Ok(())
    }

    /// Where in `evaluated` each leaf's value at each of the stencil's `places` is.
    fn evaluate_vertices(&mut self, leaves: &[usize], places: &[usize]) -> Result<Vec<u32>> {
        if self.cache.is_none() {
            self.evaluated.clear();
        }
        let (mut keys, mut slots) = (Vec::new(), Vec::with_capacity(leaves.len() * places.len()));
        for &leaf in leaves {
            let half = Key::from(self.nodes.lattice.width(self.nodes.levels[leaf] + 1));
            for &place in places {
                let key = self.nodes.origins[leaf] + self.stencil[place] * half;
                let next = (self.evaluated.len() + keys.len()) as u32;
                let slot =
                    self.cache.as_mut().map_or(Ok(next), |cache| slot_of(cache, key, next))?;
                if slot == next {
                    keys.push(key);
                }
                slots.push(slot);
            }
        }
        let values = self.evaluate(&keys)?;
        self.evaluated.extend(values);
        Ok(slots)
    }

    pub fn finish(mut self) -> Result<DensityTree> {
        self.cache = None;
        self.nodes.list_leaves()?;
        let patch = Patch::new(Layout::Tree(self.nodes), self.values, self.density.scale())?;
        Interpolant::of(vec![Arc::new(patch)]).map(DensityTree)
    }
}
