//! Failures as the user reads them.

use crate::support::{Project, snapshot};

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
