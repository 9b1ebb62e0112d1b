//! The report of a device's test, in plain text that can be pasted into a bug report.

use std::{env::consts, fmt, time::Duration};

use clhost::Error;

/// The variables that change which paths the host takes.
const VARIABLES: [&str; 4] = ["CLHOST_NATIVE", "CLHOST_QUIRKS", "CLHOST_STDLIB", "OPENCL_DYLIB_PATH"];
/// The most lines that one failure gets.
const MOST_LINES: usize = 20;

pub enum Outcome {
    Passed,
    Skipped(String),
    /// With what the driver said meanwhile.
    Failed(Error, Vec<String>),
}

pub struct Report {
    /// Lines that describe it.
    pub device: String,
    pub checks: Vec<(String, Outcome)>,
    pub took: Duration,
}

impl Report {
    fn count(&self, is_counted: fn(&Outcome) -> bool) -> usize {
        self.checks.iter().filter(|(_, outcome)| is_counted(outcome)).count()
    }

    fn failures(&self) -> usize {
        self.count(|outcome| matches!(outcome, Outcome::Failed(..)))
    }

    pub fn has_passed(&self) -> bool {
        self.failures() == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "clhost    {} on {} {}", env!("CARGO_PKG_VERSION"), consts::OS, consts::ARCH)?;
        f.write_str(&self.device)?;
        for (name, value) in VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))) {
            writeln!(f, "Set       {name}={}", value.display())?;
        }
        writeln!(f)?;
        for (name, outcome) in &self.checks {
            match outcome {
                Outcome::Passed => writeln!(f, "ok        {name}")?,
                Outcome::Skipped(reason) => writeln!(f, "skipped   {name}: {reason}")?,
                Outcome::Failed(error, remarks) => {
                    writeln!(f, "FAILED    {name}")?;
                    // For a wrong value, the line that compared it says nothing more.
                    let is_wrong_value = error.location().is_some_and(|place| place.file == "compare.lua");
                    let story = if is_wrong_value { error.message().into() } else { error.report(false) };
                    for line in story.lines().chain(remarks.iter().flat_map(|text| text.lines())).take(MOST_LINES) {
                        writeln!(f, "            {line}")?;
                    }
                }
            }
        }
        let (failed, skipped) = (self.failures(), self.count(|outcome| matches!(outcome, Outcome::Skipped(_))));
        let (passed, seconds) = (self.checks.len() - failed - skipped, self.took.as_secs_f64());
        writeln!(f, "\n{passed} passed, {failed} failed, {skipped} skipped, in {seconds:.0} s")
    }
}
