//! What is learned about a model's errors before any is ranked.
//!
//! A row's error is `location + scale * (factor z)`. The three may depend on the row's features
//! and predictions, and `z`, the *shaped error*, has about the same base density in every row.

mod blend;
mod correlation;
mod forest;
mod local;
mod model;
mod network;
mod ridge;
mod standard;

use std::collections::BTreeMap;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, CowArray, Ix2};
use rand::Rng;
use rand::seq::SliceRandom;

use self::model::Model;
use self::standard::Known;
use super::frames::{Frames, take_rows};
use super::{Learn, Rows};
use crate::mixture::Mixture;
use crate::{Error, Result};

/// No more rows than this are learned from.
pub(super) const MOST_ROWS: usize = 20_000;
/// The largest groups are inputs to the learners, as features are.
const MOST_MARKED_GROUPS: usize = 32;

/// A learned map from a row's outcome to its shaped error, held as plain arrays.
///
/// [`Predictor::calibrate`](super::Predictor::calibrate) learns one from rows that it sets aside.
/// Learn it from other rows, such as out-of-fold errors in training, to rank all the calibration
/// rows.
///
/// ```
/// use ndarray::Array2;
/// use outward::conformal::{Learn, Options, Predictor, Rows, Shaping};
/// use rand::{RngExt, SeedableRng};
/// let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
/// let zeros = Array2::zeros((99, 2));
/// let [earlier, outcomes] = [(); 2].map(|()| zeros.mapv(|_: f64| rng.random::<f64>()));
/// let rows = Rows::new(zeros.view());
/// let shaping = Shaping::fit(rows, earlier.view(), Learn::ByRow, &mut rng)?;
/// let options = Options { shaping: Some(shaping), ..Options::default() };
/// let predictor = Predictor::calibrate(rows, outcomes.view(), &options, &mut rng)?;
/// assert_eq!(predictor.ranked(), [99]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredShaping", into = "StoredShaping"))]
pub struct Shaping(Arc<StoredShaping>);

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct StoredShaping {
    model: Model,
    /// The groups whose indicators follow the features.
    marked_groups: Vec<u32>,
    takes_spreads: bool,
    rows: usize,
}

/// What a [`Shaping`] found in its rows; see [`Predictor::shaping`](super::Predictor::shaping).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Learned {
    /// The number of rows learned from.
    pub rows: usize,
    /// Whether the centre of the error depends on the row.
    pub location: bool,
    /// Whether its scale does.
    pub scale: bool,
    /// Whether its correlation does.
    pub correlation: bool,
    /// The number of components in the base density.
    pub components: usize,
}

impl Shaping {
    /// Learns from rows that will not be ranked. With few rows, less is learned.
    pub fn fit(
        rows: Rows,
        outcomes: ArrayView2<f64>,
        learn: Learn,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        rows.check_with(outcomes)?;
        rows.frames()?;
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.shuffle(rng);
        order.truncate(MOST_ROWS);
        Self::fit_rows(rows, outcomes, &order, learn, rng)
    }

    /// Learns from the `chosen` among checked rows, which are in random order.
    pub(super) fn fit_rows(
        rows: Rows,
        outcomes: ArrayView2<f64>,
        chosen: &[usize],
        learn: Learn,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let mut outcomes = take_rows(outcomes, chosen);
        rows.with_subset(chosen, |rows| {
            let marked_groups = largest_groups(rows.groups.unwrap_or_default());
            let features = features_with_groups(&rows, &marked_groups);
            let takes_spreads = rows.spreads.is_some();
            let mut predictions = rows.predictions.to_owned();
            if takes_spreads {
                outcomes = rows.frames()?.shape_each(outcomes.view());
                predictions.fill(0.0);
            }
            let known = Known { predictions: predictions.view(), features: features.view() };
            let by_row = learn == Learn::ByRow && !takes_spreads;
            let model = Model::fit(known, outcomes.view(), by_row, rng)?;
            Ok(Self(Arc::new(StoredShaping {
                model,
                marked_groups,
                takes_spreads,
                rows: chosen.len(),
            })))
        })
    }

    /// Only frees the errors of their units, for when no row can be set aside. It may see the rows
    /// to be ranked, because the score used then ignores each column's unit.
    pub(super) fn of_units(rows: Rows, outcomes: ArrayView2<f64>) -> Result<Self> {
        let takes_spreads = rows.spreads.is_some();
        let errors = if takes_spreads {
            rows.frames()?.shape_each(outcomes)
        } else {
            &outcomes - &rows.predictions
        };
        let model = Model::of_units(
            errors.view(),
            if takes_spreads { errors.view() } else { outcomes.view() },
            rows.feature_count(),
        )?;
        Ok(Self(Arc::new(StoredShaping {
            model,
            marked_groups: Vec::new(),
            takes_spreads,
            rows: 0,
        })))
    }

    /// What was found.
    pub fn learned(&self) -> Learned {
        let [location, scale, correlation] = self.0.model.by_row();
        Learned {
            rows: self.0.rows,
            location,
            scale,
            correlation,
            components: self.base().components(),
        }
    }

    /// The density of the shaped errors.
    pub fn base(&self) -> &Mixture {
        &self.0.model.base
    }

    pub(super) fn typical_factor(&self) -> Array2<f64> {
        let scales = self.0.model.units.view().insert_axis(ndarray::Axis(1));
        if self.0.takes_spreads {
            &self.0.model.factor * &scales
        } else {
            self.0.model.factor.clone()
        }
    }

    /// Whether it reads rows of this layout.
    pub(super) fn fits(&self, dimension: usize, features: usize, takes_spreads: bool) -> bool {
        self.base().dimension() == dimension
            && features.checked_add(self.0.marked_groups.len()) == Some(self.0.model.features)
            && self.0.takes_spreads == takes_spreads
    }

    /// The frames of checked rows.
    pub(super) fn frames(&self, rows: Rows) -> Result<Frames> {
        let features = features_with_groups(&rows, &self.0.marked_groups);
        if !self.0.takes_spreads {
            let known = Known { predictions: rows.predictions.view(), features: features.view() };
            return self.0.model.frames(known);
        }
        let zeros = Array2::zeros(rows.predictions.dim());
        let common =
            self.0.model.frames(Known { predictions: zeros.view(), features: features.view() })?;
        Ok(rows.frames()?.around(&common))
    }
}

fn largest_groups(groups: &[u32]) -> Vec<u32> {
    let mut sizes = BTreeMap::new();
    groups.iter().for_each(|&group| *sizes.entry(group).or_insert(0usize) += 1);
    let mut largest: Vec<u32> = sizes.keys().copied().collect();
    largest.sort_by_key(|group| std::cmp::Reverse(sizes[group]));
    largest.truncate(MOST_MARKED_GROUPS);
    largest
}

fn features_with_groups<'a>(rows: &Rows<'a>, marked: &[u32]) -> CowArray<'a, f64, Ix2> {
    let count = rows.feature_count();
    if let Some(features) = rows.features.filter(|_| marked.is_empty()) {
        return features.into();
    }
    let entry = |(row, column): (usize, usize)| match rows.features {
        Some(features) if column < count => features[[row, column]],
        _ => f64::from(rows.groups.is_some_and(|groups| groups[row] == marked[column - count])),
    };
    Array2::from_shape_fn((rows.len(), count + marked.len()), entry).into()
}

impl From<Shaping> for StoredShaping {
    fn from(shaping: Shaping) -> Self {
        Arc::unwrap_or_clone(shaping.0)
    }
}

impl TryFrom<StoredShaping> for Shaping {
    type Error = Error;

    fn try_from(stored: StoredShaping) -> Result<Self> {
        if stored.marked_groups.len() > MOST_MARKED_GROUPS
            || !stored.model.is_sound()
            || (stored.takes_spreads && stored.model.by_row().contains(&true))
        {
            return Err(Error::Stored("a shaping's arrays disagree in size".into()));
        }
        Ok(Self(Arc::new(stored)))
    }
}
