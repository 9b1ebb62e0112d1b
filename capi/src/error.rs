//! Errors as C sees them, and the guard that keeps panics from reaching it.

use std::{
    ffi::c_char,
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use host::{Error, ErrorKind};

use crate::{
    diagnostics::{clhost_diagnostic, lend_diagnostics},
    lent::{self, Arena},
};

/// An error's kind: the script, a kernel or the driver failed.
pub const CLHOST_ERROR_FAILED: u32 = 1;
/// The call was wrong, or asked for something that the script or the machine does not have.
pub const CLHOST_ERROR_USAGE: u32 = 2;
/// The run was cancelled.
pub const CLHOST_ERROR_CANCELLED: u32 = 3;
/// The driver reported a fault, and its context may be unusable.
pub const CLHOST_ERROR_DEVICE_LOST: u32 = 4;
/// The script called os.exit.
pub const CLHOST_ERROR_EXIT: u32 = 5;
/// The script went past a limit, or asked for what a restricted host does not allow.
pub const CLHOST_ERROR_LIMIT: u32 = 6;
/// The worker of an isolated host crashed, or hung and was ended.
pub const CLHOST_ERROR_CRASHED: u32 = 7;

/// A failure.
#[repr(C)]
pub struct clhost_error {
    /// A CLHOST_ERROR_ constant.
    pub kind: u32,
    /// The OpenCL code, or 0; for CLHOST_ERROR_EXIT, the status.
    pub code: i32,
    /// One sentence.
    pub message: *const c_char,
    /// All of it, for a log window: source lines, notes and causes.
    pub report: *const c_char,
    /// Where an editor should go, or NULL: the file from the main script's folder,
    pub file: *const c_char,
    /// and its full path.
    pub path: *const c_char,
    /// From 1; 0 if unknown.
    pub line: u32,
    /// From 1, in bytes; 0 if unknown.
    pub column: u32,
    /// The inner error, or NULL. It is freed with this one.
    pub cause: *const clhost_error,
    /// If a build failed, here or in a cause: the compiler's errors, then its warnings, each followed by its notes.
    pub diagnostics: *const *const clhost_diagnostic,
    /// How many there are.
    pub diagnostic_count: usize,
}

/// Frees an error that a function gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_error_free(error: *mut clhost_error) {
    // SAFETY: the crate's contract.
    unsafe { lent::free(error) }
}

pub(crate) struct Failure {
    pub error: Error,
    is_misuse: bool,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, is_misuse: false }
    }
}

/// The caller's own mistake.
pub(crate) fn misuse(message: impl Into<String>) -> Failure {
    blame_caller(Error::new(message))
}

pub(crate) fn blame_caller(error: Error) -> Failure {
    Failure { error, is_misuse: true }
}

pub(crate) fn describe(arena: &mut Arena, error: &Error) -> clhost_error {
    let (origin, code) = (error.origin(), error.code().unwrap_or(0));
    let (kind, code) = match error.kind() {
        ErrorKind::Usage => (CLHOST_ERROR_USAGE, code),
        ErrorKind::Cancelled => (CLHOST_ERROR_CANCELLED, code),
        ErrorKind::DeviceLost => (CLHOST_ERROR_DEVICE_LOST, code),
        ErrorKind::Exit(status) => (CLHOST_ERROR_EXIT, status),
        ErrorKind::Limit => (CLHOST_ERROR_LIMIT, code),
        ErrorKind::Crashed => (CLHOST_ERROR_CRASHED, code),
        _ => (CLHOST_ERROR_FAILED, code),
    };
    let cause = error.cause().map(|cause| describe(arena, cause));
    clhost_error {
        kind,
        code,
        message: arena.text(error.message()),
        report: arena.text(&error.report(false)),
        file: arena.optional_text(origin.map(|origin| origin.file.as_str())),
        path: arena.optional_text(origin.and_then(|origin| origin.path.as_ref()?.to_str())),
        line: origin.map_or(0, |origin| origin.line),
        column: origin.and_then(|origin| origin.column).unwrap_or(0),
        cause: cause.map_or(ptr::null(), |cause| arena.keep(cause)),
        diagnostics: lend_diagnostics(arena, error.diagnostics()),
        diagnostic_count: error.diagnostics().len(),
    }
}

/// Runs the body of a function that C calls.
pub(crate) fn attempt<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(Error::new("clhost has hit a fault of its own").into()))
}

/// As [`attempt`], giving C's form of the result.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> *mut clhost_error {
    let Err(Failure { error, is_misuse }) = attempt(body) else { return ptr::null_mut() };
    let give = |error: &Error| {
        lent::give(|arena| {
            let described = describe(arena, error);
            clhost_error { kind: if is_misuse { CLHOST_ERROR_USAGE } else { described.kind }, ..described }
        })
    };
    // Drawing the source lines is the only part that could go wrong.
    attempt(|| Ok(give(&error))).unwrap_or_else(|_| give(&Error::new(error.message())))
}
