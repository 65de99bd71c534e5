//! Regions made of whole cells.

use std::sync::{Arc, OnceLock};

use ndarray::ArrayView2;

use super::base::Base;
use super::ellipsoid::{axis_directions, corners};
use super::probe::{Probe, raise};
use super::{Ellipsoid, Region, Volume, estimate_volume, learn};
use crate::cache::cached;
use crate::cells::{Diagram, Walls};
use crate::{Result, Transport, batch, check};

/// How far a bound may overshoot, in the source's own spread.
const OVERSHOOT: f64 = 2e-3;
/// Past this many spreads, a search for the end of a bounded cell gives up.
const FARTHEST: f64 = 1e30;

/// A union of closed cells. A point is inside when any of its optimal labels is included.
///
/// ```
/// use outward::regions::{CellRegion, Region};
/// let scores = ndarray::array![[1.0], [2.0], [4.0], [8.0]];
/// let transport = outward::fit(scores.view(), outward::Target::Default)?;
/// let region = CellRegion::new(&transport, &[3, 1, 2])?;
/// assert_eq!((region.labels(), region.coverage()), (&[1, 2, 3][..], 0.6));
/// assert!((region.volume()?.value - 7.0).abs() < 1e-12);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredCells", into = "StoredCells"))]
pub struct CellRegion(Arc<Cells>);

#[derive(Debug)]
struct Cells {
    transport: Transport,
    /// A label is included when its place is below `count`.
    places: Arc<[u32]>,
    count: u32,
    coverage: f64,
    labels: OnceLock<Vec<u32>>,
    outline: OnceLock<Outline>,
    volume: OnceLock<Volume>,
    bounds: OnceLock<(Vec<f64>, Vec<f64>)>,
}

/// What one pass over the cells shows; the box and the volume only if they have vertices.
#[derive(Debug)]
struct Outline {
    bounded: bool,
    exact: Option<(Vec<f64>, f64)>,
}

impl CellRegion {
    /// The cells of these labels, given in any order.
    pub fn new(transport: &Transport, labels: &[u32]) -> Result<Self> {
        Self::with_coverage(transport, labels, None)
    }

    fn with_coverage(transport: &Transport, labels: &[u32], coverage: Option<f64>) -> Result<Self> {
        let mut places = vec![1; transport.n() + 1];
        for &label in labels {
            transport.check_label(label as usize)?;
            places[label as usize] = 0;
        }
        let share = places.iter().filter(|&&place| place == 0).count() as f64 / places.len() as f64;
        Ok(Self::first(transport, places.into(), 1, coverage.unwrap_or(share)))
    }

    /// The cells whose `places` are below `count`.
    pub(super) fn first(
        transport: &Transport,
        places: Arc<[u32]>,
        count: u32,
        coverage: f64,
    ) -> Self {
        Self(Arc::new(Cells {
            transport: transport.clone(),
            places,
            count,
            coverage,
            labels: OnceLock::new(),
            outline: OnceLock::new(),
            volume: OnceLock::new(),
            bounds: OnceLock::new(),
        }))
    }

    /// The transport whose cells these are.
    pub fn transport(&self) -> &Transport {
        &self.0.transport
    }

    /// The included labels, ascending.
    pub fn labels(&self) -> &[u32] {
        self.0.labels.get_or_init(|| {
            (0..self.0.places.len() as u32).filter(|&label| self.includes(label)).collect()
        })
    }

    /// The chance of holding a fresh point: exact on continuous data, and a floor on tied data.
    pub fn coverage(&self) -> f64 {
        self.0.coverage
    }

    /// The largest norm of an included target; zero if there is none.
    pub fn radius(&self) -> f64 {
        let targets = self.transport().targets();
        let included = self.labels().iter().map(|&label| targets.row(label as usize));
        included.map(|target| target.dot(&target)).fold(0.0, f64::max).sqrt()
    }

    /// An ellipsoid shaped like the source, with a radius of about one standard deviation.
    pub fn frame(&self) -> Result<Ellipsoid> {
        Ok(Base::Radius(learn::ellipse(self.transport().source())?).frames().swap_remove(0))
    }

    fn includes(&self, label: u32) -> bool {
        self.0.places[label as usize] < self.0.count
    }

    fn fill(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        self.transport().potential().for_each_optimal(points, |row, labels| {
            inside[row] = labels.iter().any(|&label| self.includes(label));
        });
        Ok(())
    }

    fn outline(&self) -> Result<&Outline> {
        cached(&self.0.outline, || {
            let (diagram, labels) = (Diagram::new(self.transport())?, self.labels());
            if !diagram.has_vertices() {
                // From the outside in, an unbounded cell ends the search early.
                for labels in labels.rchunks(64) {
                    let walls = |index: usize| {
                        Walls::new(self.transport().potential(), labels[index] as usize)
                    };
                    if batch::map(labels.len(), |index| diagram.is_bounded(&walls(index)))?
                        .contains(&false)
                    {
                        return Ok(Outline { bounded: false, exact: None });
                    }
                }
                return Ok(Outline { bounded: true, exact: None });
            }
            let directions = axis_directions(self.dimension());
            let measures = diagram.map(labels, |cell| {
                let reaches: Vec<f64> = directions.iter().map(|u| cell.reach(u)).collect();
                (reaches, cell.volume().unwrap_or(0.0))
            })?;
            let furthest =
                |side: usize| measures.iter().map(|m| m.0[side]).fold(f64::NEG_INFINITY, f64::max);
            let reaches: Vec<f64> = (0..directions.len()).map(furthest).collect();
            let volume = self.distinct(measures.iter().map(|measure| measure.1)).sum::<f64>() + 0.0;
            Ok(Outline {
                bounded: !reaches.contains(&f64::INFINITY),
                exact: Some((reaches, volume)),
            })
        })
    }

    /// One of `values`, given by included label, for each distinct target: equal ones share a cell.
    fn distinct(&self, values: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        let (targets, mut seen) = (self.transport().targets(), std::collections::HashSet::new());
        let is_new = move |label: u32| {
            let bits = targets.row(label as usize).into_iter().map(|x| (x + 0.0).to_bits());
            seen.insert(bits.collect::<Vec<u64>>())
        };
        self.labels()
            .iter()
            .copied()
            .map(is_new)
            .zip(values)
            .filter(|pair| pair.0)
            .map(|pair| pair.1)
    }

    /// A sure and close bound along a direction, for bounded cells whose vertices are not known.
    fn reach(&self, frame: &Ellipsoid, direction: &[f64]) -> Result<f64> {
        let center = crate::cloud::dot(direction, frame.center());
        let spread = frame.reach(direction) - center;
        let mut probe = Probe::new(self.transport(), frame, direction);
        // A cell holds the source that occupies it, so the region reaches at least that far.
        let (source, direction) = (self.transport().source(), ndarray::aview1(direction));
        let rows =
            self.labels().iter().filter_map(|&label| self.transport().occupant(label as usize));
        let start = rows.map(|row| source.row(row).dot(&direction)).reduce(f64::max);
        let mut height = start.unwrap_or(source.dot(&direction).fold(center, |low, &x| low.min(x)));
        for &label in self.labels().iter().rev() {
            batch::checkpoint()?;
            let reaches_past =
                |height| probe.distance(Some(label as usize), height, FARTHEST) <= FARTHEST;
            height = raise(height, center + FARTHEST * spread, OVERSHOOT * spread, reaches_past);
        }
        Ok(height)
    }
}

impl Region for CellRegion {
    fn dimension(&self) -> usize {
        self.transport().dimension()
    }

    fn contains(&self, points: ArrayView2<f64>) -> Result<Vec<bool>> {
        let points = check::points("point", &points, self.dimension())?;
        let cost = self.transport().potential().nanoseconds_per_query();
        batch::map_rows(&points, self.dimension(), 1, cost, |_, points, inside| {
            self.fill(points, inside)
        })
    }

    fn bounded(&self) -> Result<bool> {
        Ok(self.outline()?.bounded)
    }

    fn volume(&self) -> Result<Volume> {
        let measure = || match self.outline()? {
            Outline { bounded: false, .. } => Ok(Volume::exact(f64::INFINITY)),
            Outline { exact: Some((_, volume)), .. } => Ok(Volume::exact(*volume)),
            _ if self.labels().is_empty() => Ok(Volume::exact(0.0)),
            _ => {
                // The box in the source's own frame, whose corners fix a radius that surely holds it.
                let frame = self.frame()?;
                let directions = axis_directions(self.dimension());
                let reaches = batch::map(directions.len(), |side| {
                    let direction = &frame.push_forward(directions[side].clone());
                    Ok(self.reach(&frame, direction)?
                        - crate::cloud::dot(direction, frame.center()))
                })?;
                let (lower, upper) = corners(&reaches);
                let cover = [frame.image(&Ellipsoid::around(&lower, &upper))];
                estimate_volume(&cover, |points, inside| self.fill(points, inside))
            }
        };
        cached(&self.0.volume, measure).copied()
    }

    fn bounds(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let directions = axis_directions(self.dimension());
        let measure = || match self.outline()? {
            Outline { exact: Some((reaches, _)), .. } => {
                let widen = |pair: &[f64; 2]| {
                    let finite = pair.iter().filter(|reach| reach.is_finite());
                    let rounding = finite.map(|reach| 1e-12 * reach.abs()).sum::<f64>();
                    pair.map(|reach| reach + rounding)
                };
                Ok(corners(&reaches.as_chunks().0.iter().flat_map(widen).collect::<Vec<_>>()))
            }
            Outline { bounded: false, .. } => Ok(corners(&vec![f64::INFINITY; directions.len()])),
            _ if self.labels().is_empty() => {
                Ok(corners(&vec![f64::NEG_INFINITY; directions.len()]))
            }
            _ => {
                let frame = self.frame()?;
                Ok(corners(&batch::map(directions.len(), |side| {
                    self.reach(&frame, &directions[side])
                })?))
            }
        };
        cached(&self.0.bounds, measure).cloned()
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredCells {
    transport: Transport,
    labels: Vec<u32>,
    coverage: f64,
}

#[cfg(feature = "serde")]
impl From<CellRegion> for StoredCells {
    fn from(region: CellRegion) -> Self {
        let (transport, labels) = (region.transport().clone(), region.labels().to_vec());
        Self { transport, labels, coverage: region.coverage() }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredCells> for CellRegion {
    type Error = crate::Error;

    fn try_from(stored: StoredCells) -> Result<Self> {
        super::rank(stored.coverage, 0)?;
        Self::with_coverage(&stored.transport, &stored.labels, Some(stored.coverage))
    }
}
