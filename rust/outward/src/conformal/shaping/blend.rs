//! The weights with which learners' predictions are added up.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use outward_runtime::batch;

use crate::Result;

/// The log likelihood that a weight of one must earn.
const CHARGE: f64 = 4.0;
/// The same for the squared distance of one output's weights from the common ones.
const APART: f64 = 20.0;
/// The same for a whole blend. Noise alone earns a little, as a network stops at its fold's best.
const ENTRY: f64 = 7.0;

/// Weights, a member a row and an output a column, that bring `loss(output, blend)` low. The loss
/// is a mean over rows on the scale of a log likelihood. One set of weights is found for all
/// outputs, and each output then departs from it at a charge.
pub(super) fn blend(
    members: &[ArrayView2<f64>],
    loss: impl Fn(usize, ArrayView1<f64>) -> f64 + Sync,
) -> Result<Array2<f64>> {
    let (count, (rows, dimension)) = (members.len(), members[0].dim());
    let by_output = |output| {
        Array2::from_shape_fn((count, rows), |(member, row)| members[member][[row, output]])
    };
    let columns: Vec<Array2<f64>> = (0..dimension).map(by_output).collect();
    let cost = |output: usize, weights: &Array1<f64>| {
        let mut sum = Array1::zeros(rows);
        for (&weight, member) in weights.iter().zip(columns[output].outer_iter()) {
            sum.scaled_add(weight, &member);
        }
        rows as f64 * loss(output, sum.view())
    };
    let total = |weights: &Array1<f64>| -> Result<f64> {
        Ok(batch::map(dimension, |output| Ok(cost(output, weights)))?.iter().sum())
    };
    let none = Array1::zeros(count);
    let shared = descend(none.clone(), |weights| Ok(total(weights)? + CHARGE * weights.sum()))?;
    let own = batch::map(dimension, |output| {
        descend(shared.clone(), |weights| {
            let charge = CHARGE * weights.sum() + APART * (weights - &shared).pow2().sum();
            Ok(cost(output, weights) + charge)
        })
    })?;
    let reached: f64 = own.iter().enumerate().map(|(output, weights)| cost(output, weights)).sum();
    let kept = f64::from(reached + ENTRY < total(&none)?);
    Ok(Array2::from_shape_fn((count, dimension), |(member, output)| kept * own[output][member]))
}

/// A pattern search over weights from 0 to 1.5, which also trades one weight against another
/// since the members are alike.
fn descend(
    mut weights: Array1<f64>,
    cost: impl Fn(&Array1<f64>) -> Result<f64>,
) -> Result<Array1<f64>> {
    let count = weights.len();
    let mut least = cost(&weights)?;
    for step in [0.25, 0.0625] {
        let mut improved = true;
        while std::mem::take(&mut improved) {
            // The index `count` stands for no weight.
            for (up, down) in (0..=count).flat_map(|up| (0..=count).map(move |down| (up, down))) {
                let moved = |at| weights[at] + step * (f64::from(at == up) - f64::from(at == down));
                let trial = Array1::from_shape_fn(count, moved);
                if up != down && trial.iter().all(|weight| (0.0..=1.5).contains(weight)) {
                    let value = cost(&trial)?;
                    if value < least {
                        (weights, least, improved) = (trial, value, true);
                    }
                }
            }
        }
    }
    Ok(weights)
}
