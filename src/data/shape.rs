//! Shapes, and the parts of them that transfers address. Everything here counts from 0, x first.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, code, counted};

/// One to three extents, x first; x varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    extents: [usize; 3],
    rank: usize,
}

impl Shape {
    /// A shape from one to three extents.
    pub fn new(extents: &[usize]) -> Result<Self> {
        if !(1..=3).contains(&extents.len()) {
            let message = format!("a shape has 1 to 3 extents, not {}", extents.len());
            return Err(Error::coded(code::INVALID_WORK_DIMENSION, message));
        }
        let mut shape = Self { extents: [1; 3], rank: extents.len() };
        shape.extents[..extents.len()].copy_from_slice(extents);
        match extents.iter().try_fold(1isize, |count, &extent| count.checked_mul(extent.max(1).try_into().ok()?)) {
            Some(_) => Ok(shape),
            None => Err(Error::coded(code::INVALID_BUFFER_SIZE, format!("{shape} is too many elements to count"))),
        }
    }

    /// The extents, as many as the shape has dimensions.
    #[inline]
    pub fn extents(&self) -> &[usize] {
        &self.extents[..self.rank]
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.extents.iter().product()
    }

    /// Width, height and depth, with 1 for those that the shape lacks.
    #[inline]
    pub(crate) fn padded(&self) -> [usize; 3] {
        self.extents
    }

    /// A flat index for people: "7", or "19 (x 3, y 2)".
    pub(crate) fn position(&self, index: usize) -> String {
        let [width, height, _] = self.extents.map(|extent| extent.max(1));
        match self.rank {
            1 => index.to_string(),
            2 => format!("{index} (x {}, y {})", index % width, index / width),
            _ => format!("{index} (x {}, y {}, z {})", index % width, index / width % height, index / width / height),
        }
    }

    /// Itself, if it has `count` elements.
    pub(crate) fn holding(self, count: usize) -> Result<Self> {
        if self.count() == count {
            return Ok(self);
        }
        Err(Error::invalid(format!("a shape of {self} has {} elements, not {count}", self.count())))
    }

    /// The size of this many elements of `size` bytes.
    pub(crate) fn bytes(&self, size: usize) -> Result<usize> {
        self.count().checked_mul(size).filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or_else(|| {
            Error::coded(code::INVALID_BUFFER_SIZE, format!("{self} elements of {size} bytes are too many to address"))
        })
    }

    /// All its elements in order, as contiguous blocks of about `count`. Only a 1D shape is cut within a row.
    pub(crate) fn bands(&self, count: usize) -> impl Iterator<Item = Region> + use<> {
        let within @ [width, height, depth] = self.extents;
        let size = match count / width.max(1) {
            _ if self.rank == 1 => [count, 1, 1],
            rows if rows < height => [width, rows, 1],
            rows => [width, height, rows / height.max(1)],
        }
        .map(|side| side.max(1));
        let starts = move |axis: usize, end: usize| (0..end).step_by(size[axis]);
        let origins = starts(2, if self.count() == 0 { 0 } else { depth })
            .flat_map(move |z| starts(1, height).flat_map(move |y| starts(0, width).map(move |x| [x, y, z])));
        origins.map(move |origin| Region {
            origin,
            size: std::array::from_fn(|axis| size[axis].min(within[axis] - origin[axis])),
            within,
        })
    }

    /// The flat index of one coordinate per dimension. A lone coordinate is a flat index itself.
    pub(crate) fn index(&self, at: &[i64]) -> Result<usize> {
        let inside = |value: i64, limit: usize| usize::try_from(value).ok().filter(|&value| value < limit);
        let index = match at {
            [flat] => inside(*flat, self.count()),
            _ if at.len() != self.rank => {
                return Err(Error::invalid(format!("{} given for a shape of {self}", counted(at.len(), "coordinate"))));
            }
            _ => (at.iter().zip(self.extents()).rev())
                .try_fold(0, |index, (&value, &extent)| Some(index * extent + inside(value, extent)?)),
        };
        index.ok_or_else(|| {
            let at = at.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("index {at} is out of range for a shape of {self} (indices count from 0)"))
        })
    }
}

impl From<usize> for Shape {
    #[inline]
    fn from(count: usize) -> Self {
        Self { extents: [count, 1, 1], rank: 1 }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.extents().iter().map(usize::to_string).collect::<Vec<_>>().join(" x "))
    }
}

/// Some elements, as a script names them.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    Whole,
    Span { offset: usize, count: Option<usize> },
    Block { origin: [usize; 3], size: Option<Shape> },
}

/// A block of elements that is known to lie inside `within`. A span is a block of one long row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub origin: [usize; 3],
    pub size: [usize; 3],
    pub within: [usize; 3],
}

impl Part {
    /// Checks the part against `shape`. `data` is the shape of what is to be put there, if anything is.
    pub fn of(self, shape: Shape, data: Option<Shape>) -> Result<Region> {
        let within = shape.padded();
        let region = match self {
            Self::Whole => Region::whole(shape),
            Self::Span { offset, count } => {
                let total = shape.count();
                let count = count.or(data.map(|data| data.count())).unwrap_or(total.saturating_sub(offset));
                if offset.checked_add(count).is_none_or(|end| end > total) {
                    let count = counted(count, "element");
                    return Err(Error::invalid(format!("{count} from offset {offset} run past the end of {total}")));
                }
                Region { origin: [offset, 0, 0], size: [count, 1, 1], within: [total, 1, 1] }
            }
            Self::Block { origin, size } => {
                let rest = std::array::from_fn(|i| within[i].saturating_sub(origin[i]));
                let size = size.or(data.filter(|data| data.rank == shape.rank)).map_or(rest, |size| size.padded());
                if let Some(i) = (0..3).find(|&i| origin[i].checked_add(size[i]).is_none_or(|end| end > within[i])) {
                    let (axis, size, origin) = (["x", "y", "z"][i], size[i], origin[i]);
                    let message =
                        format!("a size of {size} from origin {origin} runs past the end of {shape} in {axis}");
                    return Err(Error::invalid(message));
                }
                Region { origin, size, within }
            }
        };
        match data {
            Some(data) if data.count() != region.count() => {
                let given = counted(data.count(), "element");
                let error = Error::invalid(format!("{given} given where there is room for {}", region.count()));
                Err(match self {
                    Self::Whole => error.with_note("to change only some elements, pass a part: {offset = 0}"),
                    _ => error,
                })
            }
            _ => Ok(region),
        }
    }
}

impl Region {
    pub fn whole(shape: Shape) -> Self {
        Self { origin: [0; 3], size: shape.padded(), within: shape.padded() }
    }

    pub fn count(&self) -> usize {
        self.size.iter().product()
    }

    /// The flat index of the first element.
    pub fn start(&self) -> usize {
        (self.origin[2] * self.within[1] + self.origin[1]) * self.within[0] + self.origin[0]
    }

    /// Whether the elements lie in one run.
    pub fn is_contiguous(&self) -> bool {
        let [w, h, d] = self.size;
        (h == 1 && d == 1) || (w == self.within[0] && (d == 1 || h == self.within[1]))
    }

    /// The flat index at which each row starts.
    pub fn rows(self) -> impl Iterator<Item = usize> {
        let ([_, h, d], [width, height, _]) = (self.size, self.within);
        (0..d).flat_map(move |z| (0..h).map(move |y| self.start() + (z * height + y) * width))
    }

    /// The same elements as blocks of `shape`, in order: images cannot be addressed by a flat span.
    pub fn blocks(self, shape: Shape) -> Vec<Self> {
        let within @ [width, height, _] = shape.padded();
        if self.within == within {
            return vec![self];
        }
        let (mut at, end, mut blocks) = (self.start(), self.start() + self.count(), Vec::new());
        while at < end {
            let origin = [at % width, at / width % height, at / width / height];
            let size = match (end - at) / width {
                rows if rows > 0 && origin[0] == 0 => [width, rows.min(height - origin[1]), 1],
                _ => [(width - origin[0]).min(end - at), 1, 1],
            };
            blocks.push(Self { origin, size, within });
            at += size[0] * size[1];
        }
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_are_contiguous_and_cover_a_shape_once() {
        for extents in [&[0][..], &[23], &[5, 0], &[7, 9], &[30, 2], &[3, 2, 11], &[4, 9, 3], &[1, 1, 25]] {
            let (shape, mut next) = (Shape::new(extents).unwrap(), 0);
            for band in shape.bands(14) {
                assert!(band.is_contiguous() && band.start() == next, "{shape}: {band:?}");
                assert!(band.count() <= 14 || band.count() == extents[0], "{shape}: {band:?}");
                next += band.count();
            }
            assert_eq!(next, shape.count());
        }
    }
}
