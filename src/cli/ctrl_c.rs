//! Ending the process on Ctrl-C.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use super::{INTERRUPTED, exit_now, screen};

static WAS_PRESSED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Ends the process on Ctrl-C, once `first` has returned.
pub fn end_after(first: impl Fn() + Send + 'static) -> anyhow::Result<()> {
    ctrlc::set_handler(move || {
        WAS_PRESSED.store(true, SeqCst);
        first();
        screen::end_progress();
        exit_now(INTERRUPTED);
    })?;
    // That handler runs on a thread of its own, which a failure can overtake. This one is part of the signal.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGINT, WAS_PRESSED.clone())?;
    Ok(())
}

/// Whether a failure may be Ctrl-C's doing: a driver's compiler answers the signal by deleting the files of the
/// build that is under way.
pub fn was_pressed() -> bool {
    WAS_PRESSED.load(SeqCst)
}
