//! Test results as JUnit XML, which CI services read.

use std::path::Path;

use super::{reports::write_file, test::Outcome};

/// Text as XML. Control characters have no spelling there at all.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\n' | '\t' => format!("&#{};", u32::from(c)),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

pub fn write(path: &Path, outcomes: &[Outcome]) -> anyhow::Result<()> {
    let case = |Outcome { case, device, seconds, problem }: &Outcome| {
        let failure = problem.as_ref().map(|problem| {
            format!(
                "<failure message=\"{}\">{}</failure>",
                escaped(problem.lines().next().unwrap_or_default()),
                escaped(problem)
            )
        });
        let (name, class) = (escaped(case), escaped(device.as_deref().unwrap_or("clhost")));
        format!(
            "  <testcase name=\"{name}\" classname=\"{class}\" time=\"{seconds:.3}\">{}</testcase>\n",
            failure.unwrap_or_default()
        )
    };
    let (tests, failures) = (outcomes.len(), outcomes.iter().filter(|outcome| outcome.problem.is_some()).count());
    let cases: String = outcomes.iter().map(case).collect();
    let suite = format!("<testsuite name=\"clhost\" tests=\"{tests}\" failures=\"{failures}\">\n{cases}</testsuite>");
    write_file(path, &format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{suite}\n"))
}
