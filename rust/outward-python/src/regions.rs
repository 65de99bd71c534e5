//! Regions, p-values and cells.

mod cells;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use outward::regions::{CellRegion, Ellipsoid, PredictionRegion, Quantiles, Ranking, Region};
use pyo3::prelude::*;

use crate::errors::{from_python, to_python};
use crate::transport::PyTransport;
use crate::{host, pickle};

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// An ellipsoid's centre and factor.
pub fn ellipsoid_arrays<'py>(py: Python<'py>, part: &Ellipsoid) -> (Vector<'py>, Matrix<'py>) {
    (part.center().to_pyarray(py), part.factor().to_pyarray(py))
}

/// Declares the methods of a class that wraps a [`Region`]: the shared ones, and those given.
macro_rules! region_methods {
    ($class:ty { $($own:tt)* }) => {
        #[pymethods]
        impl $class {
            $($own)*

            #[getter]
            fn coverage(&self) -> f64 {
                self.0.coverage()
            }

            fn contains<'py>(
                &self,
                py: Python<'py>,
                points: PyReadonlyArray2<'py, f64>,
            ) -> PyResult<Vector<'py, bool>> {
                let points = points.as_array();
                Ok(host::run(py, || self.0.contains(points))?.into_pyarray(py))
            }

            fn bounded(&self, py: Python<'_>) -> PyResult<bool> {
                host::run(py, || self.0.bounded())
            }

            fn volume(&self, py: Python<'_>) -> PyResult<(f64, f64)> {
                host::run(py, || self.0.volume()).map(|volume| (volume.value, volume.error))
            }

            fn bounds<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Vector<'py>)> {
                let (lower, upper) = host::run(py, || self.0.bounds())?;
                Ok((lower.into_pyarray(py), upper.into_pyarray(py)))
            }

            fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
                pickle::reduce(this, &this.get().0)
            }

            #[staticmethod]
            fn _restore(state: &[u8]) -> PyResult<Self> {
                pickle::restore(state).map(Self)
            }
        }
    };
}

#[pyclass(frozen, name = "CellRegion", module = "outward._core.regions")]
pub struct PyCellRegion(pub CellRegion);

region_methods!(PyCellRegion {
    #[new]
    fn new(py: Python<'_>, transport: &PyTransport, labels: Vec<u32>) -> PyResult<Self> {
        host::run(py, || CellRegion::new(&transport.0, &labels)).map(Self)
    }

    #[getter]
    fn transport(&self) -> PyTransport {
        PyTransport(self.0.transport().clone())
    }

    fn labels<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, self.0.labels().iter().map(|&label| i64::from(label)))
    }

    fn radius(&self) -> f64 {
        self.0.radius()
    }

    fn frame<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Matrix<'py>)> {
        Ok(ellipsoid_arrays(py, &host::run(py, || self.0.frame())?))
    }
});

#[pyclass(frozen, name = "Quantiles", module = "outward._core.regions")]
struct PyQuantiles(Quantiles);

#[pymethods]
impl PyQuantiles {
    #[new]
    fn new(py: Python<'_>, transport: &PyTransport) -> PyResult<Self> {
        host::run(py, || Quantiles::new(&transport.0)).map(Self)
    }

    fn region(&self, coverage: f64) -> PyResult<PyCellRegion> {
        self.0.region(coverage).map(PyCellRegion).map_err(to_python)
    }

    fn randomized_region(
        &self,
        coverage: f64,
        uniforms: Bound<'_, PyAny>,
    ) -> PyResult<PyCellRegion> {
        let draw = |count: usize| -> PyResult<Vec<f64>> {
            Ok(uniforms.call1((count,))?.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec())
        };
        let region = self.0.randomized_region(coverage, |count| draw(count).map_err(from_python));
        region.map(PyCellRegion).map_err(to_python)
    }
}

#[pyclass(frozen, name = "PredictionRegion", module = "outward._core.regions")]
pub struct PyPredictionRegion(pub PredictionRegion);

region_methods!(PyPredictionRegion {
    #[getter]
    fn ranking(&self) -> PyRanking {
        PyRanking(self.0.ranking().clone())
    }

    #[getter]
    fn rows_needed(&self) -> Option<usize> {
        self.0.rows_needed()
    }

    fn cover<'py>(&self, py: Python<'py>) -> Vec<(Vector<'py>, Matrix<'py>)> {
        self.0.cover().iter().map(|part| ellipsoid_arrays(py, part)).collect()
    }
});

#[pyclass(frozen, name = "Ranking", module = "outward._core.regions")]
pub struct PyRanking(pub Ranking);

#[pymethods]
impl PyRanking {
    #[new]
    fn new(py: Python<'_>, transport: &PyTransport, set_aside: Option<usize>) -> PyResult<Self> {
        let build = || match set_aside {
            None => Ranking::new(&transport.0),
            Some(count) => Ranking::setting_aside(&transport.0, count),
        };
        host::run(py, build).map(Self)
    }

    #[getter]
    fn transport(&self) -> PyTransport {
        PyTransport(self.0.transport().clone())
    }

    #[getter]
    fn ranked(&self) -> usize {
        self.0.ranked()
    }

    #[getter]
    fn shell_weight(&self) -> f64 {
        self.0.shell_weight()
    }

    fn p_values<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Vector<'py>> {
        let points = points.as_array();
        Ok(host::run(py, || self.0.p_values(points))?.into_pyarray(py))
    }

    fn region(&self, py: Python<'_>, coverage: f64) -> PyResult<PyPredictionRegion> {
        host::run(py, || self.0.region(coverage)).map(PyPredictionRegion)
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
    module.add_class::<cells::PyCell>()?;
    module.add_class::<cells::PyDiagram>()?;
    module.add_class::<PyCellRegion>()?;
    module.add_class::<PyPredictionRegion>()?;
    module.add_class::<PyQuantiles>()?;
    module.add_class::<PyRanking>()
}
