//! The command line, without `--watch`.

use crate::support::{Project, device, finish, lacks, no_such_file, snapshot};

const DECLARES: &str = r##"
    print(cl.param("count", 3, { min = 1, max = 5000, help = "How many" }), cl.param("gain", 0.5, { live = true }))
    print(cl.param("on", false), cl.param("mode", "soft", { choices = { "soft", "hard" } }))
    print(table.concat(cl.param("at", { 1, 2, 3 }), " "), table.concat(cl.param("tint", "#000", { type = "color" }), " "))
    cl.input("mask", { type = "float", default = function() end })
    cl.action("export", function() end)
"##;

#[test]
fn help_and_params() {
    let project = Project::script(&format!("{DECLARES} cl.save('made.json', #cl.input 'photo')"));
    snapshot("help", &project.run(&["--help"]).ok().out);
    snapshot("params", &project.run(&["params", "main.lua"]).ok().out);
    assert!(!project.path("made.json").exists());
}

#[test]
fn devices_are_listed_and_chosen() {
    let project = Project::script("print(cl.device().name)");
    let listed = project.run(&["devices"]).ok().out;
    let default = listed.lines().find(|line| line.starts_with('*')).unwrap();
    assert!(default.contains(&device().name), "{listed}");
    for selector in
        [default.split_whitespace().nth(1).unwrap(), &device().kind.to_string(), &device().name.to_uppercase()]
    {
        assert_eq!(project.run(&["main.lua", "--device", selector]).ok().out.trim(), device().name);
    }
    project.run(&["main.lua", "--device", "abacus"]).fails(2, &["no device matches 'abacus'", &device().name]);
    project.run(&["main.lua", "--watch", "--device", "abacus"]).fails(2, &["no device matches 'abacus'"]);
    finish(project.command(&["main.lua"]).env("CLHOST_DEVICE", "99")).fails(2, &["no device matches '99'"]);
}

#[test]
fn params_are_set_as_people_type_them() {
    let project = Project::script(DECLARES);
    assert_eq!(project.output(), "3\t0.5\nfalse\tsoft\n1.0 2.0 3.0\t0.0 0.0 0.0\n");
    let sets = ["count=1e3", "gain=0,25", "on=TRUE", "mode=hard", "at=4, 5,6", "tint=#ff0033"]
        .map(|set| format!("--set={set}"));
    let args: Vec<&str> = ["main.lua"].into_iter().chain(sets.iter().map(String::as_str)).collect();
    assert_eq!(project.run(&args).ok().out, "1000\t0.25\ntrue\thard\n4.0 5.0 6.0\t1.0 0.0 0.2\n");
    for (set, code, message) in [
        ("count=9999", 1, "above the most allowed, 5000"),
        ("count=1.5", 1, "expected a whole number"),
        ("count=1,000", 1, "ambiguous"),
        ("mode=hrad", 1, "did you mean 'hard'"),
        ("at=1,2", 1, "expected 3 numbers"),
        ("cuont=1", 2, "did you mean 'count'"),
        ("count", 2, "NAME=VALUE"),
    ] {
        project.run(&["main.lua", "--set", set]).fails(code, &[message]);
    }
}

#[test]
fn inputs_are_converted_and_read_only() {
    let project = Project::new(&[
        ("in/heights.csv", "1,2\n3,4\n"),
        (
            "s/main.lua",
            "local h = cl.input('heights', { type = 'uchar' }) print(h.type, h:get(0, 1), ...) h:clone():fill(0) h:fill(0)",
        ),
    ]);
    let run =
        project.run(&["s/main.lua", "--input", "heights=in/heights.csv", "--", "--extra"]).fails(1, &["read-only"]);
    assert_eq!(run.out, "uchar\t3\t--extra\n");
    project.run(&["s/main.lua"]).fails(1, &["--input heights=FILE"]);
    project
        .run(&["s/main.lua", "--input", "heights=none.png"])
        .fails(1, &["input 'heights'", "none.png", &no_such_file()]);
}

#[test]
fn frames_run_in_order_then_actions() {
    let project = Project::script(
        r#"cl.param("gain", 2, { live = true })
           cl.action("report", function() print "report" end)
           cl.on_frame(function(frame)
             assert(frame.dt == 1 / 60 and frame.time == frame.index / 60 and not frame.mouse.left and not frame.keys.a)
             print(frame.index * frame.params.gain)
             if frame.index == 3 then cl.stop() end
           end, { frames = 2 })"#,
    );
    assert_eq!(project.output(), "0\n2\n");
    assert_eq!(project.run(&["main.lua", "--frames", "99", "--do", "report"]).ok().out, "0\n2\n4\n6\nreport\n");
    assert_eq!(project.run(&["main.lua", "--frames", "0"]).ok().out, "");
    assert_eq!(project.run(&["main.lua", "--do", "reprot"]).fails(2, &["did you mean 'report'"]).out, "");
}

#[test]
fn outputs_are_written_as_they_were_published() {
    let project = Project::script(
        r#"local height, stats = cl.upload("float", { 0, 0.25, 0.5, 1 }, { shape = { 2, 2 } }), { peak = 1 }
           cl.output("height", height)
           cl.output("../list", height:slice(0, 2))
           cl.output("stats", stats)
           height:fill(9)
           stats.peak = 9"#,
    );
    project
        .run(&["main.lua", "--out", "a/b"])
        .fails(0, &["wrote %2E.%2Flist.npy, height.npy, height.png, stats.json to a/b"]);
    assert_eq!(project.read("a/b/stats.json"), "{\n  \"peak\": 1\n}\n");
    project.write(
        "main.lua",
        "for _, f in ipairs { 'png', 'npy' } do print(table.unpack(cl.load('a/b/height.' .. f):read())) end",
    );
    assert_eq!(project.output(), "0\t16384\t32768\t65535\n0.0\t0.25\t0.5\t1.0\n");

    project.write("main.lua", "cl.output('half', 1) error 'late'");
    project.run(&["main.lua", "--out", "c"]).fails(1, &["late"]);
    assert!(!project.path("c").exists());
}

#[test]
fn exit_statuses() {
    let project = Project::script("cl.output('done', true) pcall(os.exit, tonumber(arg[1])) print 'unreached'");
    assert_eq!(project.run(&["main.lua", "--", "7"]).fails(7, &[]).out, "");
    project.run(&["main.lua", "--out", ".", "--", "0"]).ok();
    assert_eq!(project.read("done.json"), "true\n");
    project.run(&["absent.lua"]).fails(2, &["there is no script absent.lua"]);
    project.run(&["absent.lua", "--watch"]).fails(2, &["there is no script absent.lua"]);
    project.run(&["main.lua", "--bogus"]).fails(2, &["--bogus"]);
    project.run(&[]).fails(2, &["Usage"]);
}

#[test]
fn random_numbers_repeat_from_run_to_run() {
    let project = Project::script("print(math.random(1 << 50))");
    assert_eq!(project.output(), project.output());
}

#[test]
fn kernel_printf_is_out_by_the_end_of_the_wait() {
    if lacks(device().platform != "rusticl", "printf of numbers")
        || lacks(!crate::support::is_wine(), "a C library that it shares with a program under Wine")
    {
        return;
    }
    let project = Project::script(
        r#"cl.source([[kernel void k(int n) { printf("kernel %d\n", n); }]]).k(1, 42):wait()
           io.read()"#,
    );
    assert_eq!(project.start(&["main.lua"]).out.until("kernel"), "kernel 42");
}

#[cfg(unix)]
fn interrupted(script: &str) {
    let project = Project::script(script);
    let mut running = project.start(&["main.lua"]);
    running.out.until("ready");
    running.signal("INT");
    assert_eq!(running.exit_code(), Some(130));
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_loop_a_wait_and_a_build() {
    interrupted("print 'ready' while true do pcall(function() while true do end end) end");
    interrupted("cl.on_frame(function(frame) if frame.index == 5 then print 'ready' end end)");
    interrupted("local gate = cl.user_event() print 'ready' gate:wait(1e6)");
    interrupted(
        "cl.device() print 'ready' for i = 1, 1e6 do cl.source('kernel void k() {}', { defines = { N = os.time() + i } }) end",
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_an_endless_kernel() {
    if !crate::support::lacks_native_cpu_kernels() {
        interrupted(
            "cl.source('kernel void k(global volatile int *p) { while (!*p); }').k(1, cl.buffer('int', 1)) print 'ready'",
        );
    }
}

/// Builds `game/answer.so`, a Lua C module that gets 42 from the function of Lua's C API that is named.
#[cfg(unix)]
fn project_with_a_c_module(push: &str) -> Project {
    let source = format!(
        "void {push}(void *, long long);
         int luaopen_answer(void *lua) {{ {push}(lua, 42); return 1; }}
         int luaopen_answer_part(void *lua) {{ {push}(lua, 21); return 1; }}"
    );
    let project =
        Project::new(&[("answer.c", &source), ("game/main.lua", "\nprint(require 'answer', (require 'answer.part'))")]);
    let mut cc = project.command_for("cc");
    cc.args(["-shared", "-fPIC", "answer.c", "-o", "game/answer.so"]);
    if cfg!(target_vendor = "apple") {
        cc.args(["-undefined", "dynamic_lookup"]);
    }
    finish(&mut cc).ok();
    project
}

#[cfg(unix)]
#[test]
fn a_c_module_loads_or_is_told_why_it_cannot() {
    if crate::support::lacks_program("cc") {
        return;
    }
    let project = project_with_a_c_module("lua_pushinteger");
    assert_eq!(project.run(&["game/main.lua"]).ok().out, "42\t21\n");
    // This test's own binary does not export Lua's functions.
    let embedded = clhost::Host::builder(project.path("game/main.lua")).build().unwrap().run().unwrap_err();
    assert!(embedded.report(false).contains("linked with -rdynamic"), "{}", embedded.report(false));

    // Only Lua 5.2 has this one.
    let project = project_with_a_c_module("lua_pushunsigned");
    project.run(&["game/main.lua"]).fails(1, &["lua_pushunsigned", "must be built for Lua 5.4", "main.lua:2"]);
}
