//! What the user sees.

use std::{
    io::Write,
    sync::Mutex,
    time::{Duration, Instant},
};

use clhost::Error;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Work that is over sooner than this gets no progress bar.
const LONG: Duration = Duration::from_millis(250);
const STEPS: f64 = 1000.0;
const BROKEN_PIPE: u8 = 141;

/// The bar, and when its work began. There is one terminal, so there is one of these.
static PROGRESS: Mutex<Option<(ProgressBar, Instant)>> = Mutex::new(None);

fn around_bar(write: impl FnOnce()) {
    match PROGRESS.lock().as_deref() {
        Ok(Some((bar, _))) => bar.suspend(write),
        _ => write(),
    }
}

/// A line from the host. Colours are dropped where stderr is not a terminal.
pub fn say(text: &str) {
    let text = super::panics::without_repeats(text);
    around_bar(|| drop(anstream::stderr().write_all(format!("{text}\n").as_bytes())));
}

/// A line from a worker's stderr, if it is worth showing.
pub fn pass_on(line: &str) -> Option<&str> {
    // The compiler counts its complaints aloud.
    if line.is_empty() || line.ends_with(" generated.") {
        return None;
    }
    super::panics::remember(line);
    Some(line)
}

pub fn error(error: &Error) {
    end_progress();
    say(&error.report(true));
}

/// Text for stdout. When its reader has gone, so does this process, as a C program would; a full disk fails it.
pub fn print(text: &str) {
    try_print(text).unwrap_or_else(|status| super::exit_now(status));
}

/// As `print`, but gives the status to exit with.
pub fn try_print(text: &str) -> Result<(), u8> {
    let mut written = Ok(());
    around_bar(|| {
        let mut out = std::io::stdout().lock();
        written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    });
    written.map_err(|error| {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            return BROKEN_PIPE;
        }
        say(&format!("error: cannot print to stdout: {error}"));
        super::FAILED
    })
}

/// Shows progress, if stderr is a terminal.
pub fn progress(done: f64, total: f64, label: Option<String>) {
    if done >= total {
        return end_progress();
    }
    let Ok(mut progress) = PROGRESS.lock() else { return };
    let (bar, started) = progress.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {percent}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden());
        (bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")), Instant::now())
    });
    if bar.is_hidden() && started.elapsed() > LONG {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.set_message(label.unwrap_or_else(|| "working".into()));
    bar.set_position((done / total * STEPS) as u64);
}

pub fn end_progress() {
    if let Some((bar, _)) = PROGRESS.lock().ok().and_then(|mut progress| progress.take()) {
        bar.finish_and_clear();
    }
}
