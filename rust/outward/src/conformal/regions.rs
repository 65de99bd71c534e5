//! A batch of prediction regions: one region of shaped errors, mapped by each row's frame.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView2, Axis};
use smallvec::SmallVec;

use super::frames::{Frame, GRID};
use super::group::{Extents, Level};
use super::{Distributions, Limits};
use crate::regions::{PredictionRegion, Region};
use crate::{Error, Result};

/// One region for each predicted row; the [module](super) has an example.
///
/// Where a group has too few rows for the coverage, its regions are everything within the limits.
#[derive(Clone, Debug)]
pub struct Regions {
    distributions: Distributions,
    /// By group, for the groups that have rows here.
    levels: Vec<Option<Arc<Level>>>,
}

impl Regions {
    pub(super) fn new(distributions: Distributions, coverage: f64) -> Result<Self> {
        let levels = distributions.for_groups(|_, group| group.level(coverage))?;
        Ok(Self { distributions, levels })
    }

    /// Each group that has rows here, with its region of shaped errors, which tells the exact
    /// coverage and any want of rows.
    pub fn shaped(&self) -> impl Iterator<Item = (usize, &PredictionRegion)> {
        let levels = self.levels.iter().enumerate();
        levels.filter_map(|(group, level)| Some((group, &level.as_ref()?.region)))
    }

    /// Whether each outcome is in its row's region; see [`Distributions`] for their order.
    pub fn contains(&self, outcomes: ArrayView2<f64>) -> Result<Vec<bool>> {
        self.distributions.judge(outcomes, Some(false), |group, shaped| {
            self.levels[group]
                .as_ref()
                .map_or(Ok(Vec::new()), |level| level.region.contains(shaped))
        })
    }

    /// Each region's volume. Where limits cut a region, the part inside them is estimated from
    /// some thousands of fixed points.
    pub fn volumes(&self) -> Result<Array1<f64>> {
        let distributions = &self.distributions;
        let table = if let Some(limits) = distributions.0.predictor.limits() {
            let parts = self.for_levels(|level| match level.is_everything() {
                true => Ok(None),
                false => Ok(Some((level.volume()?, self.extents(level)?, level.spread()?))),
            })?;
            distributions.tabulate(
                &parts,
                1,
                2000.0 * distributions.cost(),
                |frame, part, row| {
                    row[0] = match *part {
                        Some((volume, extents, spread)) => {
                            frame.grow(volume * share_within(limits, frame, extents, spread))
                        }
                        None => limits
                            .lower()
                            .iter()
                            .zip(limits.upper())
                            .map(|(low, high)| high - low)
                            .product(),
                    };
                },
            )?
        } else {
            let volumes = self.for_levels(Level::volume)?;
            distributions
                .tabulate(&volumes, 1, 6.0, |frame, &volume, row| row[0] = frame.grow(volume))?
        };
        Ok(table.remove_axis(Axis(1)))
    }

    /// The lower and the upper corners of boxes that surely hold the regions. A region that is
    /// empty, or wholly beyond the limits, has a lower side above its upper.
    pub fn bounds(&self) -> Result<(Array2<f64>, Array2<f64>)> {
        let (distributions, dimension) = (&self.distributions, self.distributions.dimension());
        let (frames, limits) = (&distributions.0.frames, distributions.0.predictor.limits());
        let parts = self.for_levels(|level| {
            let extents = (!level.is_everything()).then(|| self.extents(level)).transpose()?;
            let common: Option<Vec<[f64; 2]>> =
                (extents.is_none() || frames.shares_factor()).then(|| {
                    let everything = [f64::NEG_INFINITY, f64::INFINITY];
                    (0..dimension)
                        .map(|axis| {
                            extents.map_or(everything, |extents| extents.along(frames.row(0), axis))
                        })
                        .collect()
                });
            Ok((extents, common))
        })?;
        let cost = distributions.cost() * if frames.shares_factor() { 1.0 } else { 20.0 };
        let table = distributions.tabulate(&parts, 2 * dimension, cost, |frame, part, row| {
            for axis in 0..dimension {
                let ends = match part {
                    (_, Some(common)) => common[axis],
                    (extents, None) => extents.expect("a bounded region").along(frame, axis),
                };
                let [low, high] = widen(frame, axis, ends);
                row[axis] = limits.map_or(low, |limits| low.max(limits.lower()[axis]));
                row[dimension + axis] =
                    limits.map_or(high, |limits| high.min(limits.upper()[axis]));
            }
        })?;
        let (lower, upper) = table.view().split_at(Axis(1), dimension);
        Ok((lower.to_owned(), upper.to_owned()))
    }

    /// Fixed outcomes spread through one row's region, before any cut by the limits, and the
    /// volume that each stands for. With them a function can be integrated over the region.
    pub fn spread(&self, row: usize) -> Result<(Array2<f64>, Array1<f64>)> {
        let group = self.distributions.groups().get(row);
        let level = (group.and_then(|&group| self.levels[group as usize].as_ref()))
            .filter(|level| !level.is_everything())
            .ok_or_else(|| Error::invalid("row", format!("{row} has no bounded region")))?;
        let (frame, (points, weights)) = (self.distributions.0.frames.row(row), level.spread()?);
        let mut outcomes = points.as_standard_layout().into_owned();
        let flat = outcomes.as_slice_mut().expect("standard layout");
        flat.chunks_exact_mut(points.ncols()).for_each(|point| frame.unshape(point));
        Ok((outcomes, ndarray::aview1(weights).to_owned() * frame.grow(level.volume()?)))
    }

    fn extents<'a>(&self, level: &'a Level) -> Result<Extents<'a>> {
        let predictor = self.distributions.predictor();
        level.extents(predictor.typical_factor().view(), predictor.has_own_factors())
    }

    fn for_levels<'a, T>(
        &'a self,
        build: impl Fn(&'a Level) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        self.levels.iter().map(|level| level.as_deref().map(&build).transpose()).collect()
    }
}

/// An extent in the outcome's units, with room for the rounding of the map.
fn widen(frame: Frame, axis: usize, [low, high]: [f64; 2]) -> [f64; 2] {
    let (center, scale) = (frame.center[axis], frame.scale[axis]);
    let span: f64 = frame.factor_row(axis).iter().map(|entry| entry.abs()).sum();
    let slack = 4.0 * f64::EPSILON * center.abs() + GRID * scale * span;
    [center + scale * low - slack, center + scale * high + slack]
}

/// The share of a region's volume that lies within the limits.
fn share_within(
    limits: &Limits,
    frame: Frame,
    extents: Extents,
    spread: &(Array2<f64>, Vec<f64>),
) -> f64 {
    let crosses = |&axis: &usize| {
        let [low, high] = widen(frame, axis, extents.along(frame, axis));
        low < limits.lower()[axis] || high > limits.upper()[axis]
    };
    let cut: SmallVec<usize, 16> = (0..frame.center.len()).filter(crosses).collect();
    if cut.is_empty() {
        return 1.0;
    }
    let points = spread.0.as_slice().expect("standard layout").chunks_exact(frame.center.len());
    let weigh = |(point, weight): (&[f64], &f64)| {
        let within = |&axis: &usize| {
            let value = frame.coordinate(axis, point);
            (limits.lower()[axis] <= value) & (value <= limits.upper()[axis])
        };
        weight * f64::from(cut.iter().fold(true, |all, axis| all & within(axis)))
    };
    points.zip(&spread.1).map(weigh).sum()
}
