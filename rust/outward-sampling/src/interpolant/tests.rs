use ndarray::{Array2, s};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn vector_blocks_match_single_draws(dimension in 1usize..7, seed: u64) {
        let mut rng = Pcg64::seed_from_u64(seed);
        let density = |_: &[f64]| (rng.random::<f64>() - 0.2).max(0.0) + 1e-300;
        let law = Interpolant::on_grid(vec![vec![-1.0, 0.5, 0.7]; dimension], density)?;
        let uniforms = Array2::from_shape_simple_fn((70, dimension + 1), || rng.random());
        let together = law.transform(uniforms.view())?;
        for row in 0..70 {
            let alone = law.transform(uniforms.slice(s![row..=row, ..]))?;
            prop_assert_eq!(alone.row(0), together.row(row));
        }
    }

    #[test]
    fn the_linear_quantile_inverts_its_cdf(low in 0.0..1.0, gap in -17..1, u in 0.0..=1.0) {
        let high = low + 10f64.powi(gap);
        let z = kernel::linear_quantile(low, high, u);
        prop_assert!((z * (low * (2.0 - z) + high * z) / (low + high) - u).abs() < 2e-15);
    }
}

#[cfg(feature = "serde")]
#[test]
fn a_stored_tree_draws_the_same_and_a_damaged_one_never_panics() {
    let density = |x: &[f64]| (-8.0 * (x[0] + x[1])).exp();
    let tree = DensityTree::new(&[0.0; 2], &[1.0; 2], density, 1).unwrap();
    let budget = Tolerances { max_leaves: 13, ..Tolerances::new(1e-3) };
    let tree = tree.refined(density, budget).unwrap().tree;
    let draw =
        |tree: DensityTree| tree.interpolant().sample(50, &mut Pcg64::seed_from_u64(1)).unwrap();
    let bytes = postcard::to_vec(&tree).unwrap();
    assert_eq!(draw(postcard::from_bytes_exact(&bytes).unwrap()), draw(tree));
    for (position, flip) in
        (0..bytes.len()).flat_map(|position| [1, 0x7f, 0x80].map(|flip| (position, flip)))
    {
        let mut damaged = bytes.clone();
        damaged[position] ^= flip;
        if let Ok(tree) = postcard::from_bytes_exact(&damaged) {
            assert!(draw(tree).iter().all(|x| x.is_finite()));
        }
    }
}
