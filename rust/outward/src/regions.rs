//! Sets of scores with a stated coverage, and what every such set can tell about itself.

mod ellipsoid;
mod volume;

use ndarray::ArrayView2;

pub use ellipsoid::{Ellipsoid, bounds_of};
pub use volume::{Volume, estimate_volume, spread};

use crate::Result;

/// What every kind of region answers.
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
