//! Scripts, modules, kernels and headers as editors save them.

use super::utf16;
use crate::support::Project;

const MAIN: &str =
    "-- café\nlocal out = cl.buffer('int', 1)\nrequire('mod é').k(1, out)\nprint(out:get(0), #[[\na\nb]])\n";
const MODULE: &str = "-- café\nreturn cl.program 'k é.CL' -- the end\n";
const KERNEL: &str =
    "// café\n#include \"sub ü\\h.H\"\nkernel void k(global int *out) { *out = \\\n VALUE; } // the end\n";
const HEADER: &str = "/* café */\n#pragma once\n#define VALUE \\\n 5\n";

/// A name, how it changes a file, and how many lines it adds above.
type Form = (&'static str, fn(&str) -> Vec<u8>, usize);

const FORMS: [Form; 7] = [
    ("a byte order mark", |text| format!("\u{feff}{text}").into(), 0),
    ("CRLF", |text| text.replace('\n', "\r\n").into(), 0),
    ("a shebang", |text| format!("\u{feff}#!/usr/bin/env clhost\r\n{text}").into(), 1),
    ("Latin-1 comments", |text| text.split("café").map(str::as_bytes).collect::<Vec<_>>().join(&b"caf\xe9"[..]), 0),
    ("UTF-16 LE", |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes), 0),
    ("UTF-16 BE", |text| utf16(text, u16::to_be_bytes), 0),
    ("no final newline", |text| text.trim_end().into(), 0),
];

#[test]
fn every_form_runs_as_the_clean_file_does_and_is_blamed_at_the_right_line() {
    let project = Project::new(&[]);
    for (name, form, added) in FORMS {
        let write = |file: &str, text: &str| project.write(&format!("My Gäme/{file}"), form(text));
        let run = || project.run(&["My Gäme/Main.LUA"]);
        [("Main.LUA", MAIN), ("mod é.LUA", MODULE), ("k é.CL", KERNEL), ("sub ü/h.H", HEADER)]
            .into_iter()
            .for_each(|(file, text)| write(file, text));
        assert_eq!(run().ok().out, "5\t3\n", "{name}");

        write("sub ü/h.H", &format!("{HEADER}int f(void) {{ return nope; }}\n"));
        run().fails(1, &[&format!("h.H:{}:", 5 + added), "int f(void) { return nope; }"]);
        write("mod é.LUA", "-- café\nerror 'stop' -- here\n");
        // On Windows the first spelling that is tried finds the file.
        let extension = if cfg!(windows) { "lua" } else { "LUA" };
        run().fails(1, &[&format!("mod é.{extension}:{}", 2 + added), "error 'stop' -- here"]);
    }
}
