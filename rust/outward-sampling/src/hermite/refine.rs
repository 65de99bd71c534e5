//! Placing the knots: a walk out to the tails, then refinement one level at a time.

use outward_runtime::{Error, Result};

use super::piece::{Knot, Piece};
use super::span::{Goal, Span, Verdict};
use super::truncation::Truncated;
use super::{Distribution, Function, MAX_INTERVALS, Options};

/// Far enough from overflow for the coefficients of a piece to be finite.
const FARTHEST: f64 = 1e305;

/// The pieces of a table, in order, and its u-error.
pub(super) fn pieces<D: Distribution>(
    distribution: &mut Truncated<D>,
    options: &Options,
) -> Result<(Vec<Piece>, f64)> {
    let noise = distribution.truncation.noise();
    let resolution = options.u_resolution.max(8.0 * noise);
    let tail = (0.05 * resolution).min(1e-10).max(2.0 * noise);
    let goal = Goal { order: options.order, resolution, noise };
    let mut refiner = Refiner { distribution, goal, tail, pending: Vec::new() };
    refiner.start(&options.construction_points)?;

    let (mut kept, mut max_error) = (Vec::new(), 0.0);
    while !refiner.pending.is_empty() {
        max_error = refiner.refine_level(&mut kept)?.max(max_error);
    }
    kept.sort_by_cached_key(|span| span.left.u.abs().to_bits());
    let (Some(Span { left: first, .. }), Some(Span { right: last, .. })) =
        (kept.first(), kept.last())
    else {
        return Err(Error::invalid("cdf", "does not rise inside the domain; widen the domain"));
    };
    let mut pieces = vec![Piece::constant(0.0, first.x)];
    pieces.extend(kept.iter().map(|span| Piece::new(&span.left, &span.right, &span.shape)));
    pieces.push(Piece::constant(last.u, last.x));
    Ok((pieces, max_error.max(first.u).max(1.0 - last.u)))
}

struct Refiner<'a, D> {
    distribution: &'a mut Truncated<D>,
    goal: Goal,
    /// The most probability to cut from each tail.
    tail: f64,
    pending: Vec<Span>,
}

impl<D: Distribution> Refiner<'_, D> {
    fn start(&mut self, construction_points: &[f64]) -> Result<()> {
        let (lower, upper) = self.distribution.truncation.domain;
        let center = 0f64.clamp(lower, upper);
        let mut points = vec![center];
        let first = self.walk(center, lower, &mut points)?;
        let last = self.walk(center, upper, &mut points)?;
        points.extend(construction_points.iter().filter(|&&x| first < x && x < last));
        points.sort_by(f64::total_cmp);
        points.dedup();
        let knots = self.knots(&points)?;
        if let Some(knot) = knots.iter().find(|knot| (knot.u - 0.5).abs() > 0.5 + self.slack()) {
            let reason = format!(
                "must rise from 0 to 1 and never decrease, but reaches {:?} at x = {:?}; fix it, \
                 or give a domain on which it holds",
                knot.u, knot.x
            );
            return Err(Error::invalid("cdf", reason));
        }
        let [first, last] =
            [knots[0], knots[knots.len() - 1]].map(|end| Knot { u: end.u.clamp(0.0, 1.0), ..end });
        self.queue(first, knots.get(1..knots.len() - 1).unwrap_or(&[]), last, f64::INFINITY)
    }

    /// Steps from `center` towards `end` until little probability is left, and returns the point
    /// reached. The first steps are gentle, since plain formulas overflow far from their mass.
    fn walk(&mut self, center: f64, end: f64, points: &mut Vec<f64>) -> Result<f64> {
        let (mut x, mut step) = (center, (center.abs() * 1e-6).max(1.0));
        let mut before = f64::INFINITY;
        while x != end {
            x = if end > center { (center + step).min(end) } else { (center - step).max(end) };
            points.push(x);
            let level = self.distribution.cdf(&[x])?[0];
            let beyond = if end > center { 1.0 - level } else { level };
            // A CDF from quadrature can stall just short of its limit, and collapse farther out.
            let stalled = beyond > 0.5 * before && before <= 0.5 * self.goal.resolution;
            if stalled {
                points.pop();
                return Ok(points[points.len() - 1]);
            }
            if beyond <= self.tail || beyond > before + self.slack() {
                break;
            }
            before = beyond;
            if x.abs() > FARTHEST / 1e3 {
                let reason = format!(
                    "must tend to 0 and 1, but leaves probability {beyond:.1e} beyond \
                     x = {x:.1e}; normalise it, or give a finite domain"
                );
                return Err(Error::invalid("cdf", reason));
            }
            step *= (step / 128.0).clamp(2.0, 64.0);
        }
        Ok(x)
    }

    fn knots(&mut self, points: &[f64]) -> Result<Vec<Knot>> {
        let levels = self.distribution.cdf(points)?;
        // A density is often undefined on the very edge of its support.
        let (lower, upper) = self.distribution.truncation.domain;
        let inward = 1e-13 * (upper - lower).min(1.0);
        let inside = points.iter().map(|&x| match x {
            _ if x == lower => (x + inward).max(x.next_up()),
            _ if x == upper => (x - inward).min(x.next_down()),
            _ => x,
        });
        let inside: Vec<f64> = inside.collect();
        let mut derivative = |function, least_order| {
            if self.goal.order < least_order {
                return Ok(vec![f64::NAN; points.len()]);
            }
            self.distribution.derivative(function, &inside)
        };
        let (pdf, dpdf) = (derivative(Function::Pdf, 3)?, derivative(Function::Dpdf, 5)?);
        let knot = |i| Knot { x: points[i], u: levels[i], pdf: pdf[i], dpdf: dpdf[i] };
        Ok((0..points.len()).map(knot).collect())
    }

    /// How far the CDF may step back before that counts as a defect.
    fn slack(&self) -> f64 {
        (0.5 * self.goal.resolution).max(8.0 * self.goal.noise)
    }

    /// Queues the intervals from `left` through `inner` to `last`, but for empty ones and tails.
    fn queue(&mut self, mut left: Knot, inner: &[Knot], last: Knot, error: f64) -> Result<()> {
        for &knot in inner.iter().chain([&last]) {
            for (from, to) in [(left, knot), (knot, last)] {
                if from.u - to.u > self.slack() {
                    let reason = format!(
                        "decreases by {:.1e} from x = {:?} to x = {:?}; fix it there, narrow the \
                         domain, or if that is its noise, set u_resolution well above it",
                        from.u - to.u,
                        from.x,
                        to.x
                    );
                    return Err(Error::invalid("cdf", reason));
                }
            }
            let right = Knot { u: knot.u.max(left.u).min(last.u), ..knot };
            if right.u > left.u && right.u > self.tail && left.u < 1.0 - self.tail {
                self.pending.push(Span::new(left, right, error));
            }
            left = right;
        }
        Ok(())
    }

    /// Keeps or cuts every pending interval, and returns the largest error among those kept.
    fn refine_level(&mut self, kept: &mut Vec<Span>) -> Result<f64> {
        let spans = std::mem::take(&mut self.pending);
        let checks: Vec<f64> = spans.iter().flat_map(Span::check_points).collect();
        let levels = self.distribution.cdf(&checks)?;
        let (mut failed, mut points, mut max_error) = (Vec::new(), Vec::new(), 0.0);
        for (span, levels) in spans.into_iter().zip(levels.as_chunks::<3>().0) {
            match span.judge(levels, self.goal) {
                Verdict::Keep { error } => {
                    max_error = error.max(max_error);
                    kept.push(span);
                }
                Verdict::Cut { parts, error } => {
                    let first = points.len();
                    span.cut_points(parts, &mut points);
                    failed.push(Failure { span, error, cuts: first..points.len() });
                }
            }
        }
        if kept.len() + failed.len() + points.len() > MAX_INTERVALS {
            return Err(too_many_intervals(failed, self.goal));
        }
        let knots = self.knots(&points)?;
        for Failure { span, error, cuts } in failed {
            self.queue(span.left, &knots[cuts], span.right, error)?;
        }
        Ok(max_error)
    }
}

struct Failure {
    span: Span,
    error: f64,
    /// Which of the level's new knots lie in the interval.
    cuts: std::ops::Range<usize>,
}

/// Names the likeliest cause, from a typical one of the intervals that still fail.
fn too_many_intervals(mut failed: Vec<Failure>, goal: Goal) -> Error {
    let excess = |span: &Span| 0.5 * (span.left.pdf + span.right.pdf) * span.width() / span.mass();
    failed.sort_by(|a, b| excess(&a.span).total_cmp(&excess(&b.span)));
    let cause = match failed.get(failed.len() / 2) {
        None => "there are too many construction points; pass fewer".into(),
        Some(_) if goal.order == 1 => "order 1 is too low; use order 3, or a coarser one".into(),
        Some(Failure { span, error, .. }) => match (excess(span), span.left.x) {
            (ratio, x) if !ratio.is_finite() => {
                format!("the pdf is {ratio} near x = {x:?}; fix it there, or narrow the domain")
            }
            (ratio, x) if (ratio - 1.0).abs() > 1e-5 => format!(
                "the pdf is {ratio:.5} times the slope of the cdf near x = {x:?}; make them agree"
            ),
            (_, x) => format!(
                "the cdf is noisy or disagrees with its derivatives, by {error:.1e} near \
                 x = {x:?}; set u_resolution well above that"
            ),
        },
    };
    Error::Numerical(format!(
        "a u_resolution of {:.1e} needs more than the limit of {MAX_INTERVALS} intervals: {cause}",
        goal.resolution
    ))
}
