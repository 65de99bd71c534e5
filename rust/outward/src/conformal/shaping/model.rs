//! The learners put together: from a row's predictions and features to its frame.

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};
use outward_runtime::{batch, check};
use rand::Rng;

use super::correlation::Correlation;
use super::local::Local;
use super::standard::{Input, Known, error_units, snap};
use crate::Result;
use crate::conformal::frames::Frames;
use crate::mixture::Mixture;

/// With fewer rows, nothing is learned about how errors differ from row to row.
const LEAST_LOCAL_ROWS: usize = 60;
/// Nor is it for more outputs than this, which bounds the size of the forests.
const MOST_LOCAL_OUTPUTS: usize = 128;
/// Rows are sent through the learners in blocks that stay in cache.
const BLOCK_ROWS: usize = 256;
/// The tails assumed in whitening.
const FREEDOM: u32 = 8;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Model {
    pub features: usize,
    /// The centre and the unit of each error; all that follows is in these terms.
    centers: Array1<f64>,
    pub units: Array1<f64>,
    inputs: Vec<Input>,
    local: Option<Local>,
    /// The centre and the Cholesky factor of the errors once located and scaled.
    offset: Array1<f64>,
    pub factor: Array2<f64>,
    correlation: Option<Correlation>,
    pub base: Mixture,
}

impl Model {
    /// Learns from rows in random order. Unless `by_row`, every row gets the same shape.
    pub fn fit(
        known: Known,
        outcomes: ArrayView2<f64>,
        by_row: bool,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let errors = &outcomes - &known.predictions;
        check::points("outcomes minus predictions", &errors.view(), errors.ncols())?;
        let (centers, units) = error_units(errors.view(), outcomes);
        let mut errors =
            ((errors - &centers) / &units).mapv(snap).as_standard_layout().into_owned();
        let by_row =
            by_row && errors.nrows() >= LEAST_LOCAL_ROWS && errors.ncols() <= MOST_LOCAL_OUTPUTS;
        let mut inputs = if by_row { known.choose_inputs(errors.view())? } else { Vec::new() };
        let table = known.read(&inputs);

        let mut local = None;
        if !inputs.is_empty() {
            let (model, locations, scales) = Local::fit(table.view(), errors.view(), rng)?;
            if model.moves_location() || model.moves_scale() {
                errors = (errors - locations) / scales;
                local = Some(model);
            }
        }
        let whole = Mixture::fit(errors.view(), FREEDOM)?;
        let offset = whole.centers().row(0).to_owned();
        let mut frames = Frames {
            centers: Array2::zeros(errors.dim()) + &offset,
            scales: Array2::ones(errors.dim()),
            factors: whole.factors().to_owned(),
        };
        let mut shaped = frames.shape_each(errors.view());
        let mut correlation = None;
        if !inputs.is_empty()
            && let Some((model, factors)) = Correlation::fit(table.view(), shaped.view(), rng)?
        {
            frames.centers.fill(0.0);
            frames.factors = factors;
            shaped = frames.shape_each(shaped.view());
            correlation = Some(model);
        }
        if local.is_none() && correlation.is_none() {
            inputs.clear();
        }
        Ok(Self {
            features: known.features.ncols(),
            centers,
            units,
            inputs,
            local,
            offset,
            factor: whole.factors().index_axis(Axis(0), 0).to_owned(),
            correlation,
            base: Mixture::grow(shaped.view(), rng)?,
        })
    }

    /// A model that only divides each error by its unit.
    pub fn of_units(
        errors: ArrayView2<f64>,
        outcomes: ArrayView2<f64>,
        features: usize,
    ) -> Result<Self> {
        let dimension = errors.ncols();
        check::points("outcomes minus predictions", &errors, dimension)?;
        let (zeros, factor) = (Array1::zeros(dimension), Array2::eye(dimension));
        let (center, factors) =
            (zeros.view().insert_axis(Axis(0)), factor.view().insert_axis(Axis(0)));
        Ok(Self {
            base: Mixture::new(ndarray::aview1(&[1.0]), center, factors, FREEDOM)?,
            features,
            centers: zeros.clone(),
            units: error_units(errors, outcomes).1,
            inputs: Vec::new(),
            local: None,
            offset: zeros,
            factor,
            correlation: None,
        })
    }

    /// Whether the location, the scale and the correlation depend on the row.
    pub fn by_row(&self) -> [bool; 3] {
        let local = self.local.as_ref();
        [
            local.is_some_and(Local::moves_location),
            local.is_some_and(Local::moves_scale),
            self.correlation.is_some(),
        ]
    }

    /// A row's frame is the same to the bit in any batch, which keeps tied rows tied.
    pub fn frames(&self, known: Known) -> Result<Frames> {
        let (rows, dimension) = known.predictions.dim();
        let own_factors = if self.correlation.is_some() { rows } else { 0 };
        check::output_size(own_factors, dimension * dimension)?;
        let (mut centers, mut scales) =
            (Array2::zeros((rows, dimension)), Array2::ones((rows, dimension)));
        let mut factors = Array3::zeros((own_factors, dimension, dimension));
        let mut factor_blocks = factors.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS);
        let blocks = (centers.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS))
            .zip(scales.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS))
            .map(|block| (block, factor_blocks.next()));
        batch::for_each(blocks.enumerate(), |(block, ((mut centers, mut scales), factors))| {
            let known = known.slice(block * BLOCK_ROWS..block * BLOCK_ROWS + centers.nrows());
            let table = known.read(&self.inputs);
            if let Some(local) = &self.local {
                let (locations, sizes) = local.predict(table.view());
                centers.assign(&locations);
                scales.assign(&sizes);
            }
            centers += &(&scales * &self.offset);
            centers *= &self.units;
            centers += &self.centers;
            centers += &known.predictions;
            scales *= &self.units;
            if let Some((correlation, mut factors)) = self.correlation.as_ref().zip(factors) {
                let own = correlation.predict(table.view(), dimension);
                for ((row, i, j), entry) in factors.indexed_iter_mut() {
                    *entry = (j..=i).map(|k| self.factor[[i, k]] * own[[row, k, j]]).sum();
                }
            }
            Ok(())
        })?;
        if own_factors == 0 {
            factors = self.factor.clone().insert_axis(Axis(0));
        }
        Ok(Frames { centers, scales, factors })
    }

    /// Whether stored parts agree in size, so that using them cannot index out of range.
    pub fn is_sound(&self) -> bool {
        let (dimension, inputs) = (self.base.dimension(), self.inputs.len());
        [&self.centers, &self.units, &self.offset].iter().all(|part| part.len() == dimension)
            && self.factor.dim() == (dimension, dimension)
            && self
                .inputs
                .iter()
                .all(|input| input.column < dimension.saturating_add(self.features))
            && self.local.iter().all(|local| local.fits(inputs, dimension))
            && self.correlation.iter().all(|correlation| correlation.fits(inputs, dimension))
    }
}
