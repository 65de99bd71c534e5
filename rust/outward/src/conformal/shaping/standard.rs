//! Columns freed of their units, so that what is learned from them is free of units too.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use outward_runtime::batch;

use crate::Result;
use crate::conformal::frames::to_grid;

/// The learners see at most this many input columns.
const MOST_INPUTS: usize = 96;
/// A constant column's spread, as a share of its size.
const CONSTANT_SPREAD: f64 = 1e-6;

/// Rounds to a grid far finer than any signal and far coarser than rounding errors. Trees and
/// networks amplify the last bit; on the grid, a change of unit gives them the very same numbers.
pub(super) fn snap(value: f64) -> f64 {
    to_grid(value.clamp(-1e6, 1e6), 1.0 / 65536.0)
}

fn quantile(values: &mut [f64], level: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * level).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// A column's median, and a mean distance from it on which far rows have bounded influence.
/// The distance is zero only for a constant column.
fn center_and_spread(column: ArrayView1<f64>) -> (f64, f64) {
    let mut values = column.to_vec();
    let median = quantile(&mut values, 0.5);
    values.retain(|&value| value != median);
    if values.is_empty() {
        return (median, 0.0);
    }
    values.iter_mut().for_each(|value| *value = (*value - median).abs());
    let cap = 3.0 * quantile(&mut values, 0.9);
    let count = column.len() as f64;
    // Dividing by the geometric mean of the two counts keeps a rare indicator within bounds.
    let divisor = (count * values.len() as f64).sqrt();
    (median, values.iter().map(|value| value.min(cap) / divisor).sum())
}

/// The centre and unit of each column of errors. Constant errors take their unit from the size
/// of the outcomes, and errors that differ only by the outcomes' rounding count as constant.
pub(super) fn error_units(
    errors: ArrayView2<f64>,
    outcomes: ArrayView2<f64>,
) -> (Array1<f64>, Array1<f64>) {
    let columns = errors.columns().into_iter().zip(outcomes.columns());
    let (centers, units): (Vec<f64>, Vec<f64>) = columns
        .map(|(errors, outcomes)| {
            let (center, spread) = center_and_spread(errors);
            let (middle, width) = center_and_spread(outcomes);
            let size = center.abs() + middle.abs() + width;
            let unit =
                if spread > 4.0 * f64::EPSILON * size { spread } else { CONSTANT_SPREAD * size };
            (center, if unit > 0.0 { unit } else { CONSTANT_SPREAD })
        })
        .unzip();
    (centers.into(), units.into())
}

/// One column that the learners read.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Input {
    /// Its place among the predictions followed by the features.
    pub column: usize,
    center: f64,
    spread: f64,
    /// The range seen in fitting, in spreads; nothing is extrapolated beyond it.
    range: (f64, f64),
}

impl Input {
    fn fit(column: usize, values: ArrayView1<f64>) -> Option<Self> {
        const FARTHEST: f64 = 12.0;
        let (center, spread) = center_and_spread(values);
        let range = values.iter().fold((0.0f64, 0.0f64), |(low, high), value| {
            let value = (value - center) / spread;
            (low.min(value).max(-FARTHEST), high.max(value).min(FARTHEST))
        });
        let varies = spread.is_finite() && spread > 4.0 * f64::EPSILON * center.abs();
        varies.then_some(Self { column, center, spread, range })
    }

    fn read(&self, value: f64) -> f32 {
        snap(((value - self.center) / self.spread).max(self.range.0).min(self.range.1)) as f32
    }
}

/// The predictions and the features of some rows, read as one table.
#[derive(Clone, Copy)]
pub(super) struct Known<'a> {
    pub predictions: ArrayView2<'a, f64>,
    pub features: ArrayView2<'a, f64>,
}

impl Known<'_> {
    fn column(&self, column: usize) -> ArrayView1<'_, f64> {
        match column.checked_sub(self.predictions.ncols()) {
            Some(feature) => self.features.column(feature),
            None => self.predictions.column(column),
        }
    }

    pub(super) fn slice(&self, rows: std::ops::Range<usize>) -> Known<'_> {
        Known {
            predictions: self.predictions.slice_axis(Axis(0), rows.clone().into()),
            features: self.features.slice_axis(Axis(0), rows.into()),
        }
    }

    pub(super) fn read(&self, inputs: &[Input]) -> Array2<f32> {
        let mut table = Array2::zeros((self.predictions.nrows(), inputs.len()));
        for (input, mut column) in inputs.iter().zip(table.columns_mut()) {
            column
                .zip_mut_with(&self.column(input.column), |cell, &value| *cell = input.read(value));
        }
        table
    }

    /// The columns that vary. Of too many, the predictions and the features most correlated with
    /// an error or its size are kept.
    pub(super) fn choose_inputs(&self, errors: ArrayView2<f64>) -> Result<Vec<Input>> {
        let count = self.predictions.ncols() + self.features.ncols();
        let inputs = batch::map(count, |column| Ok(Input::fit(column, self.column(column))))?;
        let inputs: Vec<Input> = inputs.into_iter().flatten().collect();
        if inputs.len() <= MOST_INPUTS {
            return Ok(inputs);
        }
        let clipped = errors.mapv(|error| error.clamp(-4.0, 4.0));
        let mut targets = ndarray::concatenate![Axis(1), clipped, clipped.mapv(f64::abs)];
        for mut target in targets.columns_mut() {
            let (mean, deviation) = (target.mean().unwrap_or(0.0), target.std(0.0));
            target.mapv_inplace(|value| (value - mean) / deviation.max(f64::MIN_POSITIVE));
        }
        let mut rated = batch::map(inputs.len(), |place| {
            let input = &inputs[place];
            let values = self.column(input.column).mapv(|value| f64::from(input.read(value)));
            let strength = values.dot(&targets).fold(0.0f64, |most, sum| most.max(sum.abs()));
            let is_prediction = input.column < self.predictions.ncols().min(MOST_INPUTS / 2);
            Ok((if is_prediction { f64::INFINITY } else { strength / values.std(0.0) }, input))
        })?;
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(rated[..MOST_INPUTS].iter().map(|(_, input)| (*input).clone()).collect())
    }
}
