//! Writing reports to files.

use std::path::Path;

use anyhow::Context;

/// Writes a report, making its folder.
pub fn write_file(path: &Path, text: &str) -> anyhow::Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
