//! Ranking a candidate among the source's scores: the p-value, at no particular level.

use std::sync::Arc;

use ndarray::ArrayView2;

use super::base::Base;
use super::columns::Columns;
use super::moves::Moves;
use super::{PredictionRegion, learn, level};
use crate::mixture::Mixture;
use crate::{Error, Result, Transport, batch, check};

/// A conformal score on a transport, with the source rows that candidates are ranked against.
/// It gives p-values, and the prediction region of any level. Cloning it copies a pointer.
///
/// ```
/// use outward::regions::{Ranking, Region};
/// let scores = ndarray::Array2::from_shape_fn((39, 2), |(i, j)| ((i * (j + 2)) as f64).sin());
/// let ranking = Ranking::new(&outward::fit(scores.view(), outward::Target::Default)?)?;
/// let far = ndarray::array![[9.0, 9.0]];
/// assert_eq!(ranking.p_values(far.view())?, [1.0 / 40.0]);
/// assert_eq!(ranking.region(0.95)?.contains(far.view())?, [false]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredRanking", into = "StoredRanking"))]
pub struct Ranking {
    transport: Transport,
    pub(super) score: Score,
    /// Whether the count of rows set aside follows the default rule.
    by_default: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Score {
    Columns(Arc<Columns>),
    Shaped(Arc<Shaped>),
}

/// The score `base(z) + shell_weight * rho`, fixed apart from the ranked rows.
#[derive(Debug)]
pub(super) struct Shaped {
    pub transport: Transport,
    pub base: Base,
    pub shell_weight: f64,
    /// Each label's penalty; empty when the weight is zero.
    pub penalties: Vec<f64>,
    pub moves: Moves,
    /// The source rows that are not ranked, ascending.
    #[cfg_attr(
        not(feature = "serde"),
        expect(dead_code, reason = "only the stored form needs it")
    )]
    aside: Vec<u32>,
}

impl Ranking {
    /// The default: from 119 rows up, about a fifth of them, picked by a fixed seed, shape the
    /// score and the rest are ranked. With fewer, all are ranked, under column medians and spreads
    /// that include the candidate.
    pub fn new(transport: &Transport) -> Result<Self> {
        let count = transport.n() - level::default_ranked(transport.n());
        Ok(Self { by_default: true, ..Self::setting_aside(transport, count)? })
    }

    /// Like [`Self::new`], with `count` rows set aside to shape the score; zero ranks them all.
    pub fn setting_aside(transport: &Transport, count: usize) -> Result<Self> {
        if count == 0 {
            let score = Score::Columns(Arc::new(Columns::new(transport.source())));
            return Ok(Self { transport: transport.clone(), score, by_default: false });
        }
        if count < 2 || count >= transport.n() {
            let reason = format!(
                "must be 0, or at least 2 and less than the {} rows, but is {count}",
                transport.n()
            );
            return Err(Error::invalid("set_aside", reason));
        }
        let aside = learn::pick_rows(transport.n(), count);
        let (base, shell_weight) = learn::shape(transport, &aside)?;
        Self::shaped(transport, base, shell_weight, aside)
    }

    /// Scores by `-log base(z) + shell_weight * rho`, against the `ranked` source rows, or all.
    /// The guarantee holds only if `base` and `shell_weight` were chosen without those rows.
    pub fn with_base(
        transport: &Transport,
        base: Mixture,
        shell_weight: f64,
        ranked: Option<&[u32]>,
    ) -> Result<Self> {
        let mut is_ranked = vec![ranked.is_none(); transport.n()];
        for &row in ranked.unwrap_or_default() {
            let reason =
                || Error::invalid("ranked", format!("has row {row}, past the source's end"));
            *is_ranked.get_mut(row as usize).ok_or_else(reason)? = true;
        }
        let aside = (0..).zip(is_ranked).filter(|(_, ranked)| !ranked).map(|(row, _)| row);
        Self::shaped(transport, Base::NegativeLogDensity(base), shell_weight, aside.collect())
    }

    pub(super) fn shaped(
        transport: &Transport,
        base: Base,
        shell_weight: f64,
        aside: Vec<u32>,
    ) -> Result<Self> {
        let n = transport.n();
        if !(0.0..f64::INFINITY).contains(&shell_weight) {
            let reason = format!("must be finite and not negative, but is {shell_weight}");
            return Err(Error::invalid("shell_weight", reason));
        }
        if aside.len() >= n
            || !aside.is_sorted_by(|a, b| a < b)
            || aside.last() >= Some(&(n as u32))
        {
            return Err(Error::invalid("ranked", "must be one or more of the source's rows"));
        }
        let mut penalties = Vec::new();
        if shell_weight > 0.0 {
            let reference = transport.reference()?;
            penalties.extend((0..=n).map(|label| shell_weight * reference.shell_mid_radius(label)));
        }
        let (dimension, cost) = (base.mixture().dimension(), base.mixture().nanoseconds_per_row());
        let source = check::points("the source", &transport.source(), dimension)?;
        let scores = batch::map_rows(&source, dimension, 1, cost, |_, points, scores| {
            base.fill(points, scores);
            Ok(())
        })?;
        let mut scores: Vec<Option<f64>> = scores.into_iter().map(Some).collect();
        aside.iter().for_each(|&row| scores[row as usize] = None);
        let moves = Moves::new(transport, &scores, &penalties)?;
        let transport = transport.clone();
        let shaped =
            Shaped { transport: transport.clone(), base, shell_weight, penalties, moves, aside };
        Ok(Self { transport, score: Score::Shaped(Arc::new(shaped)), by_default: false })
    }

    /// The transport whose source is ranked.
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// The number `m` of source rows that a candidate is ranked against.
    pub fn ranked(&self) -> usize {
        match &self.score {
            Score::Columns(_) => self.transport.n(),
            Score::Shaped(shaped) => shaped.moves.sorted().len(),
        }
    }

    /// The weight of a point's shell in its score; at zero, labels play no part.
    pub fn shell_weight(&self) -> f64 {
        match &self.score {
            Score::Columns(_) => 0.0,
            Score::Shaped(shaped) => shaped.shell_weight,
        }
    }

    /// The conformal p-value of each row: one more than the count of ranked rows that score at
    /// least as high, over `m + 1`. A point with several optimal labels gets its largest.
    pub fn p_values(&self, points: ArrayView2<f64>) -> Result<Vec<f64>> {
        let dimension = self.transport.dimension();
        let points = check::points("point", &points, dimension)?;
        let places = self.ranked() as f64 + 1.0;
        let p_value = |count: usize| (count as f64 + 1.0) / places;
        batch::map_rows(&points, dimension, 1, self.nanoseconds_per_row(), |_, points, values| {
            match &self.score {
                Score::Columns(columns) => {
                    columns.for_each_count(points, |row, count| values[row] = p_value(count));
                }
                Score::Shaped(shaped) => {
                    shaped.base.fill(points, values);
                    shaped.rank_scores(points, values, p_value);
                }
            }
            Ok(())
        })
    }

    /// The points whose p-value is above `1 - coverage`.
    pub fn region(&self, coverage: f64) -> Result<PredictionRegion> {
        PredictionRegion::new(self, coverage)
    }

    /// The fewest source rows, no fewer than now, for which the same recipe bounds this level.
    pub(super) fn rows_needed(&self, coverage: f64) -> Option<usize> {
        let (n, aside) = (self.transport.n(), self.transport.n() - self.ranked());
        let ranked = |n| if self.by_default { level::default_ranked(n) } else { n - aside };
        level::rows_needed(coverage, n, ranked)
    }

    pub(super) fn nanoseconds_per_row(&self) -> f64 {
        match &self.score {
            Score::Columns(columns) => columns.nanoseconds_per_row(),
            Score::Shaped(shaped) => {
                let searches = f64::from(shaped.shell_weight > 0.0);
                shaped.base.mixture().nanoseconds_per_row()
                    + searches * self.transport.potential().nanoseconds_per_query()
            }
        }
    }
}

impl Shaped {
    /// Replaces each point's base score by `result` of the count of rows that score as high.
    fn rank_scores(&self, points: &[f64], values: &mut [f64], result: impl Fn(usize) -> f64) {
        if self.penalties.is_empty() {
            values.iter_mut().for_each(|value| *value = result(self.moves.count_at_root(*value)));
            return;
        }
        self.transport.potential().for_each_optimal(points, |row, labels| {
            let count = |&label: &u32| {
                self.moves.count(label as usize, values[row] + self.penalties[label as usize])
            };
            values[row] = result(labels.iter().map(count).max().unwrap_or(0));
        });
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredRanking {
    transport: Transport,
    /// The base, the shell weight and the rows set aside.
    shape: Option<(Base, f64, Vec<u32>)>,
    by_default: bool,
}

#[cfg(feature = "serde")]
impl From<Ranking> for StoredRanking {
    fn from(ranking: Ranking) -> Self {
        let shape = match ranking.score {
            Score::Columns(_) => None,
            Score::Shaped(it) => Some((it.base.clone(), it.shell_weight, it.aside.clone())),
        };
        Self { transport: ranking.transport, shape, by_default: ranking.by_default }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredRanking> for Ranking {
    type Error = Error;

    fn try_from(stored: StoredRanking) -> Result<Self> {
        let ranking = match stored.shape {
            None => Self::setting_aside(&stored.transport, 0),
            Some((base, weight, aside)) => Self::shaped(&stored.transport, base, weight, aside),
        };
        Ok(Self { by_default: stored.by_default, ..ranking? })
    }
}
