//! The partition of the unit sphere into cells of equal probability.
//!
//! A direction in `m` dimensions is `(height, sqrt(1 - height²) * rest)`, where `rest` is an
//! independent direction in `m - 1`. A split cuts the height into bands and splits `rest` within
//! each, down to arcs of a circle. Few splits are distinct, so they are shared.

use std::collections::HashMap;
use std::sync::Arc;

use super::angle::Angle;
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

/// A sphere in `dimension` dimensions, cut into cells.
#[derive(Debug)]
pub(crate) struct Split {
    pub dimension: usize,
    pub cells: usize,
    /// Equal arcs from angle 0 on a circle; above, bands from height -1 up. Empty if the sphere
    /// is not a circle and stays whole.
    pub pieces: Vec<Piece>,
}

/// An arc, which is one cell, or a band, which is split further.
#[derive(Debug)]
pub(crate) struct Piece {
    /// The index of its first cell within the split.
    pub first: usize,
    pub count: usize,
    pub angle: Angle,
    pub rest: Option<Arc<Split>>,
}

/// Splits by dimension and count of cells.
#[derive(Default)]
pub(crate) struct Splits(HashMap<(usize, usize), Arc<Split>>);

impl Splits {
    pub fn get(&mut self, dimension: usize, cells: usize) -> Arc<Split> {
        if let Some(split) = self.0.get(&(dimension, cells)) {
            return Arc::clone(split);
        }
        let arc = |first| Piece { first, count: 1, angle: Angle::arc(first, cells), rest: None };
        let pieces = match (dimension, cells) {
            (2, _) => (0..cells).map(arc).collect(),
            (_, 1) => Vec::new(),
            _ => self.bands(dimension, cells),
        };
        let split = Arc::new(Split { dimension, cells, pieces });
        self.0.insert((dimension, cells), Arc::clone(&split));
        split
    }

    fn bands(&mut self, dimension: usize, cells: usize) -> Vec<Piece> {
        let height = Height::new(dimension);
        let (mut first, mut lower) = (0, -1.0);
        let mut bands = Vec::new();
        for count in band_counts(dimension, cells) {
            let upper = height.quantile(first + count, cells);
            let mean = height.band_means(lower, upper, count as f64 / cells as f64);
            let angle = Angle::band(dimension, lower, upper, mean);
            bands.push(Piece { first, count, angle, rest: Some(self.get(dimension - 1, count)) });
            (first, lower) = (first + count, upper);
        }
        bands
    }
}

impl Split {
    /// The pieces that hold a cell, one a coordinate from the first, each with its split. They
    /// end with an arc, or where the remaining coordinates are a whole sphere.
    pub fn path(&self, mut cell: usize) -> impl Iterator<Item = (&Split, &Piece)> {
        let mut next = Some(self);
        std::iter::from_fn(move || {
            let split = next?;
            let index = match split.dimension {
                2 => cell,
                _ => split.pieces.get(1..)?.partition_point(|piece| piece.first <= cell),
            };
            let piece = &split.pieces[index];
            (cell, next) = (cell - piece.first, piece.rest.as_deref());
            Some((split, piece))
        })
    }

    /// Writes `scale` times each cell's mean into zeroed `rows` of `width` values.
    pub fn write_means(&self, scale: f64, rows: &mut [f64], width: usize) {
        let column = width - self.dimension;
        for piece in &self.pieces {
            let rows = &mut rows[piece.first * width..][..piece.count * width];
            let [cosine, sine] = piece.angle.mean.map(|mean| scale * mean);
            rows.chunks_exact_mut(width).for_each(|row| row[column] = cosine);
            match &piece.rest {
                Some(rest) => rest.write_means(sine, rows, width),
                None => rows[column + 1] = sine,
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
