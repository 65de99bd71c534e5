//! Times regions and cells from Rust: `cargo run --release --example time_regions -- 100000 2`.

use std::time::Instant;

use ndarray::Array2;
use outward::cells::Diagram;
use outward::regions::{Ranking, Region};
use rand::{RngExt, SeedableRng};

fn timed<T>(name: &str, work: impl FnOnce() -> outward::Result<T>) -> outward::Result<T> {
    let start = Instant::now();
    let result = work()?;
    println!("{name:>16}: {:.2?}", start.elapsed());
    Ok(result)
}

fn main() -> outward::Result<()> {
    let argument = |place| std::env::args().nth(place).and_then(|text| text.parse().ok());
    let (n, dimension) = (argument(1).unwrap_or(2000), argument(2).unwrap_or(2));
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(0);
    let mut skewed = |rows| {
        Array2::from_shape_simple_fn((rows, dimension), || rng.sample::<f64, _>(rand_distr::Exp1))
    };
    let (source, points) = (skewed(n), skewed(100_000));
    let transport = timed("fit", || outward::fit(source.view(), outward::Target::Default))?;
    let region = timed("region", || Ranking::new(&transport)?.region(0.9))?;
    timed("100,000 labels", || transport.labels(points.view()))?;
    timed("contains", || region.contains(points.view()))?;
    timed("p-values", || region.ranking().p_values(points.view()))?;
    timed("volume", || region.volume())?;
    timed("bounds", || region.bounds())?;
    if dimension <= outward::cells::MAX_VERTEX_DIMENSION {
        timed("all cells", || Diagram::new(&transport)?.cells())?;
    }
    Ok(())
}
