//! NumPy's `.npy`. A shape of `{w, h, d}` with lanes is `(d, h, w, lanes)` there.

use std::io::{BufRead, Seek, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{
    convert::{packed, padded},
    io_error,
};
use crate::{
    data::{Array, Field, Layout, Scalar, Shape, Type, zeroed},
    error::{Error, Result},
};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses longer headers, and the parser recurses on their brackets.
const LONGEST_HEADER: usize = 1 << 16;
const DEEPEST_HEADER: usize = 32;

/// `wanted` settles whether the last axis is lanes. Without it, it is when it is the fourth, or the third and 2 to 4 long.
pub fn read(mut reader: impl BufRead + Seek, size: u64, wanted: Option<&Type>) -> Result<Array> {
    let header = header(&mut reader)?;
    let mut axes: Vec<usize> = header.shape().iter().map(|&axis| usize::try_from(axis).unwrap_or(usize::MAX)).collect();
    let item = header.dtype().num_bytes().ok_or_else(|| Error::invalid("it holds Python objects, not numbers"))?;
    let needed = axes.iter().try_fold(item, |bytes, &axis| bytes.checked_mul(axis)).unwrap_or(usize::MAX);
    let left = size - reader.stream_position().map_err(io_error)?.min(size);
    if needed as u64 > left || item > 1 << 20 {
        return Err(Error::invalid(format!(
            "its header promises {axes:?} items of {item} bytes, but {left} bytes follow"
        )));
    }
    let mut swaps = Vec::new();
    let ty = element(&header.dtype(), 0, 0, &mut swaps)?;
    let mut bytes = zeroed(needed)?;
    reader.read_exact(&mut bytes).map_err(io_error)?;
    if !swaps.is_empty() {
        for element in bytes.chunks_exact_mut(item) {
            swaps.iter().for_each(|range: &std::ops::Range<usize>| element[range.clone()].reverse());
        }
    }
    if header.order() == Order::Fortran && needed > 0 {
        bytes = from_fortran_order(&bytes, &axes, item)?;
    }

    let last = axes.last().copied().unwrap_or(1);
    let has_lanes = ty.scalar().is_some()
        && match wanted.map(Type::lanes) {
            Some(lanes) => (lanes > 1 || axes.len() == 4) && last == lanes,
            None => axes.len() == 4 || (axes.len() == 3 && (2..=4).contains(&last)),
        };
    let lanes = u8::try_from(last).ok().filter(|lanes| has_lanes && Type::LANES.contains(lanes));
    let ty = ty.scalar().zip(lanes).map_or(ty, |(scalar, lanes)| Type::vector(scalar, lanes));
    axes.pop_if(|_| lanes.is_some());
    if axes.len() > 3 {
        return Err(Error::invalid(format!("its shape {:?} has more than 3 axes and lanes", header.shape())));
    }
    axes.reverse();
    let shape = if axes.is_empty() { 1.into() } else { Shape::new(&axes)? };
    Array::from_bytes(ty.clone(), shape, padded(&ty, bytes)?)
}

fn header(reader: &mut impl BufRead) -> Result<NpyHeader> {
    let damaged = |why: &dyn std::fmt::Display| Error::invalid(format!("its header is damaged: {why}"));
    let mut bytes = vec![0; 8];
    let mut more = |bytes: &mut Vec<u8>, from: usize, count: usize| {
        bytes.resize(from + count, 0);
        reader.read_exact(&mut bytes[from..]).map_err(|_| damaged(&"it is cut short"))
    };
    more(&mut bytes, 0, 8)?;
    let width = if bytes[6] == 1 { 2 } else { 4 };
    more(&mut bytes, 8, width)?;
    let length = bytes[8..].iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
    if length > LONGEST_HEADER {
        return Err(damaged(&format_args!("it claims to be {length} bytes long")));
    }
    more(&mut bytes, 8 + width, length)?;
    let mut depth = 0usize;
    for byte in &bytes[8 + width..] {
        depth = (depth + usize::from(b"([{".contains(byte))).saturating_sub(b")]}".contains(byte).into());
        if depth > DEEPEST_HEADER {
            return Err(damaged(&"it is nested too deep"));
        }
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|error| damaged(&error))
}

/// The type of a dtype that lies at `at` in an item, with `room` bytes of padding after it.
/// Adds the ranges whose bytes have to be reversed to `swaps`.
fn element(dtype: &DType, at: usize, room: usize, swaps: &mut Vec<std::ops::Range<usize>>) -> Result<Type> {
    let size_of = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    match dtype {
        DType::Plain(plain) => {
            let letter = if plain.type_char() == TypeChar::Bool { "u" } else { plain.type_char().to_str() };
            let scalar =
                Scalar::ALL.into_iter().find(|&scalar| code(scalar) == format!("{letter}{}", plain.size_field()));
            let scalar = scalar.ok_or_else(|| Error::invalid(format!("OpenCL has no type for NumPy's '{plain}'")))?;
            if ![Endianness::of_machine(), Endianness::Irrelevant].contains(&plain.endianness()) {
                swaps.push(at..at + scalar.size());
            }
            Ok(scalar.into())
        }
        DType::Array(count, inner) => {
            let (count, size) = (*count as usize, size_of(inner));
            let ty = (0..count.clamp(1, 1 << 20))
                .try_fold(None, |_, i| element(inner, at + i * size, 0, swaps).map(Some))?;
            let ty = ty.unwrap_or(Scalar::UChar.into());
            let is_vector = matches!(count, 2 | 4 | 8 | 16) || (count == 3 && room >= size);
            Ok(match ty.scalar().filter(|_| is_vector && ty.lanes() == 1) {
                Some(scalar) => Type::vector(scalar, count as u8),
                None => Type::array(ty, count),
            })
        }
        DType::Record(members) => {
            let (mut fields, mut offset) = (Vec::new(), 0);
            for (index, member) in members.iter().enumerate() {
                let room =
                    members.get(index + 1).filter(|next| next.name.is_empty()).map_or(0, |pad| size_of(&pad.dtype));
                if !member.name.is_empty() {
                    let ty = element(&member.dtype, at + offset, room, swaps)?;
                    fields.push(Field { name: member.name.clone(), ty, offset });
                }
                offset += size_of(&member.dtype);
            }
            Ok(Type::record("struct".into(), offset, fields))
        }
    }
}

fn from_fortran_order(bytes: &[u8], axes: &[usize], item: usize) -> Result<Vec<u8>> {
    let mut out = zeroed(bytes.len())?;
    for (mut index, element) in bytes.chunks_exact(item).enumerate() {
        let place = axes.iter().fold(0, |place, &axis| {
            let coordinate = index % axis;
            index /= axis;
            place * axis + coordinate
        });
        out[place * item..][..item].copy_from_slice(element);
    }
    Ok(out)
}

/// NumPy's code for a scalar, without the byte order.
fn code(scalar: Scalar) -> String {
    let letter = if scalar.is_float() {
        'f'
    } else if scalar.limits().0 < 0 {
        'i'
    } else {
        'u'
    };
    format!("{letter}{}", scalar.size())
}

/// A type as a dtype and the axes that it adds.
fn describe(ty: &Type) -> (String, Vec<usize>) {
    match &ty.0 {
        Layout::Vector(scalar, lanes) => {
            let order = if scalar.size() == 1 { "|" } else { Endianness::of_machine().to_str() };
            (format!("'{order}{}'", code(*scalar)), if *lanes > 1 { vec![(*lanes).into()] } else { vec![] })
        }
        Layout::Array(element, count) => {
            let (dtype, mut axes) = describe(element);
            // An array has no way to say that its items are padded.
            axes.iter_mut().filter(|_| element.lanes() == 3).for_each(|lanes| *lanes = 4);
            (dtype, [vec![*count], axes].concat())
        }
        Layout::Record(record) => {
            let (mut members, mut end) = (Vec::new(), 0);
            let pad = |from: usize, to: usize| (to > from).then(|| format!("('', '|V{}')", to - from));
            // Of a union, only the members that do not overlap an earlier one can be named.
            for field in &record.fields {
                if field.offset < end {
                    continue;
                }
                let (dtype, axes) = describe(&field.ty);
                members.extend(pad(end, field.offset));
                let axes = if axes.is_empty() { String::new() } else { format!(", {}", tuple(&axes)) };
                members.push(format!("({}, {dtype}{axes})", serde_json::Value::from(field.name.as_str())));
                end = field.offset + if field.ty.lanes() == 3 { field.ty.size() / 4 * 3 } else { field.ty.size() };
            }
            members.extend(pad(end, record.size));
            (format!("[{}]", members.join(", ")), vec![])
        }
    }
}

fn tuple(axes: &[usize]) -> String {
    let items: Vec<_> = axes.iter().map(usize::to_string).collect();
    format!("({}{})", items.join(", "), if axes.len() == 1 { "," } else { "" })
}

pub fn write(out: &mut impl Write, array: &Array) -> Result<()> {
    let (dtype, lanes) = describe(array.ty());
    let axes: Vec<_> = array.shape().extents().iter().rev().copied().chain(lanes).collect();
    let text = format!("{{'descr': {dtype}, 'fortran_order': False, 'shape': {}, }}", tuple(&axes));
    // Version 3 has a longer length field and allows UTF-8.
    let (version, width) = if text.is_ascii() && text.len() < 65_000 { (1, 2) } else { (3, 4) };
    let length = (8 + width + text.len() + 1).next_multiple_of(64) - 8 - width;
    let spaces = vec![b' '; length - text.len() - 1];
    let parts = [MAGIC, &[version, 0], &length.to_le_bytes()[..width], text.as_bytes(), &spaces, b"\n", &packed(array)];
    parts.iter().try_for_each(|part| out.write_all(part)).map_err(io_error)
}

/// The elements in a file that `write` made of an array with the type and shape of `like`.
pub fn data<'a>(file: &'a [u8], like: &Array) -> Option<std::borrow::Cow<'a, [u8]>> {
    let mut rest = file;
    header(&mut rest).ok()?;
    match like.ty().lanes() {
        3 => padded(like.ty(), rest.to_vec()).ok().filter(|_| rest.len() * 4 == like.bytes().len() * 3).map(Into::into),
        _ => (rest.len() == like.bytes().len()).then_some(rest.into()),
    }
}
