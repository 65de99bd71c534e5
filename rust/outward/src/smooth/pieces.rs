//! A transport's affine pieces, readied for blending, and the choice of which to visit.
//!
//! Each coordinate of the slopes is divided by a power of two that brings it within 1, and queries
//! are multiplied to match. That is exact, and makes every tolerance free of units.

use std::sync::OnceLock;

use super::kernel::{Blend, Order, Panel};
use crate::cloud::{absolute_sum, dot, rounding};
use crate::{Error, Potential, Result, Transport};

/// The pieces that a blend skips weigh at most `exp(-NEGLIGIBLE)` together.
const NEGLIGIBLE: f64 = 50.0;
/// A search beats a full scan when it keeps less than one piece in this many.
const SEARCH_SHARE: usize = 48;

#[derive(Debug)]
pub(super) struct Pieces {
    transport: Transport,
    pub units: Vec<f64>,
    /// The log of the product of the units.
    pub log_unit_volume: f64,
    all: Panel,
    flat: OnceLock<Panel>,
    /// A piece this many temperatures below the best is skipped.
    cutoff: f64,
    /// Below this temperature the potential's tree finds the pieces that matter.
    search_below: f64,
}

/// Room for the work at one point after another.
pub(super) struct Workspace {
    pub blend: Blend,
    /// The point, relative to the origin and scaled.
    pub query: Vec<f64>,
    /// Labels near the best, ascending, with their values.
    pub near: Vec<(usize, f64)>,
    point: Vec<f64>,
    panel: Panel,
}

impl Pieces {
    pub fn new(transport: &Transport) -> Self {
        let potential = transport.potential();
        let unit = |column: ndarray::ArrayView1<f64>| {
            let reach = column.fold(0.0, |reach: f64, value| reach.max(value.abs()));
            libm::scalbn(1.0, libm::frexp(reach).1.clamp(-1000, 1000))
        };
        let units: Vec<f64> = potential.slopes().columns().into_iter().map(unit).collect();
        let mut pieces = Self {
            transport: transport.clone(),
            log_unit_volume: units.iter().map(|unit| unit.ln()).sum(),
            units,
            all: Panel::new(potential.dimension()),
            flat: OnceLock::new(),
            cutoff: NEGLIGIBLE + (potential.len() as f64).ln(),
            search_below: 0.0,
        };
        pieces.all = pieces.panel(|label| potential.offsets()[label]);
        pieces.search_below = pieces.searchable_gap() / pieces.cutoff;
        pieces
    }

    pub fn potential(&self) -> &Potential {
        self.transport.potential()
    }

    pub fn workspace(&self) -> Workspace {
        let dimension = self.units.len();
        let (query, point) = (vec![0.0; dimension], vec![0.0; dimension]);
        Workspace {
            blend: Blend::new(dimension),
            query,
            point,
            near: Vec::new(),
            panel: Panel::new(dimension),
        }
    }

    pub fn slope(&self, label: usize) -> impl Iterator<Item = f64> {
        let slopes = self.potential().slopes().to_slice().expect("slopes are row-major");
        slopes[label * self.units.len()..].iter().zip(&self.units).map(|(slope, unit)| slope / unit)
    }

    /// Sets the workspace's query to a source point.
    pub fn aim(&self, point: &[f64], work: &mut Workspace) -> Result<()> {
        let centred = point.iter().zip(self.potential().origin()).map(|(z, origin)| z - origin);
        work.query
            .iter_mut()
            .zip(centred.zip(&self.units))
            .for_each(|(x, (z, unit))| *x = z * unit);
        if absolute_sum(&work.query) < 1e300 {
            return Ok(());
        }
        Err(Error::Numerical(format!(
            "the point {point:?} is too far out for double precision; clip it"
        )))
    }

    /// The source point of a query.
    pub fn point_of(&self, query: &[f64], point: &mut [f64]) {
        let scaled = query.iter().zip(&self.units).zip(self.potential().origin());
        point.iter_mut().zip(scaled).for_each(|(z, ((x, unit), origin))| *z = origin + x / unit);
    }

    /// Blends the pieces at the workspace's query.
    pub fn blend(&self, work: &mut Workspace, temperature: f64, order: Order) {
        let mut panel = &self.all;
        if temperature < self.search_below {
            self.find_near(work, self.cutoff * temperature);
            work.panel.clear();
            for &(label, _) in &work.near {
                work.panel.push(self.slope(label), self.potential().offsets()[label]);
            }
            panel = &work.panel;
        }
        work.blend.compute(panel, &work.query, temperature, self.cutoff, order);
    }

    /// Blends with no piece skipped until its weight underflows.
    pub fn blend_all(&self, work: &mut Workspace, temperature: f64) {
        work.blend.compute(&self.all, &work.query, temperature, 700.0, Order::Weights);
    }

    /// Blends with every offset zero, which leaves only the shape of the targets.
    pub fn blend_flat(&self, work: &mut Workspace) {
        let flat = self.flat.get_or_init(|| self.panel(|_| 0.0));
        work.blend.compute(flat, &work.query, 1.0, self.cutoff, Order::Covariance);
    }

    /// Lists the pieces within `gap` of the best at the workspace's query.
    pub fn find_near(&self, work: &mut Workspace, gap: f64) {
        let (potential, Workspace { query, near, point, .. }) = (self.potential(), work);
        self.point_of(query, point);
        let size: f64 = point.iter().zip(&self.units).map(|(z, unit)| (z * unit).abs()).sum();
        let slack = 4.0 * rounding(point.len()) * (size + absolute_sum(query) + gap);
        near.clear();
        match gap + slack < 1e300 {
            true => {
                potential.for_each_within(point, gap + slack, |label, _| near.push((label, 0.0)))
            }
            false => near.extend((0..potential.len()).map(|label| (label, 0.0))),
        }
        // One order and one test, so that results never depend on the shape of the tree.
        near.sort_unstable_by_key(|piece| piece.0);
        for (label, value) in near.iter_mut() {
            let product: f64 = self.slope(*label).zip(&*query).map(|(slope, x)| slope * x).sum();
            *value = product - potential.offsets()[*label];
        }
        let best = near.iter().fold(f64::NEG_INFINITY, |best, piece| best.max(piece.1));
        near.retain(|piece| best - piece.1 <= gap);
    }

    /// A rough cost of one blend.
    pub fn nanoseconds(&self, temperature: f64, order: Order) -> f64 {
        let (count, dimension) = (self.potential().len() as f64, self.units.len() as f64);
        let products = if order == Order::Covariance { 0.02 * dimension * dimension } else { 0.0 };
        if temperature < self.search_below {
            let kept = (temperature / self.search_below).powf(0.5 * dimension) * count
                / SEARCH_SHARE as f64;
            return 2.0 * self.potential().nanoseconds_per_query() + 20.0 * kept;
        }
        50.0 + count * (0.3 + 0.08 * dimension + products)
    }

    fn panel(&self, offset: impl Fn(usize) -> f64) -> Panel {
        let mut panel = Panel::new(self.units.len());
        (0..self.potential().len()).for_each(|label| panel.push(self.slope(label), offset(label)));
        panel
    }

    /// The gap within which a search keeps few enough pieces to pay, at a few source points.
    fn searchable_gap(&self) -> f64 {
        let (potential, source) = (self.potential(), self.transport.source());
        let kept = potential.len() / SEARCH_SHARE;
        if 8.0 * potential.nanoseconds_per_query() > potential.len() as f64 {
            return 0.0;
        }
        let slopes = potential.slopes().to_slice().expect("slopes are row-major");
        let mut gaps = [1, 3, 5].map(|sixth| {
            let row = source.row(sixth * source.nrows() / 6);
            let query: Vec<f64> = row.iter().zip(potential.origin()).map(|(z, o)| z - o).collect();
            let pieces = slopes.chunks_exact(query.len()).zip(potential.offsets());
            let mut values: Vec<f64> =
                pieces.map(|(slope, offset)| dot(slope, &query) - offset).collect();
            let (above, &mut edge, _) = values.select_nth_unstable_by(kept, |a, b| b.total_cmp(a));
            above.iter().fold(edge, |best, &value| best.max(value)) - edge
        });
        gaps.sort_by(f64::total_cmp);
        gaps[1]
    }
}
