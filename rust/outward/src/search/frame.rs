//! The axes along which points are split, and the order that splitting gives them.
//!
//! Two targets are alike when every source values them alike. So the axes are the source's
//! principal axes, and a side's extent along one counts in proportion to the other side's spread.

use nalgebra::DMatrix;

use super::MAX_TREE_DIMENSION;
use crate::cloud::{Cloud, absolute_sum, dot};

/// Points enough to estimate a spread.
const SAMPLE: usize = 512;

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// Orthonormal axes, one a row; none for the coordinate axes.
    axes: Option<Cloud>,
    pub source_spread: Vec<f64>,
    pub target_spread: Vec<f64>,
}

impl Frame {
    /// For clouds that are neither ordered nor indexed by a tree.
    pub const UNUSED: Self = Self { axes: None, source_spread: vec![], target_spread: vec![] };

    /// Both clouds are centred.
    pub fn new(source: &Cloud, targets: &Cloud) -> Self {
        let (source, targets) = (clipped_sample(source), clipped_sample(targets));
        let dimension = source.dimension;
        let axes = (2..=MAX_TREE_DIMENSION).contains(&dimension).then(|| {
            let moment = |i: usize, j: usize| source.rows().map(|row| row[i] * row[j]).sum::<f64>();
            let moments = DMatrix::from_fn(dimension, dimension, moment);
            let axes = moments.try_symmetric_eigen(f64::EPSILON, 1000)?.eigenvectors;
            let axes = Cloud { values: axes.as_slice().to_vec(), dimension };
            axes.values.iter().all(|value| value.is_finite()).then_some(axes)
        });
        let mut frame = Self { axes: axes.flatten(), ..Self::UNUSED };
        frame.source_spread = spread(&frame.rotated(&source));
        frame.target_spread = spread(&frame.rotated(&targets));
        frame
    }

    #[inline(always)]
    pub(super) fn rotate(&self, point: &[f64], rotated: &mut [f64]) {
        match &self.axes {
            Some(axes) => {
                let axes = axes.values.chunks_exact(point.len());
                rotated.iter_mut().zip(axes).for_each(|(value, axis)| *value = dot(point, axis));
            }
            None => rotated.copy_from_slice(point),
        }
    }

    pub(super) fn rotated(&self, points: &Cloud) -> Cloud {
        let mut rotated = points.clone();
        let rows = rotated.values.chunks_exact_mut(points.dimension);
        points.rows().zip(rows).for_each(|(point, row)| self.rotate(point, row));
        rotated
    }

    /// An order in which every aligned run of a power of two points is a cell of a k-d tree.
    /// `other_spread` is that of the cloud these points will be multiplied with.
    pub fn order(&self, points: &Cloud, other_spread: &[f64]) -> Vec<u32> {
        let mut points = self.rotated(points);
        for row in points.values.chunks_exact_mut(other_spread.len()) {
            row.iter_mut().zip(other_spread).for_each(|(value, spread)| *value *= spread);
        }
        let own = spread(&clipped_sample(&points));
        // Squares of extents compare like products of both sides' extents, once so weighted.
        let weights: Vec<f64> = own.iter().map(|own| own.max(1e-100).sqrt().recip()).collect();
        let mut keyed: Vec<(f64, u32)> =
            (0..points.len() as u32).map(|index| (0.0, index)).collect();
        split(&points, &weights, &mut keyed);
        keyed.into_iter().map(|(_, index)| index).collect()
    }
}

fn split(points: &Cloud, weights: &[f64], keyed: &mut [(f64, u32)]) {
    if keyed.len() <= 2 {
        return;
    }
    let extent = |axis: usize| {
        let sample = keyed.iter().step_by(keyed.len().div_ceil(32));
        let values = sample.map(|&(_, index)| points.row(index as usize)[axis]);
        let (count, sum) =
            values.clone().fold((0.0, 0.0), |(n, sum), value| (n + 1.0, sum + value));
        let mean = sum / count;
        values.map(|value| (value - mean).abs()).sum::<f64>() * weights[axis]
    };
    let extents = (0..points.dimension).map(|axis| (extent(axis), axis));
    let axis = extents.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, axis)| axis);
    keyed.iter_mut().for_each(|(key, index)| *key = points.row(*index as usize)[axis]);
    let middle = keyed.len().next_power_of_two() / 2;
    keyed.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
    let (left, right) = keyed.split_at_mut(middle);
    split(points, weights, left);
    split(points, weights, right);
}

/// Some of the points, scaled to about unit size, with the farthest tenth pulled in.
fn clipped_sample(points: &Cloud) -> Cloud {
    let indices = (0..points.len() as u32).step_by(points.len().div_ceil(SAMPLE));
    let mut sample = points.select(&indices.collect::<Vec<_>>());
    let mut sizes: Vec<f64> = sample.rows().map(absolute_sum).collect();
    let rank = sizes.len() * 9 / 10;
    let usual = sizes.select_nth_unstable_by(rank, f64::total_cmp).1.max(f64::MIN_POSITIVE);
    for row in sample.values.chunks_exact_mut(points.dimension) {
        let size = absolute_sum(row).max(usual);
        row.iter_mut().for_each(|value| *value /= size);
    }
    sample
}

fn spread(points: &Cloud) -> Vec<f64> {
    let axis_spread =
        |axis: usize| points.rows().map(|row| row[axis].abs()).sum::<f64>() / points.len() as f64;
    (0..points.dimension).map(|axis| axis_spread(axis).max(1e-30)).collect()
}
