//! The OpenCL C compiler's errors and warnings, one by one.

use std::ffi::c_char;

use host::{Diagnostic, Severity};

use crate::lent::Arena;

/// A diagnostic's severity: the program does not build.
pub const CLHOST_SEVERITY_ERROR: u32 = 1;
/// It builds, but is suspect.
pub const CLHOST_SEVERITY_WARNING: u32 = 2;
/// More about the error or warning before this one.
pub const CLHOST_SEVERITY_NOTE: u32 = 3;

/// One complaint of the OpenCL C compiler.
#[repr(C)]
pub struct clhost_diagnostic {
    /// In the compiler's words.
    pub message: *const c_char,
    /// The file from the main script's folder, or NULL if the place is not in your source,
    pub file: *const c_char,
    /// and its full path, or NULL.
    pub path: *const c_char,
    /// From 1; 0 if unknown.
    pub line: u32,
    /// From 1, in bytes; 0 if unknown.
    pub column: u32,
    /// A CLHOST_SEVERITY_ constant.
    pub severity: u32,
}

pub(crate) fn lend_diagnostics(arena: &mut Arena, diagnostics: &[Diagnostic]) -> *const *const clhost_diagnostic {
    arena.list(diagnostics, |arena, diagnostic| {
        let place = diagnostic.location.as_ref();
        let lent = clhost_diagnostic {
            message: arena.text(&diagnostic.message),
            file: arena.optional_text(place.map(|place| place.file.as_str())),
            path: arena.optional_text(place.and_then(|place| place.path.as_ref()?.to_str())),
            line: place.map_or(0, |place| place.line),
            column: place.and_then(|place| place.column).unwrap_or(0),
            severity: match diagnostic.severity {
                Severity::Error => CLHOST_SEVERITY_ERROR,
                Severity::Warning => CLHOST_SEVERITY_WARNING,
                _ => CLHOST_SEVERITY_NOTE,
            },
        };
        arena.keep(lent)
    })
}
