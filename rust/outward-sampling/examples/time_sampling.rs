//! Times the samplers with no Python: `cargo run --release --example time_sampling`.

use std::f64::consts::{SQRT_2, TAU};
use std::hint::black_box;
use std::time::Instant;

use outward_sampling::Result;
use outward_sampling::hermite::{Closures, HermiteTable, Options};
use outward_sampling::interpolant::{DensityTree, Interpolant, Tolerances};
use rand::SeedableRng;

const DRAWS: usize = 1_000_000;

fn report<T>(name: &str, mut work: impl FnMut() -> Result<T>) -> Result<()> {
    let mut best = f64::INFINITY;
    for _ in 0..5 {
        let start = Instant::now();
        black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("| {name} | {:.3} ms |", best * 1e3);
    Ok(())
}

fn bell(point: &[f64]) -> f64 {
    (-0.5 * point.iter().map(|x| x * x).sum::<f64>()).exp()
}

fn main() -> Result<()> {
    println!("| Work | Time |\n| --- | --- |");
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    for (dimension, cells) in [(1, 1024), (2, 256), (3, 64), (5, 12), (8, 4)] {
        let axis = (0..=cells).map(|edge| 8.0 * f64::from(edge) / f64::from(cells) - 4.0);
        let edges = vec![axis.collect::<Vec<_>>(); dimension];
        let build = || Interpolant::on_grid(edges.clone(), bell);
        report(&format!("Grid set-up, d={dimension}"), build)?;
        let grid = build()?;
        report(&format!("A million draws, d={dimension}"), || grid.sample(DRAWS, &mut rng))?;
    }
    let tree = DensityTree::new(&[-6.0; 2], &[6.0; 2], bell, 1)?;
    report("Tree refinement to 1e-4, d=2", || tree.refined(bell, Tolerances::new(1e-4)))?;

    let normal =
        || Closures::new(|x| 0.5 * libm::erfc(-x / SQRT_2)).pdf(|x| bell(&[x]) / TAU.sqrt());
    let build = || HermiteTable::new(normal(), &Options::default());
    report("Hermite set-up", build)?;
    let table = build()?;
    report("A million Hermite draws", || table.sample(DRAWS, &mut rng))
}
