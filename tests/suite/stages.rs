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
