//! Weighted ridge regression, with the penalty chosen by exact leave-one-out errors.

use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};

/// Coefficients, an input a row, with the intercept last.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Ridge(Array2<f32>);

impl Ridge {
    /// The model, and each row's prediction by the model fitted without it.
    pub fn fit(
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f64>,
        weights: ArrayView1<f64>,
    ) -> (Self, Array2<f64>) {
        let (rows, width) = inputs.dim();
        let shares = &weights / weights.sum();
        let roots = shares.mapv(f64::sqrt).insert_axis(Axis(1));
        let inputs = inputs.mapv(f64::from);
        let (input_means, target_means) = (shares.dot(&inputs), shares.dot(&targets));
        let design = (inputs - &input_means) * &roots;
        let gram = design.t().dot(&design);
        let eigen = DMatrix::from_fn(width, width, |i, j| gram[[i, j]]).symmetric_eigen();
        let axes = Array2::from_shape_fn((width, width), |at| eigen.eigenvectors[at]);
        let variances = ArrayView1::from(eigen.eigenvalues.as_slice());
        let rotated = design.dot(&axes);
        let squares = &rotated * &rotated;
        let centered = (&targets - &target_means) * &roots;
        let moments = rotated.t().dot(&centered);

        let mut least = vec![f64::INFINITY; targets.ncols()];
        let mut slopes = Array2::zeros(moments.dim());
        let mut held_out = Array2::zeros(targets.dim());
        for penalty in (-2..9).map(|power| 4f64.powi(power) / rows as f64) {
            let gains = variances.mapv(|variance| 1.0 / (variance.max(0.0) + penalty));
            let kept = (1.0 - squares.dot(&gains) - &shares).insert_axis(Axis(1));
            let trial = &moments * &gains.insert_axis(Axis(1));
            let misses = (&centered - rotated.dot(&trial)) / kept;
            for (output, misses) in misses.columns().into_iter().enumerate() {
                let loss = misses.dot(&misses);
                if loss < least[output] {
                    least[output] = loss;
                    slopes.column_mut(output).assign(&trial.column(output));
                    let predicted = &targets.column(output) - &misses / &roots.column(0);
                    held_out.column_mut(output).assign(&predicted);
                }
            }
        }
        let mut coefficients = axes.dot(&slopes);
        let intercept = target_means - input_means.dot(&coefficients);
        coefficients.push_row(intercept.view()).expect("one intercept an output");
        (Self(coefficients.mapv(|value| value as f32)), held_out)
    }

    pub fn predict(&self, inputs: ArrayView2<f32>) -> Array2<f32> {
        inputs.dot(&self.0.slice(s![..-1, ..])) + self.0.slice(s![-1, ..])
    }

    pub fn fits(&self, inputs: usize, outputs: usize) -> bool {
        self.0.dim() == (inputs + 1, outputs)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;

    #[test]
    fn a_rows_held_out_prediction_ignores_its_own_target() {
        let inputs = Array2::from_shape_fn((40, 3), |(i, j)| ((i * (j + 2)) as f32).sin());
        let weights = Array1::from_shape_fn(40, |i| 1.0 + (i % 3) as f64);
        let line = |(i, _)| f64::from(2.0 * inputs[[i, 0]] - inputs[[i, 2]]) + 5.0;
        let mut targets = Array2::from_shape_fn((40, 1), line);
        let (model, before) = Ridge::fit(inputs.view(), targets.view(), weights.view());
        let fitted = model.predict(inputs.view()).mapv(f64::from);
        assert!((fitted - &targets).iter().all(|miss| miss.abs() < 0.02));
        targets[[7, 0]] += 0.01;
        let (_, after) = Ridge::fit(inputs.view(), targets.view(), weights.view());
        assert!((after[[7, 0]] - before[[7, 0]]).abs() < 1e-12);
        assert!((after[[8, 0]] - before[[8, 0]]).abs() > 1e-6);
    }
}
