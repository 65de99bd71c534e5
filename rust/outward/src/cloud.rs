//! Points in one row-major buffer, and the few sums that the solver takes over them.

use ndarray::ArrayView2;

#[derive(Clone, Debug)]
pub(crate) struct Cloud {
    pub values: Vec<f64>,
    pub dimension: usize,
}

impl Cloud {
    pub fn len(&self) -> usize {
        self.values.len() / self.dimension
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.dimension..][..self.dimension]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.dimension)
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.len(), self.dimension), &self.values)
            .expect("a cloud holds whole rows")
    }

    pub fn select(&self, indices: &[u32]) -> Self {
        let mut values = Vec::with_capacity(indices.len() * self.dimension);
        for &index in indices {
            values.extend(self.row(index as usize).iter().copied());
        }
        Self { values, dimension: self.dimension }
    }

    /// The lower median of each column: a value of the data, which no outlier can move.
    pub fn medians(&self) -> Vec<f64> {
        let median = |axis: usize| {
            let mut column: Vec<f64> = self.rows().map(|row| row[axis]).collect();
            *column.select_nth_unstable_by((self.len() - 1) / 2, f64::total_cmp).1
        };
        (0..self.dimension).map(median).collect()
    }

    /// Adding zero turns -0 into 0, so that equal points have equal bits.
    pub fn relative_to(&self, origin: &[f64]) -> Self {
        let mut values = self.values.clone();
        for row in values.chunks_exact_mut(self.dimension) {
            row.iter_mut().zip(origin).for_each(|(value, origin)| *value = *value - origin + 0.0);
        }
        Self { values, dimension: self.dimension }
    }

    /// For each point, the first one that has the same bits.
    pub fn first_equal(&self) -> Vec<u32> {
        let bits = |index: u32| self.row(index as usize).iter().map(|value| value.to_bits());
        let digest = |index| bits(index).fold(0u64, |sum, bits| sum.rotate_left(23) ^ bits);
        let mut firsts: Vec<u32> = (0..self.len() as u32).collect();
        let mut sorted: Vec<(u64, u32)> =
            firsts.iter().map(|&index| (digest(index), index)).collect();
        sorted.sort_unstable_by_key(|&(digest, _)| digest);
        for alike in sorted.chunk_by_mut(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            alike.sort_unstable_by(|a, b| bits(a.1).cmp(bits(b.1)).then(a.1.cmp(&b.1)));
            for equal in alike.chunk_by(|a, b| bits(a.1).eq(bits(b.1))) {
                equal.iter().for_each(|&(_, index)| firsts[index as usize] = equal[0].1);
            }
        }
        firsts
    }

    /// The largest magnitude of any coordinate.
    pub fn reach(&self) -> f64 {
        // Magnitudes are ordered as their bits are, and integers compare much faster.
        f64::from_bits(self.values.iter().fold(0, |reach, value| value.abs().to_bits().max(reach)))
    }

    /// `<point, to - from>`. Subtracting first keeps it accurate however large the point is.
    #[inline]
    pub fn gain(&self, point: &[f64], from: usize, to: usize) -> f64 {
        let steps = self.row(to).iter().zip(self.row(from));
        point.iter().zip(steps).map(|(x, (to, from))| x * (to - from)).sum()
    }

    /// A bound on the rounding in [`Self::gain`], that of centring the point included.
    pub fn gain_error(&self, point: &[f64], from: usize, to: usize) -> f64 {
        let steps = self.row(to).iter().zip(self.row(from));
        let size: f64 =
            point.iter().zip(steps).map(|(x, (to, from))| (x * (to - from)).abs()).sum();
        rounding(self.dimension) * size
    }
}

/// The value with this share of the others below it; there must be some.
pub(crate) fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let rank = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

#[inline]
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

#[inline]
pub(crate) fn absolute_sum(point: &[f64]) -> f64 {
    point.iter().map(|value| value.abs()).sum()
}

/// The relative rounding of a sum of `dimension` products and a few more operations.
#[inline]
pub(crate) fn rounding(dimension: usize) -> f64 {
    (dimension + 4) as f64 * f64::EPSILON / 2.0
}
