//! Which rows are learned from and which are ranked.

use ndarray::ArrayView2;
use outward_runtime::batch;
use rand::Rng;
use rand::seq::SliceRandom;

use super::frames::{settle, take_rows};
use super::shaping::MOST_ROWS;
use super::{Limits, Predictor, Rows, Shaping};
use crate::regions::Ranking;
use crate::{Error, Result, Target};

/// A first shaping is learned from this share of the rows. Only if it finds something to learn,
/// or is short of rows for a covariance, is the larger share spent.
const SHARES: [f64; 2] = [0.3, 0.7];
/// A first shaping from fewer rows than this could miss too much to be trusted.
const LEAST_PILOT_ROWS: usize = 400;

/// How much a [`Shaping`] may learn; see [`Options`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Learn {
    /// A location, scale and correlation for each row, and a base density.
    #[default]
    ByRow,
    /// One location, scale, correlation and base density for all rows.
    Common,
}

/// The settings of [`Predictor::calibrate`].
///
/// ```
/// use outward::conformal::{Learn, Options};
/// let options = Options { learn: Learn::Common, share: Some(0.25), ..Options::default() };
/// ```
#[derive(Clone, Default)]
pub struct Options<'a> {
    /// How much the shaping may learn.
    pub learn: Learn,
    /// The share of each group to set aside for the shaping, from 0 to below 1. By default it is
    /// chosen from the number of rows and from those already set aside.
    pub share: Option<f64>,
    /// A shaping learned from other rows; then none is set aside.
    pub shaping: Option<Shaping>,
    /// Known limits on the outcomes.
    pub limits: Option<Limits>,
    /// The weight `w` of the transport's rank in the score `-log base(z) + w * rank(z)`.
    pub rank_weight: f64,
    /// Told the share of the work that is done; an error from it stops the work.
    pub progress: Option<&'a (dyn Fn(f64) -> Result<()> + Sync)>,
}

impl Predictor {
    /// Calibrates on rows that the model was not trained on. `rng` decides which are set aside.
    pub fn calibrate(
        rows: Rows,
        outcomes: ArrayView2<f64>,
        options: &Options,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        check(rows, outcomes, options)?;
        let report = |done| options.progress.map_or(Ok(()), |progress| progress(done));
        let mut members = members(rows)?;
        let mut shaping = options.shaping.clone();
        let mut kept: Vec<usize> = members.iter().map(Vec::len).collect();
        if shaping.is_none() {
            members.iter_mut().for_each(|members| members.shuffle(rng));
            let dimension = outcomes.ncols();
            let shares = options.share.as_ref().map_or(&SHARES[..], std::slice::from_ref);
            for (stage, &share) in shares.iter().enumerate() {
                let share = share.min(MOST_ROWS as f64 / rows.len() as f64);
                let keep = |size: usize| match options.share {
                    Some(_) => (size - (share * size as f64).round() as usize).max(1),
                    None => rows_to_rank(size, share),
                };
                let trial: Vec<usize> = members.iter().map(|members| keep(members.len())).collect();
                let spare =
                    members.iter().zip(&trial).flat_map(|(members, &kept)| &members[kept..]);
                let mut aside: Vec<usize> = spare.copied().collect();
                let is_pilot = stage + 1 < shares.len();
                let least = if is_pilot {
                    LEAST_PILOT_ROWS.max(15 * dimension.pow(2))
                } else {
                    12 + dimension
                };
                if aside.len() < least || trial == kept {
                    continue;
                }
                aside.shuffle(rng);
                let fitted = Shaping::fit_rows(rows, outcomes, &aside, options.learn, rng)?;
                let found = fitted.learned();
                (shaping, kept) = (Some(fitted), trial);
                report(share)?;
                if !(found.location || found.scale || found.correlation || found.components > 1) {
                    break;
                }
            }
        }
        let base = shaping.as_ref().map(|shaping| shaping.base().clone());
        let shaping = shaping.map_or_else(|| Shaping::of_units(rows, outcomes), Ok)?;
        let groups = batch::map(members.len(), |group| {
            let ranked = &members[group][..kept[group]];
            let frames = rows.with_subset(ranked, |rows| shaping.frames(rows))?;
            let shaped = frames.shape_each(take_rows(outcomes, ranked).view()).mapv_into(settle);
            let transport = crate::fit(shaped.view(), Target::Default)?;
            match &base {
                Some(base) => {
                    Ranking::with_base(&transport, base.clone(), options.rank_weight, None)
                }
                None => Ranking::setting_aside(&transport, 0),
            }
        })?;
        report(1.0)?;
        Self::assemble(rows, shaping, groups, options.limits.clone())
    }
}

fn check(rows: Rows, outcomes: ArrayView2<f64>, options: &Options) -> Result<()> {
    rows.check_with(outcomes)?;
    // A bad spread is named here, while rows still have the caller's numbers.
    rows.frames()?;
    options.limits.iter().try_for_each(|limits| limits.check(outcomes))?;
    if let Some(share) = options.share.filter(|share| !(0.0..1.0).contains(share)) {
        return Err(Error::invalid("share", format!("must be from 0 to below 1, but is {share}")));
    }
    if !(0.0..f64::INFINITY).contains(&options.rank_weight) {
        return Err(Error::invalid("rank_weight", "must be finite and not negative"));
    }
    let fits = |shaping: &Shaping| {
        shaping.fits(outcomes.ncols(), rows.feature_count(), rows.spreads.is_some())
    };
    if !options.shaping.iter().all(fits) {
        return Err(Error::invalid(
            "shaping",
            "was learned from rows with other columns; learn it again",
        ));
    }
    Ok(())
}

/// The rows of each group.
fn members(rows: Rows) -> Result<Vec<Vec<usize>>> {
    let Some(groups) = rows.groups else {
        return Ok(vec![(0..rows.len()).collect()]);
    };
    let gap = || Error::invalid("groups", "must be numbered 0, 1, 2, ... with no number left out");
    let count = groups.iter().max().map_or(0, |&last| last as usize + 1);
    if count > groups.len() {
        return Err(gap());
    }
    let mut members = vec![Vec::new(); count];
    groups.iter().enumerate().for_each(|(row, &group)| members[group as usize].push(row));
    if members.iter().any(Vec::is_empty) { Err(gap()) } else { Ok(members) }
}

/// How many of a group's rows to rank when about `share` are to be set aside.
///
/// One less than a round number makes the usual levels exact, so no volume is spent on overshoot.
/// Enough are kept for a 95% region, and for a 99% one from 200 rows on.
fn rows_to_rank(size: usize, share: f64) -> usize {
    let wanted = (1.0 - share) * size as f64;
    let step = if size >= 200 { 100 } else { 20 };
    let steps = (wanted / step as f64 + 0.25).round().max(1.0) as usize;
    (steps * step - 1).min(size)
}
