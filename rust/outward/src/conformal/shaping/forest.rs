//! Extremely randomised trees for several targets at once, each grown on half of the rows.
//!
//! Every step down a tree is shrunk by the size of the node it leaves (hierarchical shrinkage).
//! The strength is chosen on the rows that each tree did not see, so no depth needs tuning.

use ndarray::{Array2, ArrayView1, ArrayView2};
use outward_runtime::batch;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::Result;

const PAIRS: usize = 32;
const SMALLEST_LEAF: usize = 3;
const MOST_LEVELS: u8 = 14;
/// Larger samples get larger leaves, which bounds the size of a stored tree.
const MOST_LEAVES: usize = 400;
const SHRINKAGES: [f32; 5] = [1.0, 5.0, 25.0, 125.0, 625.0];

/// Rows above the threshold go to `child + 1`. A leaf has an infinite one and is its own child.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Node {
    threshold: f32,
    input: u16,
    child: u16,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Tree {
    nodes: Vec<Node>,
    /// A row for each node.
    values: Array2<f32>,
    levels: u8,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Forest(Vec<Tree>);

/// A tree that holds plain means, with what it takes to shrink them.
struct Sapling {
    tree: Tree,
    sizes: Vec<f32>,
    /// The rows it was not grown on, and their leaves.
    unseen: Vec<(u32, u16)>,
}

/// The rows to fit: one input a row of `columns`, and one observation a row of `weighted`, which
/// holds its weighted targets and then its weight.
struct Sample {
    columns: Array2<f32>,
    weighted: Array2<f32>,
}

impl Forest {
    /// The forest, and each row's prediction by the trees that did not see it. A prediction is a
    /// weighted mean of the targets, with weights that are never negative.
    pub fn fit(
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f64>,
        weights: ArrayView1<f64>,
        rng: &mut impl Rng,
    ) -> Result<(Self, Array2<f64>)> {
        let (rows, outputs) = targets.dim();
        let sample = Sample {
            columns: inputs.t().as_standard_layout().into_owned(),
            weighted: Array2::from_shape_fn((rows, outputs + 1), |(row, output)| {
                (weights[row] * targets.get((row, output)).unwrap_or(&1.0)) as f32
            }),
        };
        // Trees come in pairs on opposite halves, so each row is unseen by exactly half of them.
        let seeds: Vec<u64> = (0..PAIRS).map(|_| rng.random()).collect();
        let pairs = batch::map(seeds.len(), |pair| {
            let mut rng = Pcg64Mcg::seed_from_u64(seeds[pair]);
            let mut order: Vec<u32> = (0..rows as u32).collect();
            order.shuffle(&mut rng);
            let (left, right) = order.split_at_mut(rows / 2);
            let first = sample.grow(left, right, &mut rng);
            Ok([first, sample.grow(right, left, &mut rng)])
        })?;
        let saplings: Vec<Sapling> = pairs.into_iter().flatten().collect();
        let trials = batch::map(SHRINKAGES.len(), |trial| {
            let mut sums = vec![0.0; rows * outputs];
            for sapling in &saplings {
                let values = sapling.shrunk(SHRINKAGES[trial]).values;
                let values = values.as_slice().expect("standard layout");
                for &(row, leaf) in &sapling.unseen {
                    let sums = &mut sums[row as usize * outputs..][..outputs];
                    add(sums, &values[usize::from(leaf) * outputs..]);
                }
            }
            let held_out = Array2::from_shape_fn((rows, outputs), |(row, output)| {
                f64::from(sums[row * outputs + output]) / seeds.len() as f64
            });
            let loss = weights.dot(&(&held_out - &targets).mapv(|miss| miss * miss)).sum();
            Ok((loss, SHRINKAGES[trial], held_out))
        })?;
        let best = trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, shrinkage, held_out) = best.expect("there are trials");
        Ok((Self(saplings.iter().map(|sapling| sapling.shrunk(shrinkage)).collect()), held_out))
    }

    pub fn predict(&self, inputs: ArrayView2<f32>) -> Array2<f32> {
        let ((rows, width), outputs) = (inputs.dim(), self.0[0].values.ncols());
        let inputs = inputs.as_slice().expect("standard layout");
        let mut sums = vec![0.0; rows * outputs];
        let mut places = vec![0u16; rows];
        for tree in &self.0 {
            places.fill(0);
            // Level by level over all rows, so that no step waits for the one before it.
            for _ in 0..tree.levels {
                for (place, row) in places.iter_mut().zip(inputs.chunks_exact(width)) {
                    let node = tree.nodes[usize::from(*place)];
                    *place = node.child + u16::from(row[usize::from(node.input)] > node.threshold);
                }
            }
            let values = tree.values.as_slice().expect("standard layout");
            for (sums, &leaf) in sums.chunks_exact_mut(outputs).zip(&places) {
                add(sums, &values[usize::from(leaf) * outputs..]);
            }
        }
        Array2::from_shape_vec((rows, outputs), sums).expect("a sum a cell") / self.0.len() as f32
    }

    /// Whether it maps this many inputs to this many outputs, with every index in range.
    pub fn fits(&self, inputs: usize, outputs: usize) -> bool {
        let sound = |tree: &Tree| {
            let count = tree.nodes.len();
            let leads_inside = |node: &Node| {
                let last = usize::from(node.child) + usize::from(node.threshold != f32::INFINITY);
                last < count && usize::from(node.input) < inputs
            };
            (1..=usize::from(u16::MAX)).contains(&count)
                && tree.levels <= MOST_LEVELS
                && tree.values.dim() == (count, outputs)
                && tree.nodes.iter().all(leads_inside)
        };
        !self.0.is_empty() && self.0.iter().all(sound)
    }
}

impl Sapling {
    fn shrunk(&self, shrinkage: f32) -> Tree {
        let (mut tree, means) = (self.tree.clone(), &self.tree.values);
        for (parent, node) in self.tree.nodes.iter().enumerate() {
            let first = usize::from(node.child);
            let kept = self.sizes[parent] / (self.sizes[parent] + shrinkage);
            for child in (first..first + 2).filter(|_| first != parent) {
                for output in 0..means.ncols() {
                    let step = means[[child, output]] - means[[parent, output]];
                    tree.values[[child, output]] = tree.values[[parent, output]] + kept * step;
                }
            }
        }
        tree
    }
}

impl Sample {
    fn column(&self, input: usize) -> &[f32] {
        self.columns.row(input).to_slice().expect("standard layout")
    }

    /// The sums of the weighted targets and of the weights.
    fn total(&self, rows: &[u32], sums: &mut [f32]) {
        let (flat, width) = (self.weighted.as_slice().expect("standard layout"), sums.len());
        sums.fill(0.0);
        rows.iter().for_each(|&row| add(sums, &flat[row as usize * width..]));
    }

    fn grow(&self, rows: &mut [u32], unseen: &[u32], rng: &mut impl Rng) -> Sapling {
        let (inputs, width) = (self.columns.nrows(), self.weighted.ncols());
        let smallest = (rows.len() / MOST_LEAVES).max(SMALLEST_LEAF);
        let tries = (inputs / 2).clamp(3, 16);
        let (mut nodes, mut means, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut whole, mut part) = (vec![0.0; width], vec![0.0; width]);
        let mut below = vec![0; rows.len()];
        let mut queue = vec![(0..rows.len(), 0)];
        while let Some((span, level)) = queue.get(nodes.len()).cloned() {
            let rows = &mut rows[span.clone()];
            self.total(rows, &mut whole);
            means.extend(whole[..width - 1].iter().map(|sum| sum / whole[width - 1]));
            sizes.push(rows.len() as f32);
            let mut best =
                (0.0, Node { threshold: f32::INFINITY, input: 0, child: nodes.len() as u16 });
            let mut left =
                if level < MOST_LEVELS && rows.len() >= 2 * smallest { tries } else { 0 };
            // Cuts that leave too few rows on a side, as on constant inputs, are tried again.
            for _ in 0..3 * tries {
                if left == 0 {
                    break;
                }
                let input = rng.random_range(0..inputs);
                let column = self.column(input);
                let [a, b] =
                    [(); 2].map(|()| column[rows[rng.random_range(0..rows.len())] as usize]);
                let threshold = a + rng.random::<f32>() * (b - a);
                let mut count = 0;
                for &row in &*rows {
                    below[count] = row;
                    count += usize::from(column[row as usize] <= threshold);
                }
                if count.min(rows.len() - count) >= smallest {
                    left -= 1;
                    self.total(&below[..count], &mut part);
                    let gain = gain(&part, &whole);
                    if gain > best.0 {
                        best = (
                            gain,
                            Node { threshold, input: input as u16, child: queue.len() as u16 },
                        );
                    }
                }
            }
            let node = best.1;
            if node.threshold.is_finite() {
                let (column, mut count) = (self.column(node.input.into()), 0);
                for place in 0..rows.len() {
                    rows.swap(count, place);
                    count += usize::from(column[rows[count] as usize] <= node.threshold);
                }
                let middle = span.start + count;
                queue.extend([(span.start..middle, level + 1), (middle..span.end, level + 1)]);
            }
            nodes.push(node);
        }
        let levels = queue.last().map_or(0, |last| last.1);
        let mut unseen: Vec<(u32, u16)> = unseen.iter().map(|&row| (row, 0)).collect();
        for _ in 0..levels {
            for (row, place) in &mut unseen {
                let node = nodes[usize::from(*place)];
                let value = self.columns[[usize::from(node.input), *row as usize]];
                *place = node.child + u16::from(value > node.threshold);
            }
        }
        let values = Array2::from_shape_vec((nodes.len(), width - 1), means).expect("a row a node");
        Sapling { tree: Tree { nodes, values, levels }, sizes, unseen }
    }
}

/// The fall in weighted squared error from splitting `part` off `whole`.
fn gain(part: &[f32], whole: &[f32]) -> f32 {
    let last = part.len() - 1;
    let (share, rest) = (part[last] / whole[last], whole[last] - part[last]);
    let squares =
        part[..last].iter().zip(whole).map(|(part, whole)| (part - share * whole).powi(2));
    squares.sum::<f32>() / (share * rest)
}

#[inline]
fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
