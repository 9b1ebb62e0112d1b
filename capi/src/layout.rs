//! A tool's own memory: its structs and strides, and copying an output into it.

use std::ffi::c_char;

use host::{Output, Strides, Type};

use crate::{
    error::{Result, blame_caller, clhost_error, guard, misuse},
    given,
    lent::Arena,
    results::clhost_output,
    value::clhost_array,
};

/// A field of a struct.
#[repr(C)]
pub struct clhost_field {
    /// sizeof(clhost_field).
    pub size: usize,
    /// Such as "velocity", or "bounds.low" for one in a struct within the struct.
    pub name: *const c_char,
    /// Such as "float3" or "int[5]". In your struct, 3 lanes need no room for a fourth.
    pub element_type: *const c_char,
    /// Bytes from the start of the struct.
    pub offset: usize,
}

/// The fields of a type and their number, which is 0 unless it is a struct.
pub(crate) fn lend_fields(arena: &mut Arena, ty: Option<&Type>) -> (*const *const clhost_field, usize) {
    let fields = ty.map(Type::flat_fields).unwrap_or_default();
    let list = arena.list(&fields, |arena, field| {
        let (name, element_type) = (arena.text(&field.name), arena.text(&field.ty.to_string()));
        arena.keep(clhost_field { size: size_of::<clhost_field>(), name, element_type, offset: field.offset })
    });
    (list, fields.len())
}

impl clhost_array {
    pub(crate) fn strides(&self) -> Strides {
        Strides::default().offset(self.offset).element(self.stride).row(self.row_pitch).slice(self.slice_pitch)
    }

    /// # Safety
    /// The crate's contract, for all that the array leads to.
    pub(crate) unsafe fn ty(&self) -> Result<Type> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.field_count == 0 {
                // The library's own advice on structs is for scripts.
                let advise = |error: host::Error| misuse(format!("{error} (for a struct, set fields)"));
                return Type::parse(given::text(self.element_type, "element_type")?).map_err(advise);
            }
            if self.element_size == 0 {
                return Err(misuse("an array with fields needs element_size, the sizeof of its struct"));
            }
            let mut fields = Vec::new();
            for &field in given::slice(self.fields, self.field_count, "fields")? {
                let clhost_field { name, element_type, offset, .. } = given::grown(field, "a field")?;
                let name = given::text(name, "a field's name")?;
                fields.push((name, given::text(element_type, "a field's element_type")?, offset));
            }
            Type::structure(self.element_size, fields).map_err(blame_caller)
        }
    }
}

/// Copies an output's array, or with `field` that field of its structs, into the memory that `to` describes: its `data`
/// and `bytes`, its `element_type` or `fields`, and its strides. If it has a `rank`, its extents must be the output's.
/// Bytes between the elements are left as they are. Fields go by name, and numbers convert; the copy stops with an
/// error at one that an integer type cannot hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_copy_output(
    output: *const clhost_output,
    field: *const c_char,
    to: *const clhost_array,
) -> *mut clhost_error {
    // SAFETY: the crate's contract, by which `internal` is as `lend_output` set it and `data` has `bytes` bytes.
    guard(|| unsafe {
        let output = given::object(given::object(output, "the output")?.internal.cast::<Output>(), "the output")?;
        let (field, to) = (given::optional_text(field, "the field")?, given::grown(to, "the array")?);
        let refuse = |why: &dyn std::fmt::Display| misuse(format!("output '{}': {why}", output.name));
        let whole = output.array().ok_or_else(|| refuse(&"it is not an array in host memory"))?;
        if to.rank != 0 && to.shape()? != whole.shape() {
            return Err(refuse(&format_args!("its shape is {}, not {}", whole.shape(), to.shape()?)));
        }
        let part = field.map(|name| whole.field(name)).transpose().map_err(|error| refuse(&error))?;
        let (ty, memory) = (to.ty()?, given::slice_mut(to.data.cast::<u8>(), to.bytes, "data")?);
        part.as_ref().unwrap_or(whole).scatter(memory, &ty, to.strides()).map_err(|error| refuse(&error))
    })
}
