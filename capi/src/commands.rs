//! Telling a host what to do. None of these waits for the script.

use std::ffi::{c_char, c_int, c_void};

use host::{Command, Mouse, Setting, Value};

use crate::{
    error::{Result, blame_caller, clhost_error, guard, misuse},
    given,
    input::Loan,
    running::clhost_host,
    value::{self, clhost_array, clhost_value},
};

/// A command: stop the frames.
pub const CLHOST_PAUSE: u32 = 1;
/// Let them go on.
pub const CLHOST_RESUME: u32 = 2;
/// Pause, and run one frame.
pub const CLHOST_STEP: u32 = 3;
/// Run the script again without its kept state, from frame 0.
pub const CLHOST_RESET: u32 = 4;
/// Run the script again, as an edit does. Send it when an asset has changed.
pub const CLHOST_RELOAD: u32 = 5;
/// Give up on what is running. A run fails; a version on trial is taken back; frames pause.
pub const CLHOST_CANCEL: u32 = 6;

/// The mouse over an output.
#[repr(C)]
pub struct clhost_mouse {
    /// sizeof(clhost_mouse).
    pub size: usize,
    /// In elements from the top left.
    pub position: [f64; 2],
    /// From 0 to 1 across and down.
    pub uv: [f64; 2],
    /// Whether the left button is down.
    pub left: c_int,
    /// Whether the right button is down.
    pub right: c_int,
    /// Whether it is over the output at all.
    pub inside: c_int,
    /// Zero.
    pub reserved: c_int,
}

/// # Safety
/// The crate's contract.
unsafe fn send(host: *mut clhost_host, command: impl FnOnce() -> Result<Command>) -> *mut clhost_error {
    guard(|| {
        let command = command()?;
        // SAFETY: the caller's promise.
        unsafe { given::object(host, "the host") }.map(|host| host.remote.send(command))
    })
}

/// # Safety
/// The crate's contract.
unsafe fn set_param(
    host: *mut clhost_host,
    name: *const c_char,
    setting: impl FnOnce() -> Result<Setting>,
) -> *mut clhost_error {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let (name, setting) = (given::text(name, "the name")?, setting()?);
        given::object(host, "the host")?.with(|host| host.set_param(name, setting))?.map_err(blame_caller)
    })
}

/// Sends CLHOST_PAUSE or one of the constants after it. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_send(host: *mut clhost_host, command: u32) -> *mut clhost_error {
    let command = || match command {
        CLHOST_PAUSE => Ok(Command::Pause(true)),
        CLHOST_RESUME => Ok(Command::Pause(false)),
        CLHOST_STEP => Ok(Command::Step),
        CLHOST_RESET => Ok(Command::Reset),
        CLHOST_RELOAD => Ok(Command::Reload),
        CLHOST_CANCEL => Ok(Command::Cancel),
        _ => Err(misuse(format!("{command} is not a command"))),
    };
    // SAFETY: the crate's contract.
    unsafe { send(host, command) }
}

/// Sets a param. Once the script has run, a wrong name or value is refused here; before, when it runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_param(
    host: *mut clhost_host,
    name: *const c_char,
    value: *const clhost_value,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe { set_param(host, name, || value::take(value).map(Setting::Value)) }
}

/// The same for a number, which an integer param takes if it is whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_param_number(
    host: *mut clhost_host,
    name: *const c_char,
    number: f64,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe { set_param(host, name, || Ok(Setting::Value(Value::Float(number)))) }
}

/// The same for what a person has typed, such as "1e3", "true", "1,2,3" or "#ff8800".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_param_text(
    host: *mut clhost_host,
    name: *const c_char,
    text: *const c_char,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe { set_param(host, name, || Ok(Setting::Typed(given::text(text, "the text")?.into()))) }
}

/// Lets a param follow the script's default again. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_unset_param(host: *mut clhost_host, name: *const c_char) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe { send(host, || Ok(Command::UnsetParam(given::text(name, "the name")?.into()))) }
}

/// Supplies an input. `data` is copied, unless it is `borrowed`. `mem` is retained and read in place, if it is what the
/// script asks for: leave it unchanged until `release` is called, which is after the input has been replaced. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_input(
    host: *mut clhost_host,
    name: *const c_char,
    array: *const clhost_array,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe {
        send(host, || {
            let input = Loan::new(array)?.into_input()?;
            Ok(Command::SetInput(given::text(name, "the name")?.into(), input))
        })
    }
}

/// Supplies an input as a file, which is watched like a script. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_input_file(
    host: *mut clhost_host,
    name: *const c_char,
    path: *const c_char,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe {
        send(host, || {
            let input = host::Input::File(given::text(path, "the path")?.into());
            Ok(Command::SetInput(given::text(name, "the name")?.into(), input))
        })
    }
}

/// Gives new contents to a file in memory, or with NULL leaves it to the disk again. A ticking host reloads. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_file(
    host: *mut clhost_host,
    name: *const c_char,
    data: *const c_void,
    bytes: usize,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe {
        send(host, || {
            let contents = given::slice(data.cast::<u8>(), bytes, "data")?;
            Ok(Command::SetFile(given::text(name, "the name")?.into(), (!data.is_null()).then(|| contents.into())))
        })
    }
}

/// Runs an action between frames. An unknown one is a notice. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_action(host: *mut clhost_host, name: *const c_char) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe { send(host, || Ok(Command::Action(given::text(name, "the name")?.into()))) }
}

/// Sets what the next frames see of the mouse. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_mouse(host: *mut clhost_host, mouse: *const clhost_mouse) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe {
        send(host, || {
            let (given, mut mouse) = (given::grown(mouse, "the mouse")?, Mouse::default());
            (mouse.position, mouse.uv) = (given.position, given.uv);
            [mouse.left, mouse.right, mouse.inside] = [given.left, given.right, given.inside].map(|flag| flag != 0);
            Ok(Command::Mouse(mouse))
        })
    }
}

/// Sets the names of the keys that the next frames see as down. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_set_keys(
    host: *mut clhost_host,
    keys: *const *const c_char,
    count: usize,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    unsafe {
        send(host, || Ok(Command::Keys(given::texts(keys, count, "keys")?.into_iter().map(String::from).collect())))
    }
}
