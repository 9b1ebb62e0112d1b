//! A driver's build log, in the user's own files and lines.

use super::Flat;
use crate::{
    error::{Diagnostic, Severity},
    watch::Files,
};

/// What drivers say of every build, or of every failed one.
const NOISE: [&str; 6] = [
    "overriding noinline attribute",
    "failed to build the program",
    " error generated",
    " errors generated",
    " warning generated",
    " warnings generated",
];

/// How the lines begin in which Intel's and AMD's compilers tell of their progress.
const PROGRESS: [&str; 11] = [
    "Compilation started",
    "Compilation done",
    "Compilation failed",
    "Linking started",
    "Linking done",
    "Device build ",
    "Options used by backend compiler",
    "Failed to build device program",
    "remark: ",
    "Done.",
    "Error: Failed to compile source",
];

/// Whether a line that is no diagnostic says nothing about the source.
fn is_noise(line: &str) -> bool {
    line.trim().is_empty()
        || NOISE.iter().any(|noise| line.contains(noise))
        || PROGRESS.iter().any(|start| line.starts_with(start))
        || line.starts_with("Kernel ") && line.contains(" vectorized")
}

/// What drivers call the source: NVIDIA, Apple, AMD, then the temporary files of the rest. Intel gives it a number.
const SOURCE_NAMES: [&str; 7] =
    ["<kernel>", "<source>", "<program source>", "program_source", "CompileSource", "<stdin>", ".cl"];

impl Flat {
    /// The diagnostics, errors first and each with its notes, and the log as text.
    pub fn read_log(&self, files: &Files, log: &str) -> (Vec<Diagnostic>, String) {
        // PoCL renames whatever shares a built-in's name.
        let log = log.replace("'_cl_", "'");
        let (mut groups, mut other): (Vec<Vec<Diagnostic>>, Vec<&str>) = (Vec::new(), Vec::new());
        let lines: Vec<&str> = log.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            let is_caret = |line: &str| line.contains('^') && line.chars().all(|c| " \t^~|".contains(c));
            match self.read_line(files, line) {
                // A note in the driver's own headers is one of dozens of overloads.
                Some(note) if note.severity == Severity::Note => {
                    if let Some(group) = groups.last_mut().filter(|_| note.location.is_some()) {
                        group.push(note);
                    }
                }
                Some(diagnostic) => groups.push(vec![diagnostic]),
                None if is_noise(line) => {}
                // The compiler's own echo of the source, its caret and its suggestion.
                None if is_caret(line) || lines.get(index + 1).is_some_and(|next| is_caret(next)) => {}
                None if line.starts_with([' ', '\t']) && index > 0 && is_caret(lines[index - 1]) => {}
                None => other.push(line.trim()),
            }
        }
        groups.sort_by_key(|group| group[0].severity != Severity::Error);
        let mut diagnostics: Vec<Diagnostic> = Vec::new();
        for group in groups {
            if !diagnostics.contains(&group[0]) {
                diagnostics.extend(group);
            }
        }
        let shown = diagnostics.iter().map(|diagnostic| {
            let severity = format!("{:?}", diagnostic.severity).to_lowercase();
            match &diagnostic.location {
                None => format!("{severity}: {}", diagnostic.message),
                Some(at) => {
                    let column = at.column.map(|column| format!(":{column}")).unwrap_or_default();
                    format!("{at}{column}: {severity}: {}\n{}", diagnostic.message, at.text.as_deref().unwrap_or(""))
                }
            }
        });
        let text = shown.chain(other.into_iter().map(String::from)).collect::<Vec<_>>().join("\n");
        (diagnostics, text)
    }

    /// Reads "NAME:3:9: error: text", and PoCL's "error: NAME:3:9: text".
    fn read_line(&self, files: &Files, line: &str) -> Option<Diagnostic> {
        let (leading, line) = split_severity(line);
        let (name, line_number, column, rest) = split_position(line)?;
        // PoCL adds where a macro was spelt, before the message.
        let rest =
            rest.trim_start().strip_prefix("<Spelling=").map_or(Some(rest), |rest| Some(rest.split_once(">:")?.1))?;
        let (trailing, message) = split_severity(rest.trim_start_matches(':').trim_start());
        let severity = leading.or(trailing)?;
        let ours = SOURCE_NAMES.iter().any(|suffix| name.ends_with(suffix)) || name.parse::<u32>().is_ok();
        let location = if ours { self.locate(files, line_number, Some(column)) } else { None };
        Some(Diagnostic { severity, message: message.trim().into(), location })
    }
}

fn split_severity(text: &str) -> (Option<Severity>, &str) {
    let labels = [
        ("fatal error:", Severity::Error),
        ("error:", Severity::Error),
        ("warning:", Severity::Warning),
        ("note:", Severity::Note),
    ];
    let found =
        labels.iter().find_map(|(label, severity)| Some((Some(*severity), text.strip_prefix(label)?.trim_start())));
    found.unwrap_or((None, text))
}

/// Splits at the first ":LINE:COLUMN".
fn split_position(text: &str) -> Option<(&str, usize, u32, &str)> {
    text.match_indices(':').find_map(|(at, _)| {
        let (line, rest) = text[at + 1..].split_once(':')?;
        let (column, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        Some((&text[..at], line.parse().ok()?, column.parse().ok()?, rest))
    })
}
