//! What the user is told of a panic, which in the command is always a bug in clhost.
//!
//! Each is shown as it happens, because nothing says whether it will be caught. One that is caught comes back as an
//! error that quotes its message, and that error then only refers to what has been shown.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    collections::BTreeSet,
    io::Write,
};

use parking_lot::Mutex;

const HEADING: &str = "error: clhost panicked: ";

/// The first line of the message of each panic that has been shown.
static SHOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn install_hook() {
    std::panic::set_hook(Box::new(|panic| {
        let mut report = format!("{HEADING}{}\n", panic.payload_as_str().unwrap_or("no message"));
        if !remember(&report) {
            return;
        }
        if let Some(location) = panic.location() {
            report += &format!("  at {location}\n");
        }
        report += &format!(
            "This is a bug in clhost {}. Please report it to the maintainers, where you got clhost,\n\
             with this message, the script and the output of `clhost devices`.\n",
            env!("CARGO_PKG_VERSION")
        );
        let backtrace = Backtrace::capture();
        report += &match backtrace.status() {
            BacktraceStatus::Captured => backtrace.to_string(),
            _ => "RUST_BACKTRACE=1 adds a backtrace.\n".into(),
        };
        // Not through `screen`, whose lock this thread may be holding.
        let _ = std::io::stderr().write_all(report.as_bytes());
    }));
}

/// If `text` begins the report of a panic, in this process or in a child, notes it. Says whether it is a new one.
pub fn remember(text: &str) -> bool {
    let message = text.strip_prefix(HEADING).and_then(|rest| rest.lines().next());
    message.is_some_and(|message| SHOWN.lock().insert(message.into()))
}

/// `text` with a reference in place of each panic that it quotes and that has been shown.
pub fn without_repeats(text: &str) -> String {
    if text.starts_with(HEADING) {
        return text.into();
    }
    let refer = |text: String, message: &String| text.replace(&format!("panicked: {message}"), "the panic above");
    SHOWN.lock().iter().fold(text.into(), refer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::screen;

    const IN_CHILD: &str = "CLHOST_TEST_PANICS";

    /// The hook is the whole process's, so the test runs itself again in another.
    #[test]
    fn a_panic_is_shown_once_whether_or_not_it_is_caught() {
        if std::env::var_os(IN_CHILD).is_some() {
            install_hook();
            std::thread::spawn(|| panic!("nobody catches this")).join().unwrap_err();
            let host = clhost::Host::builder("main.lua").assets(|_| panic!("the host catches this")).build();
            return screen::error(&host.and_then(|mut host| host.run()).unwrap_err());
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap()]).env(IN_CHILD, "1");
        let said = String::from_utf8(child.output().unwrap().stderr).unwrap();
        for (part, count) in [
            ("nobody catches this", 1),
            ("the host catches this", 1),
            ("the panic above", 1),
            (concat!("\n  at ", file!()), 2),
            ("Please report it", 2),
        ] {
            assert_eq!(said.matches(part).count(), count, "{part:?} in:\n{said}");
        }
    }
}
