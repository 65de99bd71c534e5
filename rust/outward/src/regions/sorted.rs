//! Sorted numbers that tell a value's place in a step or two.

/// Ascending values, with a table of where each of many equal stretches begins.
#[derive(Debug)]
pub(super) struct Sorted {
    values: Vec<f64>,
    low: f64,
    stretches_per_unit: f64,
    starts: Vec<u32>,
}

impl Sorted {
    /// `values` has at least one number, and no NaN.
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        // Outliers share the end stretches, where the search is an ordinary one.
        let (stretches, trimmed) = (4 * values.len(), values.len() / 64);
        let (low, high) = (values[trimmed], values[values.len() - 1 - trimmed]);
        let low = low.clamp(f64::MIN, f64::MAX);
        let stretches_per_unit =
            (stretches as f64 / (high - low)).clamp(f64::MIN_POSITIVE, f64::MAX);
        let mut sorted = Self { values, low, stretches_per_unit, starts: vec![0; stretches + 1] };
        for place in 0..sorted.values.len() {
            let stretch = sorted.stretch(sorted.values[place]);
            sorted.starts[stretch + 1] += 1;
        }
        (0..stretches).for_each(|stretch| sorted.starts[stretch + 1] += sorted.starts[stretch]);
        sorted
    }

    /// How many are less than `value`.
    #[inline]
    pub fn below(&self, value: f64) -> usize {
        let stretch = self.stretch(value);
        let (start, end) = (self.starts[stretch] as usize, self.starts[stretch + 1] as usize);
        match self.values.get(start..start + 4) {
            // Counting a fixed few has no branch to mispredict.
            Some(few) if end - start <= 4 => start + few.iter().filter(|&&x| x < value).count(),
            _ => start + self.values[start..end].partition_point(|&x| x < value),
        }
    }

    /// It never falls as `value` rises, which is all that the search relies on.
    #[inline]
    fn stretch(&self, value: f64) -> usize {
        (((value - self.low) * self.stretches_per_unit) as u32 as usize).min(self.starts.len() - 2)
    }
}

impl std::ops::Deref for Sorted {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values
    }
}
