//! The laws within all the cells, above one dimension.

use std::sync::OnceLock;

use fearless_simd::Level;
use ndarray::Axis;
use outward_sampling::simplex::Simplex;

use super::build::{self, Shape};
use super::plan::Plan;
use super::radial::Knots;
use super::star::{Setting, Star};
use crate::cache::cached;
use crate::cells::{Diagram, Walls};
use crate::mixture::Mixture;
use crate::{Result, Transport};

/// Rows that go through each stage of a draw together.
const STAGED: usize = 32;

/// What a row is drawn from, once its cell's shape has been read.
enum Source<'a> {
    Atom,
    Triangle(Simplex<3>),
    Tetrahedron(Simplex<4>),
    Star(&'a Star),
}

/// The cells of a transport and the base that fills them: all that a [`Shape`] refers to.
#[derive(Debug)]
pub(super) struct Filling {
    pub diagram: Diagram,
    pub base: Mixture,
    knots: Knots,
    level: Level,
}

impl Filling {
    pub fn new(transport: &Transport, base: Mixture) -> Result<Self> {
        let (diagram, knots) = (Diagram::new(transport)?, Knots::new(transport.dimension()));
        Ok(Self { diagram, base, knots, level: Level::new() })
    }

    /// Writes the draws that `plan` gives for each row of `points`, in stages, so that the rows'
    /// reads from memory overlap.
    pub fn draw<'a>(
        &self,
        plan: impl Fn(usize) -> Plan,
        shape_of: impl Fn(usize) -> Result<&'a Shape>,
        points: &mut [f64],
    ) -> Result<()> {
        let dimension = self.base.dimension();
        let (mut plans, mut shapes, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (first, points) in (0..).step_by(STAGED).zip(points.chunks_mut(STAGED * dimension)) {
            plans.extend((first..first + points.len() / dimension).map(&plan));
            for plan in &plans {
                shapes.push(shape_of(plan.label)?);
            }
            sources.extend(shapes.drain(..).zip(&plans).map(|(shape, plan)| match shape {
                Shape::Atom => Source::Atom,
                Shape::Triangles(mesh) => Source::Triangle(mesh.choose(plan.pick)),
                Shape::Tetrahedra(mesh) => Source::Tetrahedron(mesh.choose(plan.pick)),
                Shape::Star(star) => Source::Star(star),
            }));
            let rows = sources.iter().zip(&mut plans).zip(points.chunks_exact_mut(dimension));
            for ((source, Plan { label, pick, rng }), point) in rows {
                match source {
                    Source::Atom => point.copy_from_slice(self.anchor(*label)),
                    Source::Triangle(simplex) => simplex.draw(rng, point),
                    Source::Tetrahedron(simplex) => simplex.draw(rng, point),
                    Source::Star(star) => star.draw(&self.setting(*label), *pick, rng, point),
                }
            }
            plans.clear();
            sources.clear();
        }
        Ok(())
    }

    pub fn setting(&self, label: usize) -> Setting<'_> {
        let walls = Walls::new(self.diagram.transport().potential(), label);
        Setting { base: &self.base, knots: &self.knots, walls, level: self.level }
    }

    /// A source in the closed cell: the one that the cell's target holds, or else one that can
    /// move to it.
    pub fn anchor(&self, label: usize) -> &[f64] {
        let transport = self.diagram.transport();
        let child = || (0..=transport.n()).find(|&other| transport.parent(other) == Some(label));
        let row = transport.occupant(label).or_else(|| transport.occupant(child()?));
        let row =
            transport.source().index_axis_move(Axis(0), row.expect("the free label has a child"));
        row.to_slice().expect("the source is row-major")
    }
}

#[derive(Debug)]
pub(super) struct Shapes {
    filling: Filling,
    /// Cells that have vertices are built together, which is fastest; others when first needed.
    shapes: Vec<OnceLock<Shape>>,
}

impl Shapes {
    pub fn new(transport: &Transport, base: &Mixture) -> Result<Self> {
        let filling = Filling::new(transport, base.clone())?;
        let labels = 0..=transport.n() as u32;
        let shapes = if filling.diagram.has_vertices() {
            let labels: Vec<u32> = labels.collect();
            filling.diagram.map(&labels, |cell| build::from_cell(&filling, &cell).into())?
        } else {
            labels.map(|_| OnceLock::new()).collect()
        };
        Ok(Self { filling, shapes })
    }

    pub fn draw(&self, plan: impl Fn(usize) -> Plan, points: &mut [f64]) -> Result<()> {
        self.filling.draw(plan, |label| self.shape(label), points)
    }

    /// For each point, the log density of the first cell with an interior that holds it, as if
    /// that cell had mass one.
    pub fn cell_log_densities(&self, points: &[f64], logs: &mut [f64]) -> Result<()> {
        let transport = self.filling.diagram.transport();
        let mut holders = Vec::with_capacity(logs.len());
        logs.fill(f64::NEG_INFINITY);
        transport.potential().for_each_optimal(points, |row, labels| {
            holders.extend(labels.iter().map(|&label| (row, label as usize)));
        });
        for (row, label) in holders {
            if logs[row] == f64::NEG_INFINITY {
                let point = &points[row * transport.dimension()..][..transport.dimension()];
                // The label has settled that the point is in the cell, so any slack is rounding.
                logs[row] = match self.shape(label)? {
                    Shape::Atom => f64::NEG_INFINITY,
                    Shape::Triangles(mesh) => mesh.log_density(point, f64::INFINITY),
                    Shape::Tetrahedra(mesh) => mesh.log_density(point, f64::INFINITY),
                    Shape::Star(star) => star.log_density(&self.filling.setting(label), point),
                };
            }
        }
        Ok(())
    }

    /// The point that holds a cell's mass, if it has no interior.
    pub fn atom(&self, label: usize) -> Result<Option<&[f64]>> {
        Ok(matches!(self.shape(label)?, Shape::Atom).then(|| self.filling.anchor(label)))
    }

    #[inline]
    fn shape(&self, label: usize) -> Result<&Shape> {
        cached(&self.shapes[label], || build::by_probing(&self.filling, label))
    }
}
