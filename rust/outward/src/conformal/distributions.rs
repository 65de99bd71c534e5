//! A batch of calibrated distributions: what they say of given outcomes, and their draws.

use std::sync::Arc;

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};
use outward_runtime::{batch, check};
use rand::Rng;

use super::frames::{Frame, Frames, settle, take_rows};
use super::group::Group;
use super::{Predictor, Regions};
use crate::{Error, Result};

/// One distribution for each predicted row; the [module](super) has an example.
///
/// Methods that take outcomes take the same number for each distribution, in the order of the
/// distributions: one each is the usual case, and a batch of one takes any number.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Batch", into = "Batch"))]
pub struct Distributions(pub(super) Arc<Batch>);

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Batch {
    pub predictor: Predictor,
    pub frames: Frames,
    pub groups: Vec<u32>,
}

impl Distributions {
    pub(super) fn new(predictor: Predictor, frames: Frames, groups: Vec<u32>) -> Self {
        Self(Arc::new(Batch { predictor, frames, groups }))
    }

    /// The number of distributions.
    pub fn len(&self) -> usize {
        self.0.frames.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of outputs.
    pub fn dimension(&self) -> usize {
        self.0.frames.dimension()
    }

    /// The predictor that made them.
    pub fn predictor(&self) -> &Predictor {
        &self.0.predictor
    }

    /// Each row's group.
    pub fn groups(&self) -> &[u32] {
        &self.0.groups
    }

    /// The distributions of the given rows.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.len()) {
            return Err(Error::invalid("rows", format!("has {row}, but there are {}", self.len())));
        }
        let groups = rows.iter().map(|&row| self.0.groups[row]).collect();
        Ok(Self::new(self.0.predictor.clone(), self.0.frames.select(rows), groups))
    }

    /// Each row's region that holds its outcome with at least this probability.
    pub fn region(&self, coverage: f64) -> Result<Regions> {
        Regions::new(self.clone(), coverage)
    }

    /// The conformal p-value of each outcome; zero outside the limits.
    pub fn p_values(&self, outcomes: ArrayView2<f64>) -> Result<Array1<f64>> {
        let p_values = |group: usize, shaped: ArrayView2<f64>| {
            self.0.predictor.groups[group].ranking.p_values(shaped)
        };
        Ok(self.judge(outcomes, Some(0.0), p_values)?.into())
    }

    /// The log density at each outcome. Mass clipped to the limits is not part of it.
    pub fn log_density(&self, outcomes: ArrayView2<f64>) -> Result<Array1<f64>> {
        let mut logs = self.judge(outcomes, Some(f64::NEG_INFINITY), |group, shaped| {
            Ok(self.0.predictor.groups[group].law()?.log_density(shaped)?.to_vec())
        })?;
        let each = (logs.len() / self.len().max(1)).max(1);
        for (row, logs) in logs.chunks_mut(each).enumerate() {
            let log_determinant = self.0.frames.row(row).log_determinant();
            logs.iter_mut().for_each(|log| *log -= log_determinant);
        }
        Ok(logs.into())
    }

    /// The point of the unit ball to which the transport sends each outcome. Its length is the
    /// outcome's centre-outward rank, and its direction the sign.
    pub fn targets(&self, outcomes: ArrayView2<f64>) -> Result<Array2<f64>> {
        let transport = |group: usize| self.0.predictor.groups[group].ranking.transport();
        let labels = self.judge(outcomes, None, |group, shaped| {
            Ok(transport(group).labels(shaped)?.iter().map(|&label| (group, label)).collect())
        })?;
        let mut targets = Array2::zeros(outcomes.dim());
        for (mut target, (group, label)) in targets.outer_iter_mut().zip(labels) {
            target.assign(&transport(group).targets().row(label));
        }
        Ok(targets)
    }

    /// Each outcome's shaped error: located, scaled and whitened for its row.
    pub fn shaped_errors(&self, outcomes: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (count, dimension) = (outcomes.nrows(), self.dimension());
        let points = check::points("outcomes", &outcomes, dimension)?;
        if !count.is_multiple_of(self.len()) {
            let reason =
                format!("has {count} rows for {} predictions; pass one for each", self.len());
            return Err(Error::invalid("outcomes", reason));
        }
        let each = count / self.len().max(1);
        let shaped = batch::map_rows(
            &points,
            dimension,
            dimension,
            self.cost(),
            |first, points, shaped| {
                shaped.copy_from_slice(points);
                self.visit(first, each, shaped, |frame, point| frame.shape(point));
                shaped.iter_mut().for_each(|error| *error = settle(*error));
                Ok(())
            },
        )?;
        Ok(Array2::from_shape_vec((count, dimension), shaped).expect("a row an outcome"))
    }

    /// Each row's centre and lower-triangular matrix: `outcome = centre + matrix * shaped error`.
    pub fn frames(&self) -> Result<(Array2<f64>, Array3<f64>)> {
        let (frames, dimension) = (&self.0.frames, self.dimension());
        check::output_size(self.len(), dimension * dimension)?;
        let scales = frames.scales.view().insert_axis(Axis(2));
        let matrices = Array3::zeros((self.len(), dimension, dimension)) + scales;
        Ok((frames.centers.clone(), matrices * &frames.factors))
    }

    /// `size` draws for each row, all independent, clipped to the limits.
    pub fn sample(&self, size: usize, rng: &mut impl Rng) -> Result<Array3<f64>> {
        let shape = (self.len(), size, self.dimension());
        check::output_size(check::output_size(shape.0, size)?, shape.2)?;
        let members = self.members();
        let mut draws = Array3::zeros(if members.len() == 1 { (0, 0, 0) } else { shape });
        for (group, rows) in &members {
            let drawn = self.0.predictor.groups[*group].law()?.sample(rows.len() * size, rng)?;
            let drawn =
                drawn.into_shape_with_order((rows.len(), size, shape.2)).expect("standard layout");
            if members.len() == 1 {
                draws = drawn;
            } else {
                for (&row, drawn) in rows.iter().zip(drawn.outer_iter()) {
                    draws.index_axis_mut(Axis(0), row).assign(&drawn);
                }
            }
        }
        let flat = draws.as_slice_mut().expect("standard layout");
        batch::fill_rows(flat, shape.2, self.cost(), |first, points| {
            self.visit(first, size, points, |frame, point| self.unshape(frame, point));
            Ok(())
        })?;
        Ok(draws)
    }

    /// Answers for each outcome by `work(group, shaped errors)`, or with `beyond` if that is given
    /// and the outcome is outside the limits.
    pub(super) fn judge<T: Clone + Default>(
        &self,
        outcomes: ArrayView2<f64>,
        beyond: Option<T>,
        work: impl Fn(usize, ArrayView2<f64>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let shaped = self.shaped_errors(outcomes)?;
        let mut answers;
        if self.0.predictor.groups.len() == 1 {
            answers = work(0, shaped.view())?;
        } else {
            let each = shaped.nrows() / self.len().max(1);
            answers = vec![T::default(); shaped.nrows()];
            for (group, rows) in self.members() {
                let places: Vec<usize> =
                    rows.iter().flat_map(|row| row * each..(row + 1) * each).collect();
                let found = work(group, take_rows(shaped.view(), &places).view())?;
                places.into_iter().zip(found).for_each(|(place, answer)| answers[place] = answer);
            }
        }
        if let Some((limits, beyond)) = self.0.predictor.limits().zip(beyond) {
            let pairs = answers.iter_mut().zip(outcomes.outer_iter());
            pairs
                .filter(|(_, outcome)| !limits.holds(outcome))
                .for_each(|(answer, _)| *answer = beyond.clone());
        }
        Ok(answers)
    }

    /// The groups that have rows here, each with those rows.
    pub(super) fn members(&self) -> Vec<(usize, Vec<usize>)> {
        let mut members = vec![Vec::new(); self.0.predictor.groups.len()];
        self.0
            .groups
            .iter()
            .enumerate()
            .for_each(|(row, &group)| members[group as usize].push(row));
        members.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()).collect()
    }

    /// Builds something of each group that has rows here, to be looked up by group.
    pub(super) fn for_groups<'a, T>(
        &'a self,
        build: impl Fn(usize, &'a Group) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let groups = &self.0.predictor.groups;
        let mut present = vec![false; groups.len()];
        self.0.groups.iter().for_each(|&group| present[group as usize] = true);
        (0..groups.len())
            .map(|group| present[group].then(|| build(group, &groups[group])).transpose())
            .collect()
    }

    /// A table with `width` numbers a row, filled by `work(frame, its group's part, numbers)`.
    pub(super) fn tabulate<T: Sync>(
        &self,
        parts: &[Option<T>],
        width: usize,
        nanoseconds_per_row: f64,
        work: impl Fn(Frame, &T, &mut [f64]) + Sync,
    ) -> Result<Array2<f64>> {
        let table = batch::map_rows(
            &self.0.groups,
            1,
            width,
            nanoseconds_per_row,
            |first, groups, table| {
                for (row, (&group, numbers)) in
                    groups.iter().zip(table.chunks_exact_mut(width)).enumerate()
                {
                    let part = parts[group as usize].as_ref().expect("the group has rows here");
                    work(self.0.frames.row(first + row), part, numbers);
                }
                Ok(())
            },
        )?;
        Ok(Array2::from_shape_vec((self.len(), width), table).expect("a row a distribution"))
    }

    /// Replaces a shaped error by its outcome, clipped to the limits.
    #[inline]
    pub(super) fn unshape(&self, frame: Frame, point: &mut [f64]) {
        frame.unshape(point);
        self.0.predictor.limits().inspect(|limits| limits.clip(point));
    }

    /// The rough nanoseconds to shape one point.
    pub(super) fn cost(&self) -> f64 {
        4.0 + self.dimension() as f64 * (3.0 + 0.3 * self.dimension() as f64)
    }

    /// Calls `work` on flat points with their frames; there are `each` a row, from point `first`.
    fn visit(
        &self,
        first: usize,
        each: usize,
        points: &mut [f64],
        work: impl Fn(Frame, &mut [f64]),
    ) {
        let (mut row, mut place) = (first / each, first % each);
        for point in points.chunks_exact_mut(self.dimension()) {
            work(self.0.frames.row(row), point);
            (row, place) = if place + 1 == each { (row + 1, 0) } else { (row, place + 1) };
        }
    }
}

impl From<Distributions> for Batch {
    fn from(distributions: Distributions) -> Self {
        Arc::unwrap_or_clone(distributions.0)
    }
}

impl TryFrom<Batch> for Distributions {
    type Error = Error;

    fn try_from(batch: Batch) -> Result<Self> {
        let (rows, dimension) = (batch.groups.len(), batch.predictor.dimension());
        let Frames { centers, scales, factors } = &batch.frames;
        let sound = [centers.dim(), scales.dim()] == [(rows, dimension); 2]
            && [1, rows].iter().any(|&count| factors.dim() == (count, dimension, dimension))
            && batch.groups.iter().all(|&group| (group as usize) < batch.predictor.groups.len());
        if !sound {
            return Err(Error::Stored("a batch of distributions has parts of unequal size".into()));
        }
        Ok(Self(Arc::new(batch)))
    }
}
