//! The command that bakes what the page shows.

use std::collections::BTreeMap;

use clhost::snapshot::Recipe;

pub fn write(recipe: &Recipe, settings: &BTreeMap<&String, &String>, device: Option<&str>) -> String {
    let mut words = vec!["clhost".into(), recipe.script.display().to_string()];
    let mut option = |flag: &str, value: String| words.extend([flag.into(), value]);
    settings.iter().for_each(|(name, text)| option("--set", format!("{name}={text}")));
    recipe.inputs.iter().for_each(|(name, path)| option("--input", format!("{name}={}", path.display())));
    recipe.frames.iter().for_each(|frames| option("--frames", frames.to_string()));
    device.into_iter().for_each(|device| option("--device", device.into()));
    if !recipe.args.is_empty() {
        words.push("--".into());
        words.extend_from_slice(&recipe.args);
    }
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
