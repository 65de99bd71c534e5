//! Densities, entropy and highest-density sets in closed form.
//!
//! The reference density at radius `r` is `1 / (area * r^(d - 1))`, where `area` is that of the
//! unit sphere. A cell of weight `w` multiplies it by `(n + 1) * w`.

use std::f64::consts::{LN_2, PI};

use ndarray::{Array1, Array2, ArrayView2};
use outward_runtime::check;

use super::draw::check_labels;
use super::levels::check_mass;
use super::{CellLaw, DensityCut, DensitySample};
use crate::reference::locate::{RIM, norm};
use crate::reference::{Reference, Shell};
use crate::regions::Volume;
use crate::{Result, batch};

/// A point this near a cell's boundary is on it, whatever rounding did.
const BOUNDARY: f64 = 1e-13;

/// A law's density at a point, counting only one closed cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct CellDensity {
    /// The log density: minus infinity outside the cell.
    pub log_density: f64,
    /// Whether the point is on the cell's boundary, which a neighbour may share.
    pub on_boundary: bool,
}

/// The log density of the whole reference law, by radius.
#[derive(Clone, Copy)]
pub(crate) struct RadialDensity {
    log_area: f64,
    power: f64,
}

impl RadialDensity {
    pub fn new(dimension: usize) -> Self {
        let half = 0.5 * dimension as f64;
        let log_area =
            if dimension == 1 { LN_2 } else { LN_2 + half * PI.ln() - libm::lgamma(half) };
        Self { log_area, power: (dimension - 1) as f64 }
    }

    pub fn log_at(&self, point: &[f64]) -> f64 {
        match norm(point) {
            radius if radius > RIM => f64::NEG_INFINITY,
            _ if self.power == 0.0 => -self.log_area,
            radius => -self.log_area - self.power * radius.ln(),
        }
    }
}

impl CellLaw {
    /// The log density at each point: minus infinity where the law has no mass, and plus infinity
    /// at the origin in two or more dimensions.
    pub fn log_density(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        let width = self.reference.dimension();
        let points = check::points("point", &points, width)?;
        let radial = RadialDensity::new(width);
        let cost =
            if self.support.is_some() { 40.0 + 5.0 * width as f64 } else { 5.0 + width as f64 };
        let logs = batch::map_rows(&points, width, 1, cost, |_, points, logs| {
            for (point, log) in points.chunks_exact(width).zip(logs) {
                *log = match &self.support {
                    None => radial.log_at(point),
                    Some(_) => (self.reference.cell_of(point)).map_or(f64::NEG_INFINITY, |label| {
                        self.log_density_in(label, radial, point)
                    }),
                };
            }
            Ok(())
        })?;
        Ok(logs.into())
    }

    /// The density at each point within the cell of its label, for the change of variables of a
    /// map that is defined cell by cell. Points that are not finite are outside.
    pub fn cell_densities(
        &self,
        points: ArrayView2<'_, f64>,
        labels: &[u32],
    ) -> Result<Vec<CellDensity>> {
        let width = self.reference.dimension();
        check_labels(labels, points.nrows(), self.reference.n())?;
        if points.ncols() != width {
            check::points("point", &points, width)?;
        }
        let (points, radial) = (points.as_standard_layout(), RadialDensity::new(width));
        let points = points.as_slice().expect("the layout is standard");
        batch::map_rows(points, width, 1, 10.0 * width as f64, |first, points, densities| {
            for ((point, &label), out) in
                points.chunks_exact(width).zip(&labels[first..]).zip(densities)
            {
                let depth = self.reference.depth_in_cell(point, label as usize);
                let log_density = match depth >= -BOUNDARY {
                    true => self.log_density_in(label as usize, radial, point),
                    false => f64::NEG_INFINITY,
                };
                *out = CellDensity { log_density, on_boundary: depth.abs() <= BOUNDARY };
            }
            Ok(())
        })
    }

    fn log_density_in(&self, label: usize, radial: RadialDensity, point: &[f64]) -> f64 {
        match self.support.as_ref().map(|_| self.weight(label)) {
            None => radial.log_at(point),
            Some(0.0) => f64::NEG_INFINITY,
            Some(weight) => (weight * self.reference.cells() as f64).ln() + radial.log_at(point),
        }
    }

    /// The differential entropy, in nats.
    pub fn entropy(&self) -> f64 {
        let RadialDensity { log_area, power } = RadialDensity::new(self.reference.dimension());
        let Some(support) = &self.support else { return log_area - power };
        let cells = self.reference.cells() as f64;
        let choice: f64 = support.weights.iter().map(|weight| weight * (weight * cells).ln()).sum();
        if power == 0.0 {
            return log_area - choice;
        }
        let log_radius = self.by_shell().map(|(shell, range)| {
            let ratio = shell.first as f64 / shell.count as f64;
            let inner_part = if shell.first == 0 { 0.0 } else { ratio * ratio.recip().ln_1p() };
            let mean = self.reference.radii(shell)[1].ln() - 1.0 + inner_part;
            mean * support.weights[range].iter().sum::<f64>()
        });
        log_area + power * log_radius.sum::<f64>() - choice
    }

    /// The highest-density set of probability at least `mass`, exactly.
    pub fn density_cut(&self, mass: f64) -> Result<DensityCut> {
        check_mass(mass)?;
        let dimension = self.reference.dimension();
        if dimension == 1 {
            return self.interval_cut(mass);
        }
        let RadialDensity { log_area, power } = RadialDensity::new(dimension);
        let Some(support) = &self.support else {
            let volume = (log_area + (power + 1.0) * mass.ln()).exp() / dimension as f64;
            let corners = Array2::from_shape_fn((2, dimension), |(side, _)| [-mass, mass][side]);
            return Ok(exact_cut(-log_area - power * mass.ln(), mass, volume, corners));
        };
        // At one density, each cell is cut at a radius of `exp(level)` times its own `reach`.
        let cells = self.reference.cells() as f64;
        let reach: Vec<f64> =
            support.weights.iter().map(|weight| (weight * cells).ln() / power).collect();
        let parts = |level: f64| {
            let reach = &reach;
            self.by_shell().flat_map(move |(shell, range)| {
                let [inner, outer] = self.reference.radii(shell);
                range.map(move |at| {
                    (at, shell, [inner, (level + reach[at]).exp().clamp(inner, outer), outer])
                })
            })
        };
        let mass_at = |level: f64| -> f64 {
            let share = |[inner, cut, outer]: [f64; 3]| (cut - inner) / (outer - inner);
            parts(level).map(|(at, _, radii)| support.weights[at] * share(radii)).sum()
        };
        let (mut low, mut high) = (-800.0, 800.0);
        let wanted = mass.min(mass_at(high));
        for _ in 0..64 {
            batch::checkpoint()?;
            let middle = 0.5 * (low + high);
            *(if mass_at(middle) >= wanted { &mut high } else { &mut low }) = middle;
        }
        let (mut volume, mut corners) = (0.0, no_corners(dimension));
        for (at, shell, [inner, cut, _]) in parts(high).filter(|(.., radii)| radii[1] > radii[0]) {
            let ball = |radius: f64| (log_area + (power + 1.0) * radius.ln()).exp();
            volume += (ball(cut) - ball(inner)) / (dimension * shell.count) as f64;
            enclose(shell, support.cells[at] as usize, [inner, cut], &mut corners);
        }
        Ok(exact_cut(-log_area - power * high, mass_at(high).clamp(mass, 1.0), volume, corners))
    }

    /// In one dimension the density is constant on each cell.
    fn interval_cut(&self, mass: f64) -> Result<DensityCut> {
        let reference: &Reference = &self.reference;
        let log_density = |weight: f64| (weight * reference.cells() as f64).ln() - LN_2;
        let (logs, weights): (Vec<_>, Vec<_>) =
            self.cells().map(|(_, w)| (log_density(w), w)).unzip();
        let cut = DensitySample::new(Array2::zeros((logs.len(), 0)), logs, weights)?.cut(mass)?;
        let mut corners = no_corners(1);
        for (label, _) in self.cells().filter(|(_, w)| log_density(*w) >= cut.least_log_density()) {
            let shell = reference.shell_of(label);
            enclose(shell, label, reference.radii(shell), &mut corners);
        }
        Ok(exact_cut(cut.log_threshold, cut.mass, cut.volume.value, corners))
    }
}

fn exact_cut(log_threshold: f64, mass: f64, volume: f64, outline: Array2<f64>) -> DensityCut {
    DensityCut { log_threshold, mass, volume: Volume::exact(volume), outline, exact: true }
}

fn no_corners(dimension: usize) -> Array2<f64> {
    Array2::from_shape_fn((2, dimension), |(side, _)| [f64::INFINITY, f64::NEG_INFINITY][side])
}

/// Grows a box, given by two corners, around the part of a cell between two radii.
fn enclose(shell: Shell<'_>, label: usize, mut scale: [f64; 2], corners: &mut Array2<f64>) {
    let times = |[a, b]: [f64; 2], [low, high]: [f64; 2]| {
        [(a * low).min(b * low), (a * high).max(b * high)]
    };
    let dimension = corners.ncols();
    let mut grow = |column: usize, [low, high]: [f64; 2]| {
        corners[[0, column]] = corners[[0, column]].min(low);
        corners[[1, column]] = corners[[1, column]].max(high);
    };
    let mut column = 0;
    for (_, piece) in shell.split.path(label - shell.first) {
        let [cosines, sines] = piece.angle.ranges();
        grow(column, times(scale, cosines));
        (column, scale) = (column + 1, times(scale, sines));
    }
    let last = if column + 1 == dimension { scale } else { [-scale[1], scale[1]] };
    (column..dimension).for_each(|column| grow(column, last));
}
