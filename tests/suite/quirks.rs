//! `CLHOST_QUIRKS` makes the host take the paths of another driver. `tools/test` runs the suite that way.

use crate::support::{Project, device, finish, lacks, repository};

/// How many commands of a kind `--profile` counts in a script, with these quirks forced.
fn commands(script: &str, kind: &str, quirks: &str) -> usize {
    let project = Project::script(script);
    finish(project.command(&["main.lua", "--trace", "trace.json"]).env("CLHOST_QUIRKS", quirks)).ok();
    let trace: serde_json::Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == kind).count()
}

#[test]
fn a_forced_quirk_changes_the_commands_and_not_the_result() {
    if lacks(device().platform.starts_with("Portable"), "a driver without these quirks") {
        return;
    }
    let slice = r#"local data = cl.buffer("int", 512)
        local k = cl.source("kernel void k(global int *p) { p[0] += 7; }").k
        -- Only the last of these overlaps another.
        for _, part in ipairs { { 128, 8 }, { 256, 8 }, { 128, 8 }, { 128, 9 } } do k(1, data:slice(part[1], part[2])) end
        assert(data:get(128) == 21 and data:get(256) == 7)"#;
    assert_eq!(["", "fragile_sub_buffers"].map(|quirks| commands(slice, "copy", quirks)), [0, 2]);
    let fill = r#"local data = cl.buffer("int", 50000, { zero = false })
        data:fill(-3)
        assert(data:read_bytes() == ("<i4"):pack(-3):rep(50000))"#;
    assert_eq!(["", "unreliable_fill"].map(|quirks| commands(fill, "fill", quirks)), [1, 0]);
    let large = r#"local bytes = ("0123456789abcde"):rep(3 << 20)
        assert(cl.upload("uchar", bytes):read_bytes() == bytes)"#;
    for kind in ["write", "read"] {
        assert_eq!(["", "prefers_pinned_memory"].map(|quirks| commands(large, kind, quirks)), [1, 2]);
    }
}

#[test]
fn a_word_that_is_no_flag_does_not_reach_a_compiler_that_would_crash() {
    let project = Project::script(
        r#"local source, out = "kernel void k(global int *p) { *p = N; }", cl.buffer("int", 1)
        cl.source(source, { options = "-D N=7" }).k(1, out)
        assert(out:get(0) == 7)
        cl.source(source, { options = "-DN=1 cl-mad-enable" })"#,
    );
    let run = finish(project.command(&["main.lua"]).env("CLHOST_QUIRKS", "crashes_on_stray_words"));
    run.fails(1, &["main.lua:4", "does not take the options", "'cl-mad-enable' is not a flag"]);
}

#[test]
fn every_quirk_is_in_the_manual_and_can_be_forced() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let (source, manual) = (read("src/driver/quirks.rs"), read("docs/drivers.md"));
    let table = source.split_once("quirks! { |device|").unwrap().1.split_once("\n}").unwrap().0;
    let entries = table.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let names: Vec<_> = entries.filter_map(|line| Some(line.split_once(": ")?.0)).collect();
    assert!(names.contains(&"costly_events"), "{names:?}");
    let project = Project::script("cl.device()");
    finish(project.command(&["main.lua"]).env("CLHOST_QUIRKS", names.join(","))).ok();
    for name in names {
        assert!(manual.contains(&format!("| `{name}` |")), "docs/drivers.md lacks {name}");
    }
}

#[test]
fn an_unknown_quirk_is_refused() {
    let project = Project::script("cl.device()");
    let run = finish(project.command(&["main.lua"]).env("CLHOST_QUIRKS", "costly_events, fragile_sub_buffer"));
    run.fails(2, &["CLHOST_QUIRKS", "did you mean 'fragile_sub_buffers'?"]);
}
