//! Sets of scores with a stated coverage, and what every such set can tell about itself.
//!
//! A [`CellRegion`] is a union of whole cells. A [`PredictionRegion`] holds the points that do not
//! rank too high under the score `a(z) + w * rho_j`, where `j` is the point's label.
//!
//! | Symbol | Name here |
//! |---|---|
//! | `a(z)` | the base score |
//! | `w` | `shell_weight` |
//! | `w * rho_j`, for the mid radius of a cell's shell | the cell's penalty |
//! | `t_j`, the highest score accepted in cell `j` | its threshold |
//! | `t_j - w * rho_j` | its limit |

mod base;
mod columns;
mod cut;
mod disc;
mod ellipsoid;
mod learn;
mod level;
mod moves;
mod prediction;
mod probe;
mod quantile;
mod ranking;
mod reach;
mod sorted;
mod union;
mod volume;

use ndarray::ArrayView2;

pub use ellipsoid::{Ellipsoid, bounds_of};
pub use level::rank;
pub use prediction::PredictionRegion;
pub use quantile::Quantiles;
pub use ranking::Ranking;
pub use reach::Reach;
pub use union::CellRegion;
pub use volume::{Volume, estimate_volume, spread};

use crate::Result;

/// What every kind of region answers.
///
/// ```
/// use outward::regions::{Ranking, Region};
/// let scores = ndarray::Array2::from_shape_fn((19, 1), |(row, _)| row as f64);
/// let transport = outward::fit(scores.view(), outward::Target::Default)?;
/// let region = Ranking::new(&transport)?.region(0.9)?;
/// assert_eq!(region.contains(ndarray::array![[5.0], [40.0]].view())?, [true, false]);
/// assert!(region.bounded()? && region.volume()?.value < 20.0);
/// # Ok::<(), outward::Error>(())
/// ```
pub trait Region {
    /// The number of coordinates in a point.
    fn dimension(&self) -> usize;
    /// Whether each row of `points` is inside.
    fn contains(&self, points: ArrayView2<f64>) -> Result<Vec<bool>>;
    /// Whether some box holds the region.
    fn bounded(&self) -> Result<bool>;
    /// The volume: infinite if unbounded, exact where it can be, else estimated from a fixed seed.
    fn volume(&self) -> Result<Volume>;
    /// The lower and upper corners of a box that surely holds the region, and is close to it.
    /// An empty region has its lower corner at infinity and its upper at minus infinity.
    fn bounds(&self) -> Result<(Vec<f64>, Vec<f64>)>;
}

#[cfg(test)]
mod tests;
