//! The reference partition, laws on its cells, and the smooth map.

mod cell_law;
mod density;
mod smooth;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, ToPyArray};
use outward::reference::Reference;
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::{host, pickle};

#[pyclass(frozen, name = "Reference", module = "outward._core.laws")]
pub struct PyReference(pub Reference);

#[pymethods]
impl PyReference {
    #[new]
    fn new(n: usize, dimension: usize) -> PyResult<Self> {
        Reference::new(n, dimension).map(Self).map_err(to_python)
    }

    #[getter]
    fn n(&self) -> usize {
        self.0.n()
    }

    #[getter]
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn centers<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        py.detach(|| self.0.centers()).to_pyarray(py)
    }

    fn locate<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let points = points.as_array();
        let labels = host::run(py, || self.0.locate(points))?;
        let labels: Vec<_> = labels.into_iter().map(|label| label.map_or(-1, i64::from)).collect();
        Ok(labels.into_pyarray(py))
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
    module.add_class::<PyReference>()?;
    cell_law::register(module)?;
    density::register(module)?;
    smooth::register(module)
}
