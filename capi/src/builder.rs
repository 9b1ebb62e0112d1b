//! Setting a host up.

use std::{
    ffi::{c_char, c_int, c_void},
    mem::offset_of,
};

use host::{Delivery, Host, HostBuilder, MemDestructor, SharedContext};

use crate::{
    callbacks::{self, clhost_asset_fn, clhost_frame_fn, clhost_function},
    error::{Result, attempt, clhost_error, guard, misuse},
    given,
    running::clhost_host,
    value::clhost_release_fn,
};

/// A host that is being set up.
pub struct clhost_builder(Option<HostBuilder>);

/// How a host is set up. Only `size` and `script` are needed.
#[repr(C)]
pub struct clhost_options {
    /// sizeof(clhost_options).
    pub size: usize,
    /// The main script's path, on disk, in memory or among the assets.
    pub script: *const c_char,
    /// The script's own arguments.
    pub args: *const *const c_char,
    /// How many there are.
    pub arg_count: usize,
    /// An index, "gpu", "cpu" or part of a name. The default is CLHOST_DEVICE, else the best.
    pub device: *const c_char,
    /// The folder for built programs; "" for none. The default is CLHOST_CACHE, else the user's cache.
    pub cache: *const c_char,
    /// Your own cl_context, which is retained,
    pub context: *mut c_void,
    /// and the cl_device_id in it to use.
    pub device_id: *mut c_void,
    /// Whether outputs come as a cl_mem and a cl_event, and are not read back.
    pub outputs_on_device: c_int,
    /// Whether a ticking host reloads when a file on disk is edited.
    pub watch: c_int,
    /// Seconds between looks at those files, for mounts that send no events.
    pub poll_seconds: f64,
    /// How many frames to run, in place of the script's own number.
    pub frames: u64,
    /// A folder. Takes away io, os, debug, native pointers and all files on disk outside it.
    /// This guards against accidents, not attacks: kernels are native code.
    pub restrict_to: *const c_char,
    /// The longest that the top level, a frame or an action may take, not counting builds.
    pub time_limit_seconds: f64,
    /// The most bytes in each Lua state.
    pub lua_memory_limit: usize,
    /// The most bytes in buffers and images. A version on trial may take as much again.
    pub device_memory_limit: usize,
    /// Asked for each file that is not in memory. If `script` is relative, names are in the same style:
    /// beside "fx/main.lua" is "fx/blur.cl". Otherwise they are relative to its folder.
    pub read_asset: clhost_asset_fn,
    /// For `read_asset`.
    pub asset_user_data: *mut c_void,
    /// Whether the script runs in a worker process, where no crash or hang of its own can reach yours. Your callbacks
    /// are still called in your process. It cannot be had with `context` or `outputs_on_device`.
    pub isolated: c_int,
    /// The clhost program, of this library's version, to run as the worker. By default it is looked for beside the
    /// library, in ../bin from there, beside your program, and on PATH.
    pub worker: *const c_char,
    /// How long an isolated script's device may finish nothing before it counts as hung. The default is 10.
    pub hang_timeout_seconds: f64,
    /// The most bytes of kept state that an isolated host holds against a crash. The default is 1 GiB.
    pub keep_limit: usize,
    /// Whether outputs stay on the device until clhost_read_back fetches a part. Their arrays then have no `data`.
    /// It cannot be had with `outputs_on_device`.
    pub outputs_on_request: c_int,
    /// Zero.
    pub reserved: c_int,
}

const ISOLATION_MEMBERS: std::ops::Range<usize> =
    offset_of!(clhost_options, isolated)..offset_of!(clhost_options, keep_limit) + size_of::<usize>();

/// # Safety
/// The crate's contract, for all that the options lead to.
unsafe fn configure(options: &clhost_options) -> Result<HostBuilder> {
    fn set<T>(builder: HostBuilder, value: Option<T>, set: impl FnOnce(HostBuilder, T) -> HostBuilder) -> HostBuilder {
        match value {
            Some(value) => set(builder, value),
            None => builder,
        }
    }
    let seconds = |seconds: f64, name| (seconds != 0.0).then(|| given::seconds(seconds, name)).transpose();
    let count = |count: usize| (count != 0).then_some(count);
    let delivery = match (options.outputs_on_device != 0, options.outputs_on_request != 0) {
        (false, false) => Delivery::Always,
        (true, false) => Delivery::OnDevice,
        (false, true) => Delivery::OnRequest,
        (true, true) => return Err(misuse("outputs_on_device and outputs_on_request cannot both be set")),
    };
    // SAFETY: the caller's promise.
    unsafe {
        let mut host = Host::builder(given::text(options.script, "script")?)
            .args(given::texts(options.args, options.arg_count, "args")?)
            .watch(options.watch != 0)
            .isolated(options.isolated != 0)
            .delivery(delivery);
        if !options.context.is_null() || !options.device_id.is_null() {
            // The builder would refuse this too, but only after the driver had been asked to retain the context.
            if options.isolated != 0 {
                return Err(misuse(
                    "an isolated host cannot have a shared context: it cannot cross to another process",
                ));
            }
            host = host.context(SharedContext::new(options.context, options.device_id)?);
        }
        let cache = given::optional_text(options.cache, "cache")?;
        host = set(host, cache.map(|folder| (!folder.is_empty()).then(|| folder.into())), HostBuilder::cache);
        host = set(host, given::optional_text(options.device, "device")?, HostBuilder::device);
        host = set(host, given::optional_text(options.restrict_to, "restrict_to")?, HostBuilder::restrict);
        host = set(host, seconds(options.poll_seconds, "poll_seconds")?, HostBuilder::poll);
        host = set(host, seconds(options.time_limit_seconds, "time_limit_seconds")?, HostBuilder::time_limit);
        host = set(host, (options.frames != 0).then_some(options.frames), HostBuilder::frames);
        host = set(host, count(options.lua_memory_limit), HostBuilder::lua_memory_limit);
        host = set(host, count(options.device_memory_limit), HostBuilder::device_memory_limit);
        host = set(host, given::optional_text(options.worker, "worker")?, HostBuilder::worker);
        host = set(host, seconds(options.hang_timeout_seconds, "hang_timeout_seconds")?, HostBuilder::hang_timeout);
        host = set(host, count(options.keep_limit), HostBuilder::keep_limit);
        let assets = options.read_asset.map(|read| callbacks::assets(read, options.asset_user_data));
        Ok(set(host, assets, HostBuilder::assets))
    }
}

/// Begins to set a host up. Pass the builder to clhost_build, or else to clhost_builder_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_new(
    options: *const clhost_options,
    builder: *mut *mut clhost_builder,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let slot = given::slot(builder, "the place for the builder")?;
        let options = given::grown_by(options, "the options", ISOLATION_MEMBERS)?;
        *slot = Box::into_raw(Box::new(clhost_builder(Some(configure(&options)?))));
        Ok(())
    })
}

/// # Safety
/// The crate's contract.
unsafe fn change(builder: *mut clhost_builder, change: impl FnOnce(HostBuilder) -> HostBuilder) -> Result<()> {
    // SAFETY: the caller's promise.
    let builder = unsafe { builder.as_mut() }.ok_or_else(|| misuse("the builder is null"))?;
    builder.0 = builder.0.take().map(change);
    Ok(())
}

/// Puts a script, kernel, header or data file in memory, where it hides any on disk. It is named as an asset is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_file(
    builder: *mut clhost_builder,
    name: *const c_char,
    data: *const c_void,
    bytes: usize,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (name, data) = (given::text(name, "the name")?, given::slice(data.cast::<u8>(), bytes, "data")?);
        change(builder, |builder| builder.file(name, data))
    })
}

/// Offers Lua source as `require(name)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_module(
    builder: *mut clhost_builder,
    name: *const c_char,
    source: *const c_char,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (name, source) = (given::text(name, "the name")?, given::text(source, "the source")?);
        change(builder, |builder| builder.module(name, source))
    })
}

/// Offers a function as `require(module_name).name`. It runs at once, on the script's thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_function(
    builder: *mut clhost_builder,
    module_name: *const c_char,
    name: *const c_char,
    function: clhost_function,
    user_data: *mut c_void,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (module, name) = (given::text(module_name, "the module's name")?, given::text(name, "the name")?);
        let function = callbacks::kernel(function, user_data)?;
        change(builder, |builder| builder.function(module, name, function))
    })
}

/// Offers a native kernel as `cl.native(name)`. It runs as a step in a queue, on any thread, perhaps on several at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_native(
    builder: *mut clhost_builder,
    name: *const c_char,
    function: clhost_function,
    user_data: *mut c_void,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (name, kernel) = (given::text(name, "the name")?, callbacks::kernel(function, user_data)?);
        change(builder, |builder| builder.native(name, kernel))
    })
}

/// Offers a destructor as `cl.destructor(name)`, for a script's `buffer:on_release`, which gives the user data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_destructor(
    builder: *mut clhost_builder,
    name: *const c_char,
    destructor: clhost_release_fn,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let name = given::text(name, "the name")?;
        let destructor = MemDestructor::from_nullable(destructor).ok_or_else(|| misuse("the destructor is null"))?;
        change(builder, |builder| builder.destructor(name, destructor))
    })
}

/// Has clhost_run give a function each frame of every output that is a sequence, on one of the host's threads.
/// The script waits meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_on_sequence(
    builder: *mut clhost_builder,
    function: clhost_frame_fn,
    user_data: *mut c_void,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let take = callbacks::frames(function, user_data)?;
        change(builder, |builder| builder.on_sequence(take))
    })
}

/// Makes the host, and frees the builder whether or not that succeeds. No script runs until clhost_run or clhost_tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_build(builder: *mut clhost_builder, host: *mut *mut clhost_host) -> *mut clhost_error {
    #[cfg(windows)]
    crate::pin::pin_this_library();
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let builder = (!builder.is_null()).then(|| Box::from_raw(builder)).and_then(|builder| builder.0);
        let slot = given::slot(host, "the place for the host")?;
        let built = builder.ok_or_else(|| misuse("the builder is null"))?.build()?;
        *slot = Box::into_raw(Box::new(clhost_host::new(built)));
        Ok(())
    })
}

/// Frees a builder that will not be built.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_builder_free(builder: *mut clhost_builder) {
    // SAFETY: the crate's contract.
    let _ = attempt(|| Ok((!builder.is_null()).then(|| drop(unsafe { Box::from_raw(builder) }))));
}
