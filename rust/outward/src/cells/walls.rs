//! The inequalities of one cell.

use crate::Potential;

/// Rounding allowed in a wall's own terms, with room for the error of a point solved from walls.
pub(super) const ROUNDING: f64 = 1e-12;

/// The cell of `label` is where `<y, slope_k - slope_label> <= offset_k - offset_label` for every
/// other label `k`, with `y` measured from the potential's origin.
pub(crate) struct Walls<'a> {
    pub potential: &'a Potential,
    pub label: usize,
    pub dimension: usize,
    slopes: &'a [f64],
}

impl<'a> Walls<'a> {
    pub fn new(potential: &'a Potential, label: usize) -> Self {
        let slopes = potential.slopes().to_slice().expect("slopes are row-major");
        Self { potential, label, dimension: potential.dimension(), slopes }
    }

    #[inline]
    pub fn slope(&self, label: usize) -> &'a [f64] {
        &self.slopes[label * self.dimension..][..self.dimension]
    }

    /// The outward normal of the wall against `other`.
    #[inline]
    pub fn normal(&self, other: usize) -> impl Iterator<Item = f64> + Clone + use<'a> {
        self.slope(other).iter().zip(self.slope(self.label)).map(|(theirs, ours)| theirs - ours)
    }

    #[inline]
    pub fn level(&self, other: usize) -> f64 {
        let offsets = self.potential.offsets();
        offsets[other] - offsets[self.label]
    }

    /// How far rounding may have moved [`Self::level`].
    #[inline]
    pub fn doubt(&self, other: usize) -> f64 {
        let errors = self.potential.offset_errors();
        4.0 * (errors[other] + errors[self.label]) + ROUNDING * self.level(other).abs()
    }

    /// A label that beats this one at `point`, in source units, if there is one.
    pub fn rival(&self, point: &[f64]) -> Option<usize> {
        let mut rival = None;
        self.potential.for_each_optimal(point, |_, labels: &[u32]| {
            let beaten = labels.binary_search(&(self.label as u32)).is_err();
            rival = labels.first().filter(|_| beaten).map(|&label| label as usize);
        });
        rival
    }

    pub fn in_source_units(&self, points: &[f64]) -> Vec<f64> {
        points.iter().zip(self.potential.origin().iter().cycle()).map(|(y, o)| y + o).collect()
    }
}
