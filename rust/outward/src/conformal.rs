//! Joint regions and distributions around any model's predictions.
//!
//! A [`Predictor`] sets some of its rows aside and learns a [`Shaping`] of the errors from them.
//! It ranks the shaped errors of the other rows, which the shaping never saw. So if those rows and
//! a new one are exchangeable, the new outcome falls in its region at least as often as asked.
//!
//! ```
//! use ndarray::{Array2, array};
//! use outward::conformal::{Options, Predictor, Rows};
//! use rand::{RngExt, SeedableRng};
//!
//! let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
//! let predictions = Array2::from_shape_fn((600, 2), |_| rng.random_range(1.0..9.0));
//! let outcomes = predictions.mapv(|size: f64| size * rng.random_range(0.9..1.1));
//! let rows = Rows::new(predictions.view());
//! let predictor = Predictor::calibrate(rows, outcomes.view(), &Options::default(), &mut rng)?;
//!
//! let new = array![[2.0, 2.0], [8.0, 8.0]];
//! let distributions = predictor.predict(Rows::new(new.view()))?;
//! let regions = distributions.region(0.9)?;
//! assert_eq!(regions.contains(array![[2.5, 2.0], [8.5, 8.0]].view())?, [false, true]);
//! let volumes = regions.volumes()?;
//! assert!(volumes[1] > 4.0 * volumes[0]);
//! assert_eq!(distributions.sample(5, &mut rng)?.dim(), (2, 5, 2));
//! # Ok::<(), outward::Error>(())
//! ```

mod calibrate;
mod distributions;
mod envelope;
mod frames;
mod group;
mod limits;
mod predictor;
mod regions;
mod rows;
mod shaping;
mod summaries;

pub use calibrate::{Learn, Options};
pub use distributions::Distributions;
pub use group::INTEGRATION_POINTS;
pub use limits::Limits;
pub use predictor::Predictor;
pub use regions::Regions;
pub use rows::{Rows, Spreads};
pub use shaping::{Learned, Shaping};
