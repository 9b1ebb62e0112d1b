//! One string from a source and its includes, with the way back from each of its lines.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Facts, Preprocessor, Questions,
    lexer::{Line, logical_lines, tokenize},
};
use crate::{
    error::{Error, Location, Result, code},
    watch::{Files, normalize, stdlib},
};

const DEEPEST_INCLUDE: usize = 64;
// Headers that each include the next twice are small and shallow, and have no end. A fuzzer gets there sooner.
const LARGEST_SOURCE: usize = if cfg!(fuzzing) { 64 << 10 } else { 64 << 20 };
const MOST_INCLUDES: usize = if cfg!(fuzzing) { 500 } else { 100_000 };

/// The first of some paths that exists, with its text.
type Found = Option<(PathBuf, Arc<[u8]>)>;

/// What a script asks to have built.
pub struct BuildRequest {
    pub origin: Origin,
    pub text: String,
    /// Names and replacement texts.
    pub defines: Vec<(String, String)>,
    pub include: Vec<PathBuf>,
    pub options: String,
}

/// Where a piece of source came from.
#[derive(Clone)]
pub enum Origin {
    File(PathBuf),
    /// A string in a Lua file, and the call that passed it.
    Inline(Option<Location>),
    /// Lines that the host wrote.
    Generated(&'static str),
}

pub struct Flat {
    pub text: String,
    /// The include guards, which are no macros of the driver's.
    pub guards: Vec<String>,
    /// What the choice of an `#include MACRO` may have depended on.
    pub questions: Questions,
    pieces: Vec<(Origin, String)>,
    /// For each line of `text`, its piece and the line there, from 0.
    lines: Vec<(usize, usize)>,
}

impl BuildRequest {
    pub fn flatten(&self, files: &Files, facts: &Facts) -> Result<Flat> {
        self.flatten_from(files, facts, &|candidates| files.find_source(candidates))
    }

    /// With the includes coming from `find`.
    pub fn flatten_from(
        &self,
        files: &Files,
        facts: &Facts,
        find: &dyn Fn(&[PathBuf]) -> Result<Found>,
    ) -> Result<Flat> {
        let flat =
            Flat { text: String::new(), guards: vec![], questions: Questions::new(), pieces: vec![], lines: vec![] };
        let preprocessor = Preprocessor::new(&self.options, facts);
        let mut state = Flattener {
            request: self,
            files,
            find,
            found: HashMap::new(),
            includes: 0,
            bytes: self.text.len(),
            flat,
            preprocessor,
            open: vec![],
            branches: vec![],
            seen: HashMap::new(),
            first_paths: HashMap::new(),
            sizes: Vec::new(),
        };
        // As lines and not as `-D` flags, which every driver unquotes in its own way.
        let defines = self.defines.iter().map(|(name, value)| format!("#define {name} {}\n", value.replace('\n', " ")));
        state.add(Origin::Generated("(defines)"), &defines.collect::<String>())?;
        state.add(self.origin.clone(), &self.text)?;
        Ok(state.flat)
    }
}

struct Flattener<'a> {
    request: &'a BuildRequest,
    files: &'a Files,
    find: &'a dyn Fn(&[PathBuf]) -> Result<Found>,
    /// So that a file is read once, however often it is included.
    found: HashMap<Vec<PathBuf>, Found>,
    /// The includes followed so far, and the size of all that has been put in place.
    includes: usize,
    bytes: usize,
    flat: Flat,
    preprocessor: Preprocessor,
    /// The files being included, outermost first.
    open: Vec<PathBuf>,
    /// The conditional branches around this point, each named by the output line that opened it.
    /// An include guard that is sure to hold is not one.
    branches: Vec<Option<usize>>,
    /// Guarded files, with their guard and the branches in which they were last put in place.
    seen: HashMap<PathBuf, (String, Vec<usize>)>,
    /// For each path met so far, the one by which its file was first reached. `seen` goes by those.
    first_paths: HashMap<PathBuf, PathBuf>,
    /// The files met so far, with the lengths of their texts.
    sizes: Vec<(PathBuf, usize)>,
}

impl Flattener<'_> {
    fn emit(&mut self, text: &str, from: (usize, usize)) {
        self.flat.text.push_str(text);
        self.flat.text.push('\n');
        self.flat.lines.push(from);
    }

    fn conditions(&self) -> Vec<usize> {
        self.branches.iter().flatten().copied().collect()
    }

    /// One name for a file that links, or the letter case of its path, give several.
    fn first_path(&mut self, path: &Path, text: &str) -> PathBuf {
        let first = self.first_paths.entry(path.into()).or_insert_with(|| {
            let is_it = |other: &Path| same_file::is_same_file(other, path).unwrap_or(false);
            match self.sizes.iter().find(|(other, size)| *size == text.len() && is_it(other)) {
                Some((first, _)) => first.clone(),
                None => self.sizes.push_mut((path.into(), text.len())).0.clone(),
            }
        });
        first.clone()
    }

    fn add(&mut self, origin: Origin, text: &str) -> Result<()> {
        let path = if let Origin::File(path) = &origin { Some(self.first_path(path, text)) } else { None };
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', " ");
        let physical: Vec<&str> = text.lines().collect();
        let lines = logical_lines(&physical);
        let piece = self.flat.pieces.len();
        self.flat.pieces.push((origin.clone(), text.clone()));

        let once = path.is_some() && lines.iter().any(|line| line.directive() == Some(("pragma", "once")));
        let guard = match path.as_ref().and_then(|path| self.seen.get(path)) {
            Some((guard, _)) => Some(guard.clone()),
            None if once => Some(format!("CLHOST_ONCE_{piece}")),
            None => include_guard(&lines),
        };
        let mut guard_holds = false;
        if let (Some(path), Some(guard)) = (&path, &guard) {
            guard_holds = self.seen.contains_key(path) || !self.preprocessor.defines(guard);
            self.seen.insert(path.clone(), (guard.clone(), self.conditions()));
            self.preprocessor.claim(guard);
            self.flat.guards.push(guard.clone());
        }
        let wrapper = guard.filter(|_| once);
        if let Some(guard) = &wrapper {
            for name in ["ifndef", "define"] {
                self.emit(&format!("#{name} {guard}"), (piece, 0));
                self.follow(name, guard, &mut guard_holds);
            }
        }

        self.open.extend(path.clone());
        for line in &lines {
            let from = (piece, line.physical.start);
            match line.directive() {
                Some(("include", target)) => self.include(target, &origin, from)?,
                // The log's line numbers have to be those of the flat text on every driver.
                Some(("line", _) | ("pragma", "once")) => {}
                Some(("", shebang)) if from.1 == 0 && shebang.starts_with('!') => {}
                directive => {
                    for number in line.physical.clone() {
                        self.emit(physical[number], (piece, number));
                    }
                    if let Some((name, rest)) = directive {
                        self.follow(name, rest, &mut guard_holds);
                    }
                }
            }
        }
        self.open.pop_if(|_| path.is_some());

        let end = (piece, physical.len().saturating_sub(1));
        // A blank line, so that a last backslash cannot splice two files.
        self.emit("", end);
        if wrapper.is_some() {
            self.emit("#endif", end);
            self.follow("endif", "", &mut guard_holds);
        }
        Ok(())
    }

    fn follow(&mut self, name: &str, rest: &str, guard_holds: &mut bool) {
        self.preprocessor.directive(name, rest);
        if matches!(name, "elif" | "else" | "endif") {
            self.branches.pop();
        }
        if matches!(name, "if" | "ifdef" | "ifndef" | "elif" | "else") {
            self.branches.push((!std::mem::take(guard_holds)).then_some(self.flat.lines.len()));
        }
        if name == "undef" {
            self.seen.retain(|_, (guard, _)| guard != rest);
        }
    }

    /// Whatever cannot be included becomes an `#error`, which counts only if its branch is taken.
    fn include(&mut self, target: &str, within: &Origin, from: (usize, usize)) -> Result<()> {
        let too_much =
            |what: String| Err(Error::coded(code::BUILD_PROGRAM_FAILURE, format!("with {target} included, {what}")));
        self.includes += 1;
        if self.includes > MOST_INCLUDES {
            return too_much(format!("the source has over {MOST_INCLUDES} includes"));
        }
        let mut target = target.to_owned();
        if !target.starts_with(['"', '<']) {
            target = self.preprocessor.expand_text(&target);
            self.flat.questions.clone_from(&self.preprocessor.questions);
        }
        let name = target.strip_prefix(['"', '<']).and_then(|rest| rest.split(['"', '>']).next());
        let Some(name) = name.map(|name| name.replace('\\', "/")) else {
            self.emit("#error an include needs a file name in quotes or angle brackets", from);
            return Ok(());
        };
        let beside = match within {
            Origin::File(path) => path.parent(),
            Origin::Inline(call) => call.as_ref().and_then(|call| call.path.as_deref()?.parent()),
            Origin::Generated(_) => None,
        };
        let folders = beside.into_iter().chain(self.request.include.iter().map(PathBuf::as_path));
        let mut candidates: Vec<_> =
            folders.chain([self.files.root()]).map(|dir| normalize(&dir.join(&name))).collect();
        if name.starts_with("clhost/") {
            candidates = vec![normalize(&Path::new(stdlib::FOLDER).join(&name))];
        }
        candidates.dedup();
        if !self.found.contains_key(&candidates) {
            self.found.insert(candidates.clone(), (self.find)(&candidates)?);
        }
        let Some((path, text)) = self.found[&candidates].clone() else {
            let tried: Vec<_> = candidates.iter().map(|path| self.files.name(path)).collect();
            self.emit(&format!("#error cannot find the include {target} (tried {})", tried.join(", ")), from);
            return Ok(());
        };
        let text = String::from_utf8_lossy(&text);
        let first_path = self.first_path(&path, &text);
        let certainly_included =
            self.seen.get(&first_path).is_some_and(|(_, before)| self.conditions().starts_with(before));
        if certainly_included {
            return Ok(());
        }
        // A file may include itself once, as X-macro tables do.
        if self.open.iter().filter(|open| **open == first_path).count() > 1 {
            self.emit(&format!("#error {target} includes itself"), from);
            return Ok(());
        }
        if self.open.len() > DEEPEST_INCLUDE {
            self.emit(&format!("#error with {target}, includes nest over {DEEPEST_INCLUDE} deep"), from);
            return Ok(());
        }
        self.bytes += text.len();
        if self.bytes > LARGEST_SOURCE {
            return too_much(format!("the source is over {} MiB", LARGEST_SOURCE >> 20));
        }
        self.add(Origin::File(path), &text)
    }
}

/// The `X` of a file that is wholly inside `#ifndef X`, `#define X`.
fn include_guard(lines: &[Line]) -> Option<String> {
    let lines: Vec<_> = lines.iter().filter(|line| !line.text.trim().is_empty()).map(Line::directive).collect();
    let [Some((opener, test)), Some(("define", defined)), inner @ .., Some(("endif", _))] = &lines[..] else {
        return None;
    };
    let guard = tokenize(defined).first()?.text.to_string();
    let test = test.replace([' ', '(', ')'], "");
    let mut depth = 0;
    let closes_last = inner.iter().flatten().all(|(name, _)| {
        depth += i32::from(name.starts_with("if")) - i32::from(*name == "endif");
        depth > 0 || (depth == 0 && !name.starts_with("el"))
    });
    (closes_last && ((*opener == "ifndef" && test == guard) || test == format!("!defined{guard}"))).then_some(guard)
}

impl Flat {
    /// Puts lines of the host's own before all others.
    pub fn prepend(&mut self, name: &'static str, text: &str) {
        let piece = self.pieces.len();
        self.pieces.push((Origin::Generated(name), text.into()));
        self.lines.splice(..0, (0..text.lines().count()).map(|line| (piece, line)));
        self.text.insert_str(0, text);
    }

    /// The user's own place for a line and column of the flat text.
    pub fn locate(&self, files: &Files, line: usize, column: Option<u32>) -> Option<Location> {
        let &(piece, number) = self.lines.get(line.checked_sub(1)?).or(self.lines.last())?;
        let (origin, source) = &self.pieces[piece];
        let text = source.lines().nth(number).unwrap_or_default();
        let named = |file: String, path: Option<&Path>, line: u32| Location {
            file,
            path: path.map(Into::into),
            line,
            column,
            text: Some(text.into()),
        };
        Some(match origin {
            Origin::File(path) => named(files.name(path), Some(path), number as u32 + 1),
            Origin::Generated(name) => named((*name).into(), None, number as u32 + 1),
            Origin::Inline(None) => named("(inline source)".into(), None, number as u32 + 1),
            Origin::Inline(Some(call)) => find_in_lua(files, call, source, number, column)
                .unwrap_or_else(|| named(call.file.clone(), call.path.as_deref(), call.line)),
        })
    }
}

/// Finds a line of an inline source in the Lua file that holds it. The source may have been formatted
/// or joined, so this looks for the offset at which most of its lines appear, nearest the call.
fn find_in_lua(files: &Files, call: &Location, source: &str, number: usize, column: Option<u32>) -> Option<Location> {
    let path = call.path.as_deref()?;
    let lua = files.text(path)?;
    let lua = String::from_utf8_lossy(&lua);
    let (lua, source): (Vec<_>, Vec<_>) = (lua.lines().collect(), source.lines().collect());
    let wanted = *source.get(number)?;
    let appears =
        |at: usize, line: &str| !line.trim().is_empty() && lua.get(at).is_some_and(|l| l.contains(line.trim()));
    let score = |at: usize| {
        let near = number.saturating_sub(at.min(20))..source.len().min(number + 20);
        near.filter(|&i| appears(at + i - number, source[i])).count()
    };
    let rank = |&at: &usize| (appears(at, wanted), score(at), std::cmp::Reverse(at.abs_diff(call.line as usize)));
    let at = (0..lua.len()).max_by_key(rank).filter(|&at| appears(at, wanted) || score(at) >= 2)?;
    let mut location = files.locate(path, at as u32 + 1);
    let indent = (wanted.len() - wanted.trim_start().len()) as u32;
    let shift = lua[at].find(wanted.trim());
    location.column =
        column.zip(shift).map(|(column, shift)| column.saturating_sub(indent).saturating_add(shift as u32));
    Some(location)
}
