//! Deciding which leaves to split.
//!
//! A leaf's error is judged at two opposite Gauss points, which lie on no dyadic lattice. It also
//! keeps a witness, the known point that its interpolant fits worst. Witnesses pass to children
//! and across faces, so a narrow peak that was seen once is never lost again.

use outward_runtime::{Error, Result, batch};

use super::growth::{Growth, POINTS_PER_CALL};
use super::lattice::{Key, scramble};
use super::{DensityTree, Refinement, Tolerances};
use crate::interpolant::Density;
use crate::interpolant::density::Unit;
use crate::interpolant::kernel::interpolate;

/// At this fraction of every side, a quadratic's residual equals its mean over the cell.
const GAUSS_POINT: f64 = 0.211_324_865_405_187_1;
/// Halving a smooth cell removes this share of its error.
const GAIN: f64 = 0.75;

/// What is known of a leaf, as relative values times its share of the volume.
#[derive(Clone, Copy, Default)]
struct Evidence {
    mass: f64,
    error: f64,
    /// A point of the cell, and the density's value there.
    witness: (Key, f64),
    witness_error: f64,
}

impl Evidence {
    fn add_witness(&mut self, witness: (Key, f64), error: f64) {
        if error >= self.witness_error {
            (self.witness, self.witness_error) = (witness, error);
        }
        // The worst point of a smooth cell errs by more than its mean does.
        self.error = self.error.max(0.5 * error);
    }
}

pub(super) fn refine<D: Density>(
    mut growth: Growth<D>,
    tolerances: Tolerances,
) -> Result<Refinement> {
    for (name, value, least) in [
        ("tree_tol", tolerances.tree, f64::MIN_POSITIVE),
        ("leaf_tol", tolerances.leaf, f64::MIN_POSITIVE),
        ("leaf_mass_contribution_tol", tolerances.heavy_share, 0.0),
    ] {
        if value.is_nan() || value < least {
            return Err(Error::invalid(name, format!("must be positive, but is {value:?}")));
        }
    }
    let dimension = growth.nodes.lattice.dimension();
    let budget = tolerances.max_leaves.min(DensityTree::max_leaves(dimension));
    let survey =
        growth.nodes.lattice.survey_level().min(budget.max(1).ilog2() as usize / dimension);
    growth.open_to(survey)?;
    let mut refiner = Refiner::new(growth)?;
    let mut rounds = Vec::new();
    let converged = loop {
        let (error, met, mut chosen) = refiner.choose(&tolerances);
        let leaves = refiner.growth.nodes.leaf_count();
        rounds.push((leaves, error));
        batch::checkpoint()?;
        chosen.truncate(budget.saturating_sub(leaves) / ((1 << dimension) - 1));
        if chosen.is_empty() {
            break met;
        }
        chosen.sort_unstable();
        refiner.split(&chosen)?;
    };
    drop(refiner.evidence);
    Ok(Refinement { tree: refiner.growth.finish()?, converged, rounds })
}

struct Refiner<D> {
    growth: Growth<D>,
    unit: Unit,
    /// One for each node; zero for those that were split.
    evidence: Vec<Evidence>,
    /// The relative values at one leaf's corners, and a copy to work in.
    corners: Vec<f64>,
    scratch: Vec<f64>,
}

impl<D: Density> Refiner<D> {
    fn new(growth: Growth<D>) -> Result<Self> {
        let unit = Unit::for_peak(growth.peak, growth.density.scale())?;
        let corners = vec![0.0; growth.nodes.lattice.corner_count()];
        let mut refiner =
            Self { growth, unit, evidence: Vec::new(), scratch: corners.clone(), corners };
        refiner.probe_new_leaves()?;
        let nodes = &refiner.growth.nodes;
        let (leaves, split): (Vec<_>, Vec<_>) =
            (0..nodes.len()).partition(|&node| nodes.is_leaf(node));
        let coarsest = leaves.iter().map(|&leaf| nodes.levels[leaf]).min();
        let uneven = split.into_iter().filter(|&node| Some(nodes.levels[node]) >= coarsest);
        refiner.tell_neighbours(&uneven.collect::<Vec<_>>())?;
        Ok(refiner)
    }

    /// The relative error, whether the tolerances are met, and the leaves to split, worst first.
    fn choose(&self, tolerances: &Tolerances) -> (f64, bool, Vec<usize>) {
        let nodes = &self.growth.nodes;
        let totals = |(mass, error), leaf: &Evidence| (mass + leaf.mass, error + leaf.error);
        let (mass, error) = self.evidence.iter().fold((0.0, 0.0), totals);
        let allowed = tolerances.tree * mass;
        let fair_share =
            if error > allowed { allowed / nodes.leaf_count() as f64 } else { f64::MAX };
        let is_rough = |leaf: &Evidence| {
            leaf.mass > tolerances.heavy_share * mass && leaf.error > tolerances.leaf * leaf.mass
        };
        let mut met = error <= allowed;
        let (mut excess, mut candidates) = (error - 0.97 * allowed, Vec::new());
        for (node, leaf) in self.evidence.iter().enumerate() {
            met &= !is_rough(leaf);
            if leaf.error > fair_share || is_rough(leaf) {
                match nodes.can_split(node) {
                    true => candidates.push((std::cmp::Reverse(leaf.error.to_bits()), node)),
                    false => excess -= leaf.error,
                }
            }
        }
        candidates.sort_unstable();
        let needed = candidates.into_iter().map(|(_, node)| node).filter(|&node| {
            let leaf = &self.evidence[node];
            let needed = excess > 0.0 || is_rough(leaf);
            excess -= GAIN * leaf.error;
            needed
        });
        (error / mass, met, needed.collect())
    }

    fn split(&mut self, leaves: &[usize]) -> Result<()> {
        self.growth.split(leaves)?;
        self.probe_new_leaves()?;
        for (index, &parent) in leaves.iter().enumerate() {
            if index % 1024 == 0 {
                batch::checkpoint()?;
            }
            let witness = std::mem::take(&mut self.evidence[parent]).witness;
            self.offer(self.leaf_under(parent, witness.0), witness);
        }
        self.tell_neighbours(leaves)
    }

    fn probe_new_leaves(&mut self) -> Result<()> {
        let nodes = &self.growth.nodes;
        let leaves: Vec<usize> =
            (self.evidence.len()..nodes.len()).filter(|&node| nodes.is_leaf(node)).collect();
        for leaves in leaves.chunks((POINTS_PER_CALL / 2).min((1 << 22) / self.corners.len())) {
            let keys: Vec<[Key; 2]> = leaves.iter().map(|&leaf| self.probes(leaf)).collect();
            let values = self.growth.evaluate(keys.as_flattened())?;
            self.follow_peak()?;
            // A part at a time: touching this much fresh memory at once would delay an interrupt.
            self.evidence.resize(leaves[leaves.len() - 1] + 1, Evidence::default());
            for ((&leaf, keys), values) in leaves.iter().zip(keys).zip(values.as_chunks::<2>().0) {
                let volume = self.load(leaf);
                let mass = volume * self.corners.iter().sum::<f64>() / self.corners.len() as f64;
                let points = [(keys[0], values[0]), (keys[1], values[1])];
                let errors = points.map(|point| volume * self.residual(leaf, point));
                let worse = usize::from(errors[1] > errors[0]);
                let (witness, witness_error) = (points[worse], errors[worse]);
                let error = 0.5 * (errors[0] + errors[1]);
                self.evidence[leaf] = Evidence { mass, error, witness, witness_error };
            }
        }
        Ok(())
    }

    /// The Gauss points on a diagonal that varies from leaf to leaf.
    fn probes(&self, leaf: usize) -> [Key; 2] {
        let nodes = &self.growth.nodes;
        let (origin, level, corners) =
            (nodes.origins[leaf], nodes.levels[leaf], &nodes.lattice.corners);
        let width = nodes.lattice.width(level);
        let near = (GAUSS_POINT * width as i64 as f64 + 0.5) as i64 as u64;
        let corner = scramble(origin + Key::from(level)) as usize & (corners.len() - 1);
        let (one, opposite) = (corners[corner], corners[corners.len() - 1 - corner]);
        let (near, far) = (Key::from(near), Key::from(width - near));
        [origin + one * near + opposite * far, origin + one * far + opposite * near]
    }

    /// Changes the unit if a newly found peak would overflow it.
    fn follow_peak(&mut self) -> Result<()> {
        if self.unit.relative(self.growth.peak) > 1e60 {
            let unit = Unit::for_peak(self.growth.peak, self.unit.scale)?;
            let factor = unit.relative(std::mem::replace(&mut self.unit, unit).given);
            for leaf in &mut self.evidence {
                leaf.mass *= factor;
                leaf.error *= factor;
                leaf.witness_error *= factor;
            }
        }
        Ok(())
    }

    /// Offers the centre of each face of newly split cells to the leaf on its other side.
    fn tell_neighbours(&mut self, split: &[usize]) -> Result<()> {
        let dimension = self.growth.nodes.lattice.dimension();
        let all = (1 << dimension) - 1;
        for split in split.chunks(1024).filter(|_| dimension > 1) {
            batch::checkpoint()?;
            for (&node, face) in
                split.iter().flat_map(|node| (0..2 * dimension).map(move |face| (node, face)))
            {
                let (nodes, axis, far) = (&self.growth.nodes, face / 2, face % 2 == 1);
                let (lattice, bit) = (&nodes.lattice, 1 << (dimension - 1 - axis));
                let (child, corner) = if far { (bit, all) } else { (0, all ^ bit) };
                let child = nodes.children(node).start + child;
                let key = nodes.origins[child]
                    + lattice.corners[corner] * Key::from(lattice.width(nodes.levels[child]));
                if lattice.coordinate(key, axis).is_multiple_of(lattice.width(0)) {
                    continue;
                }
                let neighbour =
                    self.leaf_under(0, if far { key } else { key - lattice.unit(axis) });
                if nodes.levels[neighbour] <= nodes.levels[node] {
                    self.offer(neighbour, (key, self.growth.corners(child)[corner]));
                }
            }
        }
        Ok(())
    }

    fn leaf_under(&self, node: usize, key: Key) -> usize {
        let nodes = &self.growth.nodes;
        nodes.descend(node, |axis, middle| nodes.lattice.coordinate(key, axis) >= middle)
    }

    fn offer(&mut self, leaf: usize, witness: (Key, f64)) {
        let error = self.load(leaf) * self.residual(leaf, witness);
        self.evidence[leaf].add_witness(witness, error);
    }

    /// Loads a leaf's corners, and returns its share of the volume.
    fn load(&mut self, leaf: usize) -> f64 {
        for (corner, &value) in self.corners.iter_mut().zip(self.growth.corners(leaf)) {
            *corner = self.unit.relative(value);
        }
        self.growth.nodes.lattice.volume(self.growth.nodes.levels[leaf])
    }

    /// How far the loaded leaf's interpolant is from a known value.
    fn residual(&mut self, leaf: usize, (key, value): (Key, f64)) -> f64 {
        let nodes = &self.growth.nodes;
        let (offset, width) = (key - nodes.origins[leaf], nodes.lattice.width(nodes.levels[leaf]));
        let fraction =
            |axis| nodes.lattice.coordinate(offset, axis) as i64 as f64 / width as i64 as f64;
        self.scratch.copy_from_slice(&self.corners);
        (interpolate(&mut self.scratch, fraction) - self.unit.relative(value)).abs()
    }
}
