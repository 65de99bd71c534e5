//! Times fits and labels with no Python: `cargo run --release --example time_fit`.

use std::time::Instant;

use ndarray::Array2;
use outward::{Target, fit};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn main() -> outward::Result<()> {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    let mut normal = |shape| Array2::from_shape_simple_fn(shape, || rng.sample(StandardNormal));
    for (n, dimension) in
        [(30, 2), (4000, 1), (4000, 2), (4000, 3), (4000, 8), (4000, 64), (100_000, 2)]
    {
        let (source, points) = (normal((n, dimension)), normal((100_000, dimension)));
        let start = Instant::now();
        let transport = fit(source.view(), Target::Default)?;
        let fitting = start.elapsed();
        transport.labels(points.view())?;
        let label = (start.elapsed() - fitting) / 100_000;
        println!("n={n}, d={dimension}: fit {fitting:.2?}, a label {label:.2?}");
    }
    Ok(())
}
