//! What is said of the files that `--out` has written.

use std::path::Path;

use clhost::ExportedFile;

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

/// Whether it is one of the numbered files of a sequence, and if so which.
fn number(file: &ExportedFile) -> Option<usize> {
    let first = file.frames.as_ref()?.start;
    (file.path.with_extension("").extension()? == format!("{first:04}").as_str()).then_some(first)
}

/// "wrote a.png, b.0000.exr and 15 more to out"
pub fn summary(files: &[ExportedFile], folder: &Path) -> String {
    if files.is_empty() {
        return "the script has no outputs to write; cl.output publishes one".into();
    }
    let describe = |file: &ExportedFile| match number(file) {
        None => Some(name(&file.path)),
        Some(0) => Some(match last_number(file, files) {
            0 => name(&file.path),
            others => format!("{} and {others} more", name(&file.path)),
        }),
        Some(_) => None,
    };
    format!("wrote {} to {}", files.iter().filter_map(describe).collect::<Vec<_>>().join(", "), folder.display())
}

/// Of the frames that are in the format of `first`.
fn last_number(first: &ExportedFile, files: &[ExportedFile]) -> usize {
    let alike =
        files.iter().filter(|file| file.output == first.output && file.path.extension() == first.path.extension());
    alike.filter_map(number).max().unwrap_or(0)
}

pub fn warnings(files: &[ExportedFile]) -> Vec<String> {
    let mut warnings = Vec::new();
    for file in files.iter().filter(|file| number(file).unwrap_or(0) == 0) {
        if let (true, &[[low, high]]) = (file.is_stretched, &file.range[..]) {
            let (low, high, file) = (low as f32, high as f32, name(&file.path));
            warnings.push(format!(
                "warning: {file} is stretched to fit, so that {low} is black and {high} white; give the output a range to \
                 choose those, or range = \"auto\""
            ));
        }
        // An engine that imports the folder would take them for a part of the sequence.
        if number(file).is_some() {
            let (stem, extension) = (file.path.with_extension(""), file.path.extension().unwrap_or_default());
            let next =
                stem.with_extension(format!("{:04}", last_number(file, files) + 1)).with_added_extension(extension);
            if next.exists() {
                warnings.push(format!("warning: {} and any after it are left from a longer sequence", next.display()));
            }
        }
    }
    warnings
}
