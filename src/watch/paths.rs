//! The several names that one file can have.

use std::{
    borrow::Cow,
    ffi::OsStr,
    path::{Component, Path, PathBuf},
};

/// Removes `.`, and each `..` that does not step out of a symbolic link, so that a file has one name.
pub fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in plain(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() && !clean.is_symlink() => drop(clean.pop()),
            part => clean.push(part),
        }
    }
    clean
}

/// Without Windows's `\\?\`, after which `/` separates nothing, and which a pattern would take for a wildcard.
/// Rust puts it back whenever it opens a long path.
pub(super) fn plain(path: &Path) -> Cow<'_, Path> {
    let Some(rest) = path.to_str().filter(|_| cfg!(windows)).and_then(|text| text.strip_prefix(r"\\?\")) else {
        return path.into();
    };
    match rest.strip_prefix(r"UNC\") {
        Some(share) => PathBuf::from(format!(r"\\{share}")).into(),
        None if rest.get(1..2) == Some(":") => Path::new(rest).into(),
        // A volume with no drive letter has no other name.
        None => path.into(),
    }
}

/// What to compare of a path: on Windows, letter case does not tell files apart.
pub(super) fn folded(path: &Path) -> Cow<'_, Path> {
    if cfg!(windows) { PathBuf::from(path.to_string_lossy().to_lowercase()).into() } else { path.into() }
}

/// An absolute path with the letter case that it has on disk, as far as it exists. No link is followed.
pub fn as_on_disk(path: &Path) -> PathBuf {
    let lower = |name: &OsStr| name.to_string_lossy().to_lowercase();
    let mut real = PathBuf::new();
    for part in path.components() {
        let listed = || {
            let typed = Some(part.as_os_str()).filter(|typed| real.join(typed).exists())?;
            let names = std::fs::read_dir(&real).ok()?.flatten().map(|entry| entry.file_name());
            names.filter(|name| lower(name) == lower(typed)).max_by_key(|name| name == typed)
        };
        let name = matches!(part, Component::Normal(_)).then(listed).flatten();
        real.push(name.as_deref().unwrap_or(part.as_os_str()));
    }
    real
}
