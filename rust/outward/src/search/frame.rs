//! The axes along which points are split.

use nalgebra::{DMatrix, DVector};

use super::MAX_TREE_DIMENSION;
use super::split::cell_orders;
use crate::Result;
use crate::cloud::{Cloud, absolute_sum, dot, quantile};

/// Points enough to estimate the principal axes.
const AXES_SAMPLE: usize = 512;
const SAMPLED_AXES: usize = 4;
/// No axis counts as thinner than this beside the longest.
const THINNEST: f64 = 1e-6;
/// A slanted axis can still fall along a line of sources. So the targets are split as if the
/// source's cell had at least this share of its largest extent along every axis.
const LEAST_SHARE: f64 = 0.5;

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// One a row; none for the coordinate axes. Every frame that leaves this file is orthonormal.
    axes: Option<Cloud>,
}

impl Frame {
    pub const COORDINATES: Self = Self { axes: None };

    /// The principal axes of a centred cloud.
    pub fn principal(source: &Cloud) -> Self {
        let dimension = source.dimension;
        if !(2..=MAX_TREE_DIMENSION).contains(&dimension) {
            return Self::COORDINATES;
        }
        let indices = (0..source.len() as u32).step_by(source.len().div_ceil(AXES_SAMPLE));
        let sample = clipped(source.select(&indices.collect::<Vec<_>>()));
        let moment = |i: usize, j: usize| sample.rows().map(|row| row[i] * row[j]).sum::<f64>();
        let eigen =
            DMatrix::from_fn(dimension, dimension, moment).try_symmetric_eigen(f64::EPSILON, 1000);
        let axes =
            eigen.map(|eigen| Cloud { values: eigen.eigenvectors.as_slice().to_vec(), dimension });
        Self { axes: axes.filter(|axes| axes.values.iter().all(|value| value.is_finite())) }
    }

    /// The frame and orders that coarsen an assignment well.
    ///
    /// A discrete column puts the source on parallel lines or planes, which the principal axes
    /// tend to follow. Splits along those cut the targets into long slivers, whose centroids make a
    /// poor coarse problem, so the splits are slanted. First the clouds are brought closer in shape:
    /// shrinking an axis of one and stretching it in the other changes no `<source, target>`.
    pub fn for_solving(clouds: [&Cloud; 2]) -> Result<(Self, [Vec<u32>; 2])> {
        let principal = Self::principal(clouds[0]);
        let Some(axes) = &principal.axes else {
            return principal.orders(clouds).map(|orders| (principal, orders));
        };
        let [source, target] = clouds.map(|cloud| spreads(principal.rotated(cloud)));
        // The ratio's square root would give both the same shape. That suits a smooth thin cloud,
        // but is many times slower than the fourth root on one that has gaps or stray rows.
        let stretch = source.component_div(&target).map(|ratio| ratio.sqrt().sqrt());
        let axes = [stretch.map(f64::recip), stretch].map(|scales| slant(axes, &scales));
        let slanted = [0, 1].map(|side| Self::along(&axes[side]).rotated(clouds[side]));
        // Search bounds need orthonormal axes, and are tightest along the targets' cells.
        let [_, target_axes] = axes;
        Ok((Self::along(&target_axes.qr().q()), cell_orders(&slanted, LEAST_SHARE)?))
    }

    fn along(columns: &DMatrix<f64>) -> Self {
        let values = columns.as_slice().to_vec();
        Self { axes: Some(Cloud { values, dimension: columns.nrows() }) }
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

    /// An order for each of two clouds of equal size, in which every aligned run of a power of two
    /// points is a cell of a k-d tree.
    pub fn orders(&self, clouds: [&Cloud; 2]) -> Result<[Vec<u32>; 2]> {
        let clouds = match clouds[0].dimension {
            ..=MAX_TREE_DIMENSION => clouds.map(|cloud| self.rotated(cloud)),
            _ => with_sampled_axes(clouds),
        };
        cell_orders(&clouds, 0.0)
    }
}

/// How far a centred cloud spreads along each coordinate, as a share of the most. A sample would
/// miss a coordinate that is rarely other than zero.
fn spreads(points: Cloud) -> DVector<f64> {
    let points = clipped(points);
    let spread = |axis: usize, _| points.rows().map(|row| row[axis].abs()).sum::<f64>();
    let spreads = DVector::from_fn(points.dimension, spread);
    (&spreads / spreads.max().max(f64::MIN_POSITIVE)).add_scalar(THINNEST)
}

/// Scales `axes` and mixes them by the reflection in (1, 2, ..., d), which leaves none in place.
/// A matrix product would fuse its multiplies on some CPUs, and so break ties differently there.
fn slant(axes: &Cloud, scales: &DVector<f64>) -> DMatrix<f64> {
    let dimension = axes.dimension;
    let normal = DVector::from_fn(dimension, |axis, _| (axis + 1) as f64).normalize();
    let scales = scales / scales.max();
    DMatrix::from_fn(dimension, dimension, |coordinate, column| {
        let weight = |axis: usize| f64::from(axis == column) - 2.0 * normal[axis] * normal[column];
        (0..dimension).map(|axis| axes.row(axis)[coordinate] * scales[axis] * weight(axis)).sum()
    })
}

/// In many dimensions principal axes cost too much, but a few of the source's own points show
/// where it is long. This appends each point's coordinates along those.
fn with_sampled_axes(clouds: [&Cloud; 2]) -> [Cloud; 2] {
    let sampled = clouds[0].rows().step_by(clouds[0].len().div_ceil(SAMPLED_AXES));
    let unit = |point: &[f64]| {
        let scaled: Vec<f64> = point.iter().map(|x| x / absolute_sum(point)).collect();
        let length = dot(&scaled, &scaled).sqrt();
        length.is_normal().then(|| scaled.iter().map(|x| x / length).collect())
    };
    let axes: Vec<Vec<f64>> = sampled.filter_map(unit).collect();
    clouds.map(|cloud| {
        let dimension = cloud.dimension + axes.len();
        let mut values = Vec::with_capacity(cloud.len() * dimension);
        for point in cloud.rows() {
            values.extend_from_slice(point);
            values.extend(axes.iter().map(|axis| dot(point, axis)));
        }
        Cloud { values, dimension }
    })
}

/// The points scaled to about unit size, with the farthest tenth pulled in.
fn clipped(mut points: Cloud) -> Cloud {
    let usual = quantile(points.rows().map(absolute_sum), 0.9).max(f64::MIN_POSITIVE);
    for row in points.values.chunks_exact_mut(points.dimension) {
        let size = absolute_sum(row).max(usual);
        row.iter_mut().for_each(|value| *value /= size);
    }
    points
}
