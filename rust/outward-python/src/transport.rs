//! Fits, labels and assignments.

use ndarray::{Array2, ArrayView1};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use outward::{Target, Transport, batch};
use outward_runtime::check;
use pyo3::prelude::*;

use crate::laws::PyReference;
use crate::{host, pickle};

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
type Matrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

/// NumPy indexes with signed integers. The conversion reuses the buffer.
fn signed(py: Python<'_>, labels: ndarray::Array1<usize>) -> Vector<'_, i64> {
    let labels = labels.into_raw_vec_and_offset().0;
    labels.into_iter().map(|label| label as i64).collect::<Vec<_>>().into_pyarray(py)
}

#[pyclass(frozen, name = "Transport", module = "outward._core.transport")]
pub struct PyTransport(pub Transport);

#[pymethods]
impl PyTransport {
    #[getter]
    fn n(&self) -> usize {
        self.0.n()
    }

    #[getter]
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn reference(&self) -> PyResult<PyReference> {
        self.0.reference().cloned().map(PyReference).map_err(crate::errors::to_python)
    }

    #[getter]
    fn has_reference(&self) -> bool {
        self.0.reference().is_ok()
    }

    fn source<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.source().to_pyarray(py)
    }

    fn targets<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.targets().to_pyarray(py)
    }

    fn phi<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.phi().into_pyarray(py)
    }

    fn labels<'py>(&self, points: PyReadonlyArray2<'py, f64>) -> PyResult<Vector<'py, i64>> {
        let (py, view) = (points.py(), points.as_array());
        Ok(signed(py, host::run(py, || self.0.labels(view))?))
    }

    fn evaluate<'py>(
        &self,
        points: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<(Vector<'py, i64>, Vector<'py>)> {
        let (py, view) = (points.py(), points.as_array());
        let (labels, values) = host::run(py, || self.0.evaluate(view))?;
        Ok((signed(py, labels), values.into_pyarray(py)))
    }

    fn assignments<'py>(&self, labels: PyReadonlyArray1<'py, i64>) -> PyResult<Matrix<'py, i64>> {
        let (py, labels): (_, ArrayView1<i64>) = (labels.py(), labels.as_array());
        let width = self.0.n() + 1;
        let table = host::run(py, || {
            let mut table = vec![0; check::output_size(labels.len(), width)?];
            batch::fill_rows(&mut table, width, width as f64, |first, rows| {
                for (offset, row) in rows.chunks_exact_mut(width).enumerate() {
                    let targets = self.0.assignment(labels[first + offset] as usize)?;
                    row.iter_mut().zip(targets).for_each(|(entry, target)| *entry = target.into());
                }
                Ok(())
            })?;
            Ok(Array2::from_shape_vec((labels.len(), width), table).expect("sized above"))
        })?;
        Ok(table.into_pyarray(py))
    }

    fn halfspaces<'py>(
        &self,
        py: Python<'py>,
        label: usize,
    ) -> PyResult<(Matrix<'py>, Vector<'py>)> {
        let (normals, limits) = host::run(py, || self.0.halfspaces(label))?;
        Ok((normals.into_pyarray(py), limits.into_pyarray(py)))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}

#[pyfunction]
fn fit(
    source: PyReadonlyArray2<f64>,
    reference: Option<PyRef<PyReference>>,
    targets: Option<PyReadonlyArray2<f64>>,
) -> PyResult<PyTransport> {
    let target = match (reference, &targets) {
        (Some(reference), _) => Target::Reference(reference.0.clone()),
        (None, Some(points)) => Target::Points(points.as_array()),
        (None, None) => Target::Default,
    };
    let view = source.as_array();
    host::run(source.py(), || outward::fit(view, target)).map(PyTransport)
}

#[pyfunction]
fn assign<'py>(
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray2<'py, f64>,
) -> PyResult<(Vector<'py, i64>, f64, (Vector<'py>, Vector<'py>))> {
    let (py, x, y) = (x.py(), x.as_array(), y.as_array());
    let best = host::run(py, || outward::assign(x, y))?;
    let (u, v) = best.potentials;
    Ok((signed(py, best.permutation), best.cost, (u.into_pyarray(py), v.into_pyarray(py))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyTransport>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(assign, module)?)
}
