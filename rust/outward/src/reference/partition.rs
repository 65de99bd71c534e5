//! The partition of the unit sphere into cells of equal probability.
//!
//! A direction in `m` dimensions is `(height, sqrt(1 - height²) * rest)`, where `rest` is an
//! independent direction in `m - 1`. A split cuts the height into bands and splits `rest` within
//! each, down to arcs of a circle. Few splits are distinct, so they are shared.

use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use super::height::Height;

/// `cells` dealt to `groups` as evenly as can be, the first groups taking the remainder.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deal {
    pub groups: usize,
    each: usize,
    remainder: usize,
}

impl Deal {
    pub fn new(cells: usize, groups: usize) -> Self {
        Self { groups, each: cells / groups, remainder: cells % groups }
    }

    pub fn first(&self, group: usize) -> usize {
        group * self.each + group.min(self.remainder)
    }

    pub fn count(&self, group: usize) -> usize {
        self.each + usize::from(group < self.remainder)
    }

    pub fn group_of(&self, cell: usize) -> usize {
        match cell.checked_sub(self.remainder * (self.each + 1)) {
            Some(past) => self.remainder + past / self.each,
            None => cell / (self.each + 1),
        }
    }
}

/// A sphere cut into cells.
#[derive(Debug)]
pub(crate) enum Split {
    /// One cell.
    Whole,
    /// Equal arcs of a circle from angle 0, by their means.
    Arcs(Vec<[f64; 2]>),
    /// Bands of the first coordinate, from -1 up.
    Bands(Vec<Band>),
}

#[derive(Debug)]
pub(crate) struct Band {
    /// The index of the band's first cell within its split.
    pub first: usize,
    pub count: usize,
    pub lower: f64,
    pub upper: f64,
    /// The means of the height and of `sqrt(1 - height²)`.
    pub mean: [f64; 2],
    pub rest: Arc<Split>,
}

/// Splits by dimension and count of cells.
#[derive(Default)]
pub(crate) struct Splits(HashMap<(usize, usize), Arc<Split>>);

impl Splits {
    pub fn get(&mut self, dimension: usize, cells: usize) -> Arc<Split> {
        if let Some(split) = self.0.get(&(dimension, cells)) {
            return Arc::clone(split);
        }
        let split = Arc::new(match (dimension, cells) {
            (1, _) | (_, 1) => Split::Whole,
            (2, _) => Split::Arcs(arc_means(cells)),
            _ => Split::Bands(self.bands(dimension, cells)),
        });
        self.0.insert((dimension, cells), Arc::clone(&split));
        split
    }

    fn bands(&mut self, dimension: usize, cells: usize) -> Vec<Band> {
        let height = Height::new(dimension);
        let (mut first, mut lower) = (0, -1.0);
        let mut bands = Vec::new();
        for count in band_counts(dimension, cells) {
            let upper = height.quantile(first + count, cells);
            let mean = height.band_means(lower, upper, count as f64 / cells as f64);
            bands.push(Band {
                first,
                count,
                lower,
                upper,
                mean,
                rest: self.get(dimension - 1, count),
            });
            (first, lower) = (first + count, upper);
        }
        bands
    }
}

impl Split {
    /// Writes `scale` times each cell's mean into zeroed `rows`, from `column` on.
    pub fn write_means(&self, scale: f64, rows: &mut [f64], width: usize, column: usize) {
        match self {
            Self::Whole => {}
            Self::Arcs(means) => {
                for (row, mean) in rows.chunks_exact_mut(width).zip(means) {
                    row[column] = scale * mean[0];
                    row[column + 1] = scale * mean[1];
                }
            }
            Self::Bands(bands) => {
                for band in bands {
                    let rows = &mut rows[band.first * width..][..band.count * width];
                    rows.chunks_exact_mut(width).for_each(|row| row[column] = scale * band.mean[0]);
                    band.rest.write_means(scale * band.mean[1], rows, width, column + 1);
                }
            }
        }
    }
}

pub(crate) fn shell_count(cells: usize, dimension: usize) -> usize {
    if dimension == 1 {
        return cells;
    }
    let reaches = |s: &usize| s.checked_pow(dimension as u32).is_none_or(|power| power >= cells);
    (1..cells).find(reaches).unwrap_or(cells).min(cells / (dimension + 1)).max(1)
}

fn band_counts(dimension: usize, cells: usize) -> Vec<usize> {
    let root = libm::round(libm::pow(cells as f64, 1.0 / (dimension - 1) as f64)) as usize;
    let deal = Deal::new(cells, root.min(cells / dimension).max(2));
    if cells > dimension && deal.count(0) < dimension {
        // One band keeps enough cells for their centres to span the remaining coordinates.
        return vec![cells - dimension, dimension];
    }
    (0..deal.groups).map(|band| deal.count(band)).collect()
}

fn arc_means(arcs: usize) -> Vec<[f64; 2]> {
    let half_width = PI / arcs as f64;
    let length = libm::sin(half_width) / half_width;
    (0..arcs).map(|arc| on_circle(2 * arc + 1, 2 * arcs).map(|value| length * value)).collect()
}

/// The cosine and sine of `part / whole` turns. Reducing in integers keeps zeros and mirror
/// symmetries exact.
pub(crate) fn on_circle(part: usize, whole: usize) -> [f64; 2] {
    let (quadrant, within) = (4 * part / whole, 4 * part % whole);
    let (small, large) = libm::sincos(FRAC_PI_2 * within.min(whole - within) as f64 / whole as f64);
    let (cosine, sine) = match (2 * within).cmp(&whole) {
        std::cmp::Ordering::Less => (large, small),
        std::cmp::Ordering::Equal => (large, large),
        std::cmp::Ordering::Greater => (small, large),
    };
    match quadrant % 4 {
        0 => [cosine, sine],
        1 => [0.0 - sine, cosine],
        2 => [-cosine, 0.0 - sine],
        _ => [sine, -cosine],
    }
}
