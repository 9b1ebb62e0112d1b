//! Limits, restricted mode, and keeping out of the tool's process. Each is hit, explained, and survived.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use clhost::{Command, ErrorKind, Host, HostBuilder};

use super::{edit, failure, in_memory, outcome, printed, rest, value};
use crate::support::Project;

/// Counts its runs in kept state, which shows that the same host has carried on.
const GOOD: &str = r#"local runs = cl.keep("runs", function() return cl.buffer("int", 1) end)
    runs:set(0, runs:get(0) + 1)
    cl.output("runs", runs:get(0))
"#;

/// The same with no command, no wait and few instructions, which are when the host looks at the clock.
/// So it is within any time limit, however slow the machine.
const GOOD_AT_ANY_SPEED: &str = r#"local kept = cl.keep("runs", function() return { runs = 0 } end)
    kept.runs = kept.runs + 1
    cl.output("runs", kept.runs)
"#;

#[track_caller]
fn survives(limit: impl FnOnce(HostBuilder) -> HostBuilder, message: &str, faults: &[&str]) {
    survives_after(GOOD, limit, message, faults);
}

/// Puts each fault after the `good` script, expects `message`, and then puts the good script back.
#[track_caller]
fn survives_after(good: &str, limit: impl FnOnce(HostBuilder) -> HostBuilder, message: &str, faults: &[&str]) {
    let mut host = limit(in_memory(good)).build().unwrap();
    outcome(&mut host).unwrap();
    for fault in faults {
        edit(&host, "main.lua", &format!("{good}{fault}"));
        let error = failure(&mut host);
        assert!(error.kind() == ErrorKind::Limit && format!("{error:#}").contains(message), "{fault}: {error:#}");
        let before = value(&host, "runs").as_i64().unwrap();
        edit(&host, "main.lua", good);
        outcome(&mut host).unwrap();
        assert_eq!(value(&host, "runs"), (before + 1).into(), "{fault}");
    }
}

#[test]
fn script_time() {
    survives_after(
        GOOD_AT_ANY_SPEED,
        |builder| builder.interruptible(false).time_limit(Duration::from_millis(500)),
        "ran for longer than the limit of 500ms",
        &[
            "while true do pcall(function() while true do end end) end",
            "cl.on_frame(function(frame) while frame.index % 3 == 2 do end end)",
            "cl.native(function() while true do end end)()",
            "cl.user_event():wait(1e6)",
        ],
    );
    let script = "cl.action('spin', function()\nwhile true do end\nend)";
    let mut host = in_memory(script).time_limit(Duration::from_millis(500)).build().unwrap();
    host.send(Command::Action("spin".into()));
    assert_eq!(
        format!("{:#}", host.run().unwrap_err()),
        "main.lua:2: an action ran for longer than the limit of 500ms"
    );
    host.run().unwrap();
}

#[test]
fn time_in_the_compiler_is_not_the_scripts() {
    let (limit, (delays, delayed)) = (Duration::from_millis(500), mpsc::channel());
    let slow = move |name: &str| {
        if name.ends_with("slow.h") {
            std::thread::sleep(limit);
            delays.send(limit).unwrap();
        }
        Ok(name.ends_with(".h").then(Vec::new))
    };
    let script = r#"cl.source '#include "slow.h"\nkernel void k(int x) {}' while true do end"#;
    let mut host = in_memory(script).assets(slow).time_limit(limit).build().unwrap();
    // The loop gets the whole limit after the build. A slow machine only adds to that, as starting the driver does
    // in the first run.
    for _ in 0..2 {
        let started = Instant::now();
        assert_eq!(host.run().unwrap_err().kind(), ErrorKind::Limit);
        assert!(started.elapsed() >= limit + delayed.try_iter().sum());
    }
}

#[test]
fn lua_memory() {
    survives(
        |builder| builder.lua_memory_limit(4 << 20),
        "the script went past the limit of 4 MiB of Lua memory",
        &[
            "local all = {} for i = 1, math.huge do all[i] = { i } end",
            "local text = ('x'):rep(1 << 30)",
            "cl.buffer('uchar', 1 << 20):read()",
            "cl.buffer('uchar', 5 << 20):read_bytes()",
            // This one fills its state after it has been accepted, and its kept state has to be got out.
            "local list cl.on_frame(function(frame) while frame.index % 3 == 2 do list = { list } end end)",
            "cl.native(function() local list while true do list = { list } end end)():wait()",
        ],
    );
    in_memory("for _ = 1, 1e5 do local _ = ('x'):rep(1000) end")
        .lua_memory_limit(1 << 20)
        .build()
        .unwrap()
        .run()
        .unwrap();
}

#[test]
fn device_memory() {
    survives(
        |builder| builder.device_memory_limit(8 << 20),
        "within the limit of 8 MiB of device memory",
        &[
            "cl.buffer('float', 3 << 20)",
            "local all = {} for i = 1, 9 do all[i] = cl.buffer('uchar', 1 << 20) end",
            "local all = {} cl.on_frame(function() all[#all + 1] = cl.buffer('uchar', 1 << 20) end)",
        ],
    );
    // Garbage does not count, and nor does the version that is being replaced.
    let script = "for _ = 1, 20 do cl.buffer('uchar', 1 << 20) end held = cl.buffer('uchar', 7 << 20)";
    let mut host = in_memory(script).device_memory_limit(8 << 20).build().unwrap();
    outcome(&mut host).unwrap();
    host.send(Command::Reload);
    outcome(&mut host).unwrap();
}

#[test]
fn restricted_mode_has_no_system_access() {
    survives(
        |builder| builder.restrict("."),
        "is not allowed: this host is restricted",
        &[
            "io.open 'main.lua'",
            "require('io').write 'x'",
            "package.loaded.os.getenv 'HOME'",
            "os.exit(0)",
            "debug.getregistry()",
            "dofile 'main.lua'",
            "loadfile 'main.lua'",
            "package.loadlib('steps.so', 'f')",
            "cl.native_from_pointer(0, {})",
            "cl.native_from_library('steps.so', 'f', {})",
            "cl.destructor_from_pointer(0)",
            "cl.native(function() return os.time() end)():wait()",
        ],
    );
    let script = r#"print(load(string.dump(print and function() end)))
        print(load("return x", "text", "b", { x = 5 })(), load "return cl" () == cl, require("cl.array").sum(cl.upload("int", { 1, 2 })))"#;
    let mut host = in_memory(script).restrict(".").build().unwrap();
    host.run().unwrap();
    assert_eq!(printed(&host), "nil\tattempt to load a binary chunk (mode is 't')\n5\ttrue\t3\n");
}

#[test]
fn restricted_mode_keeps_to_the_project() {
    let project = Project::new(&[
        ("secret.lua", "return 1"),
        ("secret.h", ""),
        ("secret.csv", "1"),
        ("game/shared.csv", "7"),
        (
            "game/fx/main.lua",
            "cl.save('../made/x.json', cl.load '../shared.csv') cl.output('files', cl.files '../*.csv')",
        ),
    ]);
    #[cfg_attr(not(unix), allow(unused_mut, reason = "only Unix adds links"))]
    let mut faults = vec![
        "require '../../secret'",
        "cl.program '../../secret.h'",
        r#"cl.source '#include "../../secret.h"'"#,
        "cl.load '../../secret.csv'",
        "cl.save('../../made.json', 1)",
        "cl.save('absent/../../../made.json', 1)",
        "cl.files '../../*'",
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(project.path(""), project.path("game/fx/link")).unwrap();
        std::os::unix::fs::symlink(project.path("made.json"), project.path("game/fx/dangling.json")).unwrap();
        faults.extend(["cl.load 'link/secret.csv'", "cl.save('link/made.json', 1)", "cl.save('dangling.json', 1)"]);
    }
    let mut host =
        Host::builder(project.path("game/fx/main.lua")).restrict(project.path("game")).cache(None).build().unwrap();
    for fault in faults {
        edit(&host, "main.lua", fault);
        let error = host.run().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Limit && error.message().ends_with("is outside the project"),
            "{fault}: {error:#}"
        );
    }
    edit(&host, "main.lua", "package.path = '../../?.lua;' .. arg[0] .. '/../../../?.lua' require 'secret'");
    assert!(host.run().unwrap_err().message().starts_with("cannot find the module"));
    host.send(Command::SetFile("main.lua".into(), None));
    host.run().unwrap();
    assert!(project.read("game/made/x.json").contains('7') && !project.path("made.json").exists());
    assert!(value(&host, "files").to_string().ends_with("shared.csv"));
    assert!(in_memory("").restrict(project.path("absent")).build().is_err());
}

#[test]
fn the_standard_streams_and_the_locale_stay_the_tools() {
    let project = Project::script(
        r#"io.write("a", 1.0):write "b"
           io.stderr:write "c"
           io.stdout:setvbuf "no"
           io.output(arg[1]) io.write "filed" io.close() io.output(io.stdout)
           io.write "d" io.flush() io.close()
           print(io.read(), io.lines()(), io.stdin:read "a", os.setlocale "", os.setlocale(), io.lines(arg[1])())"#,
    );
    let mut host = project.host().args([project.path("file.txt").display().to_string()]).build().unwrap();
    host.run().unwrap();
    assert_eq!(printed(&host), "a1bcdnil\tnil\tnil\tnil\tC\tfiled\n");
}

#[test]
fn os_exit_raises_and_the_host_carries_on() {
    let mut host = in_memory(&format!("{GOOD} cl.action('quit', function() pcall(os.exit, 3) end)")).build().unwrap();
    outcome(&mut host).unwrap();
    host.send(Command::Action("quit".into()));
    assert_eq!(failure(&mut host).kind(), ErrorKind::Exit(3));
    host.send(Command::Reload);
    rest(&host, 0);
    assert_eq!(value(&host, "runs"), 2.into());
}
