//! A calibrated predictor.

use std::sync::Arc;

use ndarray::Array2;

use super::group::Group;
use super::{Distributions, Limits, Rows, Shaping};
use crate::regions::Ranking;
use crate::{Error, Result, Transport};

/// Turns predictions into calibrated distributions; the [module](super) has an example.
///
/// It is immutable, cheap to clone, and holds only plain arrays.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredPredictor", into = "StoredPredictor"))]
pub struct Predictor {
    shaping: Shaping,
    pub(super) groups: Arc<[Group]>,
    limits: Option<Limits>,
    features: usize,
    takes_spreads: bool,
}

#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct StoredPredictor {
    shaping: Shaping,
    rankings: Vec<Ranking>,
    limits: Option<Limits>,
    features: usize,
    takes_spreads: bool,
}

impl Predictor {
    pub(super) fn assemble(
        rows: Rows,
        shaping: Shaping,
        rankings: Vec<Ranking>,
        limits: Option<Limits>,
    ) -> Result<Self> {
        let (features, takes_spreads) = (rows.feature_count(), rows.spreads.is_some());
        StoredPredictor { shaping, rankings, limits, features, takes_spreads }.try_into()
    }

    /// The distribution of each row's outcome.
    pub fn predict(&self, rows: Rows) -> Result<Distributions> {
        rows.check(self.dimension(), self.features)?;
        if rows.spreads.is_some() != self.takes_spreads {
            return Err(Error::invalid(
                "spreads",
                "must be given if and only if they were at calibration",
            ));
        }
        let count = self.groups.len();
        if rows.groups.is_none() && count > 1 {
            return Err(Error::invalid("groups", "were given at calibration; pass them too"));
        }
        let groups = rows.groups.map_or_else(|| vec![0; rows.len()], <[u32]>::to_vec);
        if let Some(group) = groups.iter().find(|&&group| group as usize >= count) {
            return Err(Error::invalid(
                "groups",
                format!("has {group}, which calibration never saw"),
            ));
        }
        let frames = self.shaping.frames(rows)?;
        Ok(Distributions::new(self.clone(), frames, groups))
    }

    /// The number of outputs.
    pub fn dimension(&self) -> usize {
        self.groups[0].ranking.transport().dimension()
    }

    /// The number of features that a row must come with.
    pub fn features(&self) -> usize {
        self.features
    }

    /// For each group, the number of calibration rows that an outcome is ranked against.
    pub fn ranked(&self) -> Vec<usize> {
        self.groups.iter().map(|group| group.ranking.ranked()).collect()
    }

    /// The transport of a group's shaped errors.
    pub fn transport(&self, group: usize) -> Option<&Transport> {
        self.groups.get(group).map(|group| group.ranking.transport())
    }

    /// What was learned about the errors; `None` if there were too few rows to set any aside.
    pub fn shaping(&self) -> Option<&Shaping> {
        Some(&self.shaping).filter(|shaping| shaping.learned().rows > 0)
    }

    /// The known limits on the outcomes.
    pub fn limits(&self) -> Option<&Limits> {
        self.limits.as_ref()
    }

    /// Whether rows may differ in their factors.
    pub(super) fn has_own_factors(&self) -> bool {
        self.takes_spreads || self.shaping().is_some_and(|shaping| shaping.learned().correlation)
    }

    /// The factor of a typical row's frame.
    pub(super) fn typical_factor(&self) -> Array2<f64> {
        self.shaping.typical_factor()
    }
}

impl From<Predictor> for StoredPredictor {
    fn from(Predictor { shaping, groups, limits, features, takes_spreads }: Predictor) -> Self {
        let rankings = groups.iter().map(|group| group.ranking.clone()).collect();
        Self { shaping, rankings, limits, features, takes_spreads }
    }
}

impl TryFrom<StoredPredictor> for Predictor {
    type Error = Error;

    fn try_from(stored: StoredPredictor) -> Result<Self> {
        let StoredPredictor { shaping, rankings, limits, features, takes_spreads } = stored;
        let dimension = rankings.first().map_or(0, |ranking| ranking.transport().dimension());
        let sound = dimension > 0
            && rankings.iter().all(|ranking| ranking.transport().dimension() == dimension)
            && shaping.fits(dimension, features, takes_spreads)
            && limits.iter().all(|limits| limits.lower().len() == dimension);
        if !sound {
            return Err(Error::Stored("a predictor's parts disagree in size".into()));
        }
        let base = (shaping.learned().rows > 0).then(|| shaping.base());
        let groups =
            rankings.into_iter().map(|ranking| Group::new(ranking, base.cloned())).collect();
        Ok(Self { shaping, groups, limits, features, takes_spreads })
    }
}
