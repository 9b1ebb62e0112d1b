//! Lua's file handles and commands, without the C library's narrow names, which Windows reads in a legacy code page.

use std::{
    ffi::{CStr, CString, c_int},
    fs::File,
    io,
    os::windows::io::IntoRawHandle,
    ptr,
};

use libc::FILE;
use mlua::{Lua, Value, ffi};
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};

unsafe extern "C" {
    fn _wpopen(command: *const u16, mode: *const u16) -> *mut FILE;
    fn _wsystem(command: *const u16) -> c_int;
}

/// Lua's `luaL_Stream`, which is what its `io` library takes for a file.
#[repr(C)]
struct Stream {
    file: *mut FILE,
    /// `None` once it is closed.
    close: Option<ffi::lua_CFunction>,
}

unsafe extern "C-unwind" fn close_file(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua calls this once, with the open stream as its first argument.
    unsafe {
        let file = (*ffi::lua_touserdata(state, 1).cast::<Stream>()).file;
        ffi::luaL_fileresult(state, (libc::fclose(file) == 0).into(), ptr::null())
    }
}

unsafe extern "C-unwind" fn close_command(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: as above. There is room for three results.
    unsafe {
        let status = libc::pclose((*ffi::lua_touserdata(state, 1).cast::<Stream>()).file);
        if status == 0 {
            ffi::lua_pushboolean(state, 1)
        } else {
            ffi::lua_pushnil(state)
        }
        ffi::lua_pushstring(state, c"exit".as_ptr());
        ffi::lua_pushinteger(state, status.into());
    }
    3
}

/// A handle for what `open` gives, unless that is null. It is made first, so that no error can leak an open file.
fn handle(lua: &Lua, close: ffi::lua_CFunction, open: impl FnOnce() -> *mut FILE) -> mlua::Result<io::Result<Value>> {
    let mut stream = ptr::null_mut::<Stream>();
    // SAFETY: the userdata has a stream's size, and lives as long as `handle`.
    unsafe {
        let handle: Value = lua.exec_raw((), |state| {
            stream = ffi::lua_newuserdatauv(state, size_of::<Stream>(), 0).cast();
            stream.write(Stream { file: ptr::null_mut(), close: None });
            ffi::luaL_setmetatable(state, c"FILE*".as_ptr());
        })?;
        let file = open();
        if file.is_null() {
            return Ok(Err(io::Error::last_os_error()));
        }
        stream.write(Stream { file, close: Some(close) });
        Ok(Ok(handle))
    }
}

/// A file as Lua's `io` library has them. It must have been opened as `mode`, one of `io.open`'s, says.
pub fn file_handle(lua: &Lua, file: File, mode: &str) -> mlua::Result<io::Result<Value>> {
    let flags = if mode.contains('b') { libc::O_BINARY } else { libc::O_TEXT };
    let flags = if mode.starts_with('a') { flags | libc::O_APPEND } else { flags };
    // The C library takes a second `b` for a wrong call, and may end the process for it.
    let mode = format!("{}{}", mode.trim_end_matches('b'), if mode.contains('b') { "b" } else { "" });
    let mode = CString::new(mode).map_err(mlua::Error::external)?;
    // SAFETY: the descriptor takes over the handle, and the stream the descriptor.
    handle(lua, close_file, || unsafe {
        let descriptor = libc::open_osfhandle(file.into_raw_handle() as isize, flags);
        let stream = if descriptor < 0 { return ptr::null_mut() } else { libc::fdopen(descriptor, mode.as_ptr()) };
        if stream.is_null() {
            libc::close(descriptor);
        }
        stream
    })
}

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// Text that Lua has had from the C library.
pub fn from_code_page(text: &[u8]) -> String {
    let (mut wide, length) = (vec![0; text.len()], c_int::try_from(text.len()).unwrap_or(0));
    // SAFETY: neither buffer is shorter than `length`. No character takes more units than it took bytes.
    let count = unsafe { MultiByteToWideChar(CP_ACP, 0, text.as_ptr(), length, wide.as_mut_ptr(), length) };
    String::from_utf16_lossy(&wide[..count as usize])
}

/// As `io.popen`, with one of its modes.
pub fn command_handle(lua: &Lua, command: &str, mode: &str) -> mlua::Result<io::Result<Value>> {
    // SAFETY: both strings end in a zero.
    handle(lua, close_command, || unsafe { _wpopen(wide(command).as_ptr(), wide(mode).as_ptr()) })
}

/// Runs a command in the shell, and gives its exit status.
pub fn run_command(command: &str) -> c_int {
    // SAFETY: the string ends in a zero.
    unsafe { _wsystem(wide(command).as_ptr()) }
}

/// The C library's words for an `errno`.
pub fn describe_errno(errno: c_int) -> String {
    // SAFETY: it gives a string for any number, which lasts until this thread asks again.
    unsafe { CStr::from_ptr(libc::strerror(errno)) }.to_string_lossy().into()
}
