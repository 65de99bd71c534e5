//! The bounded region of one level.

use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2, ArrayView2};

use super::columns::Columns;
use super::cut::Cut;
use super::ellipsoid::{axis_directions, corners, reach_of};
use super::ranking::Score;
use super::volume::estimate_to;
use super::{Ellipsoid, Ranking, Reach, Region, Volume, estimate_volume, rank, spread};
use crate::cache::cached;
use crate::{Error, Result, batch, check};

/// The points that a [`Ranking`] does not reject at one level. Cloning it copies pointers.
///
/// ```
/// use outward::regions::{Ranking, Region};
/// let scores = ndarray::array![[0.1], [0.5], [0.2], [0.9], [0.4]];
/// let ranking = Ranking::new(&outward::fit(scores.view(), outward::Target::Default)?)?;
/// assert_eq!(ranking.region(0.6)?.coverage(), 4.0 / 6.0);
/// let everything = ranking.region(0.9)?;
/// assert!(!everything.bounded()? && everything.rows_needed() == Some(9));
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredRegion", into = "StoredRegion"))]
pub struct PredictionRegion {
    ranking: Ranking,
    /// The level as it was asked for.
    level: f64,
    rank: usize,
    form: Form,
    measures: Arc<Measures>,
}

#[derive(Clone, Debug)]
enum Form {
    Nothing,
    Everything,
    Columns(Arc<Columns>),
    Cut(Arc<Cut>),
}

#[derive(Debug, Default)]
struct Measures {
    volume: OnceLock<Volume>,
    bounds: OnceLock<(Vec<f64>, Vec<f64>)>,
}

impl PredictionRegion {
    pub(super) fn new(ranking: &Ranking, level: f64) -> Result<Self> {
        let rank = rank(level, ranking.ranked())?;
        let form = match &ranking.score {
            _ if rank == 0 => Form::Nothing,
            _ if rank > ranking.ranked() => Form::Everything,
            Score::Columns(columns) => Form::Columns(Arc::clone(columns)),
            Score::Shaped(shaped) => Form::Cut(Arc::new(Cut::new(shaped, rank))),
        };
        Ok(Self { ranking: ranking.clone(), level, rank, form, measures: Arc::default() })
    }

    /// The ranking that this is one level of.
    pub fn ranking(&self) -> &Ranking {
        &self.ranking
    }

    /// The chance `ceil((m + 1) c) / (m + 1)` of holding a fresh point, for `m` ranked rows:
    /// exact on continuous data, and a floor on tied data.
    pub fn coverage(&self) -> f64 {
        self.rank as f64 / (self.ranking.ranked() as f64 + 1.0)
    }

    /// If the region is everything for want of rows, how many the source needs.
    /// `None` if it has enough, or if no source could have, as at a level of one.
    pub fn rows_needed(&self) -> Option<usize> {
        matches!(self.form, Form::Everything).then(|| self.ranking.rows_needed(self.level))?
    }

    /// Ellipsoids that together hold the region; none if it is empty or everything.
    pub fn cover(&self) -> Vec<Ellipsoid> {
        match &self.form {
            Form::Nothing | Form::Everything => Vec::new(),
            Form::Columns(columns) => vec![columns.cover(self.rank)],
            Form::Cut(cut) => cut.cover(),
        }
    }

    /// About `count` points inside, with the volume that each stands for; see [`spread`].
    pub fn spread(&self, count: usize) -> Result<(Array2<f64>, Array1<f64>)> {
        if !self.bounded()? {
            return Err(Error::Unsupported("no points can be spread over all of space".into()));
        }
        let (points, weights) =
            spread(&self.cover(), count, |points, inside| self.fill(points, inside))?;
        Ok((
            if weights.is_empty() { Array2::zeros((0, self.dimension())) } else { points },
            weights,
        ))
    }

    /// Prepares cheap sure bounds in every direction. Up to three coordinates all are close;
    /// above that, the nearer a direction is to plus or minus a row of `anchors`, the closer.
    pub fn reach_table(&self, anchors: ArrayView2<f64>) -> Result<Reach> {
        let anchors = check::points("anchors", &anchors, self.dimension())?;
        match &self.form {
            Form::Nothing | Form::Everything => Ok(Reach::of_cover(Vec::new(), self.bounded()?)),
            Form::Cut(cut) if cut.is_ellipsoid() => Ok(Reach::of_cover(cut.cover(), true)),
            _ => Reach::new(self.cover(), &anchors, |directions| self.reaches(directions)),
        }
    }

    /// For each direction, a sure and close upper bound of `<direction, z>` over the region.
    fn reaches(&self, directions: &[Vec<f64>]) -> Result<Vec<f64>> {
        match &self.form {
            Form::Nothing => Ok(vec![f64::NEG_INFINITY; directions.len()]),
            Form::Everything => Ok(vec![f64::INFINITY; directions.len()]),
            Form::Cut(cut) => cut.reaches(directions),
            Form::Columns(columns) => {
                let cover = self.cover();
                let sides = batch::map(self.dimension(), |axis| {
                    Ok([-1.0, 1.0].map(|sign| columns.reach(self.rank, axis, sign)))
                })?;
                let reach = |direction: &Vec<f64>| {
                    let terms = direction.iter().zip(&sides);
                    let in_box = terms.map(|(x, side)| x.abs() * side[usize::from(*x > 0.0)]);
                    reach_of(&cover, direction).min(in_box.sum())
                };
                Ok(directions.iter().map(reach).collect())
            }
        }
    }

    /// The highest base score that any cell accepts.
    pub(super) fn highest_limit(&self) -> f64 {
        if let Form::Cut(cut) = &self.form { cut.highest_limit() } else { f64::NAN }
    }

    /// The volume, to a standard error of `precision` times itself.
    pub(super) fn rough_volume(&self, precision: f64) -> Result<f64> {
        if matches!(&self.form, Form::Cut(cut) if cut.is_ellipsoid()) {
            return Ok(self.volume()?.value);
        }
        Ok(estimate_to(precision, &self.cover(), &|points, inside| self.fill(points, inside))?
            .value)
    }

    fn fill(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        match &self.form {
            Form::Nothing | Form::Everything => inside.fill(self.rank > 0),
            Form::Columns(columns) => {
                let most_below = self.ranking.ranked() - self.rank;
                columns.for_each_count(points, |row, count| inside[row] = count > most_below);
            }
            Form::Cut(cut) => cut.fill(points, inside),
        }
        Ok(())
    }

    fn exact_volume(&self) -> Result<Option<f64>> {
        match &self.form {
            Form::Cut(cut) => cut.exact_volume(),
            Form::Columns(_) if self.dimension() == 1 => {
                // It is an interval, and its bounds are its ends unless the median moves there.
                let (lower, upper) = self.bounds()?;
                let (width, mut inside) = (upper[0] - lower[0], [false; 2]);
                self.fill(&[lower[0] + 1e-9 * width, upper[0] - 1e-9 * width], &mut inside)?;
                Ok((inside == [true; 2]).then_some(width))
            }
            _ => Ok(None),
        }
    }
}

impl Region for PredictionRegion {
    fn dimension(&self) -> usize {
        self.ranking.transport().dimension()
    }

    fn contains(&self, points: ArrayView2<f64>) -> Result<Vec<bool>> {
        let points = check::points("point", &points, self.dimension())?;
        let cost = self.ranking.nanoseconds_per_row();
        batch::map_rows(&points, self.dimension(), 1, cost, |_, points, inside| {
            self.fill(points, inside)
        })
    }

    fn bounded(&self) -> Result<bool> {
        let finite = |part: &Ellipsoid| part.factor().iter().all(|x| x.is_finite());
        Ok(!matches!(self.form, Form::Everything) && self.cover().iter().all(finite))
    }

    fn volume(&self) -> Result<Volume> {
        let measure = || {
            if !self.bounded()? {
                return Ok(Volume::exact(f64::INFINITY));
            }
            match self.exact_volume()? {
                Some(value) => Ok(Volume::exact(value)),
                None => estimate_volume(&self.cover(), |points, inside| self.fill(points, inside)),
            }
        };
        cached(&self.measures.volume, measure).copied()
    }

    fn bounds(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let directions = axis_directions(self.dimension());
        let measure = || match self.bounded()? {
            true => Ok(corners(&self.reaches(&directions)?)),
            false => Ok(corners(&vec![f64::INFINITY; directions.len()])),
        };
        cached(&self.measures.bounds, measure).cloned()
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredRegion {
    ranking: Ranking,
    level: f64,
}

#[cfg(feature = "serde")]
impl From<PredictionRegion> for StoredRegion {
    fn from(region: PredictionRegion) -> Self {
        Self { ranking: region.ranking, level: region.level }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredRegion> for PredictionRegion {
    type Error = Error;

    fn try_from(stored: StoredRegion) -> Result<Self> {
        Self::new(&stored.ranking, stored.level)
    }
}
