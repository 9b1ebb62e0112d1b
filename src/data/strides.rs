//! Where the elements of an array lie in a tool's own memory.

use serde::{Deserialize, Serialize};

use super::{Shape, Type};
use crate::error::{Error, Result, counted};

/// Where elements lie in your memory, in bytes. The default is the device's layout, with no gaps.
///
/// Element (x, y, z) starts at `offset + x * element + y * row + z * slice`. Nothing need be aligned, and a vector of
/// 3 lanes needs no room for a fourth.
///
/// ```
/// use clhost::{Array, Shape, Strides, Type};
/// let vertices: [f32; 10] = [1., 2., 3., 0.1, 0.2, 4., 5., 6., 0.3, 0.4];
/// let strides = Strides::default().offset(12).element(20);
/// let uvs = Array::gather(&vertices, Type::parse("float2")?, Shape::from(2), strides)?;
/// assert_eq!(uvs.to_vec::<f32>()?, [0.1, 0.2, 0.3, 0.4]);
/// # Ok::<(), clhost::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strides {
    offset: usize,
    /// Along x, y and z. 0 stands for the default.
    steps: [isize; 3],
}

const STEP_NAMES: [&str; 3] = ["stride", "row pitch", "slice pitch"];

impl Strides {
    /// Where the first element of the top row starts.
    #[must_use]
    pub fn offset(self, bytes: usize) -> Self {
        Self { offset: bytes, ..self }
    }

    /// From one element to the next. 0 is the type's size, which for a `float3` is 16.
    #[must_use]
    pub fn element(self, bytes: isize) -> Self {
        Self { steps: [bytes, self.steps[1], self.steps[2]], ..self }
    }

    /// From one row to the one below. 0 leaves no gap. If it is negative, the offset is that of the last row in memory.
    #[must_use]
    pub fn row(self, bytes: isize) -> Self {
        Self { steps: [self.steps[0], bytes, self.steps[2]], ..self }
    }

    /// From one slice of a 3D array to the next. 0 leaves no gap.
    #[must_use]
    pub fn slice(self, bytes: isize) -> Self {
        Self { steps: [self.steps[0], self.steps[1], bytes], ..self }
    }

    /// Fills in the defaults, and checks that the elements lie apart from each other within `available` bytes.
    pub(super) fn place(self, ty: &Type, shape: Shape, available: usize) -> Result<Placed> {
        let refuse = |why: String| Err(Error::invalid(format!("{shape} of {ty}: {why}")));
        if shape.count() == 0 {
            return Ok(Placed { offset: 0, steps: [0; 3] });
        }
        // Sums are in 128 bits, where a shape's count times a 64-bit step cannot overflow.
        let (extents, size) = (shape.padded().map(|extent| extent as i128), ty.unpadded_size() as i128);
        let (mut steps, mut gapless) = ([0; 3], ty.size() as i128);
        for axis in 0..3 {
            steps[axis] = if self.steps[axis] == 0 { gapless } else { self.steps[axis] as i128 };
            gapless = steps[axis].abs() * extents[axis];
        }
        let mut axes: Vec<usize> = (0..3).filter(|&axis| extents[axis] > 1).collect();
        axes.sort_by_key(|&axis| steps[axis].abs());
        let (mut start, mut span) = (self.offset as i128, size);
        for axis in axes {
            let (name, step) = (STEP_NAMES[axis], steps[axis]);
            if step.abs() < span {
                let step = counted(step.unsigned_abs() as usize, "byte");
                return refuse(format!("a {name} of {step} makes the elements overlap; it must be at least {span}"));
            }
            span += step.abs() * (extents[axis] - 1);
            start += step.min(0) * (extents[axis] - 1);
            if span > isize::MAX as i128 {
                return refuse(format!("a {name} of {step} bytes reaches past all memory"));
            }
        }
        if start < 0 {
            let (before, least) = (-start, self.offset as i128 - start);
            return refuse(format!(
                "the layout starts {before} bytes before the memory; to step backwards, give an offset of at least {least}"
            ));
        }
        if start + span > available as i128 {
            return refuse(format!("the layout needs {} bytes, and the memory has {available}", start + span));
        }
        let steps = std::array::from_fn(|axis| if extents[axis] > 1 { steps[axis] as isize } else { 0 });
        Ok(Placed { offset: self.offset, steps })
    }
}

/// Strides that are known to keep every element of some array within some memory.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    offset: usize,
    steps: [isize; 3],
}

impl Placed {
    /// Where an element starts.
    #[inline]
    pub fn at(&self, x: usize, y: usize, z: usize) -> usize {
        let [element, row, slice] = self.steps;
        self.offset.wrapping_add_signed(x as isize * element + y as isize * row + z as isize * slice)
    }

    /// Whether the elements of a row follow each other every `size` bytes.
    pub fn has_stride(&self, size: usize) -> bool {
        self.steps[0] == size as isize
    }
}
