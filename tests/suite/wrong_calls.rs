//! Every Lua function, called with wrong values. `CLHOST_SOAK` sets how many calls.

use clhost::DeviceKind;

use crate::support::{Project, device, finish, lacks, repository};

#[test]
fn no_call_panics_aborts_or_hangs() {
    if lacks(device().kind == DeviceKind::Cpu, "the safety of a CPU, for kernels with wild arguments") {
        return;
    }
    let calls = std::env::var("CLHOST_SOAK").unwrap_or("6000".into());
    let project = Project::new(&[]);
    for name in ["check.lua", "wrong_calls.lua", "support/right_calls.lua"] {
        project.write(name, std::fs::read(repository(&format!("tests/lua/{name}"))).unwrap());
    }
    // With the first variable, a panic that the script catches is still printed. The second keeps huge buffers refused.
    let mut command = project.command(&["wrong_calls.lua", "--", &calls]);
    let run = finish(command.env("RUST_BACKTRACE", "0").env("POCL_MEMORY_LIMIT", "1")).ok();
    assert!(!run.err.contains("panicked"), "{}", run.err);
    assert!(run.out.contains(&format!("{calls} calls, of which")) && run.out.contains("1 passed"), "{}", run.out);
}

#[test]
fn a_finalizer_may_release_and_is_told_once_that_it_may_do_no_more() {
    let project = Project::script(
        r#"local k, data = cl.source("kernel void k(global int *p) { *p += 1; }").k, cl.buffer("int", 1)
           local spare, refused = data:clone(), 0
           k(1, data) k(1, data)
           setmetatable({}, { __gc = function()
             spare:release()
             for _, call in ipairs { cl.finish, function() k(1, data) end, function() data:fill(9) end } do
               refused = refused + (pcall(call) and 0 or 1)
             end
           end })
           collectgarbage()
           print(refused, data:get(0), spare)"#,
    );
    let run = project.run(&["main.lua"]).ok();
    assert_eq!(run.out, "3\t2\treleased buffer\n");
    assert_eq!(run.err.matches("main.lua:7: a __gc function can release things").count(), 1, "{}", run.err);
}

#[test]
fn endless_recursion_through_the_host_raises() {
    for call in ["cl.with(cl.device(), f)", "cl.buffer('int', 1):map(f)", "cl.stage('s', f)", "cl.keep('k', f)"] {
        let project = Project::script(&format!("local function f() {call} end f()"));
        project.run(&["main.lua"]).fails(1, &["stack overflow", "main.lua:1"]);
    }
}
