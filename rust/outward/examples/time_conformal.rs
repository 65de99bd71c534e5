//! Times calibration, and batches of regions, with no Python.

use std::time::Instant;

use ndarray::Array2;
use outward::conformal::{Options, Predictor, Rows};
use rand::{RngExt, SeedableRng};

const BATCH: usize = 100_000;

fn timed<T>(what: &str, work: impl FnOnce() -> outward::Result<T>) -> outward::Result<T> {
    let start = Instant::now();
    let result = work()?;
    println!("  {what}: {:.1?}", start.elapsed());
    Ok(result)
}

fn main() -> outward::Result<()> {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
    for (rows, dimension) in [(200, 2), (2000, 2), (2000, 6), (20_000, 2)] {
        println!("{rows} calibration rows, {dimension} outputs, batches of {BATCH}");
        let [(predictions, outcomes), (new, observed)] = [rows, BATCH].map(|rows| {
            let predictions =
                Array2::from_shape_fn((rows, dimension), |_| rng.random_range(1.0..4.0));
            let outcomes =
                predictions.mapv(|size: f64| size * (1.0 - 0.2 * rng.random::<f64>().ln()));
            (predictions, outcomes)
        });
        let (rows, options) = (Rows::new(predictions.view()), Options::default());
        let predictor =
            timed("calibrate", || Predictor::calibrate(rows, outcomes.view(), &options, &mut rng))?;
        let regions = timed("predict", || predictor.predict(Rows::new(new.view()))?.region(0.9))?;
        timed("contains", || regions.contains(observed.view()))?;
        timed("volumes", || regions.volumes())?;
        timed("bounds", || regions.bounds())?;
    }
    Ok(())
}
