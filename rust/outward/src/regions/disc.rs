//! The exact part of an interval or an ellipse that lies in a cell.

use std::f64::consts::TAU;

use super::Ellipsoid;
use crate::cells::Cell;

type Point = [f64; 2];

/// The share of the volume of `ball` that is in `cell`, for one or two coordinates.
pub(super) fn share_in_ball(cell: &Cell, ball: &Ellipsoid) -> f64 {
    if !cell.has_interior() {
        return 0.0;
    }
    let factor = ball.factor();
    if let [center] = ball.center() {
        let end = |sign: f64| ((cell.reach(&[sign]) - sign * center) / factor[[0, 0]]).min(1.0);
        return (end(-1.0) + end(1.0)).max(0.0) / 2.0;
    }
    let whitened = |row: ndarray::ArrayView1<f64>| {
        let mut point = [row[0], row[1]];
        ball.whiten(&mut point);
        point
    };
    let mut path: Vec<Point> = cell.vertices().outer_iter().map(whitened).collect();
    let turned = |row: ndarray::ArrayView1<f64>| {
        let x = row[0] / factor[[0, 0]];
        let y = (row[1] - factor[[1, 0]] * x) / factor[[1, 1]];
        [x, y].map(|part| part / libm::hypot(x, y))
    };
    let rays: Vec<Point> = cell.rays().outer_iter().map(turned).collect();
    let mut twice_area = 0.0;
    if let Some((&out, &back)) = rays.first().zip(rays.last()) {
        // Follow each ray until it has left the disc for good, and go round outside.
        let follow =
            |from: Point, ray: Point| along(from, ray, 2.0 + libm::hypot(from[0], from[1]) * 2.0);
        let (exit, entry) = (follow(path[path.len() - 1], out), follow(path[0], back));
        twice_area = angle(exit, out) + angle(out, back).abs() + angle(back, entry);
        path.insert(0, entry);
        path.push(exit);
    } else {
        path.push(path[0]);
    }
    twice_area += path.array_windows().map(|&[from, to]| twice_wedge(from, to)).sum::<f64>();
    (twice_area / TAU).max(0.0)
}

/// Twice the signed area that the unit disc shares with the triangle of its centre and an edge.
fn twice_wedge(from: Point, to: Point) -> f64 {
    let length = libm::hypot(to[0] - from[0], to[1] - from[1]);
    let unit = [(to[0] - from[0]) / length, (to[1] - from[1]) / length];
    // Distances are taken from the nearer end, as the other may be very far.
    let nearer = if inner(from, from) < inner(to, to) { from } else { to };
    let miss = cross(nearer, unit);
    if length == 0.0 || miss.abs() >= 1.0 {
        return angle(from, to);
    }
    let (half, foot) = ((1.0 - miss * miss).sqrt(), [miss * unit[1], -miss * unit[0]]);
    let (start, end) = (inner(from, unit).max(-half), inner(to, unit).min(half));
    if start >= end {
        return angle(from, to);
    }
    let before = if start == -half { angle(from, along(foot, unit, start)) } else { 0.0 };
    let after = if end == half { angle(along(foot, unit, end), to) } else { 0.0 };
    before + miss * (end - start) + after
}

fn along(from: Point, direction: Point, distance: f64) -> Point {
    [from[0] + distance * direction[0], from[1] + distance * direction[1]]
}

fn angle(from: Point, to: Point) -> f64 {
    libm::atan2(cross(from, to), inner(from, to))
}

fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

fn inner(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}
