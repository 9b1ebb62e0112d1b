//! Failures as the user reads them.

use crate::{
    embedding::printed,
    support::{Project, snapshot},
};

const KERNELS: &str = "kernel void blur(global const float *src, global float *dst, uchar radius) {}\n";

fn failure(name: &str, script: &str) {
    let files =
        [("main.lua", script), ("blur.cl", KERNELS), ("lib/util.lua", "return function(t)\n  return t.size.x\nend\n")];
    snapshot(&format!("message_{name}"), &Project::new(&files).run(&["main.lua"]).fails(1, &[]).err);
}

#[test]
fn lua_errors() {
    failure("syntax", "local a = 1\nif a = 2 then end\n");
    failure("in_a_module", "local width = require 'lib.util'\n\nlocal w = width {}\n");
    failure("in_a_coroutine", "local go = coroutine.wrap(function()\n  error 'inside'\nend)\ngo()\n");
    failure(
        "with_causes",
        "local inner = cl.error { message = 'no such tile', code = -30 }\nerror(cl.error { message = 'the bake failed', cause = inner })\n",
    );
    failure("missing_program", "cl.program 'blru.cl'\n");
}

#[test]
fn launches() {
    let start = "local k = cl.program 'blur.cl'\nlocal a, n = cl.buffer('float', 1000), cl.buffer('int', 1000, { label = 'ids' })\n";
    failure("wrong_buffer", &format!("{start}k.blur(a, n, a, 2)\n"));
    failure("out_of_range", &format!("{start}k.blur(a, {{ src = a, dst = a, radius = 256 }})\n"));
    failure("wrong_group", &format!("{start}k.blur({{ 1000, group = 64 }}, a, a, 2)\n"));
}

#[test]
fn builds() {
    failure(
        "inline_kernel",
        "local k = cl.source [[\n  kernel void k(global int *out) {\n    *out = nowhere;\n  }\n]]\n",
    );
}

#[test]
fn failures_that_nothing_waited_for() {
    failure("step", "local step = cl.native(function(view)\n  view[9] = 1\nend)\nstep(cl.buffer('int', 4))\n");
    failure("user_event", "cl.user_event():fail 'the download broke'\n");
    failure("deadlock", "cl.after(cl.user_event())\n");
}

#[test]
fn a_runaway_recursion_is_an_error() {
    Project::script("local function f() return 1 + f() end\nf()")
        .run(&["main.lua"])
        .fails(1, &["stack overflow", "main.lua:1"]);
}

#[test]
fn luas_own_functions_blame_the_scripts_line_however_the_host_wraps_them() {
    let faults = [
        ("io.lines 'missing'", "cannot open file 'missing' (No such file or directory)"),
        ("io.lines {}", "bad argument #1 to 'lines' (string expected, got table)"),
        ("io.input 'missing'", "cannot open file 'missing' (No such file or directory)"),
        ("io.output 'missing/file'", "cannot open file 'missing/file' (No such file or directory)"),
        ("io.open()", "bad argument #1 to 'open' (string expected, got no value)"),
        ("io.open('missing', 'a?')", "bad argument #2 to 'open' (invalid mode)"),
        ("io.write('', {})", "bad argument #2 to 'write' (string expected, got table)"),
        ("io.open(arg[0], 'r+'):write('', {})", "bad argument #2 to 'write' (string expected, got table)"),
        ("local f = io.open(arg[0], 'r+') f:close() f:write ''", "attempt to use a closed file"),
        ("io.close(5)", "bad argument #1 to 'close' (FILE* expected, got number)"),
        ("io.input(arg[0]) io.read 'x'", "bad argument #1 to 'read' (invalid format)"),
        ("io.input(arg[0]):close() io.lines()", "attempt to use a closed file"),
        ("loadfile {}", "bad argument #1 to 'loadfile' (string expected, got table)"),
        ("dofile {}", "bad argument #1 to 'dofile' (string expected, got table)"),
        ("os.remove()", "bad argument #1 to 'remove' (string expected, got no value)"),
        ("os.rename('missing', {})", "bad argument #2 to 'rename' (string expected, got table)"),
        ("os.setlocale(nil, 'x')", "bad argument #2 to 'setlocale' (invalid option 'x')"),
        ("pcall()", "bad argument #1 to 'pcall' (value expected)"),
        ("xpcall(print)", "bad argument #2 to 'xpcall' (function expected)"),
        ("coroutine.resume(5)", "bad argument #1 to 'resume' (thread expected, got number)"),
        ("coroutine.close(coroutine.running())", "cannot close a running coroutine"),
        ("print(setmetatable({}, { __tostring = function() end }))", "'__tostring' must return a string"),
    ];
    let script: String =
        faults.iter().map(|(call, _)| format!("print(select(2, pcall(function() {call} end)))\n")).collect();
    let expected: String =
        (1..).zip(faults).map(|(line, (_, message))| format!("main.lua:{line}: {message}\n")).collect();
    let project = Project::script(&script);
    for (watch, standard_streams) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut host = project.host().watch(watch).standard_streams(standard_streams).build().unwrap();
        host.start();
        let mut said = String::new();
        crate::support::eventually("every message", || {
            said += &printed(&host);
            (said.lines().count() >= faults.len()).then_some(())
        });
        assert_eq!(said, expected, "watch: {watch}, standard streams: {standard_streams}");
    }
    let failed = Project::script("\nio.lines 'missing'").run(&["main.lua"]).fails(1, &["main.lua:2"]);
    assert!(failed.err.starts_with("error: cannot open file 'missing'"), "{}", failed.err);
}
