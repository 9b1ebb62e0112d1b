//! The tool's functions and asset store, and how they answer.

use std::{
    ffi::{CString, c_char, c_void},
    io,
    sync::Arc,
};

use host::{Arg, Error, NativeKernel, Output, Value};

use crate::{
    error::{Result, attempt, misuse},
    given,
    lent::Arena,
    results::{clhost_output, lend_output},
    value::{self, clhost_value},
};

/// Where a callback puts its answer. The last one stands.
pub struct clhost_reply(std::result::Result<Answer, Error>);

enum Answer {
    Value(Value),
    Bytes(Vec<u8>),
}

/// A native kernel or a module's function. Buffers arrive as arrays in host memory. With no reply, it returns nil.
pub type clhost_function = Option<
    unsafe extern "C" fn(
        args: *const *const clhost_value,
        count: usize,
        reply: *mut clhost_reply,
        user_data: *mut c_void,
    ),
>;

/// Replies with the bytes of the file that has this name, or leaves it to the disk by not replying.
pub type clhost_asset_fn =
    Option<unsafe extern "C" fn(name: *const c_char, reply: *mut clhost_reply, user_data: *mut c_void)>;

/// Takes one frame of a sequence, which lasts until it returns. `index` counts from 0. Replying with an error fails the run.
pub type clhost_frame_fn = Option<
    unsafe extern "C" fn(frame: *const clhost_output, index: usize, reply: *mut clhost_reply, user_data: *mut c_void),
>;

/// # Safety
/// The crate's contract.
unsafe fn answer(reply: *mut clhost_reply, make: impl FnOnce() -> Result<Answer>) {
    // SAFETY: the caller's promise.
    if let Some(reply) = unsafe { reply.as_mut() } {
        reply.0 = attempt(make).map_err(|failure| failure.error);
    }
}

/// Gives a function's result. A value that cannot be read fails the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_reply_value(reply: *mut clhost_reply, value: *const clhost_value) {
    // SAFETY: the crate's contract.
    unsafe { answer(reply, || value::take(value).map(Answer::Value)) }
}

/// Gives an asset's contents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_reply_bytes(reply: *mut clhost_reply, data: *const c_void, bytes: usize) {
    // SAFETY: the crate's contract.
    unsafe { answer(reply, || Ok(Answer::Bytes(given::slice(data.cast(), bytes, "data")?.into()))) }
}

/// Fails the call, or the reading of the asset. The script gets the message as its error's cause.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_reply_error(reply: *mut clhost_reply, message: *const c_char) {
    // SAFETY: the crate's contract.
    unsafe { answer(reply, || Err(misuse(given::text(message, "the message")?))) }
}

fn ask(call: impl FnOnce(*mut clhost_reply)) -> std::result::Result<Answer, Error> {
    let mut reply = clhost_reply(Ok(Answer::Value(Value::Nil)));
    call(&raw mut reply);
    reply.0
}

/// # Safety
/// The function is sound to call with `user_data`, on any thread, for as long as the result lives.
pub(crate) unsafe fn kernel(function: clhost_function, user_data: *mut c_void) -> Result<NativeKernel> {
    let (function, user_data) = (function.ok_or_else(|| misuse("the function is null"))?, user_data as usize);
    Ok(NativeKernel::new(move |args| {
        let (mut arena, count) = (Arena::default(), args.len());
        let args = arena.list(args, |arena, arg| match arg {
            Arg::View(view) => {
                let writable = view.bytes_mut().map(<[u8]>::as_mut_ptr).ok();
                let data = writable.unwrap_or_else(|| view.bytes().as_ptr().cast_mut());
                value::lend_array(arena, (view.ty(), view.shape()), |array| {
                    (array.data, array.writable) = (data.cast(), writable.is_some().into());
                })
            }
            Arg::Value(plain) => value::lend(arena, plain),
            _ => value::lend(arena, &Value::Nil),
        });
        // SAFETY: the caller's promise, and the arena outlives the call.
        match ask(|reply| unsafe { function(args, count, reply, user_data as *mut c_void) })? {
            Answer::Value(value) => Ok(value),
            Answer::Bytes(_) => anyhow::bail!("a function replies with clhost_reply_value, not with bytes"),
        }
    }))
}

/// # Safety
/// As for [`kernel`].
pub(crate) unsafe fn frames(
    take: clhost_frame_fn,
    user_data: *mut c_void,
) -> Result<impl Fn(Arc<Output>) -> anyhow::Result<()> + Send + Sync> {
    let (take, user_data) = (take.ok_or_else(|| misuse("the function is null"))?, user_data as usize);
    Ok(move |frame: Arc<Output>| {
        let (mut arena, index) = (Arena::default(), frame.sequence_index.unwrap_or(0));
        let lent = lend_output(&mut arena, frame);
        // SAFETY: the caller's promise, and the arena outlives the call.
        ask(|reply| unsafe { take(&raw const lent, index, reply, user_data as *mut c_void) })?;
        Ok(())
    })
}

/// # Safety
/// As for [`kernel`].
pub(crate) unsafe fn assets(
    read: unsafe extern "C" fn(*const c_char, *mut clhost_reply, *mut c_void),
    user_data: *mut c_void,
) -> impl Fn(&str) -> io::Result<Option<Vec<u8>>> + Send + Sync {
    let user_data = user_data as usize;
    move |name| {
        let name = CString::new(name)?;
        // SAFETY: the caller's promise.
        match ask(|reply| unsafe { read(name.as_ptr(), reply, user_data as *mut c_void) }).map_err(io::Error::other)? {
            Answer::Bytes(bytes) => Ok(Some(bytes)),
            Answer::Value(Value::Nil) => Ok(None),
            Answer::Value(_) => Err(io::Error::other("an asset is given with clhost_reply_bytes, not as a value")),
        }
    }
}
