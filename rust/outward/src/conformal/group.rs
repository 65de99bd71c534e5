//! One group's shaped errors, and what is derived from them on first use.

use std::sync::{Arc, Mutex, OnceLock};

use ndarray::{Array1, Array2, ArrayView2};
use smallvec::SmallVec;

use super::envelope::Envelope;
use super::frames::{Frame, take_rows};
use crate::Result;
use crate::cache::cached;
use crate::mixture::Mixture;
use crate::predictive::Predictive;
use crate::regions::{PredictionRegion, Ranking, Reach, Region};

/// The number of equally weighted points that stand for a distribution in an expectation.
pub const INTEGRATION_POINTS: usize = 4096;
/// The number of draws behind the weighted points that stand for a region.
const SPREAD_POINTS: usize = 8192;
/// Regions of this many levels are remembered, so that serving row by row builds each once.
const REMEMBERED_LEVELS: usize = 8;
/// A region's own table of reaches is quick for at most this many outputs.
const MOST_TABULATED: usize = 3;

#[derive(Debug)]
pub(super) struct Group {
    pub ranking: Ranking,
    base: Option<Mixture>,
    law: OnceLock<Predictive>,
    points: OnceLock<Array2<f64>>,
    moments: OnceLock<(Array1<f64>, Array2<f64>)>,
    levels: Mutex<Vec<(f64, Arc<Level>)>>,
}

/// A group's region of shaped errors at one coverage.
#[derive(Debug)]
pub(super) struct Level {
    pub region: PredictionRegion,
    base: Option<Mixture>,
    reach: OnceLock<Reach>,
    envelope: OnceLock<Envelope>,
    spread: OnceLock<(Array2<f64>, Vec<f64>)>,
}

impl Group {
    pub fn new(ranking: Ranking, base: Option<Mixture>) -> Self {
        let (law, points, moments, levels) = Default::default();
        Self { ranking, base, law, points, moments, levels }
    }

    pub fn law(&self) -> Result<&Predictive> {
        cached(&self.law, || Predictive::new(self.ranking.transport(), self.base.clone()))
    }

    /// [`INTEGRATION_POINTS`] rows, taken evenly from the cells.
    pub fn points(&self) -> Result<&Array2<f64>> {
        cached(&self.points, || {
            let cells = self.ranking.transport().n() + 1;
            let all = self.law()?.integration_points(INTEGRATION_POINTS.div_ceil(cells))?;
            let evenly = |point| (2 * point + 1) * all.nrows() / (2 * INTEGRATION_POINTS);
            Ok(take_rows(all.view(), &(0..INTEGRATION_POINTS).map(evenly).collect::<Vec<_>>()))
        })
    }

    pub fn moments(&self) -> Result<&(Array1<f64>, Array2<f64>)> {
        cached(&self.moments, || Ok((self.law()?.mean()?, self.law()?.covariance()?)))
    }

    pub fn level(&self, coverage: f64) -> Result<Arc<Level>> {
        // A fork can copy the lock while it is held; going without the memory is always right.
        if let Ok(levels) = self.levels.try_lock()
            && let Some((_, level)) = levels.iter().find(|level| level.0 == coverage)
        {
            return Ok(Arc::clone(level));
        }
        let (reach, envelope, spread) = Default::default();
        let level = Arc::new(Level {
            region: self.ranking.region(coverage)?,
            base: self.base.clone(),
            reach,
            envelope,
            spread,
        });
        if let Ok(mut levels) = self.levels.try_lock() {
            levels.truncate(REMEMBERED_LEVELS - 1);
            levels.insert(0, (coverage, Arc::clone(&level)));
        }
        Ok(level)
    }
}

impl Level {
    pub fn is_everything(&self) -> bool {
        self.region.coverage() >= 1.0
    }

    pub fn volume(&self) -> Result<f64> {
        Ok(self.region.volume()?.value)
    }

    /// Bounds a region that is not everything, most closely under the typical factor. `by_row`
    /// says that rows have factors of their own, so that each will ask.
    pub fn extents(&self, typical_factor: ArrayView2<f64>, by_row: bool) -> Result<Extents<'_>> {
        let ranking = self.region.ranking();
        let rank = (self.region.coverage() * (ranking.ranked() + 1) as f64).round() as usize;
        let is_level_set = ranking.shell_weight() == 0.0 && rank > 0;
        let Some(base) = self
            .base
            .as_ref()
            .filter(|_| by_row && is_level_set && typical_factor.nrows() > MOST_TABULATED)
        else {
            return cached(&self.reach, || self.region.reach_table(typical_factor))
                .map(Extents::Reach);
        };
        let build = || {
            let mut logs = base.log_density(ranking.transport().source())?.to_vec();
            let place = rank.min(logs.len()) - 1;
            let least = *logs.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1;
            Ok(Envelope::new(base, least, typical_factor))
        };
        cached(&self.envelope, build).map(Extents::Envelope)
    }

    /// Points inside the region, with weights that sum to one.
    pub fn spread(&self) -> Result<&(Array2<f64>, Vec<f64>)> {
        cached(&self.spread, || {
            let (points, weights) = self.region.spread(SPREAD_POINTS)?;
            let total: f64 = weights.iter().sum();
            Ok((points, weights.iter().map(|weight| weight / total).collect()))
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Extents<'a> {
    Reach(&'a Reach),
    Envelope(&'a Envelope),
}

impl Extents<'_> {
    /// The least and the greatest of one coordinate of `factor z` over the region.
    pub fn along(self, frame: Frame, axis: usize) -> [f64; 2] {
        let reach = match self {
            Self::Reach(reach) => reach,
            Self::Envelope(envelope) => return envelope.extent(frame, axis),
        };
        let dimension = frame.center.len();
        let forward = &frame.factor[axis * dimension..][..dimension];
        let backward: SmallVec<f64, 16> = forward.iter().map(|entry| -entry).collect();
        [-reach.reach(&backward), reach.reach(forward)]
    }
}
