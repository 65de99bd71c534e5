use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadwriteArray2, ToPyArray,
};
use outward_sampling::interpolant::{self, Cells, Interpolant, Scale};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::{host, pickle};

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

pub fn scale(log: bool) -> Scale {
    if log { Scale::Logarithmic } else { Scale::Linear }
}

fn owned(edges: &[PyReadonlyArray1<'_, f64>]) -> PyResult<Vec<Vec<f64>>> {
    edges.iter().map(|axis| Ok(axis.to_vec()?)).collect()
}

fn vector<'py>(
    py: Python<'py>,
    work: impl FnOnce() -> outward::Result<Vec<f64>> + Send,
) -> PyResult<Vector<'py>> {
    Ok(host::run(py, work)?.into_pyarray(py))
}

#[pyfunction]
pub fn grid_points<'py>(
    py: Python<'py>,
    edges: Vec<PyReadonlyArray1<'py, f64>>,
) -> PyResult<Matrix<'py>> {
    let edges = owned(&edges)?;
    Ok(host::run(py, || interpolant::grid_points(&edges))?.into_pyarray(py))
}

#[pyfunction]
pub fn check_disjoint(boxes: Vec<(Vec<f64>, Vec<f64>)>) -> PyResult<()> {
    let boxes: Vec<_> = boxes.iter().map(|(lower, upper)| (&lower[..], &upper[..])).collect();
    interpolant::check_disjoint(&boxes).map_err(to_python)
}

#[pyfunction]
pub fn transform_cells(
    lower: PyReadonlyArray2<'_, f64>,
    upper: PyReadonlyArray2<'_, f64>,
    corners: PyReadonlyArray2<'_, f64>,
    uniforms: PyReadonlyArray2<'_, f64>,
    mut points: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let [lower, upper, corners] = [lower, upper, corners].map(|array| array.to_owned_array());
    let (py, uniforms, points) = (uniforms.py(), uniforms.as_array(), points.as_slice_mut()?);
    host::run(py, || Cells { lower, upper, corners }.transform_into(uniforms, points))
}

#[pyclass(frozen, subclass, name = "Interpolant", module = "outward._core.sampling")]
pub struct PyInterpolant(pub Interpolant);

#[pymethods]
impl PyInterpolant {
    #[staticmethod]
    fn tabulated(
        edges: Vec<PyReadonlyArray1<'_, f64>>,
        values: PyReadonlyArray1<'_, f64>,
        log: bool,
    ) -> PyResult<Self> {
        let (py, edges, values) = (values.py(), owned(&edges)?, values.to_vec()?);
        host::run(py, || Interpolant::tabulated(edges, values, scale(log))).map(Self)
    }

    #[staticmethod]
    fn union(parts: Vec<Bound<'_, Self>>) -> PyResult<Self> {
        Interpolant::union(parts.iter().map(|part| &part.get().0)).map(Self).map_err(to_python)
    }

    #[getter]
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    #[getter]
    fn total_mass(&self) -> f64 {
        self.0.total_mass()
    }

    #[getter]
    fn log_total_mass(&self) -> f64 {
        self.0.log_total_mass()
    }

    fn bounds<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>) {
        let (lower, upper) = self.0.bounds();
        (lower.into_pyarray(py), upper.into_pyarray(py))
    }

    fn vertex_values<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(self.0.vertex_values().map_err(to_python)?.to_pyarray(py))
    }

    fn cell_masses<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        vector(py, || self.0.cell_masses())
    }

    fn choose_cells<'py>(
        &self,
        uniforms: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<(Matrix<'py>, Matrix<'py>, Matrix<'py>)> {
        let (py, uniforms) = (uniforms.py(), uniforms.as_slice()?);
        let Cells { lower, upper, corners } = host::run(py, || self.0.choose_cells(uniforms))?;
        Ok([lower, upper, corners].map(|array| array.into_pyarray(py)).into())
    }

    fn transform(
        &self,
        uniforms: PyReadonlyArray2<'_, f64>,
        mut points: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<()> {
        let (py, uniforms, points) = (uniforms.py(), uniforms.as_array(), points.as_slice_mut()?);
        host::run(py, || self.0.transform_into(uniforms, points))
    }

    fn density<'py>(&self, points: PyReadonlyArray2<'py, f64>) -> PyResult<Vector<'py>> {
        let (py, points) = (points.py(), points.as_array());
        vector(py, || self.0.density(points))
    }

    fn log_density<'py>(&self, points: PyReadonlyArray2<'py, f64>) -> PyResult<Vector<'py>> {
        let (py, points) = (points.py(), points.as_array());
        vector(py, || self.0.log_density(points))
    }

    fn cdf<'py>(&self, points: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py>> {
        let (py, points) = (points.py(), points.as_slice()?);
        vector(py, || self.0.cdf(points))
    }

    fn ppf<'py>(&self, levels: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py>> {
        let (py, levels) = (levels.py(), levels.as_slice()?);
        vector(py, || self.0.ppf(levels))
    }

    fn mean<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        vector(py, || self.0.mean())
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        Ok(host::run(py, || self.0.covariance())?.into_pyarray(py))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}
