//! A transport's affine pieces, readied for blending, and the choice of which to visit.
//!
//! Each coordinate of the slopes is divided by a power of two that brings it within 1, and queries
//! are multiplied to match. That is exact, and makes every tolerance free of units.

use std::sync::OnceLock;

use super::kernel::{Blend, Order, Panel};
use crate::cloud::{absolute_sum, rounding};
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
    /// Within a smaller gap of the best, the potential's tree finds pieces sooner than a scan.
    searchable_gap: f64,
    spanning_gap: OnceLock<f64>,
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
        let mut all = Panel::new(potential.dimension());
        for (slope, &offset) in potential.slopes().rows().into_iter().zip(potential.offsets()) {
            all.push(slope.iter().zip(&units).map(|(slope, unit)| slope / unit), offset);
        }
        let mut pieces = Self {
            transport: transport.clone(),
            log_unit_volume: units.iter().map(|unit| unit.ln()).sum(),
            units,
            all,
            flat: OnceLock::new(),
            cutoff: NEGLIGIBLE + (potential.len() as f64).ln(),
            searchable_gap: 0.0,
            spanning_gap: OnceLock::new(),
        };
        if 8.0 * potential.nanoseconds_per_query() < potential.len() as f64 {
            pieces.searchable_gap = pieces.usual_gap(potential.len() / SEARCH_SHARE);
        }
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
        self.all.slope(label)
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
        if self.cutoff * temperature < self.searchable_gap {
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
        let flat = self.flat.get_or_init(|| {
            let mut flat = Panel::new(self.units.len());
            (0..self.potential().len()).for_each(|label| flat.push(self.slope(label), 0.0));
            flat
        });
        work.blend.compute(flat, &work.query, 1.0, self.cutoff, Order::Covariance);
    }

    /// Lists the pieces within `gap` of the best at the workspace's query.
    pub fn find_near(&self, work: &mut Workspace, gap: f64) {
        let (potential, Workspace { query, near, point, blend, .. }) = (self.potential(), work);
        if gap >= self.searchable_gap {
            return blend.list_near(&self.all, query, gap, near);
        }
        self.point_of(query, point);
        let size: f64 = point.iter().zip(&self.units).map(|(z, unit)| (z * unit).abs()).sum();
        let slack = 4.0 * rounding(point.len()) * (size + absolute_sum(query) + gap);
        near.clear();
        potential.for_each_within(point, gap + slack, |label, _| {
            let product: f64 = self.slope(label).zip(&*query).map(|(slope, x)| slope * x).sum();
            near.push((label, product - potential.offsets()[label]));
        });
        // One test and one order, so that results never depend on the shape of the tree.
        let best = near.iter().fold(f64::NEG_INFINITY, |best, piece| best.max(piece.1));
        near.retain(|piece| best - piece.1 <= gap);
        near.sort_unstable_by_key(|piece| piece.0);
    }

    /// A rough cost of one blend.
    pub fn nanoseconds(&self, temperature: f64, order: Order) -> f64 {
        let (count, dimension) = (self.potential().len() as f64, self.units.len() as f64);
        let products = if order == Order::Covariance { 0.02 * dimension * dimension } else { 0.0 };
        if self.cutoff * temperature < self.searchable_gap {
            let kept = (self.cutoff * temperature / self.searchable_gap).powf(0.5 * dimension)
                * count
                / SEARCH_SHARE as f64;
            return 2.0 * self.potential().nanoseconds_per_query() + 20.0 * kept;
        }
        50.0 + count * (0.3 + 0.08 * dimension + products)
    }

    /// The usual gap between the best piece and the one `rank` places below, at source points.
    fn usual_gap(&self, rank: usize) -> f64 {
        let (source, mut work) = (self.transport.source(), self.workspace());
        let mut gaps = [1, 3, 5].map(|sixth| {
            if self.aim(&source.row(sixth * source.nrows() / 6).to_vec(), &mut work).is_err() {
                return 0.0;
            }
            work.blend.list_near(&self.all, &work.query, f64::INFINITY, &mut work.near);
            let rank = rank.min(work.near.len() - 1);
            let (above, edge, _) =
                work.near.select_nth_unstable_by(rank, |a, b| b.1.total_cmp(&a.1));
            above.iter().fold(edge.1, |best, piece| best.max(piece.1)) - edge.1
        });
        gaps.sort_by(f64::total_cmp);
        gaps[1]
    }

    /// A gap that usually holds enough pieces to span every direction.
    pub fn spanning_gap(&self) -> f64 {
        *self.spanning_gap.get_or_init(|| self.usual_gap(3 * self.units.len() + 2))
    }
}
