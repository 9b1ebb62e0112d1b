//! A part of an output: as a client asks for it, and as it arrives.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Output, OutputData};
use crate::{
    data::{Array, Lattice, Shape, Statistics, Type},
    error::Result,
};

/// The most summaries that one selection may ask for.
const MOST_SUMMARIES: usize = 1 << 20;

/// What [`Host::read_back`](crate::Host::read_back) is to fetch of one output. Of plain data it always fetches all,
/// and of a record every member, each of which is made to [`fit`](Self::fit). One member of a record is selected by a
/// name such as `rock/positions`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Selection {
    pub(crate) name: String,
    origin: [usize; 3],
    size: [usize; 3],
    most: [usize; 3],
    pub(crate) after: Option<u64>,
    pub(crate) runs: Option<usize>,
}

/// What a [`Selection`] has fetched.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// The output, whose array is the selected elements and has as many dimensions as the whole.
    /// With statistics its data stays [`OutputData::Held`].
    pub output: Arc<Output>,
    /// The shape of the whole output, unless that is plain data.
    pub whole: Option<Shape>,
    /// Where the first element is in the whole.
    pub origin: [usize; 3],
    /// How far apart the elements are in the whole, along every axis.
    pub step: usize,
    /// If the selection asked for them.
    pub statistics: Option<Statistics>,
}

impl Selection {
    /// All of the latest version of the output that has this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            origin: [0; 3],
            size: [usize::MAX; 3],
            most: [usize::MAX; 3],
            after: None,
            runs: None,
        }
    }

    /// Only a block, less what of it lies outside the output. An axis that the output lacks has a size of 1,
    /// and one slice of a volume is a block with a side of 1.
    pub fn part(self, origin: [usize; 3], size: [usize; 3]) -> Self {
        Self { origin, size, ..self }
    }

    /// Takes every nth element along all axes, with the least n that leaves no side longer than this.
    /// Values are not averaged, so each stays exact.
    pub fn fit(self, most: [usize; 3]) -> Self {
        Self { most, ..self }
    }

    /// Waits for a version later than this one, or with 0 for the first.
    pub fn after(self, version: u64) -> Self {
        Self { after: Some(version), ..self }
    }

    /// Fetches [`Statistics`] of the elements in place of them. The elements are divided, in their order,
    /// into up to this many runs of one length: 1 for a picture's range, or one for each column of a plot.
    pub fn statistics(self, runs: usize) -> Self {
        Self { runs: Some(runs), ..self }
    }

    /// What it names among `all`: an output, or else a record and the path of a member that it may have.
    pub(crate) fn find<'a, T>(&'a self, all: &'a BTreeMap<String, T>) -> Option<(&'a T, Option<&'a str>)> {
        let within = |(at, _)| Some((all.get(&self.name[..at])?, Some(&self.name[at + 1..])));
        all.get(&self.name).map(|whole| (whole, None)).or_else(|| self.name.rmatch_indices('/').find_map(within))
    }

    /// What it comes to for one member of a record.
    pub(crate) fn of_member(&self, path: &str) -> Self {
        Self::new(path).fit(self.most)
    }

    /// Whether this version of its output is late enough.
    pub(crate) fn admits(&self, output: &Output) -> bool {
        self.after.is_none_or(|version| output.version > version)
    }

    /// The elements that it selects of an array output.
    pub(crate) fn lattice(&self, output: &Output, (ty, shape): (&Type, Shape)) -> Result<Lattice> {
        if self.most.contains(&0) {
            return Err(output.refusal(&format!("it cannot be made to fit {:?}; each side needs 1 or more", self.most)));
        }
        let lattice = Lattice::new(shape, self.origin, self.size, self.most);
        let most_runs = || (MOST_SUMMARIES / ty.leaves().len().max(1)).max(1);
        match self.runs {
            Some(runs) if runs == 0 || runs.min(lattice.count()) > most_runs() => {
                Err(output.refusal(&format!("statistics of {ty} can have 1 to {} runs, not {runs}", most_runs())))
            }
            _ => Ok(lattice),
        }
    }

    /// Cuts the excerpt out of an output that is in host memory.
    pub(crate) fn cut(&self, output: &Arc<Output>) -> Result<Excerpt> {
        if let OutputData::Record(members) = &output.data
            && self.most != [usize::MAX; 3]
        {
            let cut = |(path, data): (&String, &OutputData)| {
                Ok((
                    path.clone(),
                    self.of_member(path).cut(&output.with_data(data.clone()).into())?.output.data.clone(),
                ))
            };
            let members = members.iter().map(cut).collect::<Result<_>>()?;
            return Ok(Excerpt::of_all(output.with_data(OutputData::Record(members)).into()));
        }
        let Some(whole) = output.array() else {
            return Ok(Excerpt::of_all(output.clone()));
        };
        let lattice = self.lattice(output, (whole.ty(), whole.shape()))?;
        Ok(match self.runs {
            Some(runs) => Excerpt::of_statistics(output, whole.ty(), &lattice, Statistics::of(whole, &lattice, runs)),
            None if lattice.size == whole.shape().padded() => Excerpt::new(output.clone(), &lattice),
            None => Excerpt::of_elements(output, &lattice, lattice.gather(whole)?),
        })
    }
}

impl Excerpt {
    fn new(output: Arc<Output>, lattice: &Lattice) -> Self {
        Self { output, whole: Some(lattice.whole), origin: lattice.origin, step: lattice.step, statistics: None }
    }

    /// Of plain data or a record.
    pub(crate) fn of_all(output: Arc<Output>) -> Self {
        Self { output, whole: None, origin: [0; 3], step: 1, statistics: None }
    }

    /// For the preview, and no part of the API. The RGBA bytes that a GPU would get from the output's block-compressed
    /// file, if it has one. The excerpt is of whole blocks, and `automatic` is the range that "auto" comes to.
    #[doc(hidden)]
    #[cfg(feature = "dds")]
    pub fn compressed(&self, automatic: [f64; 2]) -> Result<Option<Vec<u8>>> {
        use crate::formats::{self, Encoding, Form, Range};
        let Some((part, whole)) = self.output.array().zip(self.whole) else { return Ok(None) };
        let mut encoding = Encoding { formats: vec!["dds".into()], sheet: None, ..self.output.options.encoding() };
        encoding.range =
            encoding.range.map(|range| if range == Range::Auto { Range::Colours(automatic) } else { range });
        formats::compress_and_expand(part, whole, &encoding.plans(&Form::Array(part.ty(), part.shape()))?[0])
    }

    pub(crate) fn of_elements(output: &Output, lattice: &Lattice, elements: Array) -> Self {
        Self::new(output.with_data(OutputData::Array(elements)).into(), lattice)
    }

    pub(crate) fn of_statistics(output: &Output, ty: &Type, lattice: &Lattice, statistics: Statistics) -> Self {
        let output = output.with_data(OutputData::Held { ty: ty.clone(), shape: lattice.whole });
        Self { statistics: Some(statistics), ..Self::new(output.into(), lattice) }
    }

    /// Whether it has every element of an array.
    pub(crate) fn is_whole_array(&self) -> bool {
        self.output.array().is_some_and(|array| Some(array.shape()) == self.whole)
    }
}
