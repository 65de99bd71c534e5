//! The score for few rows: a norm after centring and scaling each column, candidate included.
//!
//! Centres and spreads are order statistics of all `n + 1` points, so the score treats them
//! alike and no row is set aside. A far candidate moves each by one place at most, which keeps
//! regions bounded.

use ndarray::{Array1, Array2, ArrayView2};
use smallvec::SmallVec;

use super::Ellipsoid;
use super::sorted::Sorted;

/// Widens bounds past the rounding in a score.
const MARGIN: f64 = 1.0 + 1e-12;
/// With fewer distinct values than this, trimming the extremes leaves no spread.
const LEAST_DISTINCT: usize = 5;

#[derive(Debug)]
pub(super) struct Columns {
    columns: Vec<Column>,
    /// The source rows, ascending by the least score that any candidate can leave them.
    rows: Vec<f64>,
    floors: Sorted,
    /// The highest score that any candidate can leave a row, or one before it.
    ceilings: Sorted,
}

#[derive(Debug)]
struct Column {
    is_odd: bool,
    /// The order statistics between which the median lies, whatever the candidate.
    middle: [f64; 3],
    distinct: Sorted,
    /// The least and greatest values that occur twice.
    repeated: (f64, f64),
}

/// The least and greatest centre and spread over some candidates.
#[derive(Clone, Copy)]
struct Range {
    centers: (f64, f64),
    spreads: (f64, f64),
}

impl Range {
    /// The least and the greatest that a source's value can add to its score.
    fn terms(&self, x: f64) -> (f64, f64) {
        let ((low, high), (least, most)) = (self.centers, self.spreads);
        let farthest = if x - low > high - x { low } else { high };
        (term(x, clamp(x, low, high), unit(most)), term(x, farthest, unit(least)))
    }
}

/// Unlike `f64::clamp`, this is two instructions and has no check to fail.
fn clamp(value: f64, low: f64, high: f64) -> f64 {
    let raised = if value > low { value } else { low };
    if raised < high { raised } else { high }
}

fn unit(spread: f64) -> f64 {
    spread.recip().clamp(f64::MIN_POSITIVE, f64::MAX)
}

fn term(x: f64, center: f64, unit: f64) -> f64 {
    ((x - center) * unit).powi(2)
}

/// The least and the greatest score of a source row.
fn score_range<'a>(row: impl IntoIterator<Item = &'a f64>, ranges: &[Range]) -> (f64, f64) {
    let terms = row.into_iter().zip(ranges).map(|(&x, range)| range.terms(x));
    terms.fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1))
}

impl Column {
    fn new(mut distinct: Vec<f64>) -> Self {
        distinct.sort_unstable_by(f64::total_cmp);
        let n = distinct.len();
        // Two points have no middle that a far one cannot drag along.
        let middle = if n == 1 {
            [0.0; 3]
        } else {
            [distinct[n / 2 - 1], distinct[n / 2], distinct[n.div_ceil(2)]]
        };
        let twice = distinct.array_windows().filter(|[a, b]| a == b).map(|&[value, _]| value);
        let repeated = twice.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
        distinct.dedup();
        Self { is_odd: n % 2 == 1, middle, distinct: Sorted::new(distinct), repeated }
    }

    /// The median with the candidate `z` included.
    fn center(&self, z: f64) -> f64 {
        let [low, middle, high] = self.middle;
        let lower = clamp(z, low, middle);
        if !self.is_odd { lower } else { lower / 2.0 + clamp(z, middle, high) / 2.0 }
    }

    /// The range of the distinct values, less a tenth at each end; `z` is one more if it is `new`.
    /// With very few it is the range of those that repeat, and failing that one.
    fn spread(&self, z: f64, new: bool) -> f64 {
        let count = self.distinct.len() + usize::from(new);
        if count < LEAST_DISTINCT {
            let (low, high) = self.repeated;
            let width = if new { high - low } else { high.max(z) - low.min(z) };
            return if width > 0.0 { width } else { 1.0 };
        }
        let value = |place: usize| match new {
            true => clamp(z, self.distinct[place - 1], self.distinct[place]),
            false => self.distinct[place],
        };
        let trimmed = (count / 10).max(1);
        value(count - 1 - trimmed) - value(trimmed)
    }

    /// The spreads for a new value at each end and in the middle, and for any value seen before.
    fn spreads(&self) -> ([f64; 3], Vec<f64>) {
        let middle = self.distinct[self.distinct.len() / 2];
        let seen = self.distinct.iter().take(LEAST_DISTINCT).map(|&z| self.spread(z, false));
        ([f64::MIN, middle, f64::MAX].map(|z| self.spread(z, true)), seen.collect())
    }

    fn range(&self) -> Range {
        let (new, seen) = self.spreads();
        let least = seen.iter().copied().fold(new[1], f64::min);
        let most = seen.iter().copied().fold(new[0].max(new[2]), f64::max);
        Range { centers: (self.center(f64::MIN), self.center(f64::MAX)), spreads: (least, most) }
    }
}

impl Columns {
    pub fn new(source: ArrayView2<f64>) -> Self {
        let columns: Vec<Column> =
            source.columns().into_iter().map(|column| Column::new(column.to_vec())).collect();
        let ranges: Vec<Range> = columns.iter().map(Column::range).collect();
        let mut rows: Vec<_> =
            source.outer_iter().map(|row| (score_range(row, &ranges), row)).collect();
        rows.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
        let ceilings = rows.iter().scan(0.0, |ceiling: &mut f64, (scores, _)| {
            *ceiling = ceiling.max(scores.1);
            Some(*ceiling)
        });
        Self {
            columns,
            floors: Sorted::new(rows.iter().map(|(scores, _)| scores.0).collect()),
            ceilings: Sorted::new(ceilings.collect()),
            rows: rows.iter().flat_map(|(_, row)| row).copied().collect(),
        }
    }

    pub fn nanoseconds_per_row(&self) -> f64 {
        20.0 * self.columns.len() as f64
    }

    /// Calls `visit(row, count)` with the count of sources that score at least as high as that row.
    /// A candidate changes the sources' scores little, so only those near its own are computed.
    pub fn for_each_count(&self, points: &[f64], mut visit: impl FnMut(usize, usize)) {
        let dimension = self.columns.len();
        let mut scales: SmallVec<(f64, f64), 16> =
            std::iter::repeat_n((0.0, 0.0), dimension).collect();
        let scales = &mut scales[..];
        for (row, point) in points.chunks_exact(dimension).enumerate() {
            for ((scale, column), &z) in scales.iter_mut().zip(&self.columns).zip(point) {
                let new = column.distinct.get(column.distinct.below(z)) != Some(&z);
                *scale = (column.center(z), unit(column.spread(z, new)));
            }
            let score = |row: &[f64]| -> f64 {
                row.iter().zip(&*scales).map(|(&x, &(center, unit))| term(x, center, unit)).sum()
            };
            let own = score(point);
            let (first, end) = (self.ceilings.below(own), self.floors.below(own));
            let near =
                (first..end).filter(|row| score(&self.rows[row * dimension..][..dimension]) >= own);
            visit(row, self.floors.len() - end + near.count());
        }
    }

    /// An ellipsoid that holds the region of this `rank`.
    pub fn cover(&self, rank: usize) -> Ellipsoid {
        let ranges: Vec<Range> = self.columns.iter().map(Column::range).collect();
        let wobble = |range: &Range| (range.centers.1 - range.centers.0) / 2.0 / range.spreads.1;
        let wobble = ranges.iter().map(|range| wobble(range).powi(2)).sum::<f64>().sqrt();
        let radius = MARGIN * (self.highest_radius(&ranges, rank) + wobble);
        let center: Array1<f64> =
            ranges.iter().map(|r| r.centers.0 / 2.0 + r.centers.1 / 2.0).collect();
        let radii: Array1<f64> = ranges.iter().map(|range| radius * range.spreads.1).collect();
        Ellipsoid::new(center.view(), Array2::from_diag(&radii).view())
            .expect("one radius a column")
    }

    /// A sure bound on `sign * z[axis]` over that region. Past the order statistics that matter,
    /// the column's own centre and spread are known, which makes it closer than the cover's.
    pub fn reach(&self, rank: usize, axis: usize, sign: f64) -> f64 {
        let column = &self.columns[axis];
        let mut ranges: Vec<Range> = self.columns.iter().map(Column::range).collect();
        let center = column.center(sign * f64::MAX);
        let (new, mut spreads) = column.spreads();
        spreads.push(new[if sign < 0.0 { 0 } else { 2 }]);
        let (count, middle) =
            (column.distinct.len(), column.middle[if sign < 0.0 { 0 } else { 2 }]);
        let inset = ((count + 1) / 10).max(1) - 1;
        let trimmed = column.distinct[if sign < 0.0 { inset } else { count - 1 - inset }];
        // A lone column's spread divides every score alike.
        let settled = if self.columns.len() == 1 { middle } else { trimmed };
        spreads.into_iter().fold((sign * settled).max(sign * middle), |reach, spread| {
            ranges[axis] = Range { centers: (center, center), spreads: (spread, spread) };
            reach.max(sign * center + MARGIN * spread * self.highest_radius(&ranges, rank))
        })
    }

    /// A bound on the root of the source score of this `rank`, for centres and spreads in `ranges`.
    fn highest_radius(&self, ranges: &[Range], rank: usize) -> f64 {
        let rows = self.rows.chunks_exact(ranges.len());
        let mut scores: Vec<f64> = rows.map(|row| score_range(row, ranges).1).collect();
        scores.select_nth_unstable_by(rank - 1, f64::total_cmp).1.sqrt()
    }
}
