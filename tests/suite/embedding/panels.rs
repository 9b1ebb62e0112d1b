//! What a tool's panel needs: values from its own controls, and the compiler's complaints with their places.

use clhost::{Command, Diagnostic, Notice, Setting, Severity, Value};

use super::{DT, in_memory};
use crate::support::{Project, eventually, lacks};

#[test]
fn a_float_control_reaches_every_bound_and_choice() {
    let script = "cl.param('gain', 0.2, { min = -0.3, max = 0.3 }) cl.param('at', { 0.8, 0.8 }, { min = 0.7 })
        cl.param('seed', 1, { max = 0x7fffffff }) cl.param('rate', 0.1, { choices = { 0.1, 0.2 } })
        cl.param('size', { 1, 1 }, { choices = { { 1, 1 }, { 0.1, 0.2 } } }) cl.param('sum', 0.1 + 0.2, { max = 0.3 })";
    let mut host = in_memory(script).build().unwrap();
    host.describe().unwrap();
    let params = host.schema().unwrap().params;
    let accept =
        |name: &str, value| params.iter().find(|param| param.name == name).unwrap().accept(&Setting::Value(value));
    for (name, given, expected) in [
        ("gain", Value::from(0.3f32), Value::from(0.3)),
        ("gain", (-0.3f32).into(), (-0.3).into()),
        ("gain", 0.299_999_999.into(), 0.299_999_999.into()),
        ("at", [0.7f32, 1.0].into(), [0.7, 1.0].into()),
        ("seed", (i32::MAX as f32).into(), i32::MAX.into()),
        ("rate", 0.2f32.into(), 0.2.into()),
        ("size", [0.1f32, 0.2].into(), [0.1, 0.2].into()),
    ] {
        assert_eq!(accept(name, given).unwrap(), expected, "{name}");
    }
    for (name, given) in [
        ("gain", Value::from(0.3f32.next_up())),
        ("at", [0.7f32.next_down(), 1.0].into()),
        ("seed", (1i64 << 31).into()),
        ("rate", 0.2f32.next_up().into()),
    ] {
        assert!(accept(name, given).is_err(), "{name}");
    }
}

#[test]
fn a_path_among_choices_is_found_however_it_is_spelt() {
    let script = r#"local file = cl.param("file", "a.txt", { type = "path", choices = { "a.txt", "data/c.txt" } })
        print(file) cl.output("file", file)"#;
    let project = Project::new(&[("fx/main.lua", script), ("fx/data/c.txt", "")]);
    let full = project.path("fx/data/c.txt");
    for typed in ["data/c.txt", "fx/data/c.txt", "./fx/data/../data/c.txt", full.to_str().unwrap()] {
        assert_eq!(project.run(&["fx/main.lua", "--set", &format!("file={typed}")]).ok().out, "data/c.txt\n");
    }
    project.run(&["fx/main.lua", "--set", "file=data/d.txt"]).fails(1, &["no choice 'data/d.txt'"]);

    project.run(&["test", "--update", "fx/main.lua", "--set", "file=data/c.txt"]).ok();
    project.run(&["test"]).fails(0, &["1 passed"]);
}

fn places(diagnostics: &[Diagnostic]) -> Vec<(Severity, &str, u32, Option<u32>)> {
    let located = diagnostics.iter().filter_map(|one| Some((one.severity, one.location.as_ref()?)));
    located.map(|(severity, at)| (severity, at.file.as_str(), at.line, at.column)).collect()
}

#[test]
fn every_compile_error_has_its_place_even_as_a_cause() {
    let errors: String = (0..10).map(|index| format!("int f{index}(void) {{ return absent{index}; }}\n")).collect();
    let script = "local _, why = pcall(cl.program, 'a.cl') error(cl.error { message = 'no kernels', cause = why })";
    let builder = in_memory(script).file("a.cl", "#include \"b.h\"\nkernel void k(global int *p) { p[0] = missing; }");
    let error = builder.file("b.h", errors).build().unwrap().run().unwrap_err();
    let in_header = (1..=10).map(|line| (Severity::Error, "b.h", line, Some(23)));
    let expected: Vec<_> = in_header.chain([(Severity::Error, "a.cl", 2, Some(39))]).collect();
    assert_eq!(places(error.diagnostics()), expected);
    assert!(error.diagnostics()[10].message.contains("missing"));
}

#[test]
fn each_version_hears_once_of_a_programs_warnings() {
    let builder = in_memory("print(#cl.info(cl.program 'a.cl').log > 0) cl.program 'a.cl'");
    let mut host =
        builder.file("a.cl", "kernel void warned_of_in_rust(global int *p) {}\n#warning unfinished\n").build().unwrap();
    for _ in 0..2 {
        let mut notices = Vec::new();
        eventually("a version to load", || {
            notices.extend(host.tick(DT));
            assert!(!notices.iter().any(|notice| matches!(notice, Notice::Failed { .. })), "{notices:?}");
            notices.iter().any(|notice| matches!(notice, Notice::Loaded { .. })).then_some(())
        });
        if lacks(notices.iter().any(|notice| matches!(notice, Notice::Printed(text) if text == "true\n")), "warnings") {
            return;
        }
        let heard = notices.iter().filter_map(|notice| match notice {
            Notice::Diagnostics(all) => Some(places(all)),
            _ => None,
        });
        assert_eq!(heard.collect::<Vec<_>>(), [[(Severity::Warning, "a.cl", 2, Some(2))]]);
        host.send(Command::Reload);
    }
}
