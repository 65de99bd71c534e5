//! Times the reference, its laws and the smooth map: `time_laws [n] [dimension]`.

use std::hint::black_box;
use std::time::Instant;

use ndarray::Array2;
use outward::laws::CellLaw;
use outward::smooth::SmoothMap;
use outward::{Reference, Result, Target};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn time<T>(name: &str, items: usize, mut work: impl FnMut() -> Result<T>) -> Result<()> {
    let (began, mut best) = (Instant::now(), f64::INFINITY);
    while began.elapsed().as_secs_f64() < 0.1 {
        let start = Instant::now();
        black_box(work()?);
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("| {name} | {:.3} µs |", best * 1e6 / items as f64);
    Ok(())
}

fn main() -> Result<()> {
    let argument = |at, default| {
        std::env::args().nth(at).map_or(default, |text| text.parse().expect("a count"))
    };
    let (n, dimension) = (argument(1, 2000), argument(2, 2));
    let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
    let mut normals = |rows| {
        Array2::<f64>::from_shape_simple_fn((rows, dimension), || rng.sample(StandardNormal))
    };
    let (transport, points) = (outward::fit(normals(n).view(), Target::Default)?, normals(200));
    let (reference, queries) = (transport.reference()?, points.view());
    println!("| Work, n={n}, d={dimension} | Time each |\n| --- | --- |");
    time("Reference with centres", 1, || Ok(Reference::new(n, dimension)?.centers()[[0, 0]]))?;
    let whole = CellLaw::whole(reference);
    let draws = whole.sample(20_000, &mut rng)?.points;
    time("Draw", draws.nrows(), || whole.sample(draws.nrows(), &mut rng))?;
    time("Locate", draws.nrows(), || reference.locate(draws.view()))?;
    let default = SmoothMap::new(&transport, None)?;
    let weighted = default.reference_distribution(points.row(0))?;
    time("Weighted moment", 1, || weighted.moment(&vec![2; dimension]))?;
    time("Weighted covariance", 1, || weighted.covariance())?;
    let targets = default.map(queries.slice(ndarray::s![..10, ..]))?;
    for (name, factor) in [("default", 1.0), ("cold", 1e-3)] {
        let smooth = SmoothMap::new(&transport, Some(factor * default.temperature()))?;
        time(&format!("Map, {name}"), points.nrows(), || smooth.map(queries))?;
        time(&format!("Jacobian, {name}"), points.nrows(), || smooth.jacobian(queries))?;
        time(&format!("Density, {name}"), points.nrows(), || smooth.log_density(queries))?;
        time(&format!("Inverse, {name}"), targets.nrows(), || smooth.inverse(targets.view()))?;
    }
    Ok(())
}
