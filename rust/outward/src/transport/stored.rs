//! The stored form of a transport: its points and its tree of moves. The rest follows from those.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::fit::{centre_with_auxiliary, checked_cloud};
use super::{Targets, Transport};
use crate::reference::Reference;
use crate::solver::{Chains, NONE};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    source: Array2<f64>,
    /// None for the default reference.
    targets: Option<Array2<f64>>,
    occupants: Vec<u32>,
    parents: Vec<u32>,
    slack: f64,
}

impl From<Transport> for Stored {
    fn from(transport: Transport) -> Self {
        let Chains { occupants, parents, slack } = transport.0.chains.clone();
        let targets = transport.reference().is_err().then(|| transport.targets().to_owned());
        Self { source: transport.source().to_owned(), targets, occupants, parents, slack }
    }
}

impl TryFrom<Stored> for Transport {
    type Error = Error;

    fn try_from(Stored { source, targets, occupants, parents, slack }: Stored) -> Result<Self> {
        let source = checked_cloud("source", source.view())?;
        let n = source.len();
        let mut rows = occupants.clone();
        rows.sort_unstable();
        let fits = |(&row, &parent): (&u32, &u32)| {
            if row as usize == n { parent == NONE } else { parent as usize <= n }
        };
        if !rows.into_iter().eq(0..=n as u32)
            || !(0.0..1e300).contains(&slack)
            || parents.len() != n + 1
            || !occupants.iter().zip(&parents).all(fits)
        {
            return Err(Error::Stored("the stored assignment does not fit its points".into()));
        }
        let targets = match targets {
            Some(points) => Targets::Points(checked_cloud("target", points.view())?),
            None => Targets::Reference(Reference::new(n, source.dimension)?),
        };
        let centred = centre_with_auxiliary(&source, &targets)?;
        Self::assemble(source, targets, centred, Chains { occupants, parents, slack })
    }
}
