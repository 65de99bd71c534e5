//! Batches of distributions and of regions.

use ndarray::{Array, Array1, Dimension, Ix1, Ix2, Ix3};
use numpy::{Element, IntoPyArray, PyArray, PyReadonlyArray1};
use outward::conformal::{Distributions, Regions};
use pyo3::prelude::*;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::Table;
use crate::regions::PyPredictionRegion;
use crate::{host, pickle};

type Out<'py, D, T = f64> = Bound<'py, PyArray<T, D>>;

fn array<T: Element, D: Dimension>(
    py: Python<'_>,
    work: impl FnOnce() -> outward::Result<Array<T, D>> + Send,
) -> PyResult<Out<'_, D, T>> {
    Ok(host::run(py, work)?.into_pyarray(py))
}

fn pair<D: Dimension, E: Dimension>(
    py: Python<'_>,
    work: impl FnOnce() -> outward::Result<(Array<f64, D>, Array<f64, E>)> + Send,
) -> PyResult<(Out<'_, D>, Out<'_, E>)> {
    let (first, second) = host::run(py, work)?;
    Ok((first.into_pyarray(py), second.into_pyarray(py)))
}

#[pyclass(frozen, name = "Distributions", module = "outward._core.conformal")]
pub struct PyDistributions(pub Distributions);

#[pymethods]
impl PyDistributions {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn groups<'py>(&self, py: Python<'py>) -> Out<'py, Ix1, u32> {
        self.0.groups().to_vec().into_pyarray(py)
    }

    fn ranked(&self) -> Vec<usize> {
        self.0.predictor().ranked()
    }

    fn select(&self, rows: PyReadonlyArray1<usize>) -> PyResult<Self> {
        let (py, rows) = (rows.py(), rows.as_slice()?);
        host::run(py, || self.0.select(rows)).map(Self)
    }

    fn region(&self, py: Python<'_>, coverage: f64) -> PyResult<PyRegions> {
        host::run(py, || self.0.region(coverage)).map(PyRegions)
    }

    fn p_values<'py>(&self, outcomes: Table<'py>) -> PyResult<Out<'py, Ix1>> {
        let view = outcomes.as_array();
        array(outcomes.py(), || self.0.p_values(view))
    }

    fn log_density<'py>(&self, outcomes: Table<'py>) -> PyResult<Out<'py, Ix1>> {
        let view = outcomes.as_array();
        array(outcomes.py(), || self.0.log_density(view))
    }

    fn targets<'py>(&self, outcomes: Table<'py>) -> PyResult<Out<'py, Ix2>> {
        let view = outcomes.as_array();
        array(outcomes.py(), || self.0.targets(view))
    }

    fn shaped_errors<'py>(&self, outcomes: Table<'py>) -> PyResult<Out<'py, Ix2>> {
        let view = outcomes.as_array();
        array(outcomes.py(), || self.0.shaped_errors(view))
    }

    fn frames<'py>(&self, py: Python<'py>) -> PyResult<(Out<'py, Ix2>, Out<'py, Ix3>)> {
        pair(py, || self.0.frames())
    }

    fn sample<'py>(&self, py: Python<'py>, size: usize, seed: u64) -> PyResult<Out<'py, Ix3>> {
        array(py, || self.0.sample(size, &mut Pcg64::seed_from_u64(seed)))
    }

    fn integration_points<'py>(&self, py: Python<'py>) -> PyResult<Out<'py, Ix3>> {
        array(py, || self.0.integration_points())
    }

    fn mean<'py>(&self, py: Python<'py>) -> PyResult<Out<'py, Ix2>> {
        array(py, || self.0.mean())
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Out<'py, Ix3>> {
        array(py, || self.0.covariance())
    }

    fn quantile<'py>(&self, py: Python<'py>, levels: Vec<f64>) -> PyResult<Out<'py, Ix3>> {
        array(py, || self.0.quantile(&levels))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}

#[pyclass(frozen, name = "Regions", module = "outward._core.conformal")]
pub struct PyRegions(Regions);

#[pymethods]
impl PyRegions {
    /// For each group that has rows here: its number, its coverage, and the rows it needs if it
    /// has too few.
    fn levels(&self) -> Vec<(usize, f64, Option<usize>)> {
        self.0
            .shaped()
            .map(|(group, region)| (group, region.coverage(), region.rows_needed()))
            .collect()
    }

    /// The first group's region of shaped errors.
    fn shaped(&self) -> Option<PyPredictionRegion> {
        self.0.shaped().next().map(|(_, region)| PyPredictionRegion(region.clone()))
    }

    fn contains<'py>(&self, outcomes: Table<'py>) -> PyResult<Out<'py, Ix1, bool>> {
        let view = outcomes.as_array();
        array(outcomes.py(), || self.0.contains(view).map(Array1::from))
    }

    fn volumes<'py>(&self, py: Python<'py>) -> PyResult<Out<'py, Ix1>> {
        array(py, || self.0.volumes())
    }

    fn bounds<'py>(&self, py: Python<'py>) -> PyResult<(Out<'py, Ix2>, Out<'py, Ix2>)> {
        pair(py, || self.0.bounds())
    }

    fn spread<'py>(&self, py: Python<'py>, row: usize) -> PyResult<(Out<'py, Ix2>, Out<'py, Ix1>)> {
        pair(py, || self.0.spread(row))
    }
}
