//! The built-in predictive distribution.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use outward::predictive::Predictive;
use pyo3::prelude::*;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use crate::host::run;
use crate::pickle::{Reduced, reduce, restore};
use crate::transport::PyTransport;

type Vector<'py> = PyResult<Bound<'py, PyArray1<f64>>>;
type Matrix<'py> = PyResult<Bound<'py, PyArray2<f64>>>;
type Atoms<'py> = (Vec<usize>, Bound<'py, PyArray2<f64>>);

#[pyclass(frozen, name = "Predictive", module = "outward._core.predictive")]
pub struct PyPredictive(pub Predictive);

#[pymethods]
impl PyPredictive {
    #[new]
    fn new(py: Python<'_>, transport: &PyTransport) -> PyResult<Self> {
        run(py, || Predictive::new(&transport.0, None)).map(Self)
    }

    #[getter]
    fn points_per_cell(&self) -> usize {
        self.0.points_per_cell()
    }

    fn sample<'py>(&self, py: Python<'py>, size: usize, seed: u64) -> Matrix<'py> {
        Ok(run(py, || self.0.sample(size, &mut Pcg64::seed_from_u64(seed)))?.into_pyarray(py))
    }

    fn stratified<'py>(
        &self,
        py: Python<'py>,
        per_cell: usize,
        start: usize,
        stop: usize,
        seed: Option<u64>,
    ) -> Matrix<'py> {
        Ok(run(py, || self.0.stratified(per_cell, start..stop, seed))?.into_pyarray(py))
    }

    fn log_density<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<f64>) -> Vector<'py> {
        let points = points.as_array();
        Ok(run(py, || self.0.log_density(points))?.into_pyarray(py))
    }

    fn atoms<'py>(&self, py: Python<'py>) -> PyResult<Atoms<'py>> {
        let (labels, points) = run(py, || self.0.atoms())?;
        Ok((labels, points.into_pyarray(py)))
    }

    fn mean<'py>(&self, py: Python<'py>) -> Vector<'py> {
        Ok(run(py, || self.0.mean())?.into_pyarray(py))
    }

    fn covariance<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        Ok(run(py, || self.0.covariance())?.into_pyarray(py))
    }

    fn quantile<'py>(&self, py: Python<'py>, levels: PyReadonlyArray1<f64>) -> Matrix<'py> {
        let levels = levels.as_slice()?;
        Ok(run(py, || self.0.quantile(levels))?.into_pyarray(py))
    }

    fn cdf<'py>(&self, py: Python<'py>, values: PyReadonlyArray1<f64>) -> Vector<'py> {
        let values = values.as_slice()?;
        Ok(run(py, || self.0.cdf(values))?.into_pyarray(py))
    }

    fn ppf<'py>(&self, py: Python<'py>, levels: PyReadonlyArray1<f64>) -> Vector<'py> {
        let levels = levels.as_slice()?;
        Ok(run(py, || self.0.ppf(levels))?.into_pyarray(py))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Reduced<'py>> {
        reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        restore(state).map(Self)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyPredictive>()
}
