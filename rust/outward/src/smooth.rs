//! The smooth map: a softmax blend of the targets in place of the best one.
//!
//! At temperature τ the potential is `τ log Σ_j exp((<z, m_j> - φ_j) / τ)`. Its gradient, the map,
//! is the mean of the targets under the softmax weights, and its Hessian, the Jacobian, is their
//! covariance over τ.

mod density;
mod determinant;
mod inverse;
mod kernel;
mod newton;
mod pieces;
mod scales;

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, s};
use outward_runtime::check;

use crate::laws::{CellLaw, DensitySample};
use crate::{Error, Result, Transport, batch};
use inverse::Shape;
use kernel::{Blend, Order, Panel};
use pieces::{Pieces, Workspace};
use scales::Scales;

/// A transport's smooth map at one temperature. Clones share their data.
///
/// ```
/// use ndarray::array;
/// use outward::{Target, smooth::SmoothMap};
/// let source = array![[0.0, 1.0], [2.0, -1.0], [-1.0, 0.5], [1.0, 1.5]];
/// let smooth = SmoothMap::new(&outward::fit(source.view(), Target::Default)?, None)?;
/// let point = array![[0.3, 0.7]];
/// let back = smooth.inverse(smooth.map(point.view())?.view())?;
/// assert!((back - &point).iter().all(|error| error.abs() < 1e-9));
/// assert!(smooth.log_density(point.view())?[0].is_finite());
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredSmoothMap", into = "StoredSmoothMap"))]
pub struct SmoothMap(Arc<Smoothing>);

struct Smoothing {
    transport: Transport,
    /// `None` for the default.
    temperature: Option<f64>,
    scales: OnceLock<Scales>,
    pieces: OnceLock<Pieces>,
    /// `None` if the targets do not span.
    shape: OnceLock<Option<Shape>>,
    sample: OnceLock<DensitySample>,
}

impl SmoothMap {
    /// Smooths a transport. The temperature is in the units of the potential; the default scales
    /// with the data, and falls slowly as the source grows.
    pub fn new(transport: &Transport, temperature: Option<f64>) -> Result<Self> {
        if let Some(bad) = temperature.filter(|value| !(1e-300..=1e300).contains(value)) {
            let reason =
                format!("must be positive and finite, from 1e-300 to 1e300, but is {bad:?}");
            return Err(Error::invalid("temperature", reason));
        }
        Ok(Self(Arc::new(Smoothing {
            transport: transport.clone(),
            temperature,
            scales: OnceLock::new(),
            pieces: OnceLock::new(),
            shape: OnceLock::new(),
            sample: OnceLock::new(),
        })))
    }

    /// The transport that is smoothed.
    pub fn transport(&self) -> &Transport {
        &self.0.transport
    }

    /// The temperature in use.
    pub fn temperature(&self) -> f64 {
        self.0.temperature.unwrap_or_else(|| self.scales().default_temperature)
    }

    /// The image of each point.
    pub fn map(&self, points: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let width = self.dimension();
        let images =
            self.per_point(points, width, Order::Mean, |work, out| self.write_image(work, out))?;
        Ok(matrix(images, width))
    }

    /// The smooth potential at each point.
    pub fn potential(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        let (units, origin) = (&self.pieces().units, self.transport().potential().slope_origin());
        let values = self.per_point(points, 1, Order::Weights, |work, out| {
            let terms = work.query.iter().zip(units).zip(origin);
            let shift: f64 = terms.map(|((x, unit), origin)| x / unit * origin).sum();
            out[0] = shift + work.blend.best + self.temperature() * work.blend.total.ln();
        })?;
        Ok(values.into())
    }

    /// The Jacobian at each point: symmetric and positive semidefinite.
    pub fn jacobian(&self, points: ArrayView2<'_, f64>) -> Result<Array3<f64>> {
        let width = self.dimension();
        let write = |work: &mut Workspace, out: &mut [f64]| self.write_jacobian(work, out);
        let entries = self.per_point(points, width * width, Order::Covariance, write)?;
        Ok(Array3::from_shape_vec((points.nrows(), width, width), entries)
            .expect("a matrix a point"))
    }

    /// The image and the Jacobian of each point, from one pass over the targets.
    pub fn map_jacobian(&self, points: ArrayView2<'_, f64>) -> Result<(Array2<f64>, Array3<f64>)> {
        let width = self.dimension();
        let both =
            self.per_point(points, width * (width + 1), Order::Covariance, |work, out| {
                self.write_image(work, &mut out[..width]);
                self.write_jacobian(work, &mut out[width..]);
            })?;
        let both = Array3::from_shape_vec((points.nrows(), width + 1, width), both)
            .expect("a matrix a point");
        Ok((both.slice(s![.., 0, ..]).to_owned(), both.slice(s![.., 1.., ..]).to_owned()))
    }

    /// The softmax weight of each target at one point.
    pub fn weights(&self, point: ArrayView1<'_, f64>) -> Result<Vec<f64>> {
        let point = check::points("point", &point.insert_axis(Axis(0)), self.dimension())?;
        let (pieces, mut work) = (self.pieces(), self.pieces().workspace());
        pieces.aim(&point, &mut work)?;
        pieces.blend_all(&mut work, self.temperature());
        Ok(work.blend.shares(self.transport().n() + 1))
    }

    /// The mixture of reference cells with the weights at one point. Its mean is the point's image.
    pub fn reference_distribution(&self, point: ArrayView1<'_, f64>) -> Result<CellLaw> {
        CellLaw::new(self.transport().reference()?, None, Some(&self.weights(point)?))
    }

    /// The point that the map sends to each of `targets`, to 1e-9 of the targets' extent or
    /// better. Each must lie strictly inside the convex hull of the transport's targets.
    pub fn inverse(&self, targets: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let (pieces, width) = (self.pieces(), self.dimension());
        let targets = check::points("target", &targets, width)?;
        self.shape()?;
        let points = batch::map_rows(
            &targets,
            width,
            width,
            self.inverse_cost(),
            |first, targets, points| {
                let mut work = pieces.workspace();
                for (row, (target, point)) in
                    targets.chunks_exact(width).zip(points.chunks_exact_mut(width)).enumerate()
                {
                    if !self.solve(target, &mut work)? {
                        let reason = format!(
                            "{target:?} in row {} is not strictly inside the convex hull of the \
                         targets, so no point maps to it; move it inward",
                            first + row
                        );
                        return Err(Error::invalid("target", reason));
                    }
                    pieces.point_of(&work.query, point);
                }
                Ok(())
            },
        )?;
        Ok(matrix(points, width))
    }

    /// The transport smoothed in the other direction: for each of `targets`, the mean of the source
    /// points and `candidate` under the softmax of `(<target, x> - potential(x)) / temperature`,
    /// with the unsmoothed potential. It is defined everywhere, but does not invert the map.
    pub fn blend_source(
        &self,
        targets: ArrayView2<'_, f64>,
        candidate: ArrayView1<'_, f64>,
    ) -> Result<Array2<f64>> {
        let (transport, width) = (self.transport(), self.dimension());
        let (candidate, origin) = (candidate.insert_axis(Axis(0)), transport.potential().origin());
        check::points("candidate", &candidate, width)?;
        let targets = check::points("target", &targets, width)?;
        let mut panel = Panel::new(width);
        for points in [transport.source(), candidate.view()] {
            for (point, value) in points.rows().into_iter().zip(transport.evaluate(points)?.1) {
                panel.push(point.iter().zip(origin).map(|(x, origin)| x - origin), value);
            }
        }
        let cost = (transport.n() * (width + 4)) as f64 * 0.1;
        let points = batch::map_rows(&targets, width, width, cost, |_, targets, points| {
            let mut blend = Blend::new(width);
            for (target, point) in targets.chunks_exact(width).zip(points.chunks_exact_mut(width)) {
                blend.compute(&panel, target, self.temperature(), 100.0, Order::Mean);
                point
                    .iter_mut()
                    .zip(blend.mean.iter().zip(origin))
                    .for_each(|(z, (x, o))| *z = x + o);
            }
            Ok(())
        })?;
        check::finite("the product of target and the source", &points, width)?;
        Ok(matrix(points, width))
    }

    fn dimension(&self) -> usize {
        self.transport().dimension()
    }

    fn pieces(&self) -> &Pieces {
        self.0.pieces.get_or_init(|| Pieces::new(self.transport()))
    }

    fn scales(&self) -> &Scales {
        self.0.scales.get_or_init(|| Scales::new(self.transport()))
    }

    fn inverse_cost(&self) -> f64 {
        8.0 * (500.0 + self.pieces().nanoseconds(self.temperature(), Order::Covariance))
    }

    /// Blends at each point, and has `write` turn the blend into `width` numbers.
    fn per_point(
        &self,
        points: ArrayView2<'_, f64>,
        width: usize,
        order: Order,
        write: impl Fn(&mut Workspace, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (pieces, temperature, dimension) =
            (self.pieces(), self.temperature(), self.dimension());
        let points = check::points("point", &points, dimension)?;
        batch::map_rows(
            &points,
            dimension,
            width,
            pieces.nanoseconds(temperature, order),
            |_, points, rows| {
                let mut work = pieces.workspace();
                for (point, row) in points.chunks_exact(dimension).zip(rows.chunks_exact_mut(width))
                {
                    pieces.aim(point, &mut work)?;
                    pieces.blend(&mut work, temperature, order);
                    write(&mut work, row);
                }
                Ok(())
            },
        )
    }

    fn write_image(&self, work: &Workspace, image: &mut [f64]) {
        let origin = self.transport().potential().slope_origin();
        let terms = work.blend.mean.iter().zip(&self.pieces().units).zip(origin);
        image
            .iter_mut()
            .zip(terms)
            .for_each(|(u, ((mean, unit), origin))| *u = origin + mean * unit);
    }

    fn write_jacobian(&self, work: &Workspace, jacobian: &mut [f64]) {
        let (units, coldness) = (&self.pieces().units, self.temperature().recip());
        let rows = jacobian
            .chunks_exact_mut(units.len())
            .zip(work.blend.covariance.chunks_exact(units.len()));
        for ((row, covariances), left) in rows.zip(units) {
            for ((entry, covariance), right) in row.iter_mut().zip(covariances).zip(units) {
                *entry = covariance * coldness * left * right;
            }
        }
    }
}

fn matrix(values: Vec<f64>, width: usize) -> Array2<f64> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("rows are whole")
}

impl fmt::Debug for SmoothMap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (n, dimension, temperature) =
            (self.transport().n(), self.dimension(), self.temperature());
        write!(
            formatter,
            "SmoothMap {{ n: {n}, dimension: {dimension}, temperature: {temperature} }}"
        )
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredSmoothMap {
    transport: Transport,
    temperature: f64,
}

#[cfg(feature = "serde")]
impl From<SmoothMap> for StoredSmoothMap {
    fn from(map: SmoothMap) -> Self {
        Self { transport: map.transport().clone(), temperature: map.temperature() }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredSmoothMap> for SmoothMap {
    type Error = Error;

    fn try_from(stored: StoredSmoothMap) -> Result<Self> {
        Self::new(&stored.transport, Some(stored.temperature))
    }
}
