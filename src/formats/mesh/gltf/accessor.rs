//! The numbers that a glTF accessor names, wherever and however they are stored.

use gltf_json::{
    Accessor, Index,
    accessor::{ComponentType, GenericComponentType, IndexComponentType},
    buffer::View,
    validation::{Checked, USize64},
};

use super::document::{Document, item};
use crate::{
    data::Scalar,
    error::{Error, Result},
};

/// Evenly spaced elements that are known to be all there.
#[derive(Clone, Copy)]
struct Run<'a> {
    bytes: &'a [u8],
    stride: usize,
    count: usize,
}

pub struct Elements<'a> {
    pub count: usize,
    pub lanes: usize,
    pub scalar: Scalar,
    is_normalized: bool,
    /// Without this they are zeros.
    dense: Option<Run<'a>>,
    /// The indices of those that have other values, the type of the indices, and the values.
    sparse: Option<(Run<'a>, Scalar, Run<'a>)>,
}

impl<'a> Run<'a> {
    fn each(self) -> impl Iterator<Item = &'a [u8]> {
        self.bytes.chunks(self.stride).take(self.count)
    }
}

fn size(number: USize64) -> usize {
    usize::try_from(number.0).unwrap_or(usize::MAX)
}

fn scalar(component: ComponentType) -> Scalar {
    match component {
        ComponentType::I8 => Scalar::Char,
        ComponentType::U8 => Scalar::UChar,
        ComponentType::I16 => Scalar::Short,
        ComponentType::U16 => Scalar::UShort,
        ComponentType::U32 => Scalar::UInt,
        ComponentType::F32 => Scalar::Float,
    }
}

impl Document<'_> {
    fn run(&self, index: Index<View>, offset: USize64, count: usize, element: usize) -> Result<Run<'_>> {
        let view = item(&self.json.buffer_views, index.value(), "buffer view")?;
        let buffer = item(&self.buffers, view.buffer.value(), "buffer")?.as_deref().unwrap_or_default();
        let bytes = buffer.get(view.byte_offset.map_or(0, size)..).and_then(|rest| rest.get(..size(view.byte_length)));
        let bytes = bytes.ok_or_else(|| {
            Error::invalid(format!("buffer view {index} ends past the {} bytes of its buffer", buffer.len()))
        })?;
        let stride = view.byte_stride.map_or(element, |stride| stride.0.max(element));
        let bytes = bytes.get(size(offset)..).unwrap_or_default();
        let room = bytes.len().checked_sub(element).map_or(0, |rest| rest / stride + 1);
        if count > room {
            return Err(Error::invalid(format!("it says {count} elements, and its buffer view has room for {room}")));
        }
        Ok(Run { bytes, stride, count })
    }

    /// Checks all that can be wrong with an accessor, and takes no memory.
    pub fn elements(&self, index: Index<Accessor>) -> Result<Elements<'_>> {
        let accessor = item(&self.json.accessors, index.value(), "accessor")?;
        self.check(accessor).map_err(|error| error.within(format_args!("accessor {index}")))
    }

    fn check(&self, accessor: &Accessor) -> Result<Elements<'_>> {
        let unknown = || Error::invalid("its type is not one of glTF's");
        let (Checked::Valid(GenericComponentType(component)), Checked::Valid(ty)) =
            (accessor.component_type, accessor.type_)
        else {
            return Err(unknown());
        };
        let (count, lanes, element) = (size(accessor.count), ty.multiplicity(), ty.multiplicity() * component.size());
        let dense =
            accessor.buffer_view.map(|view| self.run(view, accessor.byte_offset.unwrap_or_default(), count, element));
        if count > self.size {
            dense.transpose()?;
            return Err(Error::invalid(format!("it says {count} elements, which is more than the file has bytes")));
        }
        let mut sparse = None;
        if let Some(own) = &accessor.sparse {
            let Checked::Valid(IndexComponentType(component)) = own.indices.component_type else {
                return Err(unknown());
            };
            let indices =
                self.run(own.indices.buffer_view, own.indices.byte_offset, size(own.count), component.size())?;
            let values = self.run(own.values.buffer_view, own.values.byte_offset, size(own.count), element)?;
            let mut places = indices.each().map(|bytes| scalar(component).get_f64(bytes));
            if let Some(place) = places.find(|place| !(0.0..count as f64).contains(place)) {
                return Err(Error::invalid(format!("it has a sparse value at {place}, and {count} elements, from 0")));
            }
            sparse = Some((indices, scalar(component), values));
        }
        let (scalar, is_normalized) = (scalar(component), accessor.normalized);
        Ok(Elements { count, lanes, scalar, is_normalized, dense: dense.transpose()?, sparse })
    }
}

impl Elements<'_> {
    /// Gives `take` the index and the bytes of each that is stored. A later one replaces an earlier.
    fn each(&self, mut take: impl FnMut(usize, &[u8])) {
        if let Some(dense) = self.dense {
            for (index, bytes) in dense.each().enumerate() {
                take(index, bytes);
            }
        }
        if let Some((indices, scalar, values)) = self.sparse {
            for (index, bytes) in indices.each().zip(values.each()) {
                take(scalar.get_f64(index) as usize, bytes);
            }
        }
    }

    /// Writes them as floats over zeros, `size` bytes apart. There must be room for their lanes.
    pub fn write_floats(&self, out: &mut [u8], size: usize) {
        let (scalar, lanes) = (self.scalar, self.lanes);
        match (scalar, lanes) {
            (Scalar::Float, 3) => {
                return self.each(|index, bytes| out[index * size..][..12].copy_from_slice(&bytes[..12]));
            }
            (Scalar::Float, _) => {
                return self.each(|index, bytes| out[index * size..][..4 * lanes].copy_from_slice(&bytes[..4 * lanes]));
            }
            _ => {}
        }
        let (one, least) = if self.is_normalized { (scalar.limits().1 as f64, -1.0) } else { (1.0, f64::MIN) };
        self.each(|index, bytes| {
            for lane in 0..lanes {
                let value = (scalar.get_f64(&bytes[lane * scalar.size()..]) / one).max(least) as f32;
                out[index * size + 4 * lane..][..4].copy_from_slice(&value.to_ne_bytes());
            }
        });
    }

    /// Of up to four lanes.
    pub fn vectors(&self) -> Vec<[f32; 4]> {
        let mut vectors = vec![[0.0; 4]; self.count];
        self.write_floats(bytemuck::cast_slice_mut(&mut vectors), 16);
        vectors
    }

    pub fn indices(&self) -> Vec<u32> {
        let mut indices = vec![0; self.count];
        match self.scalar {
            Scalar::UInt => self.each(|index, bytes| indices[index] = bytemuck::pod_read_unaligned(&bytes[..4])),
            scalar => self.each(|index, bytes| indices[index] = scalar.get_f64(bytes) as u32),
        }
        indices
    }
}
