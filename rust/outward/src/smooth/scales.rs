//! The sizes that a transport's potential has, in its own units.

use crate::Transport;

#[derive(Debug)]
pub(super) struct Scales {
    /// The product of the spreads of one source and one target coordinate.
    pub potential: f64,
    /// A typical difference between the best piece and its neighbours.
    pub neighbour_gap: f64,
    /// Blurs the targets by Scott's bandwidth, `(n + 1)^(-1 / (d + 4))` of their spread.
    pub default_temperature: f64,
}

impl Scales {
    pub fn new(transport: &Transport) -> Self {
        let potential = transport.potential();
        let source = spread(transport.source(), potential.origin());
        let targets = spread(transport.targets(), potential.slope_origin());
        let scale = (source * targets).clamp(1e-290, 1e290);
        let (count, dimension) = (potential.len() as f64, potential.dimension() as f64);
        Self {
            potential: scale,
            neighbour_gap: scale * libm::pow(count, -2.0 / dimension),
            default_temperature: scale * libm::pow(count, -2.0 / (dimension + 4.0)),
        }
    }
}

/// About one coordinate's standard deviation, unmoved by outliers or repeats; 1 if all rows agree.
fn spread(points: ndarray::ArrayView2<'_, f64>, origin: &[f64]) -> f64 {
    let points = points.as_standard_layout();
    let rows = points.as_slice().expect("the layout is standard").chunks_exact(origin.len());
    let distance = |row: &[f64]| row.iter().zip(origin).map(|(x, origin)| (x - origin).abs()).sum();
    let mut distances: Vec<f64> = rows.map(distance).filter(|&distance| distance > 0.0).collect();
    if distances.is_empty() {
        return 1.0;
    }
    let middle = distances.len() / 2;
    1.3 * *distances.select_nth_unstable_by(middle, f64::total_cmp).1 / origin.len() as f64
}
