//! Making an input of an array that C describes.

use host::{Array, BorrowedArray, DeviceArray, Event, Input, Meaning, MemDestructor, Strides};

use crate::{
    error::{Result, blame_caller, misuse},
    given,
    value::clhost_array,
};

/// An input's meaning: values, which convert exactly or are refused.
pub const CLHOST_AS_NUMBERS: u32 = 1;
/// Grey, grey and alpha, RGB or RGBA, where uchar and ushort span 0 to 1.
pub const CLHOST_AS_PIXELS: u32 = 2;

/// Calls an array's `release` when it is dropped, unless the host has taken that on.
pub(crate) struct Loan(clhost_array);

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(release) = self.0.release {
            // SAFETY: the crate's contract.
            unsafe { release(self.0.mem, self.0.user_data) }
        }
    }
}

/// A loan whose `data` has been checked, and stays in place until it is dropped.
struct Borrowed(Loan);

// SAFETY: the header says that borrowed memory stays unchanged, and that `release` is called on any thread.
unsafe impl Send for Borrowed {}
// SAFETY: as above.
unsafe impl Sync for Borrowed {}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        let clhost_array { data, bytes, .. } = self.0.0;
        // SAFETY: the header's promise for `borrowed`.
        unsafe { given::slice(data.cast(), bytes, "data") }.unwrap_or_default()
    }
}

impl Loan {
    /// # Safety
    /// The crate's contract, for the array and all that it leads to, until this is dropped or made an input.
    pub unsafe fn new(array: *const clhost_array) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { given::grown(array, "the array") }.map(Self)
    }

    pub fn into_input(self) -> Result<Input> {
        let meaning = match self.0.meaning {
            0 => None,
            CLHOST_AS_NUMBERS => Some(Meaning::Numbers),
            CLHOST_AS_PIXELS => Some(Meaning::Pixels),
            other => return Err(misuse(format!("{other} is not a meaning"))),
        };
        let input = if self.0.mem.is_null() { self.in_host_memory() } else { self.on_device() }?;
        Ok(meaning.into_iter().fold(input, Input::with_meaning))
    }

    fn in_host_memory(self) -> Result<Input> {
        let (array, strides) = (&self.0, self.0.strides());
        // SAFETY: see `new`.
        let (ty, shape, data) =
            unsafe { (array.ty()?, array.shape()?, given::slice(array.data.cast::<u8>(), array.bytes, "data")?) };
        let is_packed = strides == Strides::default();
        if is_packed && shape.count().checked_mul(ty.size()) != Some(data.len()) {
            let advice = match ty.scalar().filter(|_| ty.lanes() == 3) {
                Some(scalar) => format!("; if your vectors have no fourth lane, set stride to {}", 3 * scalar.size()),
                None => String::new(),
            };
            return Err(misuse(format!("{shape} of {ty} is not {} bytes{advice}", data.len())));
        }
        let input = if array.borrowed != 0 {
            BorrowedArray::new(Borrowed(self), ty, shape, strides).map(Input::from)
        } else if is_packed {
            Array::from_bytes(ty, shape, data.into()).map(Input::from)
        } else {
            Array::gather(data, ty, shape, strides).map(Input::from)
        };
        input.map_err(blame_caller)
    }

    fn on_device(mut self) -> Result<Input> {
        let clhost_array { data, is_image, mem, event, user_data, .. } = self.0;
        if !data.is_null() {
            return Err(misuse("an array has data or mem, not both"));
        }
        if self.0.strides() != Strides::default() {
            return Err(misuse("offset, stride and the pitches are for data; mem has the device's layout"));
        }
        // SAFETY: see `new`.
        unsafe {
            let mut array = match is_image {
                0 => DeviceArray::buffer(mem, self.0.ty()?, self.0.shape()?)?,
                _ => DeviceArray::image(mem)?,
            };
            if !event.is_null() {
                array = array.after(Event::retain(event.into())?);
            }
            if let Some(destructor) = MemDestructor::from_nullable(self.0.release.take()) {
                array = array.on_release(destructor, user_data);
            }
            Ok(array.into())
        }
    }
}
