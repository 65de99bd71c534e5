//! The convex potential of a fit, and the one test for which labels are optimal.

use std::sync::OnceLock;

use ndarray::ArrayView2;
use smallvec::SmallVec;

use crate::cloud::{Cloud, absolute_sum, dot};
use crate::search::{Finds, Frame, Index, Pieces, Shortcut, nanoseconds_per_query, wants_tree};
use crate::solver::{Chains, Offsets, ascending};
use crate::{Result, check};

/// Queries are shrunk to keep their products below this; so far out, only direction matters.
const LARGEST_PRODUCT: f64 = 1e306;
/// The first points of a batch show whether ties are many.
const TIE_SAMPLE: usize = 4;
const MANY_TIES: usize = 8;

/// The maximum of affine functions whose slopes are the targets:
/// `<z - origin, slope_origin> + max_j (<z - origin, slope_j> - offset_j)`.
///
/// Both origins lie amid their clouds, so that a common shift costs no digits.
///
/// ```
/// let transport = outward::fit(ndarray::array![[0.0], [1.0]].view(), outward::Target::Default)?;
/// let mut optimal = Vec::new();
/// transport.potential().for_each_optimal(&[0.5, 1.0], |_, labels| optimal.push(labels.to_vec()));
/// assert_eq!(optimal, [vec![1], vec![1, 2]]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Debug)]
pub struct Potential {
    origin: Vec<f64>,
    slope_origin: Vec<f64>,
    slopes: Cloud,
    offsets: Vec<f64>,
    errors: Vec<f64>,
    /// In one dimension only smoothing needs it, so there it waits for its first use.
    search: OnceLock<Search>,
    shortcut: Shortcut,
    slope_reach: f64,
    /// By slot of the index.
    labels: Vec<u32>,
    /// In one dimension, the sorted source, which decides labels with no rounding at all.
    breaks: Option<Vec<f64>>,
}

#[derive(Debug)]
struct Search {
    /// Priced at the low end of each offset's error.
    index: Index,
    /// By slot: twice the offset's error.
    widths: Vec<f64>,
}

/// A fit's clouds, each relative to its own origin.
pub(crate) struct Centred {
    pub source: Cloud,
    pub targets: Cloud,
    pub origin: Vec<f64>,
    pub target_origin: Vec<f64>,
}

impl Potential {
    /// `centred.source` ends with the auxiliary row; `source` is as the user gave it.
    pub(crate) fn new(source: &Cloud, centred: Centred, chains: &Chains) -> Result<Self> {
        let slopes = centred.targets;
        let Offsets { values: offsets, errors } =
            chains.offsets(|row| centred.source.row(row), &slopes)?;
        let (on_line, tree) = (slopes.dimension == 1, wants_tree(slopes.len(), slopes.dimension));
        let frame = if tree { Frame::principal(&centred.source) } else { Frame::COORDINATES };
        let labels = match (on_line, tree) {
            (true, _) => ascending(&slopes.values),
            (false, true) => {
                let [_, order] = frame.orders([&centred.source, &slopes])?;
                order
            }
            (false, false) => (0..slopes.len() as u32).collect(),
        };
        let occupant = |label: u32| chains.occupants[label as usize] as usize;
        let potential = Self {
            search: OnceLock::new(),
            breaks: on_line.then(|| {
                let mut breaks = Vec::with_capacity(source.len());
                breaks
                    .extend(labels.iter().filter_map(|&label| source.values.get(occupant(label))));
                breaks
            }),
            shortcut: Shortcut::new(frame.clone(), 4.0 * centred.source.reach()),
            slope_reach: slopes.reach(),
            origin: centred.origin,
            slope_origin: centred.target_origin,
            slopes,
            offsets,
            errors,
            labels,
        };
        if !on_line {
            let anchor = |slot: usize| centred.source.row(occupant(potential.labels[slot]));
            potential.search.get_or_init(|| potential.indexed(anchor, &frame));
        }
        Ok(potential)
    }

    fn indexed<'a>(&self, anchor: impl Fn(usize) -> &'a [f64], frame: &Frame) -> Search {
        let labels = self.labels.iter().map(|&label| label as usize);
        let prices: Vec<f64> =
            labels.clone().map(|label| self.offsets[label] - self.errors[label]).collect();
        Search {
            index: Index::new(&self.slopes.select(&self.labels), &prices, anchor, frame),
            widths: labels.map(|label| 2.0 * self.errors[label]).collect(),
        }
    }

    fn search(&self) -> &Search {
        self.search.get_or_init(|| {
            let breaks = self.breaks.iter().flatten().map(|value| value - self.origin[0]).collect();
            let breaks = Cloud { values: breaks, dimension: 1 };
            self.indexed(|slot| breaks.row(slot.saturating_sub(1)), &Frame::COORDINATES)
        })
    }

    /// The number of affine pieces: one more than the source has points.
    #[allow(clippy::len_without_is_empty, reason = "it is never empty")]
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// The number of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.slopes.dimension
    }

    /// The source's column medians.
    pub fn origin(&self) -> &[f64] {
        &self.origin
    }

    /// Zero for a reference; the column medians of custom targets.
    pub fn slope_origin(&self) -> &[f64] {
        &self.slope_origin
    }

    /// The targets, less [`Self::slope_origin`].
    pub fn slopes(&self) -> ArrayView2<'_, f64> {
        self.slopes.view()
    }

    pub(crate) fn slope_cloud(&self) -> &Cloud {
        &self.slopes
    }

    /// The offset of each piece. The least is zero.
    pub fn offsets(&self) -> &[f64] {
        &self.offsets
    }

    /// A bound on the rounding in each offset.
    pub fn offset_errors(&self) -> &[f64] {
        &self.errors
    }

    /// A rough cost of one search, for sizing the pieces of a batch.
    pub fn nanoseconds_per_query(&self) -> f64 {
        nanoseconds_per_query(self.len(), self.dimension())
    }

    /// The value at `point` of the affine piece `label`.
    pub(crate) fn piece(&self, point: &[f64], label: usize) -> f64 {
        let slope = self.slopes.row(label).iter().zip(&self.slope_origin);
        let terms = point.iter().zip(&self.origin).zip(slope);
        terms.map(|((z, origin), (slope, shift))| (z - origin) * (slope + shift)).sum::<f64>()
            - self.offsets[label]
    }

    /// Calls `visit(row, labels)` for each row of the flat, finite `points`, with every label that
    /// is optimal within rounding, in ascending order.
    pub fn for_each_optimal(&self, points: &[f64], mut visit: impl FnMut(usize, &[u32])) {
        if let Some(breaks) = &self.breaks {
            let mut optimal = SmallVec::<u32, 16>::new();
            for (row, &point) in points.iter().enumerate() {
                optimal.clear();
                optimal.extend(&self.labels[self.places(breaks, point)]);
                optimal.sort_unstable();
                visit(row, &optimal);
            }
            return;
        }
        let (queries, dimension) = (self.queries(points), self.dimension());
        let Some(winners) = self.shortcut.winners(&queries, self.pieces()) else {
            return self.search_optimal(&queries, 0, &mut visit);
        };
        let mut row = 0;
        for run in winners.chunk_by(|a, b| a.is_none() && b.is_none()) {
            match run[0] {
                Some(label) => visit(row, &[label]),
                None => self.search_optimal(
                    &queries[row * dimension..][..run.len() * dimension],
                    row,
                    &mut visit,
                ),
            }
            row += run.len();
        }
    }

    fn search_optimal(
        &self,
        queries: &[f64],
        first_row: usize,
        visit: &mut impl FnMut(usize, &[u32]),
    ) {
        let mut optimal = SmallVec::<u32, 16>::new();
        let Search { index, widths } = self.search();
        let ask = |_, query: &[f64], finds: &mut Finds| {
            finds.want_all(2.0 * index.error(query), f64::MIN);
        };
        index.search(queries, widths, ask, |row, _, found| {
            optimal.clear();
            found.iter().for_each(|&(slot, _)| optimal.push(self.labels[slot as usize]));
            if optimal.len() != 1 {
                optimal.sort_unstable();
                optimal.resize(optimal.len().max(1), 0);
            }
            visit(first_row + row, &optimal);
        });
    }

    /// Calls `visit(label, <point - origin, slope> - offset)` for every label whose value is
    /// within `gap` of the best, in no set order.
    pub fn for_each_within(&self, point: &[f64], gap: f64, mut visit: impl FnMut(usize, f64)) {
        let Search { index, widths } = self.search();
        let ask = |_, _: &[f64], finds: &mut Finds| finds.want_all(gap, f64::MIN);
        index.search(&self.queries(point), widths, ask, |_, _, found| {
            for &(slot, value) in found {
                visit(self.labels[slot as usize] as usize, value - widths[slot as usize] / 2.0);
            }
        });
    }

    /// The smallest optimal label of each point.
    pub(crate) fn labels(&self, points: ArrayView2<f64>) -> Result<Vec<usize>> {
        let points = check::points("point", &points, self.dimension())?;
        self.shortcut.expect(points.len() / self.dimension(), self.pieces());
        let cost = self.nanoseconds_per_query();
        crate::batch::map_rows(&points, self.dimension(), 1, cost, |_, points, labels| {
            let (head, tail) = points.split_at(points.len().min(TIE_SAMPLE * self.dimension()));
            let (head_labels, tail_labels) = labels.split_at_mut(head.len() / self.dimension());
            if self.smallest_optimal(head, head_labels) > MANY_TIES * TIE_SAMPLE {
                self.label_distinct(tail, tail_labels);
            } else {
                self.smallest_optimal(tail, tail_labels);
            }
            Ok(())
        })
    }

    /// Returns the count of optimal labels, over all the points.
    fn smallest_optimal(&self, points: &[f64], labels: &mut [usize]) -> usize {
        let mut count = 0;
        self.for_each_optimal(points, |row, optimal| {
            labels[row] = optimal[0] as usize;
            count += optimal.len();
        });
        count
    }

    /// A point that the source often repeats ties with as many labels, so it is searched only once.
    fn label_distinct(&self, points: &[f64], labels: &mut [usize]) {
        let points = Cloud { values: points.to_vec(), dimension: self.dimension() };
        let firsts = points.first_equal();
        let distinct: Vec<u32> =
            (0..).zip(&firsts).filter(|(row, first)| row == *first).map(|(row, _)| row).collect();
        self.for_each_optimal(&points.select(&distinct).values, |place, optimal| {
            labels[distinct[place] as usize] = optimal[0] as usize
        });
        for (row, first) in firsts.into_iter().enumerate() {
            labels[row] = labels[first as usize];
        }
    }

    /// `offset_j + <origin, target_j>`, the offsets for points that are not centred.
    pub(crate) fn uncentred_offsets(&self) -> Vec<f64> {
        let shift = dot(&self.origin, &self.slope_origin);
        let pieces = self.slopes.rows().zip(&self.offsets);
        pieces.map(|(slope, offset)| offset + dot(&self.origin, slope) + shift).collect()
    }

    /// The places in sorted order that a point on the line can take; equal targets go together.
    fn places(&self, breaks: &[f64], point: f64) -> std::ops::Range<usize> {
        let mut first = breaks.partition_point(|&value| value < point);
        let mut last = first + breaks[first..].iter().take_while(|&&value| value == point).count();
        let slope = |place: usize| self.slopes.values[self.labels[place] as usize];
        while first > 0 && slope(first - 1) == slope(first) {
            first -= 1;
        }
        while last < breaks.len() && slope(last + 1) == slope(last) {
            last += 1;
        }
        first..last + 1
    }

    fn pieces(&self) -> Pieces<'_> {
        (&self.slopes, &self.offsets, &self.errors)
    }

    fn queries(&self, points: &[f64]) -> SmallVec<f64, 32> {
        let mut queries = SmallVec::from(points);
        let largest = LARGEST_PRODUCT / self.slope_reach.max(1.0);
        for query in queries.chunks_exact_mut(self.dimension()) {
            if absolute_sum(query) > largest {
                let reach = query.iter().fold(0.0, |reach: f64, value| reach.max(value.abs()));
                let shrink = largest / reach / query.len() as f64;
                query.iter_mut().for_each(|value| *value *= shrink);
            }
            query.iter_mut().zip(&self.origin).for_each(|(value, origin)| *value -= origin);
        }
        queries
    }
}
