//! Evenly spaced elements of an array: a part of it, shrunk to a size.

use super::{Array, Shape, zeroed};
use crate::error::Result;

/// Every `step`th element along each axis of a block that lies inside `whole`.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    pub whole: Shape,
    pub origin: [usize; 3],
    /// How many elements it has along each axis.
    pub size: [usize; 3],
    pub step: usize,
}

impl Lattice {
    /// The block is cut down to what lies inside `whole`. The step is the least that leaves no side over `most`.
    pub fn new(whole: Shape, origin: [usize; 3], block: [usize; 3], most: [usize; 3]) -> Self {
        let within = whole.padded();
        let origin: [usize; 3] = std::array::from_fn(|i| origin[i].min(within[i]));
        let mut block: [usize; 3] = std::array::from_fn(|i| block[i].min(within[i] - origin[i]));
        // A block that misses an axis which the shape lacks is empty, and its shape has to say so.
        if block[whole.extents().len()..].contains(&0) {
            block[0] = 0;
        }
        let step = (0..3).map(|i| block[i].div_ceil(most[i].max(1))).fold(1, usize::max);
        Self { whole, origin, size: block.map(|side| side.div_ceil(step)), step }
    }

    pub fn count(&self) -> usize {
        self.size.iter().product()
    }

    /// Of its elements, with as many dimensions as the whole.
    pub fn shape(&self) -> Result<Shape> {
        Shape::new(&self.size[..self.whole.extents().len()])
    }

    /// The flat index of its first element.
    pub fn start(&self) -> usize {
        let ([x, y, z], [width, height, _]) = (self.origin, self.whole.padded());
        (z * height + y) * width + x
    }

    /// Three nested loops that visit its elements, innermost first: each a count, and a stride in the whole.
    /// Axes that continue each other are one loop, and the loops that this leaves over have a count of 1.
    pub fn loops(&self) -> [(usize, usize); 3] {
        let ([width, height, _], mut loops) = (self.whole.padded(), Vec::<(usize, usize)>::new());
        for (count, pitch) in self.size.into_iter().zip([1, width, width * height]).filter(|(count, _)| *count > 1) {
            match loops.last_mut() {
                Some(inner) if inner.0 * inner.1 == pitch * self.step => inner.0 *= count,
                _ => loops.push((count, pitch * self.step)),
            }
        }
        std::array::from_fn(|i| loops.get(i).copied().unwrap_or((1, 1)))
    }

    /// Whether its elements lie in one run.
    pub fn is_contiguous(&self) -> bool {
        matches!(self.loops(), [(_, 1), (1, _), _])
    }

    /// The flat index in the whole of the element that has this flat index here.
    pub fn index_in_whole(&self, index: usize) -> usize {
        let ([columns, rows, _], [width, height, _]) = (self.size, self.whole.padded());
        let [x, y, z] = [index % columns, index / columns % rows, index / columns / rows];
        self.start() + ((z * height + y) * width + x) * self.step
    }

    /// Its elements, out of the whole array.
    pub fn gather(&self, whole: &Array) -> Result<Array> {
        let size = whole.ty().size();
        let mut bytes = zeroed(self.count() * size)?;
        for (index, element) in bytes.chunks_exact_mut(size).enumerate() {
            element.copy_from_slice(&whole.bytes()[self.index_in_whole(index) * size..][..size]);
        }
        Array::from_bytes(whole.ty().clone(), self.shape()?, bytes)
    }
}
