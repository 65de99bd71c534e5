//! From a user's arrays to a fitted transport.

use std::sync::Arc;

use ndarray::ArrayView2;

use super::{Fitted, Targets, Transport};
use crate::cloud::Cloud;
use crate::potential::Centred;
use crate::reference::Reference;
use crate::solver::{self, Chains, ascending};
use crate::{Error, Potential, Result, check};

/// Products of coordinates must stay in this range for sums of them to keep their digits.
const PRODUCTS: std::ops::RangeInclusive<f64> = 1e-303..=1e303;

/// Where a fit sends its points.
///
/// ```
/// use outward::{Target, fit};
/// let (source, targets) = (ndarray::array![[0.5]], ndarray::array![[7.0], [3.0]]);
/// let transport = fit(source.view(), Target::Points(targets.view()))?;
/// assert_eq!(transport.labels(ndarray::array![[0.0]].view())?[0], 1);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub enum Target<'a> {
    /// The centres of the reference that suits the source's shape.
    #[default]
    Default,
    /// The centres of this reference.
    Reference(Reference),
    /// Any `n + 1` points.
    Points(ArrayView2<'a, f64>),
}

/// Fits the exact transport of `source`, one point a row, together with any one more point.
///
/// The result is certified optimal over all pairs, or it is an [`Error::NotCertified`].
///
/// ```
/// let source = ndarray::array![[3.0], [1.0], [2.0]];
/// let transport = outward::fit(source.view(), outward::Target::Default)?;
/// assert_eq!(transport.labels(ndarray::array![[2.5]].view())?[0], 2);
/// # Ok::<(), outward::Error>(())
/// ```
pub fn fit(source: ArrayView2<f64>, target: Target) -> Result<Transport> {
    let source = checked_cloud("source", source)?;
    let targets = match target {
        Target::Default => Targets::Reference(Reference::new(source.len(), source.dimension)?),
        Target::Reference(reference) => Targets::Reference(reference),
        Target::Points(points) => Targets::Points(checked_cloud("target", points)?),
    };
    let centred = centre_with_auxiliary(&source, &targets)?;
    let n = source.len();
    let chains = if source.dimension == 1 {
        let mut sources = ascending(&source.values);
        let root_place = (n - 1) / 2;
        sources.insert(root_place, n as u32);
        Chains::on_line(&sources, &ascending(&centred.targets.values), root_place)
    } else {
        solver::solve(&centred.source, &centred.targets, n)?
    };
    Transport::assemble(source, targets, centred, chains)
}

impl Transport {
    pub(super) fn assemble(
        source: Cloud,
        targets: Targets,
        centred: Centred,
        chains: Chains,
    ) -> Result<Self> {
        let potential = Potential::new(&source, centred, &chains)?;
        let free_label = chains.path(0).last().unwrap_or(0);
        Ok(Self(Arc::new(Fitted { source, targets, chains, free_label, potential })))
    }
}

pub(super) fn checked_cloud(name: &'static str, points: ArrayView2<f64>) -> Result<Cloud> {
    let (rows, dimension) = points.dim();
    if rows == 0 || dimension == 0 {
        let expected = "(n, d) with at least one row and one column".into();
        return Err(Error::Shape { name, expected, found: format!("{:?}", points.dim()) });
    }
    let most = check::MAX_POINTS + usize::from(name == "target");
    check::limit("the number of rows", rows as u128, most, "fit a random subset")?;
    let remedy = "put one point in each row, or use fewer coordinates";
    check::limit("the number of columns", dimension as u128, check::MAX_DIMENSION, remedy)?;
    Ok(Cloud { values: check::points(name, &points, dimension)?.into_owned(), dimension })
}

/// Centres both clouds, and adds the auxiliary row: a source at the origin, which values every
/// target alike.
pub(super) fn centre_with_auxiliary(source: &Cloud, targets: &Targets) -> Result<Centred> {
    let (n, dimension) = (source.len(), source.dimension);
    let points = targets.view();
    if points.dim() != (n + 1, dimension) {
        let expected = format!("({}, {dimension}), one row more than the source", n + 1);
        return Err(Error::Shape {
            name: "target",
            expected,
            found: format!("{:?}", points.dim()),
        });
    }
    let mut centred = match targets {
        Targets::Points(points) => centre(source, points, points.medians())?,
        Targets::Reference(_) => {
            let values = check::points("target", &points, dimension)?.into_owned();
            centre(source, &Cloud { values, dimension }, vec![0.0; dimension])?
        }
    };
    centred.source.values.resize((n + 1) * dimension, 0.0);
    Ok(centred)
}

pub(super) fn centre(source: &Cloud, targets: &Cloud, target_origin: Vec<f64>) -> Result<Centred> {
    let origin = source.medians();
    let (source, targets) = (source.relative_to(&origin), targets.relative_to(&target_origin));
    let (source_reach, target_reach) = (source.reach(), targets.reach());
    let largest = source_reach.max(1.0) * target_reach.max(1.0) * source.dimension as f64;
    let spread = source_reach > 0.0 && target_reach > 0.0;
    if largest > *PRODUCTS.end() || (spread && source_reach * target_reach < *PRODUCTS.start()) {
        let at = source.values.iter().position(|value| value.abs() == source_reach).unwrap_or(0);
        return Err(Error::Numerical(format!(
            "source row {} is {source_reach:e} from the median and the targets reach \
             {target_reach:e}, which is beyond double precision; rescale them",
            at / source.dimension
        )));
    }
    Ok(Centred { source, targets, origin, target_origin })
}
