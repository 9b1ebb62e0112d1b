//! The range of an array's values, and those of them that are not finite.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Array, Lattice};

/// What some elements hold, exactly but for 64-bit integers, which are rounded to `f64`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How many elements each run has. The last may have fewer.
    pub run_length: usize,
    /// For each run, a summary of each channel: of every scalar of an element, in the order of its lanes and fields.
    pub runs: Vec<Vec<Summary>>,
    /// The flat indices in the whole output, ascending, of the elements that hold a NaN or an infinity.
    /// Of more than 100, it has the first and any 99 others.
    pub non_finite: Vec<usize>,
    /// How many such elements there are.
    pub non_finite_total: u64,
}

/// The values of one channel in one run of elements.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The least finite value, or infinity if there is none.
    pub low: f64,
    /// The greatest finite value, or minus infinity if there is none.
    pub high: f64,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
}

impl Summary {
    pub(crate) fn merge(&mut self, other: Self) {
        (self.low, self.high) = (self.low.min(other.low), self.high.max(other.high));
        (self.nans, self.infinities) = (self.nans + other.nans, self.infinities + other.infinities);
    }

    /// Of values whose finite ones have this range.
    pub(crate) fn new(range: Option<[f64; 2]>, nans: u64, infinities: u64) -> Self {
        let [low, high] = range.unwrap_or([f64::INFINITY, f64::NEG_INFINITY]);
        Self { low, high, nans, infinities }
    }
}

impl Statistics {
    /// The most elements that are not finite whose places are given.
    pub(crate) const MOST_PLACES: usize = 100;

    /// With nothing counted yet, for `count` elements in up to `runs` runs.
    pub(crate) fn blank(count: usize, runs: usize, channels: usize) -> Self {
        let run_length = count.div_ceil(runs).max(1);
        let runs = vec![vec![Summary::new(None, 0, 0); channels]; count.div_ceil(run_length)];
        Self { run_length, runs, non_finite: Vec::new(), non_finite_total: 0 }
    }

    /// Takes indices in the lattice of elements that are not finite, the first among them. One may come twice.
    pub(crate) fn with_places(mut self, lattice: &Lattice, places: impl Iterator<Item = usize>) -> Self {
        let places: BTreeSet<_> = places.map(|index| lattice.index_in_whole(index)).collect();
        self.non_finite = places.into_iter().take(Self::MOST_PLACES).collect();
        self
    }

    /// Of a lattice in an array that is in host memory.
    pub(crate) fn of(whole: &Array, lattice: &Lattice, runs: usize) -> Self {
        let (leaves, size) = (whole.ty().leaves(), whole.ty().size());
        let (mut this, mut places) = (Self::blank(lattice.count(), runs, leaves.len()), Vec::new());
        for index in 0..lattice.count() {
            let element = &whole.bytes()[lattice.index_in_whole(index) * size..];
            let mut is_flawed = false;
            for (summary, (offset, scalar)) in this.runs[index / this.run_length].iter_mut().zip(&leaves) {
                let value = scalar.get_f64(&element[*offset..]);
                let range = value.is_finite().then_some([value; 2]);
                summary.merge(Summary::new(range, value.is_nan().into(), value.is_infinite().into()));
                is_flawed |= range.is_none();
            }
            this.non_finite_total += u64::from(is_flawed);
            if is_flawed && places.len() < Self::MOST_PLACES {
                places.push(index);
            }
        }
        this.with_places(lattice, places.into_iter())
    }
}
