//! What a host tells its tool.

use std::ffi::{c_char, c_int, c_void};

use host::Notice;

use crate::{
    diagnostics::{clhost_diagnostic, lend_diagnostics},
    error::{clhost_error, describe},
    lent::Arena,
};

/// A notice's kind: the script printed `text`, newline included.
pub const CLHOST_NOTICE_PRINTED: u32 = 1;
/// `text` is for the user to read, such as a compiler's warnings.
pub const CLHOST_NOTICE_WARNING: u32 = 2;
/// The device has `done` out of `total`. `text` is the label, or empty.
pub const CLHOST_NOTICE_PROGRESS: u32 = 3;
/// A new version of the script has begun its trial.
pub const CLHOST_NOTICE_LOADING: u32 = 4;
/// It has passed, in `seconds`, and the schema may have changed. `names` are the files, params or inputs that changed.
pub const CLHOST_NOTICE_LOADED: u32 = 5;
/// A version failed its trial, or a command was refused, with `error`. What ran before runs on.
pub const CLHOST_NOTICE_FAILED: u32 = 6;
/// The running version failed with `error`, and its frames wait for the next change.
pub const CLHOST_NOTICE_HALTED: u32 = 7;
/// The outputs in `names` have new versions.
pub const CLHOST_NOTICE_PUBLISHED: u32 = 8;
/// The frames have paused or stopped.
pub const CLHOST_NOTICE_PAUSED: u32 = 9;
/// They have resumed.
pub const CLHOST_NOTICE_RESUMED: u32 = 10;
/// The action named in `text` is over. If it has not `succeeded`, another notice says why.
pub const CLHOST_NOTICE_ACTED: u32 = 11;
/// A ticking host has done as CLHOST_CANCEL asked.
pub const CLHOST_NOTICE_CANCELLED: u32 = 12;
/// The script is waiting, and the device has finished nothing for `seconds`.
pub const CLHOST_NOTICE_STALLED: u32 = 13;
/// The worker has crashed, or hung and been ended. `error` says what comes next.
pub const CLHOST_NOTICE_CRASHED: u32 = 14;
/// The worker has written the line in `text` to its stderr, as drivers do.
pub const CLHOST_NOTICE_LOGGED: u32 = 15;
/// A program built, with the warnings in `diagnostics`. Each version that asks for the program gets them once.
pub const CLHOST_NOTICE_DIAGNOSTICS: u32 = 20;

/// Something that has happened. Its kind says which members matter.
#[repr(C)]
pub struct clhost_notice {
    /// A CLHOST_NOTICE_ constant.
    pub kind: u32,
    /// Never NULL. For a failure, the error's report.
    pub text: *const c_char,
    /// NULL unless something failed. Do not free it.
    pub error: *const clhost_error,
    /// Files or outputs.
    pub names: *const *const c_char,
    /// How many there are.
    pub name_count: usize,
    /// Progress so far.
    pub done: f64,
    /// Progress at the end.
    pub total: f64,
    /// How long a trial took, or a stall has lasted.
    pub seconds: f64,
    /// A compiler's warnings. Those of a build that failed are in `error`.
    pub diagnostics: *const *const clhost_diagnostic,
    /// How many there are.
    pub diagnostic_count: usize,
    /// Whether an action ran to its end.
    pub succeeded: c_int,
}

/// Hears one notice. During a tick it may call anything but clhost_free.
pub type clhost_notice_fn = Option<unsafe extern "C" fn(notice: *const clhost_notice, user_data: *mut c_void)>;

/// # Safety
/// The listener is sound to call with `user_data`.
pub(crate) unsafe fn tell(notice: &Notice, listener: clhost_notice_fn, user_data: *mut c_void) {
    let Some(listener) = listener else { return };
    let mut arena = Arena::default();
    // SAFETY: it is numbers and pointers.
    let of = |kind| clhost_notice { kind, text: c"".as_ptr(), ..unsafe { std::mem::zeroed() } };
    let named = |arena: &mut Arena, kind, names: &[String]| clhost_notice {
        names: arena.list(names, |arena, name| arena.text(name)),
        name_count: names.len(),
        ..of(kind)
    };
    let failed = |arena: &mut Arena, kind, error| {
        let error = describe(arena, error);
        clhost_notice { text: error.report, error: arena.keep(error), ..of(kind) }
    };
    let told = match notice {
        Notice::Printed(text) => clhost_notice { text: arena.text(text), ..of(CLHOST_NOTICE_PRINTED) },
        Notice::Warning(text) => clhost_notice { text: arena.text(text), ..of(CLHOST_NOTICE_WARNING) },
        &Notice::Progress { done, total, ref label, .. } => {
            let text = arena.text(label.as_deref().unwrap_or_default());
            clhost_notice { done, total, text, ..of(CLHOST_NOTICE_PROGRESS) }
        }
        Notice::Loading { .. } => of(CLHOST_NOTICE_LOADING),
        Notice::Loaded { cause, seconds, .. } => {
            clhost_notice { seconds: *seconds, ..named(&mut arena, CLHOST_NOTICE_LOADED, cause) }
        }
        Notice::Failed { error, halted: false, .. } => failed(&mut arena, CLHOST_NOTICE_FAILED, error),
        Notice::Failed { error, halted: true, .. } => failed(&mut arena, CLHOST_NOTICE_HALTED, error),
        Notice::Published(names) => named(&mut arena, CLHOST_NOTICE_PUBLISHED, names),
        Notice::Paused(_) => of(CLHOST_NOTICE_PAUSED),
        Notice::Resumed => of(CLHOST_NOTICE_RESUMED),
        Notice::Acted { name, succeeded, .. } => {
            clhost_notice { text: arena.text(name), succeeded: (*succeeded).into(), ..of(CLHOST_NOTICE_ACTED) }
        }
        Notice::Cancelled => of(CLHOST_NOTICE_CANCELLED),
        &Notice::Stalled(seconds) => clhost_notice { seconds, ..of(CLHOST_NOTICE_STALLED) },
        Notice::Crashed { error, .. } => failed(&mut arena, CLHOST_NOTICE_CRASHED, error),
        Notice::Logged(line) => clhost_notice { text: arena.text(line), ..of(CLHOST_NOTICE_LOGGED) },
        Notice::Diagnostics(all) => clhost_notice {
            diagnostics: lend_diagnostics(&mut arena, all),
            diagnostic_count: all.len(),
            ..of(CLHOST_NOTICE_DIAGNOSTICS)
        },
        _ => return,
    };
    // SAFETY: the caller's promise, and the arena outlives the call.
    unsafe { listener(&raw const told, user_data) }
}
