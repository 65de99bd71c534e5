//! Levels as integer ranks, and how many rows a level needs.

use crate::{Error, Result};

/// Rounding forgiven in a level: enough for one written as `1 - alpha`.
const SLACK: f64 = 4.0 * f64::EPSILON;
/// With fewer rows than this, all are ranked: setting some aside would lose the 99% level.
const LEAST_TO_SPLIT: usize = 119;
/// Setting more rows aside than this no longer improves a shape.
const ENOUGH_ASIDE: usize = 2000;

/// The rank `ceil((ranked + 1) * coverage)` of the highest score that a region accepts, with no
/// rank added by rounding. Above `ranked`, the region is everything.
///
/// ```
/// assert_eq!(outward::regions::rank(0.55, 99)?, 55); // 0.55 * 100 is 55.00000000000001
/// assert!(outward::regions::rank(90.0, 99).is_err());
/// # Ok::<(), outward::Error>(())
/// ```
pub fn rank(coverage: f64, ranked: usize) -> Result<usize> {
    if !(0.0..=1.0).contains(&coverage) {
        let reason = format!("must be from 0 to 1, as 0.9 is for 90%, but is {coverage}");
        return Err(Error::invalid("coverage", reason));
    }
    let rank = ((ranked as f64 + 1.0) * (coverage - SLACK)).ceil() as usize;
    Ok(rank.max(usize::from(coverage > 0.0)))
}

/// How many of `n` rows are ranked by default: about four in five, and one less than a round
/// number, so that the usual levels are met exactly.
pub(super) fn default_ranked(n: usize) -> usize {
    if n < LEAST_TO_SPLIT {
        return n;
    }
    let places = ((n + 1) * 4 / 5).max((n + 1).saturating_sub(ENOUGH_ASIDE)).max(100);
    let step = if places < 400 { 20 } else { 100 };
    places / step * step - 1
}

/// The fewest rows, `from` or more, of which enough are `ranked` for a bounded region.
pub(super) fn rows_needed(
    coverage: f64,
    from: usize,
    ranked: impl Fn(usize) -> usize,
) -> Option<usize> {
    let enough = |&n: &usize| rank(coverage, ranked(n)).is_ok_and(|rank| rank <= ranked(n));
    let least = (0.999_999 * coverage / (1.0 - coverage)) as usize;
    (from.max(least)..=crate::check::MAX_POINTS).find(enough)
}
