//! The command that bakes what the page shows.

use std::collections::BTreeMap;

use clhost::snapshot::Recipe;
use serde::Serialize;

/// A quoted command in two parts. The page puts `--frames` between them, since it knows which frame it shows.
#[derive(Serialize)]
pub struct CommandLine {
    start: String,
    /// The count that this run was given, if any.
    frames: Option<u64>,
    /// Empty unless the script has arguments.
    end: String,
}

pub fn write(recipe: &Recipe, settings: &BTreeMap<&String, &String>, device: Option<&str>) -> CommandLine {
    let mut start = vec!["clhost".into(), recipe.script.display().to_string()];
    for (name, text) in settings {
        start.extend(["--set".into(), format!("{name}={text}")]);
    }
    for (name, path) in &recipe.inputs {
        start.extend(["--input".into(), format!("{name}={}", path.display())]);
    }
    for (name, options) in &recipe.input_options {
        start.extend(options.iter().flat_map(|(option, text)| ["--input".into(), format!("{name}.{option}={text}")]));
    }
    if let Some(device) = device {
        start.extend(["--device".into(), device.into()]);
    }
    let mut end = Vec::new();
    if !recipe.args.is_empty() {
        // An `--out` that the user appended would go to the script, and nothing would be written.
        end.extend(["--out", "out", "--"].map(String::from));
        end.extend_from_slice(&recipe.args);
    }
    CommandLine { start: join(&start), frames: recipe.frames, end: join(&end) }
}

fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// For the usual shells of this system.
fn quote(word: &str) -> String {
    let is_plain =
        |c: char| c.is_alphanumeric() || "_-+=./:".contains(c) || c == if cfg!(windows) { '\\' } else { ',' };
    match word {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.into(),
        _ if cfg!(windows) => format!("\"{}\"", word.replace('"', "\"\"")),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
