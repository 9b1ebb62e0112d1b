//! Copying elements between an array and memory that is laid out in another way.

use super::{Array, Element, Number, Scalar, Shape, Strides, Type, strides::Placed, zeroed};
use crate::error::{Error, Result};

impl Array {
    /// Copies elements of type `ty` out of your memory, which is read as bytes whatever `T` is.
    pub fn gather<T: Element>(memory: &[T], ty: Type, shape: Shape, strides: Strides) -> Result<Self> {
        let memory: &[u8] = bytemuck::cast_slice(memory);
        let from = strides.place(&ty, shape, memory.len())?;
        Self::filled(&moves(&ty, &ty)?, (memory, from), ty, shape)
    }

    /// Copies the elements into your memory, where they have the type `ty`. Bytes between them are left as they are.
    ///
    /// A [struct](Type::structure) gets each of its fields by name. Numbers convert, and the copy stops with an error
    /// at one that an integer type cannot hold.
    pub fn scatter<T: Element>(&self, memory: &mut [T], ty: &Type, strides: Strides) -> Result<()> {
        let memory: &mut [u8] = bytemuck::cast_slice_mut(memory);
        let (moves, to) = (moves(self.ty(), ty)?, strides.place(ty, self.shape(), memory.len())?);
        copy(&moves, self.shape(), self.placed()?, (memory, to))
    }

    /// A copy of one field of every struct, by a name such as `"velocity"` or `"bounds.low"`.
    pub fn field(&self, name: &str) -> Result<Self> {
        let field = self.ty().field(name)?;
        let strides = Strides::default().offset(field.offset).element(self.ty().size() as isize);
        Self::gather(self.bytes(), field.ty, self.shape(), strides)
    }

    /// The same structs as another type of struct, which has some or all of their fields.
    pub(crate) fn with_fields_of(&self, ty: &Type) -> Result<Self> {
        Self::filled(&moves(self.ty(), ty)?, self.placed()?, ty.clone(), self.shape())
    }

    fn placed(&self) -> Result<(&[u8], Placed)> {
        Ok((self.bytes(), Strides::default().place(self.ty(), self.shape(), self.bytes().len())?))
    }

    fn filled(moves: &[Move], from: (&[u8], Placed), ty: Type, shape: Shape) -> Result<Self> {
        let mut bytes = zeroed(shape.bytes(ty.size())?)?;
        let to = Strides::default().place(&ty, shape, bytes.len())?;
        copy(moves, shape, from, (&mut bytes, to))?;
        Self::from_bytes(ty, shape, bytes)
    }
}

/// One part of the copy of an element. `from` and `to` are offsets within it.
enum Move {
    Bytes { from: usize, to: usize, count: usize },
    Number { from: (usize, Scalar), to: (usize, Scalar), field: Option<String> },
}

/// How to make a `target` of a `source`.
fn moves(source: &Type, target: &Type) -> Result<Vec<Move>> {
    let mut moves = Vec::new();
    match (source.flat_fields().as_slice(), target.flat_fields().as_slice()) {
        ([], []) => add_moves(&mut moves, (0, source), (0, target), None)?,
        ([], _) | (_, []) => return Err(Error::invalid(format!("{source:#} does not convert to {target:#}"))),
        (present, wanted) => {
            for to in wanted {
                let names = present.iter().map(|field| &field.name);
                let from = present.iter().find(|field| field.name == to.name);
                let from = from.ok_or_else(|| Error::unknown("it", "field", &to.name, names))?;
                add_moves(&mut moves, (from.offset, &from.ty), (to.offset, &to.ty), Some(&to.name))
                    .map_err(|error| error.within(format_args!("field '{}'", to.name)))?;
            }
        }
    }
    Ok(moves)
}

fn add_moves(
    moves: &mut Vec<Move>,
    (from, source): (usize, &Type),
    (to, target): (usize, &Type),
    field: Option<&str>,
) -> Result<()> {
    if source == target {
        add_bytes(moves, from, to, source.unpadded_size());
        return Ok(());
    }
    if source.leaf_count() != target.leaf_count() {
        return Err(Error::invalid(format!("{source} does not convert to {target}")));
    }
    for ((source_at, source), (target_at, target)) in source.leaves().into_iter().zip(target.leaves()) {
        let (from, to) = (from + source_at, to + target_at);
        if source == target {
            add_bytes(moves, from, to, source.size());
        } else {
            moves.push(Move::Number { from: (from, source), to: (to, target), field: field.map(String::from) });
        }
    }
    Ok(())
}

/// Bytes that follow the last ones on both sides join their move.
fn add_bytes(moves: &mut Vec<Move>, source: usize, target: usize, more: usize) {
    match moves.last_mut() {
        Some(Move::Bytes { from, to, count }) if (*from + *count, *to + *count) == (source, target) => *count += more,
        _ => moves.push(Move::Bytes { from: source, to: target, count: more }),
    }
}

fn copy(
    moves: &[Move],
    shape: Shape,
    (source, read): (&[u8], Placed),
    (target, write): (&mut [u8], Placed),
) -> Result<()> {
    if shape.count() == 0 {
        return Ok(());
    }
    let [width, height, depth] = shape.padded();
    let whole_row = match *moves {
        [Move::Bytes { from: 0, to: 0, count }] if read.has_stride(count) && write.has_stride(count) => {
            Some(count * width)
        }
        _ => None,
    };
    for row in 0..height * depth {
        let (y, z) = (row % height, row / height);
        if let Some(count) = whole_row {
            target[write.at(0, y, z)..][..count].copy_from_slice(&source[read.at(0, y, z)..][..count]);
            continue;
        }
        for x in 0..width {
            copy_element(moves, &source[read.at(x, y, z)..], &mut target[write.at(x, y, z)..])
                .map_err(|error| error.within(format_args!("element {}", shape.position(row * width + x))))?;
        }
    }
    Ok(())
}

#[inline]
fn copy_element(moves: &[Move], source: &[u8], target: &mut [u8]) -> Result<()> {
    for part in moves {
        match *part {
            Move::Bytes { from, to, count } => target[to..][..count].copy_from_slice(&source[from..][..count]),
            Move::Number { from: (from, scalar), to: (to, wanted), ref field } => {
                let number = match scalar.get(&source[from..]) {
                    // The same bits are another number in a `long` and a `ulong`.
                    Number::Int(..0) if scalar == Scalar::ULong || wanted == Scalar::ULong => {
                        Number::Float(scalar.get_f64(&source[from..]))
                    }
                    number => number,
                };
                if !wanted.put(number, &mut target[to..]) {
                    let place = field.as_ref().map(|name| format!("field '{name}': ")).unwrap_or_default();
                    let number = scalar.spell(&source[from..]);
                    return Err(Error::invalid(format!("{place}{number} does not fit {}", wanted.name())));
                }
            }
        }
    }
    Ok(())
}
