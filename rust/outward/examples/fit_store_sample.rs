//! Fits a transport, stores it, loads it, and draws from its predictive distribution.

use ndarray::{Array2, array};
use outward::predictive::Predictive;
use outward::regions::{Ranking, Region};
use outward::{Target, Transport, store};
use rand::{RngExt, SeedableRng};

fn main() -> outward::Result<()> {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
    let scores = Array2::from_shape_simple_fn((999, 2), || rng.random_range(-1.0..1.0));
    let fitted = outward::fit(scores.view(), Target::Default)?;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("scores.outward");
    store::save(&fitted, &path)?;
    let transport: Transport = store::load(&path)?;

    let points = array![[0.1, 0.2], [3.0, 3.0]];
    let ranking = Ranking::new(&transport)?;
    let region = ranking.region(0.9)?;
    println!("labels {}", transport.labels(points.view())?);
    println!("p-values {:.3?}", ranking.p_values(points.view())?);
    println!("inside the 90% region {:?}", region.contains(points.view())?);
    println!("draws\n{:.3}", Predictive::new(&transport, None)?.sample(3, &mut rng)?);
    Ok(())
}
