//! Frames, or the slices of a volume, as one picture: left to right, then downwards. Spare cells are zeros.

use super::Outgoing;
use crate::{
    data::{Array, Shape, Type, zeroed},
    error::{Error, Result, counted},
};

/// The shape of a sheet of these columns and rows, made of a volume or, with `is_frame`, of frames of this shape.
pub fn shape([columns, rows]: [usize; 2], part: Shape, is_frame: bool) -> Result<Shape> {
    let [width, height, depth] = part.padded();
    match (part.extents().len(), is_frame) {
        (3, false) if depth > columns.saturating_mul(rows) => return Err(too_small([columns, rows], depth, "slice")),
        (3, false) | (2, true) => {}
        (_, true) => return Err(Error::invalid(format!("a sheet's frames are 2D, and this is {part}"))),
        (_, false) => {
            let message =
                format!("a sheet holds the frames of a sequence or the slices of a volume, and this is {part}");
            return Err(Error::invalid(message).with_note("for its frames, give sequence = true"));
        }
    }
    Shape::new(&[width.saturating_mul(columns), height.saturating_mul(rows)])
}

pub fn too_small([columns, rows]: [usize; 2], count: usize, noun: &str) -> Error {
    let (cells, parts) = (counted(columns.saturating_mul(rows), "cell"), counted(count, noun));
    Error::invalid(format!("a sheet of {columns} x {rows} has {cells}, too few for {parts}"))
}

pub struct Sheet {
    ty: Type,
    shape: Shape,
    cells: [usize; 2],
    bytes: Vec<u8>,
    /// How many rows of the parts have been put in.
    rows_added: usize,
}

impl Sheet {
    pub fn new(cells: [usize; 2], first: &dyn Outgoing, is_frame: bool) -> Result<Self> {
        let (ty, shape) = (first.ty().clone(), shape(cells, first.shape(), is_frame)?);
        Ok(Self { bytes: zeroed(shape.bytes(ty.size())?)?, ty, shape, cells, rows_added: 0 })
    }

    /// Fills the next cell with a frame, or the next cells with a volume. It has the type and shape of the first.
    pub fn add(&mut self, part: &dyn Outgoing) -> Result<()> {
        let ([width, height, _], [columns, rows]) = (part.shape().padded(), self.cells);
        let row_size = width * self.ty.size();
        part.each_piece(&mut |piece| {
            for row in piece.chunks_exact(row_size) {
                let (cell, y) = (self.rows_added / height, self.rows_added % height);
                if cell >= columns * rows {
                    return Err(too_small(self.cells, cell + 1, "frame"));
                }
                let place = (cell / columns * height + y) * columns + cell % columns;
                self.bytes[place * row_size..][..row_size].copy_from_slice(row);
                self.rows_added += 1;
            }
            Ok(())
        })
    }

    pub fn finish(self) -> Result<Array> {
        Array::from_bytes(self.ty, self.shape, self.bytes)
    }
}
