//! `--each` and `--shard`: which runs there are to be, and where each writes.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::{Path, PathBuf},
};

use clhost::{Command, Host, Output, Param, ParamKind, Setting, Value, snapshot::Recipe};

use super::{Status, args::Run};

const MOST_RUNS: usize = 100_000;

/// One value of one name.
#[derive(Clone)]
struct Choice {
    name: String,
    /// As it was typed, or the file.
    text: String,
    /// What it comes to, for a param.
    value: Option<Value>,
    /// What stands for it in `--out`.
    label: String,
}

pub struct Variant {
    choices: Vec<Choice>,
    pub out: Option<PathBuf>,
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices: Vec<_> = self.choices.iter().map(|choice| format!("{}={}", choice.name, choice.text)).collect();
        f.write_str(&choices.join(" "))
    }
}

impl Variant {
    /// Sets its params and inputs, and notes the inputs in `inputs`.
    pub fn give(&self, host: &Host, recipe: &Recipe, inputs: &mut BTreeMap<String, PathBuf>) {
        for Choice { name, text, value, .. } in &self.choices {
            if value.is_some() {
                host.send(Command::SetParam(name.clone(), Setting::Typed(text.clone())));
            } else {
                host.set_input(name, recipe.input(name, text.as_ref()));
                inputs.insert(name.clone(), text.into());
            }
        }
    }

    pub fn params(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.choices.iter().filter_map(|choice| Some((choice.name.as_str(), choice.value.as_ref()?)))
    }
}

/// This shard's runs, with the last name changing fastest. It runs as much of the script as declares the names.
pub fn plan(run: &Run, recipe: &Recipe, host: &mut Host) -> anyhow::Result<Vec<Variant>> {
    let mut names = Vec::<&str>::new();
    for (name, _) in &run.each {
        if run.given.set.iter().chain(&run.given.input).any(|(other, _)| other == name) {
            return Err(Status::usage(format!(
                "'{name}' is given to --each, and so cannot be given to --set or --input"
            )));
        }
        names.extend((!names.contains(&name.as_str())).then_some(name.as_str()));
    }
    let (described, schema) = (host.describe_until(&names), host.schema().unwrap_or_default());
    let mut all = vec![Vec::new()];
    for name in names {
        let param = schema.params.iter().find(|param| param.name == name);
        if param.is_none() && schema.inputs.iter().all(|input| input.name != name) {
            described?;
            let known =
                schema.params.iter().map(|it| it.name.as_str()).chain(schema.inputs.iter().map(|it| it.name.as_str()));
            let known = Some(known.collect::<Vec<_>>().join(", ")).filter(|known| !known.is_empty());
            let hint = known.map(|known| format!("; it has {known}")).unwrap_or_default();
            return Err(Status::usage(format!("--each: the script has no param or input '{name}'{hint}")));
        }
        let mut choices = Vec::new();
        for (_, typed) in run.each.iter().filter(|(other, _)| other == name) {
            let found =
                choices_in(name, typed, param).map_err(|why| Status::usage(format!("--each {name}={typed}: {why}")));
            choices.extend(found?);
        }
        if all.len().saturating_mul(choices.len()) > MOST_RUNS {
            return Err(Status::usage(format!("--each may make up to {MOST_RUNS} runs")));
        }
        let with_each = |so_far: &Vec<Choice>| {
            choices.iter().map(|next| [&so_far[..], std::slice::from_ref(next)].concat()).collect::<Vec<_>>()
        };
        all = all.iter().flat_map(with_each).collect();
    }
    if let Some(name) = recipe.input_options.keys().find(|name| schema.params.iter().any(|param| param.name == **name))
    {
        return Err(Status::usage(format!("'{name}' is a param, and only an input has options")));
    }
    let variant = |choices: Vec<Choice>| Variant { out: run.out.as_deref().map(|out| fill_in(out, &choices)), choices };
    let mut all: Vec<_> = all.into_iter().map(variant).collect();
    refuse_shared_folders(&all)?;
    let (share, shares) = run.shard.unwrap_or((1, 1));
    // Neighbours have the most stages in common, so a share is a run of them.
    let [start, end] =
        [share - 1, share].map(|share| (share as u128 * all.len() as u128).div_ceil(shares as u128) as usize);
    Ok(all.drain(start..end).collect())
}

/// The values in what was typed for a param, or with none for an input.
fn choices_in(name: &str, typed: &str, param: Option<&Param>) -> Result<Vec<Choice>, String> {
    let is_file = param.is_none_or(|param| param.kind == ParamKind::Path && param.choices.is_empty());
    let is_one = match param.map(|param| param.kind) {
        Some(ParamKind::Vector | ParamKind::Color) => true,
        _ => is_file && Path::new(typed).exists(),
    };
    let mut texts = Vec::new();
    for item in if is_one { vec![typed] } else { typed.split(',').map(str::trim).collect() } {
        match param.map(|param| param.kind) {
            _ if is_file => texts.extend(files(item)?),
            Some(ParamKind::Integer | ParamKind::Float) if item.contains("..") => texts.extend(steps(item)?),
            _ => texts.push(item.into()),
        }
    }
    let choice = |text: String| {
        let value = param.map(|param| param.accept(&Setting::Typed(text.clone()))).transpose();
        let is_path = param.is_none_or(|param| param.kind == ParamKind::Path);
        let label =
            if is_path { Path::new(&text).file_stem().unwrap_or_default().display().to_string() } else { text.clone() };
        Ok(Choice { name: name.into(), value: value.map_err(|error| error.to_string())?, label, text })
    };
    texts.into_iter().map(choice).collect()
}

/// A file, or the sorted files that a pattern matches: in any letter case, and without hidden ones.
fn files(pattern: &str) -> Result<Vec<String>, String> {
    // One that is missing fails its own run.
    if Path::new(pattern).exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![pattern.into()]);
    }
    let options = glob::MatchOptions {
        case_sensitive: false,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    let matches = glob::glob_with(pattern, options).map_err(|error| format!("it is not a pattern: {}", error.msg))?;
    let mut files: Vec<_> =
        matches.flatten().filter(|path| path.is_file()).map(|path| path.display().to_string()).collect();
    files.sort();
    if files.is_empty() { Err(format!("no file matches {pattern}")) } else { Ok(files) }
}

/// `1..8`, `8..1`, `001..100` or `0..1..0.25`. Both ends are included.
fn steps(range: &str) -> Result<Vec<String>, String> {
    let wrong = || "a range is FIRST..LAST, or FIRST..LAST..STEP".to_owned();
    let parts: Vec<_> = range.split("..").map(str::trim).collect();
    // In whole units of the last decimal place that any part has, so that no step drifts.
    let places =
        parts.iter().map(|part| part.split_once('.').map_or(0, |(_, fraction)| fraction.len())).max().unwrap_or(0);
    let scaled = |part: &&str| {
        let (whole, fraction) = part.split_once('.').unwrap_or((part, ""));
        format!("{whole}{fraction:0<places$}").parse::<i64>().ok().filter(|_| !part.is_empty()).map(i128::from)
    };
    let (first, last, step) = match parts.iter().map(scaled).collect::<Option<Vec<_>>>().ok_or_else(wrong)?[..] {
        [first, last] if places == 0 => (first, last, 1),
        [_, _] => return Err("a range of fractions needs its step, as in 0..1..0.25".into()),
        [first, last, step] if step != 0 => (first, last, step.abs()),
        _ => return Err(wrong()),
    };
    let (count, step) = ((last - first).abs() / step + 1, if last < first { -step } else { step });
    if count > MOST_RUNS as i128 {
        return Err(format!("that is {count} runs, and there may be up to {MOST_RUNS}"));
    }
    let digits = if places == 0 && parts[0].starts_with('0') { parts[0].len() } else { places + 1 };
    let spell = |number: i128| {
        let text = format!("{:0digits$}", number.abs());
        let (whole, fraction) = text.split_at(text.len() - places);
        format!("{}{whole}{}{fraction}", if number < 0 { "-" } else { "" }, if places > 0 { "." } else { "" })
    };
    Ok((0..count).map(|index| spell(first + index * step)).collect())
}

/// Puts each choice in the place of its `{name}`. A value cannot lead out of the folder that it is in.
fn fill_in(template: &Path, choices: &[Choice]) -> PathBuf {
    let (text, mut filled) = (template.to_string_lossy(), String::new());
    for (index, piece) in text.split('{').enumerate() {
        let fill = |choice: &Choice| {
            let rest = piece.strip_prefix(&choice.name)?.strip_prefix('}')?;
            Some(Output::file_stem(&choice.label) + rest)
        };
        filled += &if index == 0 {
            piece.into()
        } else {
            choices.iter().find_map(fill).unwrap_or_else(|| format!("{{{piece}"))
        };
    }
    filled.into()
}

/// Among all the shards' runs, so that no two machines overwrite each other either.
fn refuse_shared_folders(all: &[Variant]) -> anyhow::Result<()> {
    let mut seen = HashMap::new();
    for variant in all {
        let Some(folder) = &variant.out else { return Ok(()) };
        let ignores_case = cfg!(any(windows, target_os = "macos"));
        let key = if ignores_case { folder.to_string_lossy().to_lowercase().into() } else { folder.clone() };
        if let Some(other) = seen.insert(key, variant) {
            let differs = variant.choices.iter().zip(&other.choices).find(|(own, other)| own.label != other.label);
            let advice = differs.map(|(choice, _)| format!("; put {{{}}} in --out", choice.name)).unwrap_or_default();
            return Err(Status::usage(format!(
                "the runs {other} and {variant} would both write to {}{advice}",
                folder.display()
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_include_both_ends_and_keep_their_spelling() {
        for (range, expected) in [
            ("1..3", "1 2 3"),
            ("1..-1", "1 0 -1"),
            ("08..11", "08 09 10 11"),
            ("0..10..5", "0 5 10"),
            ("-0.2..0.15..0.1", "-0.20 -0.10 0.00 0.10"),
            ("1..0..0.5", "1.0 0.5 0.0"),
        ] {
            assert_eq!(steps(range).unwrap().join(" "), expected);
        }
        for range in ["1..", "..2", "a..b", "0.5..2", "1..2..0", "1..2..3..4", "1..1000000", "1e3..2e3"] {
            assert!(steps(range).is_err(), "{range}");
        }
    }
}
