//! Plain data and arrays, in both directions.

use std::{
    collections::BTreeMap,
    ffi::{c_char, c_int, c_void},
};

use host::{Shape, Type, Value};

use crate::{
    error::{Result, blame_caller, misuse},
    given,
    layout::clhost_field,
    lent::Arena,
};

/// A value's kind: nothing.
pub const CLHOST_NIL: u32 = 0;
/// `integer` is 0 or 1.
pub const CLHOST_BOOLEAN: u32 = 1;
/// In `integer`.
pub const CLHOST_INTEGER: u32 = 2;
/// In `number`.
pub const CLHOST_NUMBER: u32 = 3;
/// `length` bytes at `text`.
pub const CLHOST_TEXT: u32 = 4;
/// `length` values at `items`.
pub const CLHOST_LIST: u32 = 5;
/// `length` values at `items`, with their names at `keys`.
pub const CLHOST_MAP: u32 = 6;
/// A buffer or an image, in `array`. Only the host makes these.
pub const CLHOST_ARRAY: u32 = 7;

/// Deeper than this, a value that C gives is taken to contain itself.
const DEEPEST: usize = 64;

/// Called when memory has been let go of. `mem` is the cl_mem, if there was one.
pub type clhost_release_fn = Option<unsafe extern "C" fn(mem: *mut c_void, user_data: *mut c_void)>;

/// Elements in host memory (`data`) or on the device (`mem`). x varies fastest, and row 0 is the top.
#[repr(C)]
pub struct clhost_array {
    /// sizeof(clhost_array).
    pub size: usize,
    /// An OpenCL name such as "float" or "uchar4"; from the host, perhaps a struct's. 3 lanes take the room of 4.
    pub element_type: *const c_char,
    /// The bytes of one element. You need set it only with `fields`.
    pub element_size: usize,
    /// How many extents there are: 1 to 3.
    pub rank: usize,
    /// Width, height and depth. The host sets those past `rank` to 1.
    pub extents: [usize; 3],
    /// The elements, or NULL for an array on the device.
    pub data: *mut c_void,
    /// The size of all the elements; with an offset, a stride or a pitch, of all the memory at `data`.
    pub bytes: usize,
    /// Whether your function may write to `data`. Never so for an output.
    pub writable: c_int,
    /// Whether `mem` is an image. You then need not give its type or shape.
    pub is_image: c_int,
    /// A cl_mem in the shared context, or NULL. The host never writes to one that has passed between you.
    pub mem: *mut c_void,
    /// A cl_event after which `mem` is ready, or NULL.
    pub event: *mut c_void,
    /// For an input: called once, on any thread, when the host is done with the memory or has refused it.
    pub release: clhost_release_fn,
    /// For `release`.
    pub user_data: *mut c_void,
    /// Where in `data` the first element of the top row starts. This member and those after it are only for arrays that
    /// you describe: the host's have no gaps, and a `size` that ends here.
    pub offset: usize,
    /// Bytes from one element to the next, such as 12 for a "float3" with no fourth lane. The default is the type's size.
    pub stride: isize,
    /// Bytes from one row to the one below. If it is negative, `offset` is that of the last row in memory.
    pub row_pitch: isize,
    /// Bytes from one slice of a 3D array to the next.
    pub slice_pitch: isize,
    /// For structs, in place of `element_type`: the fields that matter, which are matched with the script's by name.
    pub fields: *const *const clhost_field,
    /// How many there are.
    pub field_count: usize,
    /// For an input: CLHOST_AS_NUMBERS or CLHOST_AS_PIXELS. By default, 2D arrays of uchar and ushort are pixels.
    pub meaning: u32,
    /// For an input: whether the host reads `data` later, on its own thread, and does not copy it now. Leave all its
    /// `bytes` unchanged until `release` is called: after the input has been replaced, or at the latest in clhost_free.
    /// An isolated host calls it sooner, once the worker has its copy.
    pub borrowed: c_int,
}

impl clhost_array {
    pub(crate) fn shape(&self) -> Result<Shape> {
        let extents = self.extents.get(..self.rank).filter(|_| self.rank > 0);
        Shape::new(extents.ok_or_else(|| misuse(format!("rank is 1, 2 or 3, not {}", self.rank)))?)
            .map_err(blame_caller)
    }
}

/// Plain data, or an array.
#[repr(C)]
pub struct clhost_value {
    /// sizeof(clhost_value).
    pub size: usize,
    /// CLHOST_NIL, or one of the constants after it.
    pub kind: u32,
    /// A boolean or an integer.
    pub integer: i64,
    /// A number. The host sets it for booleans and integers too.
    pub number: f64,
    /// The host's text ends with a NUL. Yours may too, in place of a `length`.
    pub text: *const c_char,
    /// Of a text, list or map.
    pub length: usize,
    /// A list's or map's values.
    pub items: *const *const clhost_value,
    /// A map's names.
    pub keys: *const *const c_char,
    /// An array.
    pub array: *const clhost_array,
}

fn blank(kind: u32) -> clhost_value {
    // SAFETY: it is numbers and pointers.
    clhost_value { size: size_of::<clhost_value>(), kind, ..unsafe { std::mem::zeroed() } }
}

pub(crate) fn lend(arena: &mut Arena, value: &Value) -> *const clhost_value {
    let whole = |kind, integer: i64| clhost_value { integer, number: integer as f64, ..blank(kind) };
    let lent = match value {
        Value::Bool(value) => whole(CLHOST_BOOLEAN, (*value).into()),
        Value::Int(value) => whole(CLHOST_INTEGER, *value),
        Value::Float(number) => clhost_value { number: *number, ..blank(CLHOST_NUMBER) },
        Value::Text(text) => clhost_value { text: arena.text(text), length: text.len(), ..blank(CLHOST_TEXT) },
        Value::List(items) => {
            clhost_value { items: arena.list(items, lend), length: items.len(), ..blank(CLHOST_LIST) }
        }
        Value::Map(entries) => return lend_map(arena, entries, lend),
        _ => blank(CLHOST_NIL),
    };
    arena.keep(lent)
}

pub(crate) fn lend_map<T>(
    arena: &mut Arena,
    entries: &BTreeMap<String, T>,
    lend_item: fn(&mut Arena, &T) -> *const clhost_value,
) -> *const clhost_value {
    let lent = clhost_value {
        items: arena.list(entries.values(), lend_item),
        keys: arena.list(entries.keys(), |arena, key| arena.text(key)),
        length: entries.len(),
        ..blank(CLHOST_MAP)
    };
    arena.keep(lent)
}

/// An array of this type and shape, whose place `locate` fills in.
pub(crate) fn lend_array(
    arena: &mut Arena,
    (ty, shape): (&Type, Shape),
    locate: impl FnOnce(&mut clhost_array),
) -> *const clhost_value {
    let mut array = clhost_array {
        // A tool with the first header may copy this into its own, smaller struct, and give that back as an input.
        size: std::mem::offset_of!(clhost_array, offset),
        element_type: arena.text(&ty.to_string()),
        element_size: ty.size(),
        rank: shape.extents().len(),
        extents: std::array::from_fn(|axis| shape.extents().get(axis).copied().unwrap_or(1)),
        bytes: shape.count() * ty.size(),
        // SAFETY: it is numbers and pointers.
        ..unsafe { std::mem::zeroed() }
    };
    locate(&mut array);
    let value = clhost_value { array: arena.keep(array), ..blank(CLHOST_ARRAY) };
    arena.keep(value)
}

/// # Safety
/// The crate's contract, for the value and all that it leads to.
pub(crate) unsafe fn take(value: *const clhost_value) -> Result<Value> {
    // SAFETY: the caller's promise.
    unsafe { take_within(value, DEEPEST) }
}

unsafe fn take_within(value: *const clhost_value, depth: usize) -> Result<Value> {
    let depth = depth.checked_sub(1).ok_or_else(|| misuse(format!("the value is nested more than {DEEPEST} deep")))?;
    // SAFETY: as for `take`.
    unsafe {
        let clhost_value { kind, integer, number, text, length, items, keys, .. } = given::grown(value, "the value")?;
        let items = || -> Result<Vec<Value>> {
            given::slice(items, length, "items")?.iter().map(|&item| take_within(item, depth)).collect()
        };
        Ok(match kind {
            CLHOST_NIL => Value::Nil,
            CLHOST_BOOLEAN => (integer != 0).into(),
            CLHOST_INTEGER => integer.into(),
            CLHOST_NUMBER => number.into(),
            CLHOST_TEXT if length == 0 => given::optional_text(text, "text")?.unwrap_or_default().into(),
            CLHOST_TEXT => given::utf8(given::slice(text.cast(), length, "text")?, "text")?.into(),
            CLHOST_LIST => Value::List(items()?),
            CLHOST_MAP => {
                Value::Map(given::texts(keys, length, "keys")?.into_iter().map(String::from).zip(items()?).collect())
            }
            _ => return Err(misuse(format!("{kind} is not the kind of any plain value"))),
        })
    }
}
