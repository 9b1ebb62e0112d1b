//! How the work of statistics is shared out on the device, and what its results mean.

use super::kernels::{MERGED, Operand};
use crate::data::{Lattice, Scalar, Statistics, Summary, Type};

/// Enough work-items to keep a large GPU's memory busy,
const GPU_ITEMS: usize = 1 << 17;
/// and to give each core of a CPU a few groups.
const CPU_ITEMS: usize = 1 << 14;
/// Fewer elements than this are not worth a work-item.
const LEAST_SHARE: usize = 16;
/// The words before the merged results: a count, and the places.
pub const PLACES_WORDS: usize = 1 + Statistics::MOST_PLACES;
/// The words that each work-item leaves.
pub const SHARE_WORDS: usize = 6;

pub struct Summaries {
    blank: Statistics,
    lattice: Lattice,
    leaves: Vec<(usize, Scalar)>,
    /// The work-items for each channel of each run.
    workers: usize,
    is_cpu: bool,
}

/// A scalar's sign bit if it has one, and the bits of its infinity if it has that.
fn special_bits(scalar: Scalar) -> (u64, u64) {
    let sign_bit = 1 << (8 * scalar.size() - 1);
    match scalar {
        Scalar::Half => (sign_bit, half::f16::INFINITY.to_bits().into()),
        Scalar::Float => (sign_bit, f32::INFINITY.to_bits().into()),
        Scalar::Double => (sign_bit, f64::INFINITY.to_bits()),
        _ => (if scalar.limits().0 < 0 { sign_bit } else { 0 }, 0),
    }
}

/// The value that the kernel has made this key of.
fn value_of(key: u64, scalar: Scalar) -> f64 {
    let (sign_bit, _) = special_bits(scalar);
    let bits = if scalar.is_float() && key < sign_bit { sign_bit | (sign_bit - 1 - key) } else { key ^ sign_bit };
    scalar.get_f64(&bits.to_le_bytes())
}

impl Summaries {
    /// The lattice is not empty.
    pub fn new(ty: &Type, lattice: Lattice, runs: usize, is_cpu: bool) -> Self {
        let leaves = ty.leaves();
        let blank = Statistics::blank(lattice.count(), runs, leaves.len());
        let share_of_items = if is_cpu { CPU_ITEMS } else { GPU_ITEMS } / (blank.runs.len() * leaves.len()).max(1);
        let workers = share_of_items.clamp(1, blank.run_length.div_ceil(LEAST_SHARE));
        Self { blank, lattice, leaves, workers, is_cpu }
    }

    /// The work-items of `clhost_summarise`, and those of `clhost_merge`.
    pub fn items(&self) -> [usize; 2] {
        [self.workers, self.workers.div_ceil(MERGED)].map(|each| each * self.blank.runs.len() * self.leaves.len())
    }

    /// The numbers that follow the lattice among the arguments of `clhost_summarise`.
    pub(super) fn summarise_operands(&self) -> [Operand; 5] {
        let Statistics { runs, run_length, .. } = &self.blank;
        [runs.len(), *run_length, self.workers, (!self.is_cpu).into(), self.leaves.len()].map(Operand::Number)
    }

    pub(super) fn merge_operands(&self) -> [Operand; 3] {
        [self.blank.runs.len(), self.workers, self.leaves.len()].map(Operand::Number)
    }

    /// The table of channels.
    pub fn table(&self) -> Vec<u64> {
        let describe = |&(offset, scalar): &(usize, Scalar)| {
            let (sign_bit, infinity) = special_bits(scalar);
            [offset as u64, scalar.size() as u64, sign_bit, infinity]
        };
        self.leaves.iter().flat_map(describe).collect()
    }

    /// Finishes the merging of what the kernels have found.
    pub fn read(self, found: &[u8]) -> Statistics {
        let Self { blank: mut statistics, lattice, leaves, workers, .. } = self;
        let words: Vec<u64> = bytemuck::pod_collect_to_vec(found);
        let (shares, mut first) = (words[PLACES_WORDS..].as_chunks::<SHARE_WORDS>().0, u64::MAX);
        for (index, &[low, high, nans, infinities, flawed, first_flawed]) in shares.iter().enumerate() {
            let (channel, run) = (index % leaves.len(), index / leaves.len() / workers.div_ceil(MERGED));
            let range = (low <= high).then(|| [low, high].map(|key| value_of(key, leaves[channel].1)));
            statistics.runs[run][channel].merge(Summary::new(range, nans, infinities));
            statistics.non_finite_total += flawed;
            first = first.min(first_flawed);
        }
        let places = words[1..PLACES_WORDS].iter().take(statistics.non_finite_total as usize);
        let first = (first != u64::MAX).then_some(&first);
        statistics.with_places(&lattice, first.into_iter().chain(places).map(|&place| place as usize))
    }
}
