//! Splitting two clouds into k-d cells.
//!
//! Two targets are alike when the sources that want them value them alike. So both clouds are split
//! together, along whichever axis has the largest product of extents.

use smallvec::SmallVec;

use super::MAX_TREE_DIMENSION;
use crate::cloud::Cloud;
use crate::{Result, batch};

/// Points enough to choose an axis.
const EXTENT_SAMPLE: usize = 32;
/// Splits this large share their halves between threads.
const LARGE: usize = 1024;

/// The order of the source's points and of the targets. For the targets' splits, a source's extents
/// count as at least `least_share` of its largest.
pub(super) fn cell_orders(clouds: &[Cloud; 2], least_share: f64) -> Result<[Vec<u32>; 2]> {
    let mut keyed =
        [(); 2].map(|()| (0..clouds[0].len() as u32).map(|index| (0.0, index)).collect::<Vec<_>>());
    split(clouds, least_share, keyed.each_mut().map(Vec::as_mut_slice))?;
    Ok(keyed.map(|keyed| keyed.into_iter().map(|(_, index)| index).collect()))
}

fn split(clouds: &[Cloud; 2], least_share: f64, cells: [&mut [(f64, u32)]; 2]) -> Result<()> {
    let len = cells[0].len();
    if len <= 2 {
        return Ok(());
    }
    let extents: SmallVec<[f64; 2], MAX_TREE_DIMENSION> = (0..clouds[0].dimension)
        .map(|axis| [0, 1].map(|side| extent(&clouds[side], cells[side], axis).sqrt()))
        .collect();
    let least = least_share.sqrt() * extents.iter().fold(0.0, |most, [source, _]| source.max(most));
    let axes = [widest(&extents, 0.0), widest(&extents, least)];
    let middle = len.next_power_of_two() / 2;
    let [source, target] = cells;
    let [source, target] = [(0, source), (1, target)].map(|(side, cell)| {
        let (cloud, axis) = (&clouds[side], axes[side]);
        cell.iter_mut().for_each(|(key, index)| *key = cloud.row(*index as usize)[axis]);
        cell.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        cell.split_at_mut(middle)
    });
    let mut halves = [[source.0, target.0], [source.1, target.1]].into_iter();
    if len >= LARGE {
        return batch::for_each(halves, |cells| split(clouds, least_share, cells));
    }
    halves.try_for_each(|cells| split(clouds, least_share, cells))
}

/// The axis with the largest product of extents, if the source's are at least `least`.
fn widest(extents: &[[f64; 2]], least: f64) -> usize {
    // If one side is a single point, the other alone decides.
    let size = |&[source, target]: &[f64; 2]| (source.max(least) * target, source + target);
    let sizes = extents.iter().map(size).enumerate();
    sizes.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
}

/// The mean absolute deviation of a cell along an axis.
fn extent(cloud: &Cloud, cell: &[(f64, u32)], axis: usize) -> f64 {
    let sample = cell.iter().step_by(cell.len().div_ceil(EXTENT_SAMPLE));
    let (count, first) = (sample.len() as f64, cloud.row(cell[0].1 as usize)[axis]);
    let values = sample.map(|&(_, index)| cloud.row(index as usize)[axis] - first);
    let mean = values.clone().sum::<f64>() / count;
    values.map(|value| (value - mean).abs()).sum::<f64>() / count
}
