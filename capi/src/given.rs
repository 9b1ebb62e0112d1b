//! Reading what C passes in. Each function needs its pointer to be null, or valid for as long as its result is used.

use std::{
    ffi::{CStr, c_char},
    time::Duration,
};

use crate::error::{Result, misuse};

pub(crate) unsafe fn object<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the module's contract.
    unsafe { pointer.as_ref() }.ok_or_else(|| misuse(format!("{name} is null")))
}

/// Where a result goes. It is null until there is one.
pub(crate) unsafe fn slot<'a, T>(pointer: *mut *mut T, name: &str) -> Result<&'a mut *mut T> {
    // SAFETY: the module's contract; it is written before it is referred to, since C need not have set it.
    let slot = unsafe {
        std::ptr::NonNull::new(pointer).inspect(|slot| slot.write(std::ptr::null_mut())).map(|mut slot| slot.as_mut())
    };
    slot.ok_or_else(|| misuse(format!("{name} is null")))
}

pub(crate) unsafe fn optional_text<'a>(pointer: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the module's contract.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    text.map(|text| utf8(text.to_bytes(), name)).transpose()
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the module's contract.
    unsafe { optional_text(pointer, name) }?.ok_or_else(|| misuse(format!("{name} is null")))
}

pub(crate) fn utf8<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| misuse(format!("{name} is not UTF-8: {}", String::from_utf8_lossy(bytes))))
}

pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(misuse(format!("{name} cannot be {count} long"))),
        _ if pointer.is_null() => Err(misuse(format!("{name} is null"))),
        // SAFETY: the module's contract.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

pub(crate) unsafe fn slice_mut<'a, T>(pointer: *mut T, count: usize, name: &str) -> Result<&'a mut [T]> {
    // SAFETY: the module's contract, and `slice` has checked the pointer and the count.
    unsafe {
        let is_empty = slice(pointer, count, name)?.is_empty();
        Ok(if is_empty { &mut [] } else { std::slice::from_raw_parts_mut(pointer, count) })
    }
}

pub(crate) unsafe fn texts<'a>(pointer: *const *const c_char, count: usize, name: &str) -> Result<Vec<&'a str>> {
    // SAFETY: the module's contract, for the list and for each item.
    unsafe { slice(pointer, count, name)?.iter().map(|&item| text(item, &format!("one of {name}"))).collect() }
}

pub(crate) fn seconds(seconds: f64, name: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|_| misuse(format!("{name} cannot be {seconds} seconds")))
}

/// No struct here will ever be larger, so a larger `size` was never set.
const LARGEST_STRUCT: usize = 4096;

/// The `size` at the start of a struct that can grow.
pub(crate) unsafe fn size<T>(pointer: *const T, name: &str) -> Result<usize> {
    // SAFETY: the module's contract.
    let size = *unsafe { object(pointer.cast::<usize>(), name) }?;
    if (size_of::<usize>()..=LARGEST_STRUCT).contains(&size) && size.is_multiple_of(size_of::<u32>()) {
        return Ok(size);
    }
    Err(misuse(format!("the size of {name} is {size}; zero the struct, then set size to its sizeof")))
}

/// A struct that can grow, from a header of any age. `T` begins with its size, and is valid as all zeros.
pub(crate) unsafe fn grown<T>(pointer: *const T, name: &str) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { grown_by(pointer, name, 0..0) }
}

/// As `grown`, for a struct whose members in the bytes `together` came all at once. No header has only some of those,
/// so in a struct that ends among them they are as unknown as a newer header's.
pub(crate) unsafe fn grown_by<T>(pointer: *const T, name: &str, together: std::ops::Range<usize>) -> Result<T> {
    // SAFETY: the module's contract, by which there are `size` bytes. They are copied without being looked at, since
    // some are padding; what a newer header has added is looked at, and was zeroed.
    unsafe {
        let (size, mut copy) = (size(pointer, name)?, std::mem::zeroed::<T>());
        let known = if together.contains(&size) { together.start } else { size.min(size_of::<T>()) };
        (&raw mut copy).cast::<u8>().copy_from(pointer.cast(), known);
        if std::slice::from_raw_parts(pointer.cast::<u8>().add(known), size - known).iter().any(|&byte| byte != 0) {
            return Err(misuse(format!("{name} sets a member that this version of the library does not have")));
        }
        Ok(copy)
    }
}
