//! Quantile regions: the cells whose centres are nearest the origin.

use std::ops::Range;
use std::sync::Arc;

use super::{CellRegion, rank};
use crate::{Error, Result, Transport};

/// Centres whose norms differ by less than this are at one radius.
const SAME_RADIUS: f64 = 1e-12;

/// A transport's cells in the order of their centres' norms, from which any level is cut at once.
///
/// ```
/// use outward::regions::Quantiles;
/// let scores = ndarray::array![[1.0], [2.0], [4.0], [8.0]];
/// let quantiles = Quantiles::new(&outward::fit(scores.view(), outward::Target::Default)?)?;
/// let region = quantiles.region(0.5)?;
/// assert_eq!((region.labels(), region.coverage()), (&[1, 2, 3][..], 0.6));
/// let region = quantiles.randomized_region(0.5, |_| Ok(vec![0.7, 0.8]))?;
/// assert_eq!((region.labels(), region.coverage()), (&[1, 2][..], 0.5));
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantiles {
    transport: Transport,
    /// Ascending.
    norms: Vec<f64>,
    /// Each label's place among the norms.
    places: Arc<[u32]>,
}

impl Quantiles {
    /// Sorts the cells; an error for custom targets.
    pub fn new(transport: &Transport) -> Result<Self> {
        let norms = transport.reference()?.centers().into_outer_iter().map(|m| m.dot(&m).sqrt());
        let mut order: Vec<(f64, usize)> = norms.zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut places = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&(_, label), place)| places[label] = place);
        let norms = order.into_iter().map(|(norm, _)| norm).collect();
        Ok(Self { transport: transport.clone(), norms, places: places.into() })
    }

    /// The fewest cells that reach `coverage`. Cells at one radius enter together, so the region's
    /// coverage can be higher.
    pub fn region(&self, coverage: f64) -> Result<CellRegion> {
        let count = self.edge(coverage)?.end;
        let coverage = f64::from(count) / self.norms.len() as f64;
        Ok(CellRegion::first(&self.transport, Arc::clone(&self.places), count, coverage))
    }

    /// Like [`Self::region`], but each cell at the last radius enters by chance, so that the
    /// coverage over those draws too is as asked. `uniforms(count)` gives numbers in `[0, 1)`.
    pub fn randomized_region(
        &self,
        coverage: f64,
        uniforms: impl FnOnce(usize) -> Result<Vec<f64>>,
    ) -> Result<CellRegion> {
        let edge = self.edge(coverage)?;
        let wanted = coverage * self.norms.len() as f64 - f64::from(edge.start);
        let (chance, drawn) = (wanted / edge.len() as f64, uniforms(edge.len())?);
        if drawn.len() != edge.len() {
            let reason = format!("must give {} numbers, but gave {}", edge.len(), drawn.len());
            return Err(Error::invalid("uniforms", reason));
        }
        let mut enters = drawn.into_iter().map(|uniform| uniform < chance);
        let mut is_in =
            |place| place < edge.start || (place < edge.end && enters.next() == Some(true));
        let left_out = self.places.iter().map(|&place| u32::from(!is_in(place))).collect();
        Ok(CellRegion::first(&self.transport, left_out, 1, coverage))
    }

    /// The places of the cells at the least radius that reaches `coverage`.
    fn edge(&self, coverage: f64) -> Result<Range<u32>> {
        let last = rank(coverage, self.transport.n())?.checked_sub(1);
        let radius = last.map_or(-1.0, |last| self.norms[last]);
        let within = |radius: f64| self.norms.partition_point(|&norm| norm < radius) as u32;
        Ok(within(radius - SAME_RADIUS)..within(radius + SAME_RADIUS))
    }
}
