//! Cuts of a density at a mass.

use numpy::{PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use outward::laws::{DensityCut, DensitySample};
use pyo3::prelude::*;

use crate::errors::{from_python, to_python};
use crate::{host, pickle};

#[pyclass(frozen, name = "DensityCut", module = "outward._core.laws")]
pub struct PyDensityCut(pub DensityCut);

#[pymethods]
impl PyDensityCut {
    #[new]
    fn new(
        py: Python<'_>,
        points: PyReadonlyArray2<'_, f64>,
        log_densities: PyReadonlyArray1<'_, f64>,
        weights: PyReadonlyArray1<'_, f64>,
        mass: f64,
    ) -> PyResult<Self> {
        let (points, logs, weights) =
            (points.as_array(), log_densities.to_vec()?, weights.to_vec()?);
        host::run(py, || DensitySample::new(points.to_owned(), logs, weights)?.cut(mass)).map(Self)
    }

    #[getter]
    fn log_threshold(&self) -> f64 {
        self.0.log_threshold()
    }

    #[getter]
    fn least_log_density(&self) -> f64 {
        self.0.least_log_density()
    }

    #[getter]
    fn mass(&self) -> f64 {
        self.0.mass()
    }

    #[getter]
    fn volume(&self) -> (f64, f64) {
        (self.0.volume().value, self.0.volume().error)
    }

    fn bounds(&self, log_density: &Bound<'_, PyAny>) -> PyResult<(Vec<f64>, Vec<f64>)> {
        let call = |points: ndarray::ArrayView2<'_, f64>| -> PyResult<Vec<f64>> {
            let logs = log_density.call1((points.to_pyarray(log_density.py()),))?;
            Ok(logs.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec())
        };
        self.0.bounds(|points| call(points).map_err(from_python)).map_err(to_python)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyDensityCut>()
}
