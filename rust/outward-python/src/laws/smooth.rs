//! The smooth map.

use ndarray::{Array, ArrayView2, Dimension};
use numpy::{
    IntoPyArray, PyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2,
};
use outward::smooth::SmoothMap;
use pyo3::prelude::*;

use super::cell_law::PyCellLaw;
use super::density::PyDensityCut;
use crate::errors::to_python;
use crate::transport::PyTransport;
use crate::{host, pickle};

type Points<'py> = PyReadonlyArray2<'py, f64>;
type Numbers<'py> = Bound<'py, PyArray1<f64>>;
type Rows<'py> = Bound<'py, PyArray2<f64>>;
type Matrices<'py> = Bound<'py, PyArray3<f64>>;

fn apply<'py, D: Dimension>(
    points: Points<'py>,
    call: impl FnOnce(ArrayView2<'_, f64>) -> outward::Result<Array<f64, D>> + Send,
) -> PyResult<Bound<'py, PyArray<f64, D>>> {
    let (py, view) = (points.py(), points.as_array());
    Ok(host::run(py, || call(view))?.into_pyarray(py))
}

#[pyclass(frozen, name = "SmoothMap", module = "outward._core.laws")]
pub struct PySmoothMap(pub SmoothMap);

#[pymethods]
impl PySmoothMap {
    #[new]
    fn new(transport: &PyTransport, temperature: Option<f64>) -> PyResult<Self> {
        SmoothMap::new(&transport.0, temperature).map(Self).map_err(to_python)
    }

    #[getter]
    fn temperature(&self) -> f64 {
        self.0.temperature()
    }

    #[getter]
    fn transport(&self) -> PyTransport {
        PyTransport(self.0.transport().clone())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }

    fn map<'py>(&self, points: Points<'py>) -> PyResult<Rows<'py>> {
        apply(points, |points| self.0.map(points))
    }

    fn potential<'py>(&self, points: Points<'py>) -> PyResult<Numbers<'py>> {
        apply(points, |points| self.0.potential(points))
    }

    fn jacobian<'py>(&self, points: Points<'py>) -> PyResult<Matrices<'py>> {
        apply(points, |points| self.0.jacobian(points))
    }

    fn map_jacobian<'py>(&self, points: Points<'py>) -> PyResult<(Rows<'py>, Matrices<'py>)> {
        let (py, points) = (points.py(), points.as_array());
        let (images, jacobians) = host::run(py, || self.0.map_jacobian(points))?;
        Ok((images.into_pyarray(py), jacobians.into_pyarray(py)))
    }

    fn log_jacobian_determinant<'py>(&self, points: Points<'py>) -> PyResult<Numbers<'py>> {
        apply(points, |points| self.0.log_jacobian_determinant(points))
    }

    fn log_density<'py>(&self, points: Points<'py>) -> PyResult<Numbers<'py>> {
        apply(points, |points| self.0.log_density(points))
    }

    fn inverse<'py>(&self, targets: Points<'py>) -> PyResult<Rows<'py>> {
        apply(targets, |targets| self.0.inverse(targets))
    }

    fn blend_source<'py>(
        &self,
        targets: Points<'py>,
        candidate: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Rows<'py>> {
        let candidate = candidate.as_array();
        apply(targets, |targets| self.0.blend_source(targets, candidate))
    }

    fn weights<'py>(&self, point: PyReadonlyArray1<'py, f64>) -> PyResult<Numbers<'py>> {
        let (py, point) = (point.py(), point.as_array());
        Ok(host::run(py, || self.0.weights(point))?.into_pyarray(py))
    }

    fn check_support(&self, py: Python<'_>, law: &PyCellLaw) -> PyResult<()> {
        host::run(py, || self.0.check_support(&law.0))
    }

    fn density_cut(
        &self,
        py: Python<'_>,
        mass: f64,
        per_cell: Option<usize>,
    ) -> PyResult<PyDensityCut> {
        host::run(py, || self.0.density_cut(mass, per_cell)).map(PyDensityCut)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PySmoothMap>()
}
