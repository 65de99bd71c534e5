//! Mixtures of reference cells, and their integration points.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use outward::laws::{self, CellLaw, Integration, LabelledPoints};
use pyo3::prelude::*;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::PyReference;
use super::density::PyDensityCut;
use crate::errors::to_python;
use crate::transport::PyTransport;
use crate::{host, pickle};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Labelled<'py> = (Bound<'py, PyArray2<f64>>, Vector<'py, i64>);

fn wrap(py: Python<'_>, LabelledPoints { points, labels }: LabelledPoints) -> Labelled<'_> {
    (points.into_pyarray(py), PyArray1::from_iter(py, labels.into_iter().map(i64::from)))
}

fn narrow(labels: PyReadonlyArray1<'_, i64>) -> Vec<u32> {
    labels.as_array().iter().map(|&label| u32::try_from(label).unwrap_or(u32::MAX)).collect()
}

#[pyclass(frozen, name = "CellLaw", module = "outward._core.laws")]
pub struct PyCellLaw(pub CellLaw);

#[pymethods]
impl PyCellLaw {
    #[new]
    fn new(
        reference: &PyReference,
        cells: Option<PyReadonlyArray1<'_, usize>>,
        weights: Option<PyReadonlyArray1<'_, f64>>,
    ) -> PyResult<Self> {
        let cells = cells.as_ref().map(|cells| cells.as_slice()).transpose()?;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        CellLaw::new(&reference.0, cells, weights).map(Self).map_err(to_python)
    }

    #[getter]
    fn cell_count(&self) -> usize {
        self.0.cells().len()
    }

    fn cells<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, self.0.cells().map(|(label, _)| label as i64))
    }

    fn sample<'py>(&self, py: Python<'py>, size: usize, seed: u64) -> PyResult<Labelled<'py>> {
        Ok(wrap(py, host::run(py, || self.0.sample(size, &mut Pcg64::seed_from_u64(seed)))?))
    }

    fn integration(&self, per_cell: usize, seed: Option<u64>) -> PyResult<PyIntegration> {
        self.0.integration(per_cell, seed).map(PyIntegration).map_err(to_python)
    }

    fn mean<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        py.detach(|| self.0.mean()).into_pyarray(py)
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(host::run(py, || self.0.covariance())?.into_pyarray(py))
    }

    fn moment(&self, py: Python<'_>, powers: Vec<u32>) -> PyResult<f64> {
        host::run(py, || self.0.moment(&powers))
    }

    fn entropy(&self) -> f64 {
        self.0.entropy()
    }

    fn log_density<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Vector<'py, f64>> {
        let points = points.as_array();
        Ok(host::run(py, || self.0.log_density(points))?.into_pyarray(py))
    }

    fn cell_densities<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<'py, f64>,
        labels: PyReadonlyArray1<'py, i64>,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, bool>)> {
        let (points, labels) = (points.as_array(), narrow(labels));
        let found = host::run(py, || self.0.cell_densities(points, &labels))?;
        Ok((
            PyArray1::from_iter(py, found.iter().map(|density| density.log_density)),
            PyArray1::from_iter(py, found.iter().map(|density| density.on_boundary)),
        ))
    }

    fn density_cut(&self, py: Python<'_>, mass: f64) -> PyResult<PyDensityCut> {
        host::run(py, || self.0.density_cut(mass)).map(PyDensityCut)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}

#[pyclass(frozen, name = "Integration", module = "outward._core.laws")]
struct PyIntegration(Integration);

#[pymethods]
impl PyIntegration {
    #[getter]
    fn batch_count(&self) -> usize {
        self.0.batch_count()
    }

    fn points<'py>(&self, py: Python<'py>, batch: usize) -> PyResult<Labelled<'py>> {
        Ok(wrap(py, host::run(py, || self.0.points(batch))?))
    }

    fn weights<'py>(&self, py: Python<'py>, batch: usize) -> Vector<'py, f64> {
        self.0.weights(batch).into_pyarray(py)
    }
}

#[pyfunction]
fn weighted_sum<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
) -> PyResult<Vector<'py, f64>> {
    let (values, weights) = (values.as_array(), weights.as_slice()?);
    Ok(host::run(py, || laws::weighted_sum(values, weights))?.into_pyarray(py))
}

#[pyfunction]
fn check_cells(
    py: Python<'_>,
    transport: &PyTransport,
    points: PyReadonlyArray2<'_, f64>,
    labels: PyReadonlyArray1<'_, i64>,
) -> PyResult<()> {
    let (points, labels) = (points.as_array(), narrow(labels));
    host::run(py, || laws::check_cells(&transport.0, points, &labels))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyCellLaw>()?;
    module.add_class::<PyIntegration>()?;
    module.add_function(wrap_pyfunction!(weighted_sum, module)?)?;
    module.add_function(wrap_pyfunction!(check_cells, module)?)
}
