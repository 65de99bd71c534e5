use ndarray::Array2;
use numpy::IntoPyArray;
use outward_sampling::interpolant::{Density, DensityTree, Node, Scale, Tolerances};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::interpolant::{PyInterpolant, scale};
use super::returned;
use crate::errors::to_python;
use crate::pickle;

/// A function from rows of points to values, with an attribute `log`.
struct Callback<'py>(Bound<'py, PyAny>, Scale);

impl<'py> Callback<'py> {
    fn new(density: Bound<'py, PyAny>) -> PyResult<Self> {
        let log = density.getattr("log")?.is_truthy()?;
        Ok(Self(density, scale(log)))
    }
}

impl Density for Callback<'_> {
    fn evaluate(&mut self, points: Array2<f64>) -> outward::Result<Vec<f64>> {
        returned(self.0.call1((points.into_pyarray(self.0.py()),)))
    }

    fn scale(&self) -> Scale {
        self.1
    }
}

type NodeFields = (Vec<f64>, Vec<f64>, usize, Vec<f64>, Option<usize>, Vec<usize>);
type Refined<'py> = (Bound<'py, PyTree>, bool, Vec<(usize, f64)>);

#[pyclass(frozen, extends = PyInterpolant, name = "Tree", module = "outward._core.sampling")]
pub struct PyTree(DensityTree);

fn wrap(py: Python<'_>, tree: DensityTree) -> PyResult<Bound<'_, PyTree>> {
    let base = PyClassInitializer::from(PyInterpolant(tree.interpolant().clone()));
    Bound::new(py, base.add_subclass(PyTree(tree)))
}

#[pymethods]
impl PyTree {
    #[staticmethod]
    fn opened(
        lower: Vec<f64>,
        upper: Vec<f64>,
        density: Bound<'_, PyAny>,
        openings: usize,
    ) -> PyResult<Bound<'_, Self>> {
        let py = density.py();
        wrap(
            py,
            DensityTree::new(&lower, &upper, Callback::new(density)?, openings)
                .map_err(to_python)?,
        )
    }

    fn refined<'py>(
        &self,
        density: Bound<'py, PyAny>,
        tolerances: (f64, f64, f64),
        max_leaves: Option<usize>,
        cache: bool,
    ) -> PyResult<Refined<'py>> {
        let (py, (tree, leaf, heavy_share)) = (density.py(), tolerances);
        let max_leaves = max_leaves.unwrap_or(Tolerances::new(tree).max_leaves);
        let tolerances = Tolerances { tree, leaf, heavy_share, max_leaves, cache };
        let refined = self.0.refined(Callback::new(density)?, tolerances).map_err(to_python)?;
        Ok((wrap(py, refined.tree)?, refined.converged, refined.rounds))
    }

    #[getter]
    fn leaf_count(&self) -> usize {
        self.0.leaves().len()
    }

    #[getter]
    fn max_leaves(&self) -> usize {
        DensityTree::max_leaves(self.0.interpolant().dimension())
    }

    fn leaves(&self) -> &[u32] {
        self.0.leaves()
    }

    fn leaf_at(&self, point: Vec<f64>) -> PyResult<usize> {
        self.0.leaf_at(&point).map_err(to_python)
    }

    fn node(&self, index: usize) -> PyResult<NodeFields> {
        let Node { lower, upper, level, corners, parent, children } =
            self.0.node(index).ok_or_else(|| PyIndexError::new_err(index))?;
        Ok((lower, upper, level, corners, parent, children.collect()))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore<'py>(py: Python<'py>, state: &[u8]) -> PyResult<Bound<'py, Self>> {
        wrap(py, pickle::restore(state)?)
    }
}
