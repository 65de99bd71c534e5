//! The density that the smooth map pulls back from the reference, and its regions.

use ndarray::{Array1, Array2, ArrayView2};
use outward_runtime::check;

use super::SmoothMap;
use super::kernel::Order;
use super::pieces::Workspace;
use crate::cache::cached;
use crate::laws::design::Design;
use crate::laws::{CellLaw, Density, DensityCut, DensitySample, RadialDensity, check_mass, place};
use crate::{Error, Reference, Result, batch};

/// By default a region is cut from this many points in each cell of a coarse partition.
const COARSE_CELLS: usize = 256;
const COARSE_POINTS: usize = 64;
const MAX_REGION_VALUES: usize = 1 << 26;
/// How many of a law's outermost cells are tested against the hull, and at how many points.
const TESTED_CELLS: usize = 128;
const TESTED_POINTS: usize = 16;

impl SmoothMap {
    /// The log of the Jacobian's determinant at each point. It stays finite far from the data,
    /// where the determinant underflows.
    pub fn log_jacobian_determinant(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        let logs = self.per_point(points, 1, Order::Covariance, |work, out| {
            out[0] = self.log_determinant(work);
        })?;
        Ok(logs.into())
    }

    /// The log of `p(T(z)) * det DT(z)`, with `p` the reference density. It integrates to the
    /// reference mass of the centres' hull, which is less than one.
    pub fn log_density(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        let radial = RadialDensity::new(self.transport().reference()?.dimension());
        let logs = self.per_point(points, 1, Order::Covariance, |work, out| {
            out[0] = self.log_density_of(work, radial);
        })?;
        Ok(logs.into())
    }

    /// Where to cut the density so that the set above holds `mass`, not normalised. It is found
    /// from `per_cell` points of each reference cell, or by default from 16,384 in all.
    pub fn density_cut(&self, mass: f64, per_cell: Option<usize>) -> Result<DensityCut> {
        check_mass(mass)?;
        let reference = self.transport().reference()?;
        if let Some(per_cell) = per_cell {
            return self.density_sample(reference, per_cell)?.cut(mass);
        }
        let coarse = Reference::new(COARSE_CELLS - 1, self.dimension())?;
        cached(&self.0.sample, || self.density_sample(&coarse, COARSE_POINTS))?.cut(mass)
    }

    /// Refuses a law whose outermost cells are seen to reach outside the targets' hull, where the
    /// inverse is not defined.
    pub fn check_support(&self, law: &CellLaw) -> Result<()> {
        self.shape()?;
        let (reference, dimension) = (law.reference(), self.dimension());
        if reference.dimension() != dimension {
            let reason =
                format!("has dimension {}, but the map has {dimension}", reference.dimension());
            return Err(Error::invalid("the law", reason));
        }
        let mut labels: Vec<usize> = law.cells().map(|(label, _)| label).collect();
        labels.sort_by(|&a, &b| {
            reference.shell_mid_radius(b).total_cmp(&reference.shell_mid_radius(a))
        });
        let design = Design::new(TESTED_POINTS, dimension, None);
        batch::for_each(labels.into_iter().take(TESTED_CELLS), |label| {
            let (mut work, mut point) = (self.pieces().workspace(), vec![0.0; dimension]);
            for index in 0..TESTED_POINTS {
                // Stretching the points presses them to the cell's faces and corners.
                let mut uniform = design.point(label, index);
                let mut outer = (dimension > 1).then_some(1.0);
                let pressed = || {
                    outer.take().unwrap_or_else(|| 2.0 * uniform() - 0.5).clamp(1e-9, 1.0 - 1e-9)
                };
                place(reference, label, pressed, &mut point)?;
                if !self.encloses(&point, &mut work)? {
                    let reason = format!(
                        "has mass outside the convex hull of the targets, in cell {label}; give \
                         weight only to cells that lie strictly inside it"
                    );
                    return Err(Error::invalid("the law", reason));
                }
            }
            Ok(())
        })
    }

    fn log_determinant(&self, work: &mut Workspace) -> f64 {
        let (pieces, temperature) = (self.pieces(), self.temperature());
        if self.shape().is_err() {
            return f64::NEG_INFINITY;
        }
        let units = 2.0 * pieces.log_unit_volume - self.dimension() as f64 * temperature.ln();
        pieces.log_determinant(work, temperature) + units
    }

    fn log_density_of(&self, work: &mut Workspace, radial: RadialDensity) -> f64 {
        // A reference's slopes have their origin at zero, so this is the image itself.
        work.blend.mean.iter_mut().zip(&self.pieces().units).for_each(|(mean, unit)| *mean *= unit);
        let log_reference = radial.log_at(&work.blend.mean);
        match self.log_determinant(work) {
            f64::NEG_INFINITY => f64::NEG_INFINITY,
            log_determinant => log_reference + log_determinant,
        }
    }

    /// The preimages of a reference's integration points; those outside the hull have no density.
    fn density_sample(&self, reference: &Reference, per_cell: usize) -> Result<DensitySample> {
        self.shape()?;
        let (pieces, width) = (self.pieces(), self.dimension());
        let size = per_cell as u128 * (reference.cells() * width) as u128;
        let name = "the count of coordinates in the integration points";
        check::limit(name, size, MAX_REGION_VALUES, "use fewer n_integration_points")?;
        let integration = CellLaw::whole(reference).integration(per_cell, None)?;
        let (radial, mut points, mut logs) = (RadialDensity::new(width), Vec::new(), Vec::new());
        for index in 0..integration.batch_count() {
            let targets = integration.points(index)?.points.into_raw_vec_and_offset().0;
            let rows = batch::map_rows(
                &targets,
                width,
                width + 1,
                self.inverse_cost(),
                |_, targets, rows| {
                    let mut work = pieces.workspace();
                    for (target, row) in
                        targets.chunks_exact(width).zip(rows.chunks_exact_mut(width + 1))
                    {
                        row[width] = f64::NEG_INFINITY;
                        if self.solve(target, &mut work)? {
                            pieces.point_of(&work.query, &mut row[..width]);
                            pieces.blend(&mut work, self.temperature(), Order::Covariance);
                            row[width] = self.log_density_of(&mut work, radial);
                        }
                    }
                    Ok(())
                },
            )?;
            for row in rows.chunks_exact(width + 1) {
                points.extend_from_slice(&row[..width]);
                logs.push(row[width]);
            }
        }
        let count = logs.len();
        let points = Array2::from_shape_vec((count, width), points).expect("each row is a point");
        DensitySample::new(points, logs, vec![1.0 / count as f64; count])
    }
}

impl Density for SmoothMap {
    fn log_density(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        self.log_density(points)
    }

    fn density_cut(&self, mass: f64) -> Result<DensityCut> {
        self.density_cut(mass, None)
    }
}
