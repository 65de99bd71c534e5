//! The law of one coordinate of a uniform direction.

/// The first coordinate of a uniform direction in `dimension >= 3` dimensions. Its density is in
/// proportion to `(1 - t²)^((dimension - 3) / 2)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Height {
    dimension: usize,
    total: f64,
}

impl Height {
    pub fn new(dimension: usize) -> Self {
        Self { dimension, total: 2.0 * width_integral(dimension - 3, 1.0) }
    }

    pub fn density(&self, height: f64) -> f64 {
        width_power(self.dimension - 3, height) / self.total
    }

    pub fn cdf(&self, height: f64) -> f64 {
        (0.5 + width_integral(self.dimension - 3, height) / self.total).clamp(0.0, 1.0)
    }

    /// The height with probability `part / whole` below it, exactly odd about the median.
    pub fn quantile(&self, part: usize, whole: usize) -> f64 {
        let from_median = (2.0 * part as f64 - whole as f64) / (2.0 * whole as f64);
        if part == 0 || part == whole {
            return from_median.signum();
        }
        // The distribution function is concave above the median, so Newton's steps only rise.
        let mut height = 0.0;
        loop {
            let reached = width_integral(self.dimension - 3, height) / self.total;
            let next = height + (from_median.abs() - reached) / self.density(height);
            if next > height {
                height = next;
            } else {
                return height.copysign(from_median);
            }
        }
    }

    /// The means of `t` and `sqrt(1 - t²)` on a band with the given probability.
    pub fn band_means(&self, lower: f64, upper: f64, probability: f64) -> [f64; 2] {
        let (power, mass) = (self.dimension - 1, probability * self.total);
        let height = (width_power(power, lower) - width_power(power, upper)) / power as f64;
        let width = width_integral(power - 1, upper) - width_integral(power - 1, lower);
        [height / mass, width / mass]
    }
}

/// `sqrt(1 - t²)`: the radius of the sphere's slice at a height.
pub(crate) fn width(height: f64) -> f64 {
    ((1.0 - height) * (1.0 + height)).sqrt()
}

fn width_power(power: usize, height: f64) -> f64 {
    libm::pow((1.0 - height) * (1.0 + height), 0.5 * power as f64)
}

/// The integral of `width^power` from 0 to `height`, by parts; no terms cancel.
fn width_integral(power: usize, height: f64) -> f64 {
    let square = (1.0 - height) * (1.0 + height);
    let (mut integral, mut term, start) = match power % 2 {
        0 => (height, height * square, 2),
        _ => (libm::asin(height), height * width(height), 1),
    };
    for step in (start..=power).step_by(2) {
        integral = (term + step as f64 * integral) / (step + 1) as f64;
        term *= square;
    }
    integral
}
