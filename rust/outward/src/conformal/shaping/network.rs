//! Small networks for the location and log scale of each error, one for each fold of the rows.
//!
//! They find the smooth and oblique structure that trees need many more rows for. Each stops on
//! its own fold, predicts that fold, and the average of all of them predicts new rows.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use outward_runtime::batch;
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::Result;
use crate::conformal::frames::take_rows;

/// Log scales stay above this, so that repeated outcomes cannot draw them down for ever.
const LEAST_LOG_SCALE: f32 = -4.0;
const FOLDS: usize = 8;
const HIDDEN: usize = 32;
const RATE: f32 = 0.01;
const DECAY: f32 = 0.3;
/// A pull to zero on the first layer, which switches off inputs that carry nothing.
const LASSO: f32 = 0.05;
/// The share of each step in the running average of the weights.
const MEMORY: f32 = 0.02;
const STEPS_PER_CHECK: usize = 25;
/// Training ends after this many checks without progress.
const PATIENCE: usize = 8;

/// Weights, an input a row, with the biases last.
type Layer = Array2<f32>;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Networks(Vec<[Layer; 3]>);

impl Networks {
    /// The networks, and each row's prediction by the one that was not trained on it: the
    /// locations, then the log scales. The rows must be in random order.
    pub fn fit(
        inputs: ArrayView2<f32>,
        errors: ArrayView2<f64>,
        rng: &mut impl Rng,
    ) -> Result<(Self, Array2<f64>)> {
        let (inputs, errors) = (squash(inputs), errors.mapv(|error| error as f32));
        let seeds: Vec<u64> = (0..FOLDS).map(|_| rng.random()).collect();
        let rows = inputs.nrows();
        let fits = batch::map(FOLDS, |fold| {
            let unseen = fold * rows / FOLDS..(fold + 1) * rows / FOLDS;
            let mut rng = Pcg64Mcg::seed_from_u64(seeds[fold]);
            let layers = train(inputs.view(), errors.view(), unseen.clone(), &mut rng)?;
            let [.., held_out] = forward(&layers, inputs.slice(s![unseen, ..]));
            Ok((layers, held_out))
        })?;
        let parts: Vec<_> = fits.iter().map(|fit| fit.1.view()).collect();
        let held_out = ndarray::concatenate(Axis(0), &parts).expect("equal widths");
        let held_out = floor_scales(held_out).mapv(f64::from);
        Ok((Self(fits.into_iter().map(|fit| fit.0).collect()), held_out))
    }

    pub fn predict(&self, inputs: ArrayView2<f32>) -> Array2<f32> {
        let inputs = squash(inputs);
        let each = self.0.iter().map(|layers| {
            let [.., outputs] = forward(layers, inputs.view());
            floor_scales(outputs)
        });
        each.reduce(|sum, outputs| sum + outputs).expect("there is a network") / self.0.len() as f32
    }

    pub fn fits(&self, inputs: usize, dimension: usize) -> bool {
        let chained = |layers: &[Layer; 3]| {
            let next = |width, layer: &Layer| (layer.nrows() == width + 1).then(|| layer.ncols());
            layers.iter().try_fold(inputs, next) == Some(2 * dimension)
        };
        !self.0.is_empty() && self.0.iter().all(chained)
    }
}

/// Draws far inputs in, and leaves the usual ones nearly as they are.
fn squash(inputs: ArrayView2<f32>) -> Array2<f32> {
    inputs.mapv(|input| 0.5 * input / (1.0 + 0.1 * input * input).sqrt())
}

fn floor_scales(mut outputs: Array2<f32>) -> Array2<f32> {
    let dimension = outputs.ncols() / 2;
    outputs.slice_mut(s![.., dimension..]).mapv_inplace(|log| log.max(LEAST_LOG_SCALE));
    outputs
}

/// The values after each layer.
fn forward(layers: &[Layer; 3], inputs: ArrayView2<f32>) -> [Array2<f32>; 3] {
    let apply = |layer: &Layer, inputs: ArrayView2<f32>, least: f32| {
        let mut sums = Array2::zeros((inputs.nrows(), layer.ncols()));
        general_mat_mul(1.0, &inputs, &layer.slice(s![..-1, ..]), 0.0, &mut sums);
        let biases = layer.row(layer.nrows() - 1).to_slice().expect("standard layout");
        for sums in
            sums.as_slice_mut().expect("standard layout").chunks_exact_mut(biases.len().max(1))
        {
            sums.iter_mut().zip(biases).for_each(|(sum, bias)| *sum = (*sum + bias).max(least));
        }
        sums
    };
    let first = apply(&layers[0], inputs, 0.0);
    let second = apply(&layers[1], first.view(), 0.0);
    let outputs = apply(&layers[2], second.view(), f32::NEG_INFINITY);
    [first, second, outputs]
}

/// The negative log likelihood under hyperbolic laws, which are Gaussian near the centre and
/// exponential in the tails. Replaces `outputs` by its gradient.
fn loss(outputs: &mut Array2<f32>, errors: ArrayView2<f32>) -> f32 {
    const FARTHEST: f32 = 12.0;
    let (dimension, mut total) = (errors.ncols(), 0.0);
    let outputs = outputs.as_slice_mut().expect("standard layout").chunks_exact_mut(2 * dimension);
    for (outputs, errors) in outputs.zip(errors.outer_iter()) {
        let (locations, logs) = outputs.split_at_mut(dimension);
        for ((location, log), error) in locations.iter_mut().zip(logs).zip(errors) {
            let floored = log.max(LEAST_LOG_SCALE);
            let precision = libm::expf(-floored);
            let miss = (error - *location) * precision;
            let length = (1.0 + miss * miss).sqrt();
            // Past this length the loss grows like a logarithm, so no row can dominate.
            let (cost, slope) = if length < FARTHEST {
                (length, 1.0 / length)
            } else {
                (FARTHEST * (1.0 + libm::logf(length / FARTHEST)), FARTHEST / (length * length))
            };
            total += 2.0 * cost + floored;
            *location = -2.0 * slope * miss * precision;
            let pull = 1.0 - 2.0 * slope * miss * miss;
            *log = if *log < LEAST_LOG_SCALE { pull.min(0.0) } else { pull };
        }
    }
    total
}

fn gradients(
    layers: &[Layer; 3],
    inputs: ArrayView2<f32>,
    errors: ArrayView2<f32>,
    gradients: &mut [Layer; 3],
) {
    let [first, second, mut blame] = forward(layers, inputs);
    loss(&mut blame, errors);
    for (level, below) in [inputs, first.view(), second.view()].into_iter().enumerate().rev() {
        let (mut weights, mut biases) =
            gradients[level].view_mut().split_at(Axis(0), below.ncols());
        general_mat_mul(1.0, &below.t(), &blame, 0.0, &mut weights);
        biases.assign(&blame.sum_axis(Axis(0)));
        if level > 0 {
            let mut passed = Array2::zeros(below.dim());
            general_mat_mul(1.0, &blame, &layers[level].slice(s![..-1, ..]).t(), 0.0, &mut passed);
            passed.zip_mut_with(&below, |blame, &value| {
                *blame = if value > 0.0 { *blame } else { 0.0 }
            });
            blame = passed;
        }
    }
}

/// AdamW on the rows outside `unseen`; gives the running average of the weights that did best on
/// the rows inside.
fn train(
    inputs: ArrayView2<f32>,
    errors: ArrayView2<f32>,
    unseen: std::ops::Range<usize>,
    rng: &mut impl Rng,
) -> Result<[Layer; 3]> {
    // The last layer starts at zero: the first guess is that no row differs from another.
    let shapes =
        [(inputs.ncols(), HIDDEN, 1.0), (HIDDEN, HIDDEN, 1.7), (HIDDEN, 2 * errors.ncols(), 0.0)];
    let mut layers = shapes.map(|(below, above, gain)| {
        let reach = gain / (below as f32).sqrt();
        Layer::from_shape_simple_fn((below + 1, above), || reach * rng.random_range(-1.0f32..1.0))
    });
    let zeros = layers.each_ref().map(|layer| Layer::zeros(layer.dim()));
    let (mut slopes, mut means, mut squares) = (zeros.clone(), zeros.clone(), zeros);
    let (mut average, mut best, mut least, mut best_check) =
        (layers.clone(), layers.clone(), f32::INFINITY, 0);
    let seen = inputs.nrows() - unseen.len();
    let mut picks = vec![0; (seen / 32).clamp(64, 256)];
    let mut forgotten = 1.0;
    for check in 0..(seen / 25).clamp(50, 200) {
        batch::checkpoint()?;
        let [.., mut outputs] = forward(&average, inputs.slice(s![unseen.clone(), ..]));
        let held_out = loss(&mut outputs, errors.slice(s![unseen.clone(), ..]));
        if held_out < least {
            (least, best_check) = (held_out, check);
            best.clone_from(&average);
        } else if check >= best_check + PATIENCE {
            break;
        }
        for step in 0..STEPS_PER_CHECK {
            picks.fill_with(|| (unseen.end + rng.random_range(0..seen)) % inputs.nrows());
            gradients(
                &layers,
                take_rows(inputs, &picks).view(),
                take_rows(errors, &picks).view(),
                &mut slopes,
            );
            forgotten *= 0.99;
            let pace = RATE * (1.0f32 - forgotten).sqrt();
            let memory = MEMORY.max(4.0 / (4 + check * STEPS_PER_CHECK + step) as f32);
            for level in 0..3 {
                let lasso = if level == 0 { LASSO * RATE } else { 0.0 };
                Zip::from(&mut layers[level])
                    .and(&slopes[level])
                    .and(&mut means[level])
                    .and(&mut squares[level])
                    .and(&mut average[level])
                    .for_each(|weight, &slope, mean, square, average| {
                        // The small terms keep a dead unit's numbers from turning subnormal.
                        *mean += 0.1 * (slope + 1e-15 - *mean);
                        *square += 0.01 * (slope * slope + 1e-6 - *square);
                        *weight -= pace * *mean / square.sqrt() + RATE * DECAY * *weight;
                        *weight -= weight.min(lasso).max(-lasso);
                        *average += memory * (*weight + 1e-15 - *average);
                    });
            }
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_differences_of_the_loss() {
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        let mut random = |shape: (usize, usize)| {
            Layer::from_shape_simple_fn(shape, || rng.random_range(-0.7..0.7))
        };
        let (inputs, errors) = (random((5, 3)), random((5, 2)) * 4.0);
        let layers = [(4, 6), (7, 6), (7, 4)].map(&mut random);
        let mut slopes = layers.clone();
        gradients(&layers, inputs.view(), errors.view(), &mut slopes);
        for (level, slopes) in slopes.iter().enumerate() {
            for (at, slope) in slopes.indexed_iter() {
                let [down, up] = [-1e-3, 1e-3].map(|step| {
                    let mut moved = layers.clone();
                    moved[level][at] += step;
                    loss(&mut forward(&moved, inputs.view())[2], errors.view())
                });
                assert!(((up - down) / 2e-3 - slope).abs() < 0.02 * (1.0 + slope.abs()));
            }
        }
    }
}
