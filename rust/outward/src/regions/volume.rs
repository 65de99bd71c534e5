//! The volume of any set that has a membership test and a cover of ellipsoids.
//!
//! Each ellipsoid is cut into layers, each half the volume of the one around it. Points go where
//! they cut the variance most, which is in the few layers that the set's boundary crosses, so a
//! loose cover costs little even in many dimensions.

use ndarray::{Array1, Array2};
use outward_runtime::{batch, check};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

use super::Ellipsoid;
use crate::Result;
use crate::cloud::dot;

/// The standard error sought, as a share of the volume: 1% is over three of these.
const PRECISION: f64 = 0.003;
/// Points a layer in the first look.
const PILOT: usize = 128;
const MOST_POINTS: f64 = 4e6;
/// Points drawn from one seed, by one thread.
const PIECE: usize = 512;
/// Empty layers that are searched further, outside the last one in which a point was inside.
const MARGIN: usize = 2;

/// A volume with its standard error, which is zero when the value is exact.
///
/// ```
/// assert_eq!(outward::regions::Volume::exact(2.0).error, 0.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Volume {
    /// The volume; infinite for an unbounded region.
    pub value: f64,
    /// One standard error of `value`.
    pub error: f64,
}

impl Volume {
    /// A volume with no sampling error.
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }
}

/// Estimates the volume of a set inside `cover` to 1%, from a fixed seed.
/// `contains(points, inside)` tests flat rows, and is called from several threads.
///
/// ```
/// use outward::regions::{Ellipsoid, estimate_volume};
/// let cover = [Ellipsoid::around(&[-1.0; 2], &[1.0; 2])];
/// let square = estimate_volume(&cover, |points, inside| {
///     for (point, inside) in points.chunks(2).zip(inside) {
///         *inside = point[0].abs() + point[1].abs() <= 1.0;
///     }
///     Ok(())
/// })?;
/// assert!((square.value - 2.0).abs() < 0.02 && square.error < 0.007);
/// # Ok::<(), outward::Error>(())
/// ```
pub fn estimate_volume(
    cover: &[Ellipsoid],
    contains: impl Fn(&[f64], &mut [bool]) -> Result<()> + Sync,
) -> Result<Volume> {
    estimate_to(PRECISION, cover, &contains)
}

/// About `count` points inside such a set, from a fixed seed, with the volume that each stands
/// for: a weighted sum over them estimates an integral over the set.
///
/// ```
/// use outward::regions::{Ellipsoid, spread};
/// let cover = [Ellipsoid::around(&[0.0], &[3.0])];
/// let (points, weights) = spread(&cover, 1000, |_, inside| Ok(inside.fill(true)))?;
/// assert!((points.column(0).dot(&weights) - 4.5).abs() < 0.3);
/// # Ok::<(), outward::Error>(())
/// ```
pub fn spread(
    cover: &[Ellipsoid],
    count: usize,
    contains: impl Fn(&[f64], &mut [bool]) -> Result<()> + Sync,
) -> Result<(Array2<f64>, Array1<f64>)> {
    let dimension = cover.first().map_or(1, |part| part.center().len());
    check::output_size(count, dimension)?;
    let mut survey = Survey::new(cover, &contains);
    survey.refine(0.02)?;
    let (total, _) = survey.moments();
    let share = |layer: &Layer| if layer.hits > 0 { layer.size / total } else { 0.0 };
    let counts = survey.layers.iter().map(|layer| (share(layer) * count as f64).ceil() as usize);
    let counts: Vec<usize> = counts.collect();
    let (mut points, mut weights) = (Vec::new(), Vec::new());
    for (index, inside) in survey.draw(&counts, <[f64]>::to_vec)? {
        let weight = survey.unit() * survey.layers[index].size / counts[index] as f64;
        points.extend(inside);
        weights.resize(points.len() / dimension, weight);
    }
    let points = Array2::from_shape_vec((weights.len(), dimension), points);
    Ok((points.expect("one weight a point"), weights.into()))
}

pub(super) type Contains<'a> = &'a (dyn Fn(&[f64], &mut [bool]) -> Result<()> + Sync);

/// The volume, to a standard error of `precision` times itself.
pub(super) fn estimate_to(
    precision: f64,
    cover: &[Ellipsoid],
    contains: Contains,
) -> Result<Volume> {
    let mut survey = Survey::new(cover, contains);
    survey.refine(precision)?;
    let (total, variance) = survey.moments();
    if total == 0.0 {
        return Ok(Volume::exact(0.0));
    }
    Ok(Volume { value: survey.unit() * total, error: survey.unit() * variance.sqrt() })
}

struct Layer {
    part: usize,
    /// The shares of the ellipsoid's volume inside this layer's two surfaces.
    shares: (f64, f64),
    /// In units of the largest ellipsoid's volume.
    size: f64,
    tries: usize,
    hits: usize,
    /// Whether the set may reach this layer.
    live: bool,
}

impl Layer {
    /// The standard deviation of one point's estimate; never zero, as a layer that looks full or
    /// empty may not be.
    fn deviation(&self) -> f64 {
        let rate = (self.hits as f64 + 0.5) / (self.tries as f64 + 1.0);
        if self.live { self.size * (rate * (1.0 - rate)).sqrt() } else { 0.0 }
    }
}

struct Survey<'a> {
    cover: Vec<&'a Ellipsoid>,
    contains: Contains<'a>,
    log_unit: f64,
    /// Each ellipsoid's layers, from the outside in.
    layers: Vec<Layer>,
}

impl<'a> Survey<'a> {
    fn new(cover: &'a [Ellipsoid], contains: Contains<'a>) -> Self {
        let cover: Vec<_> = cover.iter().filter(|part| part.log_volume().is_finite()).collect();
        let log_unit = cover.iter().map(|part| part.log_volume()).fold(f64::MIN, f64::max);
        let mut layers = Vec::new();
        for (part, ellipsoid) in cover.iter().enumerate() {
            let depth = (4 * ellipsoid.center().len() + 4).min(1000);
            let size = libm::exp(ellipsoid.log_volume() - log_unit);
            layers.extend((0..=depth).map(|step| {
                let outer = libm::exp2(-(step as f64));
                let inner = if step == depth { 0.0 } else { outer / 2.0 };
                let size = size * (outer - inner);
                Layer { part, shares: (inner, outer), size, tries: 0, hits: 0, live: true }
            }));
        }
        Self { cover, contains, log_unit, layers }
    }

    fn unit(&self) -> f64 {
        libm::exp(self.log_unit)
    }

    /// The estimate and its variance.
    fn moments(&self) -> (f64, f64) {
        self.layers.iter().fold((0.0, 0.0), |(total, variance), layer| {
            let tries = layer.tries as f64;
            let size = layer.size * layer.hits as f64 / tries;
            (total + size, variance + layer.deviation().powi(2) / tries)
        })
    }

    /// Doubles the count of points until the estimate is precise enough, or they run out.
    fn refine(&mut self, precision: f64) -> Result<()> {
        let mut counts = vec![PILOT; self.layers.len()];
        loop {
            let dimension = self.cover.first().map_or(1, |part| part.center().len());
            for (index, hits) in self.draw(&counts, |inside| inside.len() / dimension)? {
                self.layers[index].hits += hits;
            }
            self.layers.iter_mut().zip(&counts).for_each(|(layer, count)| layer.tries += count);
            for layers in self.layers.chunk_by_mut(|a, b| a.part == b.part) {
                let first = layers.iter().position(|layer| layer.hits > 0).unwrap_or(0);
                let live = first.saturating_sub(MARGIN);
                layers.iter_mut().enumerate().for_each(|(step, layer)| layer.live = step >= live);
            }
            let (total, variance) = self.moments();
            let spent = self.layers.iter().map(|layer| layer.tries as f64).sum::<f64>();
            if variance.sqrt() <= precision * total
                || spent >= MOST_POINTS.min(40.0 / precision.powi(2))
            {
                return Ok(());
            }
            let deviations: f64 = self.layers.iter().map(Layer::deviation).sum();
            let share = |layer: &Layer| (spent * layer.deviation() / deviations).ceil() as usize;
            counts = self.layers.iter().map(share).collect();
        }
    }

    /// Tries new points in each layer; gives pairs of a layer and a summary of points inside.
    fn draw<T: Send>(
        &self,
        counts: &[usize],
        summary: impl Fn(&[f64]) -> T + Sync,
    ) -> Result<Vec<(usize, T)>> {
        let pieces = counts.iter().enumerate().flat_map(|(index, &count)| {
            (0..count).step_by(PIECE).map(move |start| (index, start, PIECE.min(count - start)))
        });
        let pieces: Vec<_> = pieces.collect();
        batch::map(pieces.len(), |piece| {
            let (index, start, count) = pieces[piece];
            let layer = &self.layers[index];
            let seed = ((index as u64) << 40) + (layer.tries + start) as u64;
            Ok((index, summary(&self.points_inside(layer, count, seed)?)))
        })
    }

    fn points_inside(&self, layer: &Layer, count: usize, seed: u64) -> Result<Vec<f64>> {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let ellipsoid = self.cover[layer.part];
        let (dimension, (inner, outer)) = (ellipsoid.center().len(), layer.shares);
        let mut points = Vec::with_capacity(count * dimension);
        let (mut point, mut white) = (vec![0.0; dimension], vec![0.0; dimension]);
        for step in 0..count {
            let share =
                inner + (outer - inner) * (step as f64 + rng.random::<f64>()) / count as f64;
            let radius = libm::exp(libm::log(share) / dimension as f64);
            point.fill_with(|| rng.sample(StandardNormal));
            let stretch = radius / dot(&point, &point).sqrt();
            point.iter_mut().for_each(|x| *x *= stretch);
            ellipsoid.place(&mut point);
            // Where ellipsoids overlap, a point counts for the one in which it lies deepest.
            let mut others = self.cover.iter().enumerate().filter(|(part, _)| *part != layer.part);
            let taken = others.any(|(part, other)| {
                white.copy_from_slice(&point);
                other.whiten(&mut white);
                let bias = if part < layer.part { 1.0 + 1e-9 } else { 1.0 - 1e-9 };
                dot(&white, &white) < bias * radius * radius
            });
            if !taken && point.iter().all(|x| x.is_finite()) {
                points.extend(&point);
            }
        }
        let mut inside = vec![false; points.len() / dimension];
        (self.contains)(&points, &mut inside)?;
        let kept = points.chunks_exact(dimension).zip(inside).filter(|(_, inside)| *inside);
        Ok(kept.flat_map(|(point, _)| point).copied().collect())
    }
}
