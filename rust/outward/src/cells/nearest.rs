//! The point of a polyhedron nearest the origin, by Goldfarb and Idnani's dual active-set method.
//!
//! Inequalities come one at a time, as the current point breaks them, so a polyhedron with many
//! walls costs a few searches. The point's norm only grows, and is always a lower bound on the
//! distance, so a caller may stop early and still be safe.

use crate::cloud::dot;

/// A unit normal this close to the span of others is in it.
const DEPENDENT: f64 = 1e-11;

/// The nearest point to the origin that meets the inequalities given so far.
#[derive(Default)]
pub(crate) struct Nearest {
    point: Vec<f64>,
    /// The unit normals of the inequalities that hold the point, and their multipliers.
    normals: Vec<f64>,
    multipliers: Vec<f64>,
    /// An orthonormal basis of `normals`, and each normal's coordinates in it; both a row each.
    basis: Vec<f64>,
    coordinates: Vec<f64>,
    unit: Vec<f64>,
    pull: Vec<f64>,
}

impl Nearest {
    /// Forgets every inequality.
    pub fn reset(&mut self, dimension: usize) {
        self.point.clear();
        self.point.resize(dimension, 0.0);
        self.normals.clear();
        self.multipliers.clear();
        self.basis.clear();
        self.coordinates.clear();
    }

    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// More steps than a solve takes, unless rounding has sent it in a circle.
    pub fn patience(&self) -> usize {
        100 + 30 * self.point.len()
    }

    /// Moves the point to meet `<normal, x> <= level`; false if nothing meets it and the others.
    /// Earlier inequalities that no longer hold the point are dropped, and may be broken later.
    pub fn impose(&mut self, normal: &[f64], level: f64) -> bool {
        let side = self.point.len();
        let largest = normal.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        if dot(normal, &self.point) <= level || largest == 0.0 {
            return largest > 0.0 || level >= 0.0;
        }
        let length = largest * normal.iter().map(|x| (x / largest).powi(2)).sum::<f64>().sqrt();
        self.unit.clear();
        self.unit.extend(normal.iter().map(|x| x / length));
        let mut multiplier = 0.0;
        loop {
            let count = self.multipliers.len();
            self.normals.extend_from_slice(&self.unit);
            let height = self.extend_basis(count);
            self.find_pull(count);
            let excess = (dot(&self.unit, &self.point) - level / length).max(0.0);
            let free = count < side && height > DEPENDENT;
            let full = if free { excess / (height * height) } else { f64::INFINITY };
            let blocking = (0..count)
                .filter(|&held| self.pull[held] > DEPENDENT)
                .map(|held| (self.multipliers[held].max(0.0) / self.pull[held], held))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|&(step, _)| step < full);
            let step = blocking.map_or(full, |(step, _)| step);
            if !step.is_finite() {
                return false;
            }
            if free {
                let away = &self.basis[count * side..];
                self.point.iter_mut().zip(away).for_each(|(x, q)| *x -= step * height * q);
            }
            self.multipliers.iter_mut().zip(&self.pull).for_each(|(u, pull)| *u -= step * pull);
            multiplier += step;
            let Some((_, dropped)) = blocking else {
                self.multipliers.push(multiplier);
                return true;
            };
            self.multipliers.remove(dropped);
            self.normals.truncate(count * side);
            self.normals.drain(dropped * side..(dropped + 1) * side);
            (dropped..count - 1).for_each(|held| _ = self.extend_basis(held));
        }
    }

    /// Makes row `index` of the basis from that normal, and returns its distance from the rest.
    fn extend_basis(&mut self, index: usize) -> f64 {
        let side = self.point.len();
        self.basis.truncate(index * side);
        self.basis.extend_from_slice(&self.normals[index * side..][..side]);
        self.coordinates.truncate(index * (side + 1));
        self.coordinates.resize((index + 1) * (side + 1), 0.0);
        let (earlier, rest) = self.basis.split_at_mut(index * side);
        let coordinates = &mut self.coordinates[index * (side + 1)..];
        // A second pass restores the orthogonality that cancellation loses.
        for _ in 0..2 {
            for (row, coordinate) in earlier.chunks_exact(side).zip(&mut *coordinates) {
                let along = dot(row, rest);
                *coordinate += along;
                rest.iter_mut().zip(row).for_each(|(x, q)| *x -= along * q);
            }
        }
        let height = dot(rest, rest).sqrt();
        rest.iter_mut().for_each(|x| *x /= height);
        coordinates[index] = height;
        height
    }

    /// Writes the part of normal `count` that the earlier ones span, as a combination of them.
    fn find_pull(&mut self, count: usize) {
        let width = self.point.len() + 1;
        self.pull.clear();
        self.pull.extend_from_slice(&self.coordinates[count * width..][..count]);
        for held in (0..count).rev() {
            let row = &self.coordinates[held * width..];
            let pull = self.pull[held] / row[held];
            self.pull[held] = pull;
            self.pull[..held].iter_mut().zip(row).for_each(|(x, r)| *x -= pull * r);
        }
    }
}
