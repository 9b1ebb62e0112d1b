//! The one error type of the host, the scripts and the wire between processes.

pub(crate) mod code;
mod report;

use std::{error::Error as StdError, fmt, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

pub(crate) use report::render_diagnostics;

/// A script that wraps its last error at every retry must not make a chain that is too long to print or drop.
const MOST_CAUSES: usize = 32;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with its OpenCL code, its place in the user's source and its cause, each optional.
///
/// ```
/// use clhost::Error;
/// let error = Error::new("the bake failed").with_code(-5).with_cause(std::io::Error::other("disk full"));
/// assert_eq!(error.name(), Some("CL_OUT_OF_RESOURCES"));
/// assert_eq!(error.cause().unwrap().message(), "disk full");
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Details {
    message: String,
    kind: ErrorKind,
    code: Option<i32>,
    location: Option<Location>,
    callers: Vec<Location>,
    notes: Vec<String>,
    log: Option<String>,
    diagnostics: Vec<Diagnostic>,
    cause: Option<Error>,
    /// Whether it says all that there is to say, so that work which fails behind it raises it as it is.
    #[serde(default)]
    stands_alone: bool,
    /// The value that this error was converted from, so that `source` can be downcast.
    #[serde(skip)]
    original: Option<Arc<dyn StdError + Send + Sync>>,
}

/// Whose doing an [`Error`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The script, a kernel or the driver failed.
    #[default]
    Failed,
    /// The client asked for something that the script or the machine does not have.
    Usage,
    /// The run was cancelled, or gave way to a newer one.
    Cancelled,
    /// The driver reported a fault while work ran; its context may be unusable.
    DeviceLost,
    /// The script called `os.exit` with this status.
    Exit(i32),
    /// The script went past a limit on time or memory, or asked for what a restricted host does not allow.
    Limit,
    /// The process of an [isolated](crate::HostBuilder::isolated) script crashed, or hung and was ended.
    Crashed,
}

/// A place in a Lua or OpenCL C file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The file's name, relative to the main script's folder if it lies in it.
    pub file: String,
    /// The full path, for source that came from disk.
    #[serde(default, with = "crate::any_path")]
    pub path: Option<PathBuf>,
    /// The line, from 1.
    pub line: u32,
    /// The byte in the line, from 1.
    pub column: Option<u32>,
    /// The line as it read when it ran.
    pub text: Option<String>,
}

/// One complaint of the OpenCL C compiler, mapped back to the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How grave it is.
    pub severity: Severity,
    /// In the compiler's words.
    pub message: String,
    /// Its place, unless that is in the driver's own headers.
    pub location: Option<Location>,
}

/// How grave a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Severity {
    /// The program does not build.
    Error,
    /// It builds, but is suspect.
    Warning,
    /// More about the error or warning before this one.
    Note,
}

impl Error {
    /// An error with a message. [`Error::default`] has none.
    pub fn new(message: impl Into<String>) -> Self {
        Self::default().with_message(message)
    }

    /// An error with an OpenCL code.
    pub fn from_code(code: i32) -> Self {
        Self::default().with_code(code)
    }

    /// An error that only wraps another.
    pub fn from_cause(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::default().with_cause(cause)
    }

    /// Sets the message.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    /// Sets the OpenCL code.
    #[must_use]
    pub fn with_code(mut self, code: i32) -> Self {
        self.0.code = Some(code);
        self
    }

    /// Sets the cause, which [`source`](StdError::source) gives back.
    #[must_use]
    pub fn with_cause(mut self, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let cause = match cause.into().downcast::<Self>() {
            Ok(ours) => *ours,
            Err(other) => {
                let mut copy = Self::copy_of(&*other);
                copy.0.original = Some(other.into());
                copy
            }
        };
        if self.0.kind == ErrorKind::Failed {
            self.0.kind = cause.0.kind;
        }
        self.0.cause = Some(cause);
        self.shorten(MOST_CAUSES);
        self
    }

    /// Leaves out all causes past the first `kept`, but for the innermost.
    fn shorten(&mut self, kept: usize) {
        match (&mut self.0.cause, kept) {
            (Some(cause), 1..) => cause.shorten(kept - 1),
            (causes, _) => {
                while let Some(inner) = causes.as_mut().and_then(|cause| cause.0.cause.take()) {
                    *causes = Some(inner);
                }
            }
        }
    }

    /// Copies any error chain, keeping the codes and places of the links that are ours.
    pub(crate) fn copy_of(error: &(dyn StdError + 'static)) -> Self {
        if let Some(ours) = error.downcast_ref::<Self>() {
            return ours.clone();
        }
        let mut copy = Self::new(error.to_string());
        copy.0.cause = error.source().map(Self::copy_of);
        copy
    }

    /// What went wrong. Without a message of its own: the code's name, else the cause's message.
    pub fn message(&self) -> &str {
        if !self.0.message.is_empty() {
            return &self.0.message;
        }
        self.name().or_else(|| self.cause().map(Self::message)).unwrap_or("unknown error")
    }

    /// Whose doing this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The OpenCL code. A mistake caught before the driver has the code that the driver would give.
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// The code's name, such as `CL_INVALID_WORK_GROUP_SIZE`.
    pub fn name(&self) -> Option<&'static str> {
        self.0.code.and_then(code::name)
    }

    /// The inner error.
    pub fn cause(&self) -> Option<&Self> {
        self.0.cause.as_ref()
    }

    /// Where in the user's source it was raised.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// Where an editor should go: the compiler's first error, else the place of the innermost cause that has one.
    pub fn origin(&self) -> Option<&Location> {
        let mut errors = self.0.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let compiled = errors.find_map(|diagnostic| diagnostic.location.as_ref());
        compiled.or_else(|| self.cause()?.origin()).or(self.location())
    }

    /// All that the OpenCL C compiler said of the failed build that is this error or its cause: the errors, then the
    /// warnings, each followed by its notes.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self.cause() {
            Some(cause) if self.0.diagnostics.is_empty() => cause.diagnostics(),
            _ => &self.0.diagnostics,
        }
    }

    /// The compiler's log of a failed build, with the user's own files and lines.
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }

    pub(crate) fn coded(code: i32, message: impl Into<String>) -> Self {
        Self::new(message).with_code(code)
    }

    /// A bad value, which a driver would refuse with `CL_INVALID_VALUE`.
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::coded(code::INVALID_VALUE, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Limit)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new("cancelled").with_kind(ErrorKind::Cancelled)
    }

    /// "`what` has no `noun` 'name'", with the nearest of `known` or else the whole list.
    pub(crate) fn unknown<S: AsRef<str>>(
        what: &str,
        noun: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let hint = match nearest(name, &known) {
            Some(near) => format!("; did you mean '{near}'?"),
            None if known.is_empty() || known.len() > 20 => String::new(),
            None => format!("; it has {}", known.join(", ")),
        };
        Self::invalid(format!("{what} has no {noun} '{name}'{hint}"))
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn standing_alone(mut self) -> Self {
        self.0.stands_alone = true;
        self
    }

    pub(crate) fn stands_alone(&self) -> bool {
        self.0.stands_alone
    }

    /// Adds a line of explanation or advice.
    pub(crate) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Puts "`context`: " before the message.
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.message());
        self
    }

    /// Sets the place from a call stack, innermost first, unless the error has one.
    pub(crate) fn at(mut self, stack: impl IntoIterator<Item = Location>) -> Self {
        if self.0.location.is_none() {
            let mut stack = stack.into_iter();
            self.0.location = stack.next();
            self.0.callers = stack.collect();
        }
        self
    }

    pub(crate) fn with_build_log(mut self, log: String, diagnostics: Vec<Diagnostic>) -> Self {
        self.0.log = Some(log);
        self.0.diagnostics = diagnostics;
        self
    }

    /// An error for a panic's payload.
    pub(crate) fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(|s| &**s));
        Self::new(format!("panicked: {}", text.unwrap_or("no message")))
    }
}

/// The closest of `known` to a misspelt name, if any is close.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let score = |other: &str| {
        let other = other.to_lowercase();
        let related = name.len().min(other.len()) >= 3 && (other.contains(&name) || name.contains(&other));
        let distance = strsim::damerau_levenshtein(&name, &other);
        let close = distance <= name.len().div_ceil(3) && distance < name.len().max(other.len());
        (close || related).then_some(distance)
    };
    known.iter().filter_map(|&other| Some((score(other)?, other))).min_by_key(|pair| pair.0).map(|pair| pair.1)
}

/// "1 element", "2 elements".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A size for people: "512 bytes", "1.5 MiB".
pub(crate) fn sized(bytes: usize) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| bytes as u64 >> shift > 0) {
        Some((unit, shift)) => format!("{} {unit}", (bytes as f64 / (1u64 << shift) as f64 * 10.0).round() / 10.0),
        None => counted(bytes, "byte"),
    }
}

/// The message alone; `{:#}` adds the place, the notes and the causes, without source text.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            return f.write_str(self.message());
        }
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        f.write_str(self.message())?;
        for note in &self.0.notes {
            write!(f, "\n  {note}")?;
        }
        self.cause().map_or(Ok(()), |cause| write!(f, "\ncaused by: {cause:#}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let cause = self.cause()?;
        Some(match &cause.0.original {
            Some(original) => &**original,
            None => cause,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
