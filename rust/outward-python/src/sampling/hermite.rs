use numpy::{
    IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadwriteArray1, ToPyArray,
};
use outward_sampling::hermite::{Distribution, Function, HermiteTable, Options};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::returned;
use crate::errors::to_python;
use crate::{host, pickle};

/// Functions from arrays to arrays, by name.
struct Callbacks<'py>(Bound<'py, PyDict>);

impl Distribution for Callbacks<'_> {
    fn has(&self, function: Function) -> bool {
        self.0.contains(function.name()).unwrap_or(false)
    }

    fn evaluate(&mut self, function: Function, points: &[f64]) -> outward::Result<Vec<f64>> {
        let callback = self.0.as_any().get_item(function.name());
        returned(callback.and_then(|callback| callback.call1((points.to_pyarray(self.0.py()),))))
    }
}

#[pyclass(frozen, name = "HermiteTable", module = "outward._core.sampling")]
pub struct PyHermiteTable(HermiteTable);

#[pymethods]
impl PyHermiteTable {
    #[new]
    fn new(
        functions: Bound<'_, PyDict>,
        domain: (f64, f64),
        order: usize,
        u_resolution: f64,
        construction_points: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Self> {
        let construction_points = construction_points.to_vec()?;
        let options = Options { domain, order, u_resolution, construction_points };
        HermiteTable::new(Callbacks(functions), &options).map(Self).map_err(to_python)
    }

    #[getter]
    fn intervals(&self) -> usize {
        self.0.intervals()
    }

    #[getter]
    fn max_error(&self) -> f64 {
        self.0.max_error()
    }

    fn ppf(&self, u: f64) -> f64 {
        self.0.ppf(u)
    }

    fn quantile(&self, u: f64) -> f64 {
        self.0.quantile(u)
    }

    fn quantiles(
        &self,
        levels: PyReadonlyArray1<'_, f64>,
        mut output: PyReadwriteArray1<'_, f64>,
    ) -> PyResult<()> {
        let (py, levels, output) = (levels.py(), levels.as_slice()?, output.as_slice_mut()?);
        host::run(py, || self.0.quantiles(levels, output))
    }

    fn transform(&self, mut uniforms: PyReadwriteArray1<'_, f64>) -> PyResult<()> {
        let (py, uniforms) = (uniforms.py(), uniforms.as_slice_mut()?);
        host::run(py, || self.0.transform(uniforms))
    }

    fn u_errors<'py>(
        &self,
        functions: Bound<'py, PyDict>,
        uniforms: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let errors = self.0.u_errors(Callbacks(functions), uniforms.as_slice()?);
        Ok(errors.map_err(to_python)?.into_pyarray(uniforms.py()))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}
