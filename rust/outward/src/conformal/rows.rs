//! What is known about some rows before their outcomes are.

use nalgebra::DMatrix;
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use outward_runtime::check;

use super::frames::{Frames, take_rows};
use crate::mixture::grow::factorize;
use crate::{Error, Result};

/// A model's predictions, and whatever else tells the rows apart. A predictor must be given the
/// same parts for new rows as it was for calibration.
///
/// ```
/// use outward::conformal::Rows;
/// let (predictions, features) = (ndarray::array![[1.0, 2.0]], ndarray::array![[0.5]]);
/// let rows = Rows { features: Some(features.view()), ..Rows::new(predictions.view()) };
/// assert!(rows.groups.is_none());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// One prediction a row.
    pub predictions: ArrayView2<'a, f64>,
    /// Numbers on which the shape of a row's error may depend.
    pub features: Option<ArrayView2<'a, f64>>,
    /// Each row's group, numbered from zero. The guarantee then holds within each.
    pub groups: Option<&'a [u32]>,
    /// The caller's own estimate of each row's spread, in place of a learned one.
    pub spreads: Option<Spreads<'a>>,
}

/// The spread of each row's error, up to a factor common to all rows.
///
/// ```
/// use outward::conformal::{Rows, Spreads};
/// let (predictions, scales) = (ndarray::array![[1.0, 2.0]], ndarray::array![[0.1, 0.4]]);
/// let spreads = Some(Spreads::Scales(scales.view()));
/// let rows = Rows { spreads, ..Rows::new(predictions.view()) };
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Spreads<'a> {
    /// A positive scale for each output.
    Scales(ArrayView2<'a, f64>),
    /// A positive definite covariance matrix.
    Covariances(ArrayView3<'a, f64>),
}

impl<'a> Rows<'a> {
    /// Rows of which only the predictions are known.
    pub fn new(predictions: ArrayView2<'a, f64>) -> Self {
        Self { predictions, features: None, groups: None, spreads: None }
    }

    pub(super) fn len(&self) -> usize {
        self.predictions.nrows()
    }

    pub(super) fn feature_count(&self) -> usize {
        self.features.map_or(0, |features| features.ncols())
    }

    pub(super) fn check(&self, dimension: usize, features: usize) -> Result<()> {
        if dimension == 0 {
            return Err(Error::invalid("predictions", "must have at least one column"));
        }
        check::limit("the dimension", dimension as u128, check::MAX_DIMENSION, "drop columns")?;
        check_table("predictions", self.predictions, (self.len(), dimension))?;
        match self.features {
            Some(table) => check_table("features", table, (self.len(), features))?,
            None if features > 0 => {
                return Err(Error::invalid("features", "were given at calibration; pass them too"));
            }
            None => {}
        }
        match self.groups {
            Some(groups) => check_shape("groups", &[groups.len()], &[self.len()]),
            None => Ok(()),
        }
    }

    /// Checks rows that come with their outcomes.
    pub(super) fn check_with(&self, outcomes: ArrayView2<f64>) -> Result<()> {
        self.check(self.predictions.ncols(), self.feature_count())?;
        check_table("outcomes", outcomes, self.predictions.dim())?;
        if self.len() == 0 {
            return Err(Error::invalid("outcomes", "must have at least one row"));
        }
        Ok(())
    }

    /// Runs `work` on a copy of the chosen rows.
    pub(super) fn with_subset<T>(&self, chosen: &[usize], work: impl FnOnce(Rows) -> T) -> T {
        let predictions = take_rows(self.predictions, chosen);
        let features = self.features.map(|features| take_rows(features, chosen));
        let groups: Option<Vec<u32>> =
            self.groups.map(|groups| chosen.iter().map(|&row| groups[row]).collect());
        let (scales, covariances);
        let spreads = match self.spreads {
            Some(Spreads::Scales(all)) => {
                scales = take_rows(all, chosen);
                Some(Spreads::Scales(scales.view()))
            }
            Some(Spreads::Covariances(all)) => {
                covariances = all.select(Axis(0), chosen);
                Some(Spreads::Covariances(covariances.view()))
            }
            None => None,
        };
        work(Rows {
            predictions: predictions.view(),
            features: features.as_ref().map(ArrayView2::from),
            groups: groups.as_deref(),
            spreads,
        })
    }

    /// The frames that the predictions and the caller's spreads give, with nothing learned.
    pub(super) fn frames(&self) -> Result<Frames> {
        let (rows, dimension) = self.predictions.dim();
        let mut frames = Frames {
            centers: self.predictions.as_standard_layout().into_owned(),
            scales: Array2::ones((rows, dimension)),
            factors: Array2::eye(dimension).insert_axis(Axis(0)),
        };
        match self.spreads {
            Some(Spreads::Scales(scales)) => {
                check_table("scale", scales, (rows, dimension))?;
                if let Some(((row, _), scale)) = scales.indexed_iter().find(|(_, x)| **x <= 0.0) {
                    let reason = format!("must be positive, but is {scale} in row {row}");
                    return Err(Error::invalid("scale", reason));
                }
                frames.scales.assign(&scales);
            }
            Some(Spreads::Covariances(covariances)) => {
                check_shape("scale", covariances.shape(), &[rows, dimension, dimension])?;
                frames.factors = cholesky_factors(covariances)?;
            }
            None => {}
        }
        Ok(frames)
    }
}

fn cholesky_factors(covariances: ArrayView3<f64>) -> Result<Array3<f64>> {
    let dimension = covariances.dim().1;
    let mut factors = covariances.as_standard_layout().into_owned();
    let mut work = DMatrix::zeros(dimension, dimension);
    for (row, mut factor) in factors.outer_iter_mut().enumerate() {
        let symmetric = factor.indexed_iter().all(|((i, j), entry)| {
            (entry - factor[[j, i]]).abs() <= 1e-5 * factor[[i, i]].sqrt() * factor[[j, j]].sqrt()
        });
        if !(symmetric && factorize(factor.as_slice_mut().expect("standard layout"), &mut work)) {
            let reason =
                format!("must be symmetric and positive definite, but is not in row {row}");
            return Err(Error::invalid("scale", reason));
        }
    }
    Ok(factors)
}

fn check_table(name: &'static str, table: ArrayView2<f64>, shape: (usize, usize)) -> Result<()> {
    check_shape(name, table.shape(), &[shape.0, shape.1])?;
    check::points(name, &table, shape.1).map(drop)
}

fn check_shape(name: &'static str, found: &[usize], expected: &[usize]) -> Result<()> {
    let text = |shape: &[usize]| format!("{shape:?}").replace('[', "(").replace(']', ")");
    if found == expected {
        return Ok(());
    }
    Err(Error::Shape { name, expected: text(expected), found: text(found) })
}
