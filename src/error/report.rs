//! Errors as a person reads them: message, source line, notes, then the causes.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Error, Location, Severity};

/// A build that goes wrong early complains about everything after it.
const MOST_DIAGNOSTICS: usize = 8;

impl Error {
    /// The whole error for a terminal or a log window, with source lines; `color` adds ANSI styles.
    pub fn report(&self, color: bool) -> String {
        let mut groups = Vec::new();
        for (depth, error) in std::iter::successors(Some(self), |error| error.cause()).enumerate() {
            let level = if depth == 0 { Level::ERROR } else { Level::NOTE.with_name("caused by") };
            let details = &error.0;
            let located = details
                .diagnostics
                .first()
                .is_some_and(|first| first.severity == Severity::Error && first.location.is_some());
            let mut notes = details.notes.clone();
            if located {
                // The compiler's own complaints lead; the Lua line that asked for the build is an aside.
                groups.extend(diagnostic_groups(&details.diagnostics));
                notes.extend(error.location().map(|at| format!("in the program built at {}", shown(at))));
                let last = groups.pop().map(|group| with_notes(group, notes));
                groups.extend(last);
                continue;
            }
            notes.extend(details.callers.iter().map(|caller| format!("called from {}", shown(caller))));
            let mut title = level.primary_title(error.message());
            if let Some(name) = error.name().filter(|&name| name != error.message()) {
                title = title.id(name);
            }
            groups.push(with_notes(with_source(Group::with_title(title), error.location()), notes));
        }
        render(groups, color)
    }
}

/// Compiler warnings, in the same form as errors.
pub(crate) fn render_diagnostics(diagnostics: &[Diagnostic]) -> String {
    render(diagnostic_groups(diagnostics), false)
}

fn render(groups: Vec<Group<'_>>, color: bool) -> String {
    let renderer = if color { Renderer::styled() } else { Renderer::plain() };
    groups.into_iter().map(|group| renderer.render(&[group])).collect::<Vec<_>>().join("\n")
}

fn diagnostic_groups(diagnostics: &[Diagnostic]) -> Vec<Group<'_>> {
    let mut groups: Vec<_> = (diagnostics.iter().take(MOST_DIAGNOSTICS))
        .map(|diagnostic| {
            let level = match diagnostic.severity {
                Severity::Error => Level::ERROR,
                Severity::Warning => Level::WARNING,
                Severity::Note => Level::NOTE,
            };
            with_source(Group::with_title(level.primary_title(&diagnostic.message)), diagnostic.location.as_ref())
        })
        .collect();
    if diagnostics.len() > MOST_DIAGNOSTICS {
        let rest = diagnostics.len() - MOST_DIAGNOSTICS;
        groups.push(Group::with_title(Level::NOTE.primary_title(format!("and {rest} more"))));
    }
    groups
}

fn with_notes(group: Group<'_>, notes: Vec<String>) -> Group<'_> {
    group.elements(notes.into_iter().map(|note| Level::NOTE.no_name().message(note)))
}

fn with_source<'a>(group: Group<'a>, location: Option<&'a Location>) -> Group<'a> {
    let Some(location) = location else { return group };
    let line = location.line as usize;
    let Some(text) = location.text.as_deref().filter(|text| !text.trim().is_empty()) else {
        return group.element(Origin::path(path(location)).line(line));
    };
    let span = match location.column {
        Some(column) => {
            let start = text.floor_char_boundary((column as usize).saturating_sub(1));
            let word = text[start..].bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count();
            start..text.ceil_char_boundary(start + word.max(1))
        }
        None => text.len() - text.trim_start().len()..text.trim_end().len(),
    };
    let snippet = Snippet::source(text).line_start(line).path(path(location));
    group.element(snippet.annotation(AnnotationKind::Primary.span(span)))
}

fn shown(location: &Location) -> String {
    format!("{}:{}", path(location), location.line)
}

/// The path from the working directory, which terminals and editors can follow.
fn path(location: &Location) -> String {
    let Some(path) = &location.path else { return location.file.clone() };
    let near = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    near.unwrap_or(path).display().to_string()
}
