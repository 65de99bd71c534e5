//! Points within cells: one inverse distribution function a coordinate.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2};
use outward_runtime::check;
use outward_sampling::Cumulative;
use outward_sampling::hermite::{Closures, HermiteTable, Options};
use rand::Rng;

use super::CellLaw;
use super::design::{stream, uniform};
use crate::cache::cached;
use crate::reference::Reference;
use crate::reference::height::{Height, width};
use crate::reference::locate::norm;
use crate::{Error, Result, Transport, batch};

/// Reference points, one a row, each with the label of its cell.
#[derive(Clone, Debug)]
pub struct LabelledPoints {
    /// The points.
    pub points: Array2<f64>,
    /// The cell of each.
    pub labels: Vec<u32>,
}

impl CellLaw {
    /// Independent draws: a cell by its weight, then a point within it.
    ///
    /// ```
    /// use outward::{laws::CellLaw, reference::Reference};
    /// use rand::SeedableRng;
    /// let law = CellLaw::new(&Reference::new(99, 3)?, Some(&[7]), None)?;
    /// let draws = law.sample(5, &mut rand_pcg::Pcg64::seed_from_u64(1))?;
    /// assert_eq!(law.reference().locate(draws.points.view())?, [Some(7); 5]);
    /// # Ok::<(), outward::Error>(())
    /// ```
    pub fn sample(&self, size: usize, rng: &mut impl Rng) -> Result<LabelledPoints> {
        let seed = rng.next_u64();
        let cumulative = self.support.as_ref().map(|support| {
            cached(&support.cumulative, || Ok(Cumulative::from_weights(support.weights.clone())?.0))
        });
        let cumulative = cumulative.transpose()?;
        let count = self.cell_count();
        labelled_points(&self.reference, size, |row, point| {
            let mut rng = stream(seed, row as u64);
            let pick = uniform(&mut rng);
            let index = match cumulative {
                Some(cumulative) => cumulative.find(pick),
                None => (pick * count as f64) as usize,
            };
            let label = self.cell(index.min(count - 1)).0;
            place(&self.reference, label, || uniform(&mut rng), point)?;
            Ok(label)
        })
    }
}

/// Confirms that each source-space point is in the closed cell of its label, as the images of a
/// calibrated map must be. The error names the first cell that is left.
///
/// ```
/// use ndarray::array;
/// use outward::{Target, laws::check_cells};
/// let transport = outward::fit(array![[1.0], [2.0]].view(), Target::Default)?;
/// assert!(check_cells(&transport, array![[0.5], [2.0]].view(), &[0, 2]).is_ok());
/// assert!(check_cells(&transport, array![[2.5]].view(), &[1]).is_err());
/// # Ok::<(), outward::Error>(())
/// ```
pub fn check_cells(
    transport: &Transport,
    points: ArrayView2<'_, f64>,
    labels: &[u32],
) -> Result<()> {
    let (potential, dimension) = (transport.potential(), transport.dimension());
    let points = check::points("the map's result", &points, dimension)?;
    check_labels(labels, points.len() / dimension, transport.n())?;
    let rows = batch::rows_per_piece(potential.nanoseconds_per_query());
    batch::for_each(points.chunks(rows * dimension).zip(labels.chunks(rows)), |(points, labels)| {
        let mut stray = None;
        potential.for_each_optimal(points, |row, optimal| {
            if !optimal.contains(&labels[row]) && stray.is_none_or(|(first, _)| row < first) {
                stray = Some((row, optimal[0]));
            }
        });
        stray.map_or(Ok(()), |(row, found)| {
            let (label, point) = (labels[row], &points[row * dimension..][..dimension]);
            let reason = format!(
                "leaves cell {label}: it sends a point of that cell to {point:?}, in cell {found}, \
                 which would break calibration; keep each image within halfspaces(label)"
            );
            Err(Error::invalid("the map", reason))
        })
    })
}

/// Refuses anything but one label from 0 to `n` for each of `rows`.
pub(super) fn check_labels(labels: &[u32], rows: usize, n: usize) -> Result<()> {
    if labels.len() != rows || labels.iter().max().is_some_and(|&label| label as usize > n) {
        return Err(Error::invalid("labels", format!("must be {rows} numbers from 0 to {n}")));
    }
    Ok(())
}

/// Collects `rows` points, which `fill(row, point)` writes as it returns their label.
pub(super) fn labelled_points(
    reference: &Reference,
    rows: usize,
    fill: impl Fn(usize, &mut [f64]) -> Result<usize> + Sync,
) -> Result<LabelledPoints> {
    let dimension = reference.dimension();
    check::output_size(rows, dimension)?;
    let (mut points, mut labels) = (Array2::zeros((rows, dimension)), vec![0; rows]);
    let values = points.as_slice_mut().expect("a new array is row-major");
    let step = batch::rows_per_piece(25.0 * dimension as f64);
    let pieces = values.chunks_mut(step * dimension).zip(labels.chunks_mut(step)).enumerate();
    batch::for_each(pieces, |(piece, (points, labels))| {
        for (row, (point, label)) in points.chunks_exact_mut(dimension).zip(labels).enumerate() {
            *label = fill(piece * step + row, point)? as u32;
        }
        Ok(())
    })?;
    Ok(LabelledPoints { points, labels })
}

/// Writes the point of a cell that independent uniforms pick. The first sets the radius.
#[inline]
pub(crate) fn place(
    reference: &Reference,
    label: usize,
    mut uniform: impl FnMut() -> f64,
    point: &mut [f64],
) -> Result<()> {
    let shell = reference.shell_of(label);
    let mut scale = reference.radius(shell.first as f64 + uniform() * shell.count as f64);
    let mut column = 0;
    for (split, piece) in shell.split.path(label - shell.first) {
        let [cosine, sine] = if split.dimension == 2 {
            piece.angle.along(uniform())
        } else {
            let share = (piece.first as f64 + uniform() * piece.count as f64) / split.cells as f64;
            let [lower, upper] = piece.angle.heights();
            let height = height_table(split.dimension)?.ppf(share).max(lower).min(upper);
            [height, width(height)]
        };
        point[column] = scale * cosine;
        (column, scale) = (column + 1, scale * sine);
    }
    match &mut point[column..] {
        [last] => *last = scale,
        // Normal coordinates cover a whole sphere with one table, whatever its dimension.
        sphere => {
            let normal = normal_table()?;
            sphere.fill_with(|| normal.ppf(uniform()));
            if sphere.iter().all(|&value| value == 0.0) {
                sphere[0] = 1.0;
            }
            let factor = scale / norm(sphere);
            sphere.iter_mut().for_each(|value| *value *= factor);
        }
    }
    Ok(())
}

fn height_table(dimension: usize) -> Result<&'static HermiteTable> {
    static TABLES: [OnceLock<HermiteTable>; check::MAX_DIMENSION + 1] =
        [const { OnceLock::new() }; _];
    cached(&TABLES[dimension], || {
        let height = Height::new(dimension);
        table(|t| height.cdf(t), |t| height.density(t), 1.0)
    })
}

fn normal_table() -> Result<&'static HermiteTable> {
    static TABLE: OnceLock<HermiteTable> = OnceLock::new();
    let cdf = |x: f64| 0.5 * libm::erfc(-x * FRAC_1_SQRT_2);
    cached(&TABLE, || table(cdf, |x| libm::exp(-0.5 * x * x) / TAU.sqrt(), 8.5))
}

fn table(cdf: impl Fn(f64) -> f64, pdf: impl Fn(f64) -> f64, reach: f64) -> Result<HermiteTable> {
    let options =
        Options { domain: (-reach, reach), order: 3, u_resolution: 1e-11, ..Default::default() };
    HermiteTable::new(Closures::new(cdf).pdf(pdf), &options)
}
