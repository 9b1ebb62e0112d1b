//! What windows.lua builds Lua's `io` and `os` on. Rust's own calls take any name and any length of path, and they let
//! a file be replaced or removed while it is open, as Unix does.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::windows::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use mlua::{IntoLua, IntoLuaMulti, Lua, LuaString, MultiValue, Table, Value};
use windows_sys::Win32::{Foundation::ERROR_SHARING_VIOLATION, Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE};

use crate::{lua::raw::windows as raw, watch::normalize};

/// Runs windows.lua, which later finds `forward` in `host`.
pub(super) fn adapt_libraries(lua: &Lua, host: &Table) -> mlua::Result<()> {
    // Lua has made it from the program's folder and the environment.
    let package: Table = lua.globals().get("package")?;
    package.set("path", raw::from_code_page(&package.get::<LuaString>("path")?.as_bytes()))?;
    let system = lua.create_table()?;
    let open = |lua: &Lua, (name, mode): (String, String)| {
        let handle = match open(&path(&name), &mode) {
            Ok(file) => raw::file_handle(lua, file, &mode)?,
            Err(error) => Err(error),
        };
        reply(lua, handle, Some(&name))
    };
    system.set("open", lua.create_function(open)?)?;
    let popen = |lua: &Lua, (command, mode): (String, String)| {
        reply(lua, raw::command_handle(lua, &command, &mode)?, Some(&command))
    };
    system.set("popen", lua.create_function(popen)?)?;
    system.set("execute", lua.create_function(|_, command: String| Ok(raw::run_command(&command)))?)?;
    let remove = |lua: &Lua, name: String| {
        let path = path(&name);
        let removed = if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        reply(lua, removed.map(|()| true), Some(&name))
    };
    system.set("remove", lua.create_function(remove)?)?;
    let rename =
        |lua: &Lua, (from, to): (String, String)| reply(lua, fs::rename(path(&from), path(&to)).map(|()| true), None);
    system.set("rename", lua.create_function(rename)?)?;
    let getenv = |_: &Lua, name: String| Ok(std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()));
    system.set("getenv", lua.create_function(getenv)?)?;
    // The C library's own temporary files are in the root of a drive, where most users may not write.
    let tmpname = |lua: &Lua, ()| reply(lua, temporary(0).map(|(_, path)| path.display().to_string()), None);
    system.set("tmpname", lua.create_function(tmpname)?)?;
    let tmpfile = |lua: &Lua, ()| match temporary(FILE_FLAG_DELETE_ON_CLOSE) {
        Ok((file, _)) => reply(lua, raw::file_handle(lua, file, "w+b")?, None),
        Err(error) => reply(lua, Err::<Value, _>(error), None),
    };
    system.set("tmpfile", lua.create_function(tmpfile)?)?;
    lua.load(include_str!("windows.lua")).set_name("=clhost").call((host, system))
}

/// A script joins names with `/`, even to a folder that begins with `\\?\`.
fn path(name: &str) -> PathBuf {
    if name.starts_with(r"\\?\") { normalize(Path::new(name)) } else { name.into() }
}

fn open(path: &Path, mode: &str) -> io::Result<File> {
    let (is_for_reading, is_for_both) = (mode.starts_with('r'), mode.contains('+'));
    let mut options = File::options();
    options.read(is_for_reading || is_for_both).write(!is_for_reading || is_for_both);
    options.create(!is_for_reading).truncate(mode.starts_with('w')).open(path)
}

fn temporary(flags: u32) -> io::Result<(File, PathBuf)> {
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).custom_flags(flags).open(path);
    let (file, path) = tempfile::Builder::new().prefix("lua_").disable_cleanup(true).make(create)?.into_parts();
    Ok((file, path.to_path_buf()))
}

/// As Lua's own functions answer: with the result, or with nil, a message and an `errno`.
fn reply(lua: &Lua, result: io::Result<impl IntoLua>, name: Option<&str>) -> mlua::Result<MultiValue> {
    let error = match result {
        Ok(value) => return value.into_lua_multi(lua),
        Err(error) => error,
    };
    let errno = match error.kind() {
        ErrorKind::NotFound => libc::ENOENT,
        ErrorKind::PermissionDenied => libc::EACCES,
        ErrorKind::AlreadyExists => libc::EEXIST,
        ErrorKind::DirectoryNotEmpty => libc::ENOTEMPTY,
        ErrorKind::StorageFull => libc::ENOSPC,
        _ if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32) => libc::EACCES,
        _ => libc::EINVAL,
    };
    let subject = name.map(|name| format!("{name}: ")).unwrap_or_default();
    (Value::Nil, subject + &raw::describe_errno(errno), errno).into_lua_multi(lua)
}
