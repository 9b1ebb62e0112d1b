//! Writing reports to files.

use std::path::Path;

/// Writes a report, making its folder. A failure leaves the old one whole.
pub fn write_file(path: &Path, text: &str) -> anyhow::Result<()> {
    Ok(clhost::snapshot::write_report(path, text)?)
}
