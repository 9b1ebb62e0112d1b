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
