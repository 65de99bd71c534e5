//! One dimension, where the cells are the gaps between the sorted scores and all is closed form.

use outward_sampling::interpolant::linear_quantile;

use super::TAIL_INDEX;
use crate::mixture::Mixture;

const INDEX: f64 = TAIL_INDEX as f64;
/// The base at one end of a gap counts as at least this share of the other's, so that the
/// density is positive everywhere.
const LEAST_SHARE: f64 = 1e-9;

#[derive(Debug)]
pub(super) struct Gaps {
    /// Cell `j` lies between `edges[j - 1]` and `edges[j]`.
    edges: Vec<f64>,
    /// For each inner gap, the density at its left end, times half its width. That at its right
    /// end is one minus this.
    lefts: Vec<f64>,
    /// The scales of the two tails: beyond `x` lies `(1 + x / scale)^-INDEX` of a tail.
    scales: [f64; 2],
}

impl Gaps {
    pub fn new(mut edges: Vec<f64>, base: &Mixture) -> Self {
        edges.sort_unstable_by(f64::total_cmp);
        let mut logs = vec![0.0; edges.len()];
        base.fill_log_density(&edges, &mut logs);
        let left = |logs: &[f64]| match 1.0 / (1.0 + libm::exp(logs[1] - logs[0])) {
            share if share.is_nan() => 0.5,
            share => share.clamp(LEAST_SHARE, 1.0 - LEAST_SHARE),
        };
        let scales = [(edges[0], -1.0), (edges[edges.len() - 1], 1.0)]
            .map(|(edge, side)| (INDEX - 1.0) * mean_excess(base, edge, side));
        Self { lefts: logs.windows(2).map(left).collect(), edges, scales }
    }

    /// The quantile of one cell at `share`.
    #[inline]
    pub fn cell_quantile(&self, label: usize, share: f64) -> f64 {
        let excess = |beyond: f64| libm::expm1(-libm::log(beyond) / INDEX);
        if label == 0 {
            self.edges[0] - self.scales[0] * excess(share)
        } else if label == self.edges.len() {
            self.edges[label - 1] + self.scales[1] * excess(1.0 - share)
        } else {
            let (low, high, left) = self.gap(label);
            (low + (high - low) * linear_quantile(left, 1.0 - left, share)).min(high)
        }
    }

    pub fn ppf(&self, level: f64) -> f64 {
        let position = level * self.cells();
        let label = (position as usize).min(self.edges.len());
        self.cell_quantile(label, position - label as f64)
    }

    pub fn cdf(&self, x: f64) -> f64 {
        let label = self.edges.partition_point(|&edge| edge <= x);
        let share = match self.tail(label, x) {
            Some((_, log_reach)) if label == 0 => libm::exp(-INDEX * log_reach),
            Some((_, log_reach)) => -libm::expm1(-INDEX * log_reach),
            None => {
                let (low, high, left) = self.gap(label);
                let t = (x - low) / (high - low);
                (t * (2.0 * left + t * (1.0 - 2.0 * left))).min(1.0)
            }
        };
        (label as f64 + share) / self.cells()
    }

    /// The log density of the cell that holds `x`, as if it had mass one.
    pub fn cell_log_density(&self, x: f64) -> f64 {
        let label = self.edges.partition_point(|&edge| edge < x);
        if let Some((scale, log_reach)) = self.tail(label, x) {
            return libm::log(INDEX / scale) - (INDEX + 1.0) * log_reach;
        }
        let (low, high, left) = self.gap(label);
        let t = (x - low) / (high - low);
        libm::log(2.0 * ((1.0 - t) * left + t * (1.0 - left)) / (high - low))
    }

    /// The point that a cell is, if its two ends are tied.
    pub fn atom(&self, label: usize) -> Option<&[f64]> {
        let ends = self.edges.get(label.checked_sub(1)?..=label)?;
        (ends[0] == ends[1]).then_some(&ends[..1])
    }

    pub fn mean_and_variance(&self) -> (f64, f64) {
        let middle = self.edges[self.edges.len() / 2];
        let cells = || (0..=self.edges.len()).map(|label| self.cell_moments(label, middle));
        let mean = cells().map(|(mean, _)| mean / self.cells()).sum::<f64>();
        let spread = |(own, variance): (f64, f64)| (variance + (own - mean).powi(2)) / self.cells();
        (middle + mean, cells().map(spread).sum())
    }

    /// A cell's mean, measured from `origin`, and its variance.
    fn cell_moments(&self, label: usize, origin: f64) -> (f64, f64) {
        let tail = |edge: f64, scale: f64| {
            let excess = scale / (INDEX - 1.0);
            (edge - origin + excess, excess * excess * INDEX / (INDEX - 2.0))
        };
        if label == 0 {
            return tail(self.edges[0], -self.scales[0]);
        } else if label == self.edges.len() {
            return tail(self.edges[label - 1], self.scales[1]);
        }
        let (low, high, left) = self.gap(label);
        let (mean, square) = ((2.0 - left) / 3.0, (3.0 - 2.0 * left) / 6.0);
        (low - origin + (high - low) * mean, (high - low).powi(2) * (square - mean * mean))
    }

    fn cells(&self) -> f64 {
        (self.edges.len() + 1) as f64
    }

    fn gap(&self, label: usize) -> (f64, f64, f64) {
        (self.edges[label - 1], self.edges[label], self.lefts[label - 1])
    }

    /// For the two outer cells, the scale and `ln(1 + distance / scale)`.
    fn tail(&self, label: usize, x: f64) -> Option<(f64, f64)> {
        let (scale, distance) = match label {
            0 => (self.scales[0], self.edges[0] - x),
            _ if label == self.edges.len() => (self.scales[1], x - self.edges[label - 1]),
            _ => return None,
        };
        Some((scale, libm::log1p(distance / scale)))
    }
}

/// About how far the base's draws beyond `edge`, on `side`, lie from it on average.
fn mean_excess(base: &Mixture, edge: f64, side: f64) -> f64 {
    let (center, scale) = base.component(base.dominant(&[edge]));
    let (nu, z) = (f64::from(base.freedom()), (side * (edge - center[0]) / scale[0]).max(0.0));
    // The Gaussian's excess, which fades, plus the power tail's, which grows.
    scale[0] * (2.0 / (z + libm::hypot(z, 2.5)) + z / (nu - 1.0))
}
