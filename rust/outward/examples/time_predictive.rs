//! Times the predictive distribution's set-up, draws and density, with no Python.

use std::time::Instant;

use ndarray::Array2;
use outward::predictive::Predictive;
use outward::{Result, Target};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

const DRAWS: usize = 50_000;

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn main() -> Result<()> {
    let mut rng = Pcg64::seed_from_u64(0);
    println!("| d | n | Fit, ms | Set-up, ms | Draw, ns | Density, ns |");
    println!("|---|---|---|---|---|---|");
    for (dimension, n) in [(1, 2000), (2, 100), (2, 2000), (2, 100_000), (3, 2000), (8, 2000)] {
        let scores = Array2::from_shape_simple_fn((n, dimension), || rng.sample(StandardNormal));
        let (transport, fit) = timed(|| outward::fit(scores.view(), Target::Default))?;
        // Asking for the atoms builds every cell.
        let (law, set_up) = timed(|| {
            let law = Predictive::new(&transport, None)?;
            law.atoms().map(|_| law)
        })?;
        let (points, draws) = timed(|| law.sample(DRAWS, &mut rng))?;
        let (_, densities) = timed(|| law.log_density(points.view()))?;
        let [draw, density] = [draws, densities].map(|seconds| seconds * 1e9 / DRAWS as f64);
        let [fit, set_up] = [fit, set_up].map(|seconds| seconds * 1e3);
        println!("| {dimension} | {n} | {fit:.1} | {set_up:.1} | {draw:.0} | {density:.0} |");
    }
    Ok(())
}
