//! Stages and params across reloads.

use clhost::{Command, Host, Notice, OutputData, Value};

use crate::support::{PATIENCE, Project};

/// Waits for a version to pass its trial, and gives the stages that ran.
#[track_caller]
fn loaded(host: &Host) -> Vec<String> {
    loop {
        match host.notices().recv_timeout(PATIENCE).unwrap() {
            Notice::Loaded { stages, .. } => return stages,
            Notice::Failed { error, .. } => panic!("{}", error.report(false)),
            _ => {}
        }
    }
}

/// A number that an edit can change, for each kind of thing that a stage can depend on.
const KNOBS: [&str; 14] = [
    "CODE", "CAPTURE", "GLOBAL", "HELPER", "MODULE", "LAZY", "HEADER", "DEFINE", "FILE", "UPLOAD", "SCRIBBLE", "DRAWS",
    "PADDING", "STEP",
];

const MAIN: &str = r#"
    --PADDING
    local add = cl.program("add.cl", { defines = { EXTRA = $DEFINE } }).add
    local module, settings = require "module", { capture = $CAPTURE, unused = $PADDING }
    offset = $GLOBAL
    local function helper() return $HELPER end
    local function plus(buffer, amount)
      local result = buffer:clone()
      add(result, result, amount)
      return result
    end
    for _ = 1, $DRAWS do math.random() end

    local loaded = cl.stage("load", function() return cl.load("data.csv", { type = "int" }) end)
    local first = cl.stage("first", function(input) return plus(input, settings.capture * 7 + $CODE) end, loaded)
    local apart = cl.stage("apart", function() return offset * 1000 + helper() * 100 + module.value * 10 + require("lazy").value end)
    local drawn = cl.stage("drawn", function() return math.random(1000) + cl.param("gain", 0) end)
    if $SCRIBBLE > 0 then first:fill($SCRIBBLE, { count = 1 }) end
    local step = cl.native(function(view, from) view[1] = view[1] + from[0] + $STEP end)
    local second = cl.stage("second", function(input, extra)
      local result = plus(input, cl.stage("inner", function() return cl.param("gain", 0) * 3 end))
      step(result, cl.const(extra))
      return { result = result, input = input }
    end, first, cl.upload("int", { $UPLOAD }))
    add(second.result, second.result, apart)
    cl.output("first", second.input)
    cl.output("second", second.result)
    cl.output("numbers", { apart, drawn, math.random(1000) })
"#;

fn write(project: &Project, values: &[usize]) {
    let files = [
        ("main.lua", MAIN.replace("--PADDING", &"\n".repeat(values[12]))),
        ("module.lua", "return { value = $MODULE }".into()),
        ("lazy.lua", "return { value = $LAZY }".into()),
        ("add.cl", "#include \"bias.h\"\nkernel void add(global int *p, int n) { p[get_global_id(0)] += n + BIAS + EXTRA * 2; }".into()),
        ("bias.h", "#define BIAS $HEADER".into()),
        ("data.csv", "$FILE\n5\n".into()),
    ];
    for (name, text) in files {
        project.write(
            name,
            KNOBS
                .iter()
                .zip(values)
                .fold(text, |text, (knob, value)| text.replace(&format!("${knob}"), &value.to_string())),
        );
    }
}

fn outputs(host: &Host) -> Vec<(String, OutputData)> {
    host.outputs().iter().map(|output| (output.name.clone(), output.data.clone())).collect()
}

#[test]
fn only_the_affected_stages_run() {
    let (project, mut values) = (Project::new(&[]), [0; KNOBS.len()]);
    write(&project, &values);
    let mut host = project.host().build().unwrap();
    host.start();
    assert_eq!(loaded(&host), ["load", "first", "apart", "drawn", "inner", "second"]);
    let expected: [&[&str]; KNOBS.len()] = [
        &["first", "second"],
        &["first", "second"],
        &["apart"],
        &["apart"],
        &["apart"],
        &["apart"],
        &["first", "second"],
        &["first", "second"],
        &["load", "first", "second"],
        &["second"],
        &["second"],
        &["drawn"],
        &[],
        &["second"],
    ];
    for (knob, expected) in expected.into_iter().enumerate() {
        values[knob] = 1;
        write(&project, &values);
        host.send(Command::Reload);
        let ran: Vec<_> = loaded(&host).into_iter().filter(|stage| stage != "inner").collect();
        assert_eq!(ran, expected, "after {}", KNOBS[knob]);
    }
    host.set_param("gain", 1).unwrap();
    assert_eq!(loaded(&host), ["drawn", "inner", "second"]);
}

#[test]
fn random_edits_give_what_a_cold_run_gives() {
    let (project, mut values, mut random) = (Project::new(&[]), [0; KNOBS.len()], fastrand::Rng::with_seed(1));
    write(&project, &values);
    let (mut live, mut gain) = (project.host().build().unwrap(), 0);
    live.start();
    loaded(&live);
    for round in 0..60 {
        for _ in 0..random.usize(1..3) {
            values[random.usize(..KNOBS.len())] = random.usize(..2);
        }
        write(&project, &values);
        if random.usize(..4) == 0 {
            // A version that computes its stages, scribbles on them and then fails.
            project.write("main.lua", project.read("main.lua") + "first:fill(-1) loaded:fill(-1) error 'late'");
            live.send(Command::Reload);
            while !matches!(live.notices().recv_timeout(PATIENCE).unwrap(), Notice::Failed { .. }) {}
            write(&project, &values);
        }
        if random.usize(..5) == 0 {
            gain = 1 - gain;
            live.set_param("gain", gain).unwrap();
        } else {
            live.send(Command::Reload);
        }
        loaded(&live);
        let mut cold = project.host().cache(Some(project.path(".cache"))).build().unwrap();
        cold.set_param("gain", gain).unwrap();
        cold.run().unwrap();
        assert_eq!(outputs(&live), outputs(&cold), "round {round}: {values:?}");
    }
}

#[test]
fn a_live_param_reaches_the_next_frame_and_any_other_cancels_the_run() {
    let project = Project::script(
        r#"cl.param("speed", 1, { live = true })
           while cl.param("stuck", true) do print "stuck" for _ = 1, 1e6 do end end
           cl.on_frame(function(frame) cl.output("speed", frame.params.speed) end)"#,
    );
    let mut host = project.host().build().unwrap();
    host.start();
    while !matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Printed(_)) {}
    host.set_param("stuck", false).unwrap();
    host.send(Command::Pause(true));
    loaded(&host);
    while !matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Paused(_)) {}
    host.set_param("speed", 9).unwrap();
    host.send(Command::Step);
    assert!(matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Published(_)));
    assert_eq!(host.output("speed").unwrap().value(), Some(&Value::Int(9)));
}

#[test]
fn a_failed_version_leaves_the_outputs_as_they_were() {
    let keep = "local kept = cl.keep('kept', function() return cl.upload('int', { 1 }) end) cl.output('kept', kept) ";
    let project = Project::script(keep);
    let mut host = project.host().build().unwrap();
    host.start();
    loaded(&host);
    let before = outputs(&host);
    project.write(
        "main.lua",
        format!("{keep} kept:fill(2) cl.output('kept', kept) cl.output('new', 1) cl.on_frame(error)"),
    );
    host.send(Command::Reload);
    while !matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Failed { .. }) {}
    assert_eq!(outputs(&host), before);
}

/// Loads a project, changes `111` to `222` in one of its files, and gives what the reload prints.
fn printed_after_edit(files: &[(&str, &str)], edited: &str) -> String {
    let project = Project::new(files);
    let mut host = project.host().build().unwrap();
    host.start();
    loaded(&host);
    project.write(edited, project.read(edited).replace("111", "222"));
    host.send(Command::Reload);
    let notices = std::iter::from_fn(|| host.notices().recv_timeout(PATIENCE).ok());
    let printed = notices.map_while(|notice| match notice {
        Notice::Printed(text) => Some(text),
        Notice::Loaded { .. } => None,
        Notice::Failed { error, .. } => panic!("{}", error.report(false)),
        _ => Some(String::new()),
    });
    let printed: String = printed.collect();
    assert_eq!(printed, project.output(), "a fresh run differs");
    printed
}

#[test]
fn what_a_module_does_as_a_stage_loads_it_is_done_again() {
    let main = "print(cl.stage('s', function() local cfg = require 'cfg'; require 'overrides'; return cfg.gain end))";
    let files =
        [("main.lua", main), ("cfg.lua", "return { gain = 111 }"), ("overrides.lua", "require('cfg').gain = 111")];
    assert_eq!(printed_after_edit(&files, "overrides.lua"), "222\n");

    let main = "local first, second = math.random(1000), math.random(1000)
        math.randomseed(0)
        local own, modules = cl.stage('s', function() return math.random(1000), require('m').drawn end)
        print(own == first, modules == second)";
    let files = [("main.lua", main), ("m.lua", "return { drawn = math.random(1000), other = 111 }")];
    assert_eq!(printed_after_edit(&files, "m.lua"), "true\ttrue\n");

    let main = "cl.stage('s', function() require 'm' end) print(DEFINED)";
    assert_eq!(printed_after_edit(&[("main.lua", main), ("m.lua", "DEFINED = 111")], "m.lua"), "222\n");
}

#[test]
fn a_stage_depends_on_what_it_uses_without_naming_it() {
    for script in [
        "getmetatable('').__mod = function() return 111 end print(cl.stage('s', function() return '%d' % 1 end))",
        "debug.setmetatable(nil, { __index = { x = 111 } }) print(cl.stage('s', function(none) return none.x end))",
        "local b = cl.buffer('int', 1) debug.getmetatable(b).__unm = function() return 111 end
         print(cl.stage('s', function() return -b end))",
        "local range, buffer = require('cl.array').range, cl.buffer
         function cl.buffer(type, _, options) return buffer(type, 111, options) end
         print(cl.stage('s', function() return #range(4) end))",
    ] {
        assert_eq!(printed_after_edit(&[("main.lua", script)], "main.lua"), "222\n", "{script}");
    }
    let main = r#"local map, zero = require("cl.array").map, cl.buffer("int", 1)
        local function level() return map('a +\n#include "level.h"\n', { a = zero }):get(0) end
        level()
        print(cl.stage('s', level))"#;
    assert_eq!(printed_after_edit(&[("main.lua", main), ("level.h", "111")], "level.h"), "222\n");
}

#[test]
fn a_write_through_a_view_counts_even_if_the_frame_is_cancelled() {
    let project = Project::script(
        r#"local state = cl.keep("state", function() return { buffer = cl.upload("int", { 1 }) } end)
           cl.output("seen", cl.stage("first", function(buffer) return buffer:get(0) end, state.buffer))
           cl.action("write", function() state.buffer:map(function(view) view[0] = 2 print "written" while true do end end) end)"#,
    );
    let mut host = project.host().build().unwrap();
    host.start();
    loaded(&host);
    host.send(Command::Action("write".into()));
    while !matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Printed(_)) {}
    host.send(Command::Reload);
    loaded(&host);
    assert_eq!(host.output("seen").unwrap().value(), Some(&Value::Int(2)));
}
