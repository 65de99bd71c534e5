//! The location and scale of a row's error, as a blend of simple learners.
//!
//! Every blend is chosen on predictions for rows that the learner did not see, against a small
//! charge for each weight. A learner that finds nothing gets no weight and is dropped.

use ndarray::{Array2, ArrayView2, Axis, s};
use rand::Rng;

use super::blend::blend;
use super::forest::Forest;
use super::network::Networks;
use super::ridge::Ridge;
use crate::Result;

/// Errors are clipped at this many scales before a learner that averages them sees them.
const FARTHEST: f64 = 6.0;
/// Added to a forest's scale, in typical errors, since it is zero where outcomes repeat.
const LEAST_SCALE: f64 = 0.02;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Local {
    networks: Option<Networks>,
    ridge: Option<Ridge>,
    location_forest: Option<Forest>,
    /// For the networks, the ridge and the forest, a weight for each output.
    location_weights: Array2<f64>,
    scale_forest: Option<Forest>,
    /// For the networks and the forest, a weight on each output's log scale; then an offset.
    scale_weights: Array2<f64>,
}

impl Local {
    /// The model, with the locations and scales that it gives each row without having seen it.
    pub fn fit(
        inputs: ArrayView2<f32>,
        errors: ArrayView2<f64>,
        rng: &mut impl Rng,
    ) -> Result<(Self, Array2<f64>, Array2<f64>)> {
        let (rows, dimension) = errors.dim();
        let (networks, guesses) = Networks::fit(inputs, errors, rng)?;
        let (network_locations, network_logs) = guesses.view().split_at(Axis(1), dimension);
        // The networks' scales, tempered, decide how far each row is trusted by the others.
        let rough = network_logs.mapv(|log| libm::exp(0.7 * log));
        let clipped =
            ((&errors - &network_locations) / &rough).mapv(clip) * &rough + network_locations;
        let weights =
            network_logs.map_axis(Axis(1), |logs| libm::exp(-logs.sum() / dimension as f64));
        let (ridge, ridge_locations) = Ridge::fit(inputs, clipped.view(), weights.view());
        let (location_forest, forest_locations) =
            Forest::fit(inputs, clipped.view(), weights.view(), rng)?;

        let members = [network_locations, ridge_locations.view(), forest_locations.view()];
        let location_weights = blend(&members, |output, locations| {
            let rows = locations.iter().zip(errors.column(output)).zip(rough.column(output));
            log_spread(rows.map(|((location, error), scale)| (error - location) / scale))
        })?;
        let locations = weighted_sum(&members.map(Some), &location_weights, rows);

        let sizes = (&errors - &locations).mapv(f64::abs);
        let clipped = (&sizes / &rough).mapv(clip) * &rough;
        let (scale_forest, forest_sizes) =
            Forest::fit(inputs, clipped.view(), weights.view(), rng)?;
        let forest_logs = forest_sizes.mapv(log_scale);
        let members = [network_logs, forest_logs.view()];
        let mut scale_weights = blend(&members, |output, logs| {
            let rows = logs.iter().zip(sizes.column(output));
            logs.mean().unwrap_or(0.0) + log_spread(rows.map(|(log, size)| size * (-log).exp()))
        })?;
        let logs = weighted_sum(&members.map(Some), &scale_weights, rows);
        let standard = &sizes / &logs.mapv(libm::exp);
        let offsets = standard.map_axis(Axis(0), |sizes| log_spread(sizes.iter().copied()));
        scale_weights.push_row(offsets.view()).expect("an offset an output");
        let scales = (logs + offsets).mapv(libm::exp);

        let used = |weights: &Array2<f64>, member| weights.row(member).iter().any(|&w| w != 0.0);
        let local = Self {
            networks: (used(&location_weights, 0) || used(&scale_weights, 0)).then_some(networks),
            ridge: used(&location_weights, 1).then_some(ridge),
            location_forest: used(&location_weights, 2).then_some(location_forest),
            scale_forest: used(&scale_weights, 1).then_some(scale_forest),
            location_weights,
            scale_weights,
        };
        Ok((local, locations, scales))
    }

    /// The location and the scale of each row's errors.
    pub fn predict(&self, inputs: ArrayView2<f32>) -> (Array2<f64>, Array2<f64>) {
        let (rows, dimension) = (inputs.nrows(), self.location_weights.ncols());
        let widen = |values: Array2<f32>| values.mapv(f64::from);
        let guesses = self.networks.as_ref().map(|networks| widen(networks.predict(inputs)));
        let (network_locations, network_logs) =
            guesses.as_ref().map(|guesses| guesses.view().split_at(Axis(1), dimension)).unzip();
        let ridge = self.ridge.as_ref().map(|ridge| widen(ridge.predict(inputs)));
        let forest = self.location_forest.as_ref().map(|forest| widen(forest.predict(inputs)));
        let members = [
            network_locations,
            ridge.as_ref().map(ArrayView2::from),
            forest.as_ref().map(ArrayView2::from),
        ];
        let locations = weighted_sum(&members, &self.location_weights, rows);
        let forest =
            self.scale_forest.as_ref().map(|forest| widen(forest.predict(inputs)).mapv(log_scale));
        let members = [network_logs, forest.as_ref().map(ArrayView2::from)];
        let logs = weighted_sum(&members, &self.scale_weights, rows) + self.scale_weights.row(2);
        (locations, logs.mapv(|log| libm::exp(log.clamp(-30.0, 30.0))))
    }

    pub fn moves_location(&self) -> bool {
        self.location_weights.iter().any(|&weight| weight != 0.0)
    }

    pub fn moves_scale(&self) -> bool {
        self.scale_weights.slice(s![..2, ..]).iter().any(|&weight| weight != 0.0)
    }

    pub fn fits(&self, inputs: usize, dimension: usize) -> bool {
        let mut forests = self.location_forest.iter().chain(&self.scale_forest);
        self.location_weights.dim() == (3, dimension)
            && self.scale_weights.dim() == (3, dimension)
            && self.networks.iter().all(|networks| networks.fits(inputs, dimension))
            && self.ridge.iter().all(|ridge| ridge.fits(inputs, dimension))
            && forests.all(|forest| forest.fits(inputs, dimension))
    }
}

fn clip(error: f64) -> f64 {
    error.clamp(-FARTHEST, FARTHEST)
}

fn log_scale(size: f64) -> f64 {
    libm::log(size.max(0.0) + LEAST_SCALE)
}

/// The log of a typical size of the errors, between their mean and their root mean square: like
/// a region's radius, it heeds the tails without being ruled by them.
fn log_spread(errors: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = errors.len() as f64;
    // Past ten scales the power falls from 1.5 to 0.5.
    let sum: f64 = errors.map(f64::abs).map(|size| size.min(10.0) * size.sqrt()).sum();
    libm::log(sum / count + 1e-6) / 1.5
}

fn weighted_sum(
    members: &[Option<ArrayView2<f64>>],
    weights: &Array2<f64>,
    rows: usize,
) -> Array2<f64> {
    let mut sum = Array2::zeros((rows, weights.ncols()));
    for (member, weights) in members.iter().zip(weights.outer_iter()) {
        if let Some(member) = member {
            sum += &(member * &weights);
        }
    }
    sum
}
