//! Expectations as weighted sums over the same count of points in each cell, a batch at a time.

use ndarray::{Array1, ArrayView2};
use outward_runtime::check;

use super::design::Design;
use super::draw::{labelled_points, place};
use super::{CellLaw, LabelledPoints};
use crate::{Error, Result};

/// The most points and coordinates in a batch: few enough to keep a callback's work in the cache.
const BATCH_ROWS: usize = 1 << 15;
const BATCH_VALUES: usize = 1 << 18;
const MAX_NODES: usize = 1 << 31;

/// The integration points of a [`CellLaw`].
///
/// ```
/// use outward::{laws::CellLaw, reference::Reference};
/// let integration = CellLaw::whole(&Reference::new(99, 2)?).integration(64, None)?;
/// let squares = integration.expect(|batch| Ok(batch.points.mapv(|x| x * x)))?;
/// assert!((squares[0] - 1.0 / 6.0).abs() < 1e-4);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Integration {
    law: CellLaw,
    design: Design,
    per_cell: usize,
    /// The most points in a batch.
    rows: usize,
}

impl CellLaw {
    /// `per_cell` points in each cell of positive weight: fixed ones, or with a seed, stratified
    /// random ones whose estimates are unbiased.
    pub fn integration(&self, per_cell: usize, seed: Option<u64>) -> Result<Integration> {
        if per_cell == 0 {
            return Err(Error::invalid("n_integration_points", "must be at least 1, but is 0"));
        }
        let nodes = per_cell as u128 * self.cell_count() as u128;
        check::limit(
            "n_integration_points times the count of cells",
            nodes,
            MAX_NODES,
            "use fewer",
        )?;
        let dimension = self.reference.dimension();
        let design = Design::new(per_cell, dimension, seed);
        Ok(Integration {
            law: self.clone(),
            design,
            per_cell,
            rows: BATCH_ROWS.min(BATCH_VALUES / dimension),
        })
    }
}

impl Integration {
    /// The count of batches. Each holds whole cells, or a part of one cell.
    pub fn batch_count(&self) -> usize {
        self.law.cell_count().div_ceil(self.cells_per_batch()) * self.batches_per_cell()
    }

    /// The points of a batch below [`Self::batch_count`], cell by cell.
    pub fn points(&self, batch: usize) -> Result<LabelledPoints> {
        let cells = self.cells_in(batch);
        let skipped = batch % self.batches_per_cell() * self.rows;
        let each = self.rows.min(self.per_cell - skipped);
        let reference = &self.law.reference;
        labelled_points(reference, cells.len() * each, |row, point| {
            let label = self.law.cell(cells.start + row / each).0;
            place(reference, label, self.design.point(label, skipped + row % each), point)?;
            Ok(label)
        })
    }

    /// For each cell of a batch, the weight of each of its points.
    pub fn weights(&self, batch: usize) -> Vec<f64> {
        self.cells_in(batch).map(|index| self.law.cell(index).1 / self.per_cell as f64).collect()
    }

    /// The expectation of each column of `function`, which gives one row a point.
    pub fn expect(
        &self,
        mut function: impl FnMut(&LabelledPoints) -> Result<ndarray::Array2<f64>>,
    ) -> Result<Array1<f64>> {
        let mut total: Option<Array1<f64>> = None;
        for batch in 0..self.batch_count() {
            let points = self.points(batch)?;
            let values = function(&points)?;
            let shape = (points.labels.len(), total.as_ref().map_or(values.ncols(), Array1::len));
            if values.dim() != shape {
                let (expected, found) = (format!("{shape:?}"), format!("{:?}", values.dim()));
                return Err(Error::Shape { name: "the function's result", expected, found });
            }
            let sum = weighted_sum(values.view(), &self.weights(batch))?;
            total = Some(total.map_or_else(|| sum.clone(), |total| total + &sum));
        }
        Ok(total.unwrap_or_default())
    }

    fn cells_per_batch(&self) -> usize {
        (self.rows / self.per_cell).max(1)
    }

    fn batches_per_cell(&self) -> usize {
        self.per_cell.div_ceil(self.rows)
    }

    fn cells_in(&self, batch: usize) -> std::ops::Range<usize> {
        let first = (batch / self.batches_per_cell()).saturating_mul(self.cells_per_batch());
        first..self.law.cell_count().min(first.saturating_add(self.cells_per_batch()))
    }
}

/// Sums the rows of `values`, which come in equal consecutive groups with one weight a group.
/// NaN is an error.
///
/// ```
/// let values = ndarray::array![[1.0], [3.0], [5.0], [7.0]];
/// assert_eq!(outward::laws::weighted_sum(values.view(), &[0.5, 0.0])?[0], 2.0);
/// # Ok::<(), outward::Error>(())
/// ```
pub fn weighted_sum(values: ArrayView2<'_, f64>, weights: &[f64]) -> Result<Array1<f64>> {
    let (rows, columns) = values.dim();
    if rows == 0 || !rows.is_multiple_of(weights.len()) {
        return Err(Error::invalid("weights", format!("must divide the {rows} rows evenly")));
    }
    let each = rows / weights.len();
    let groups = values.axis_chunks_iter(ndarray::Axis(0), each).zip(weights);
    let mut total = Array1::zeros(columns);
    for (group, &weight) in groups {
        if columns < 8 || group.stride_of(ndarray::Axis(0)) == 1 {
            total
                .iter_mut()
                .zip(group.columns())
                .for_each(|(sum, column)| *sum += weight * column.sum());
        } else {
            group.rows().into_iter().for_each(|row| total.scaled_add(weight, &row));
        }
    }
    if total.iter().any(|sum| sum.is_nan()) {
        let cause =
            if values.iter().any(|v| v.is_nan()) { "NaN" } else { "both signs of infinity" };
        let reason = format!("returned {cause}; it must have a value wherever the law has mass");
        return Err(Error::invalid("the function", reason));
    }
    Ok(total)
}
