//! `--check`, `--profile` and `--trace`.

use crate::support::{Project, device, is_wine, lacks, lacks_native_cpu_kernels, repository, snapshot};

const KERNELS: &str = r#"local k = cl.source [[
    typedef struct { int id; float2 at; } Item;
    kernel void poke(global const float *unused, global float *out, int at) { out[at] += 1; }
    kernel void divide(global float *data, float by) { data[get_global_id(0)] /= by; }
    kernel void spoil(global Item *items) { items[2].at.y = NAN; }
]]
local a, b = cl.buffer("float", 1), cl.upload("float", { 1, 0, 1, 1, 1, 1 }, { shape = { 3, 2 }, label = "field" })
"#;

/// The launches begin on line 8.
fn checked(launches: &str) -> crate::support::Finished {
    Project::script(&format!("{KERNELS}{launches}")).run(&["main.lua", "--check"])
}

#[test]
fn check_finds_writes_just_outside() {
    if lacks(device().kind == clhost::DeviceKind::Cpu, "a CPU, where an overrun can harm nothing") {
        return;
    }
    snapshot(
        "check_overrun",
        &checked("k.poke(1, a, b, 5)\nk.poke(1, a, b, 6)")
            .fails(1, &[])
            .err
            .lines()
            .skip_while(|line| !line.starts_with("error: "))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    checked("k.poke(1, a, b, -1)")
        .fails(1, &["kernel 'poke' wrote before the start, at index -1, of argument 'out'", "main.lua:8"]);
    checked("k.poke(1, b, b:slice(0, 2), 2)").fails(1, &["past the end, at index 2,"]);
}

#[test]
fn check_finds_the_launch_that_first_made_a_nan() {
    let run = checked("k.divide(6, b, 2)\nk.divide({ 5, offset = 1 }, b, 0)\nk.divide(6, b, 0)\nprint(b:get(0))");
    assert_eq!(run.fails(1, &["error: kernel 'divide' made a NaN in data[1] (x 1, y 0)", "main.lua:9"]).out, "");
    checked("k.divide(1, b, 0)").fails(1, &["made an infinity in data[0]"]);
    checked("k.spoil(1, cl.buffer(cl.type(k, 'Item'), 4))").fails(1, &["made a NaN in items[2].at.y"]);
    let late = "cl.on_frame(function(f) if f.index == 37 then k.divide(1, b, 0) end end, { frames = 50 })";
    checked(late).fails(1, &["error: frame 37: kernel 'divide' made an infinity in data[0]", "main.lua:8"]);
    checked("b:fill(0 / 0, { count = 1 }) b:set(1, math.huge) k.divide(6, b, 2)").ok();
}

#[test]
fn a_crash_names_the_launches_in_flight() {
    if lacks_native_cpu_kernels() || lacks(!is_wine(), "faults in its threads that Wine sees") {
        return;
    }
    let script = format!("{KERNELS}k.divide(6, b, 2):wait()\nk.poke(1, a, b, 2000000000)\nb:read()");
    let script = script.replace("out[at] += 1;", "out[(long)at << 15] += 1;");
    let run = Project::script(&script).run(&["main.lua"]);
    assert_ne!(run.code, Some(0));
    assert!(run.err.contains("poke") && run.err.contains("--check") && !run.err.contains("divide"), "{}", run.err);
}

#[test]
fn check_changes_no_result() {
    for tests in ["buffers", "structs"] {
        Project::new(&[]).run(&[repository(&format!("tests/lua/{tests}.lua")).to_str().unwrap(), "--check"]).ok();
    }
}

#[test]
fn a_profile_counts_every_command_and_a_trace_places_it() {
    let project = Project::script(&format!(
        r#"{KERNELS}
           cl.stage("halve", function() local c = b:clone() for _ = 1, 3 do k.divide(6, c, 2) end end)
           k.divide(6, b, 2)
           local nap = cl.native(function() local start = cl.now() repeat until cl.now() - start > 0.02 end)
           nap.label = "nap"
           cl.with(cl.queue(), nap, b)
           b:read()"#
    ));
    let table = project.run(&["main.lua", "--profile", "--trace", "out/trace.json"]).ok().err;
    let row = |start: [&str; 2]| {
        let cells = table
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .find(|cells| cells.starts_with(&start))
            .unwrap();
        (cells[2].to_owned(), cells[4..].iter().find(|cell| !cell.ends_with('%')).unwrap().to_string())
    };
    // The stage reads `b` too, to know its contents.
    let rows =
        [["kernel", "divide"], ["native", "nap"], ["transfer", "read"], ["transfer", "copy"], ["stage", "halve"]]
            .map(row);
    assert_eq!(
        rows.map(|(calls, bytes)| format!("{calls} {bytes}")),
        ["4 96", "1 24", "2 48", "1 24", "1 96"],
        "{table}"
    );

    let trace: serde_json::Value = serde_json::from_str(&project.read("out/trace.json")).unwrap();
    let named =
        |name: &'static str| trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["name"] == name);
    assert_eq!([named("divide").count(), named("halve").count(), named("thread_name").count()], [4, 1, 3]);
    if !lacks(!table.contains("gives no times"), "profiling") {
        let [nap, read] = ["nap", "read"].map(|name| named(name).next_back().unwrap());
        let time = |event: &serde_json::Value, key: &str| event[key].as_f64().unwrap();
        assert!(
            time(nap, "dur") >= 19e3 && time(read, "ts") >= time(nap, "ts") + 19e3 && nap["tid"] != read["tid"],
            "{trace}"
        );
    }
}
