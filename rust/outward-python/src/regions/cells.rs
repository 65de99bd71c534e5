//! Cells and the diagram that builds them.

use numpy::{PyArray1, ToPyArray};
use outward::cells::{Cell, Diagram};
use pyo3::prelude::*;

use super::{Matrix, Vector};
use crate::host;
use crate::transport::PyTransport;

#[pyclass(frozen, name = "Diagram", module = "outward._core.regions")]
pub struct PyDiagram(Diagram);

#[pymethods]
impl PyDiagram {
    #[new]
    fn new(py: Python<'_>, transport: &PyTransport) -> PyResult<Self> {
        host::run(py, || Diagram::new(&transport.0)).map(Self)
    }

    fn cell(&self, py: Python<'_>, label: usize) -> PyResult<PyCell> {
        host::run(py, || self.0.cell(label)).map(PyCell)
    }

    fn cells(&self, py: Python<'_>) -> PyResult<Vec<PyCell>> {
        Ok(host::run(py, || self.0.cells())?.into_iter().map(PyCell).collect())
    }
}

#[pyclass(frozen, name = "Cell", module = "outward._core.regions")]
pub struct PyCell(Cell);

#[pymethods]
impl PyCell {
    #[getter]
    fn label(&self) -> usize {
        self.0.label()
    }

    #[getter]
    fn bounded(&self) -> bool {
        self.0.bounded()
    }

    #[getter]
    fn has_interior(&self) -> bool {
        self.0.has_interior()
    }

    fn neighbours<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, self.0.neighbours().iter().map(|&label| i64::from(label)))
    }

    fn halfspaces<'py>(
        &self,
        py: Python<'py>,
        transport: &PyTransport,
    ) -> (Matrix<'py>, Vector<'py>) {
        let (normals, limits) = self.0.halfspaces(&transport.0);
        (normals.to_pyarray(py), limits.to_pyarray(py))
    }

    fn interior_point<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.interior_point().to_pyarray(py)
    }

    fn vertices<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.vertices().to_pyarray(py)
    }

    fn rays<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.rays().to_pyarray(py)
    }

    fn volume(&self) -> Option<f64> {
        self.0.volume()
    }
}
