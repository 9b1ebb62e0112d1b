//! A script in a worker process: what crosses to it, what is refused, and what its crash leaves.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use clhost::{
    Activity, Arg, Array, BorrowedArray, Command, Delivery, ErrorKind, HostBuilder, MemDestructor, NativeKernel,
    Notice, Shape, Strides, Type, Value,
};

use super::{
    DT, edit, in_memory, printed, value,
    wanted::{frame, settle},
};
use crate::support::{binary, eventually, lacks_native_cpu_kernels};

pub const CRASH: &str = "cl.source('kernel void wild(ulong at) { *(volatile global int *)at = 1; }').wild(1, 8):wait()";

fn isolated(script: &str) -> HostBuilder {
    in_memory(script).isolated(true).worker(binary())
}

#[test]
fn the_tools_code_is_called_back_with_buffers_of_any_size() {
    let double = NativeKernel::new(|args| {
        let [Arg::View(from), Arg::View(to)] = args else { anyhow::bail!("expected two buffers") };
        anyhow::ensure!(!from.is_writable());
        to.as_mut_slice::<i32>()?.iter_mut().zip(from.as_slice::<i32>()?).for_each(|(to, from)| *to = 2 * from);
        Ok(i64::from(std::process::id()))
    });
    let released = Arc::new(AtomicUsize::new(0));
    let sum = released.clone();
    let script = r#"for _, count in ipairs { 3, 100000 } do
          local from, to = require("cl.array").range(count), cl.buffer("int", count)
          cl.output("process", cl.native("double")(cl.const(from), to):result())
          require("tool").double(cl.const(to), from)
          cl.output("n" .. count, from)
        end
        print(select(2, pcall(require("tool").double, 1)).message, require "asset")
        local buffer = cl.buffer("int", 1)
        buffer:on_release(cl.destructor "count", 5)
        buffer:release()"#;
    let mut host = (isolated(script).native("double", double.clone()).function("tool", "double", double))
        .destructor("count", MemDestructor::new(move |_, data| _ = sum.fetch_add(data as usize, SeqCst)))
        .assets(|name| Ok((name == "asset.lua").then(|| "return 'from the tool'".into())))
        .build()
        .unwrap();
    host.run().unwrap();
    for count in [3, 100_000] {
        let output = host.output(&format!("n{count}")).unwrap();
        assert_eq!(output.array().unwrap().to_vec::<i32>().unwrap(), (0..count).map(|i| 4 * i).collect::<Vec<_>>());
    }
    assert_eq!(value(&host, "process"), i64::from(std::process::id()).into());
    let text = printed(&host);
    assert!(text.contains("expected two buffers") && text.contains("from the tool"), "{text}");
    assert_eq!(released.load(SeqCst), 5);
}

#[test]
fn what_cannot_cross_a_process_is_refused_by_name() {
    let refusal = |builder: HostBuilder| builder.build().map(drop).unwrap_err().to_string();
    assert!(refusal(isolated("").delivery(Delivery::OnDevice)).contains("outputs on the device"));
    assert!(refusal(isolated("").checkpoints("file", 0)).contains("checkpoints"));
    let error = isolated("cl.native_from_pointer(4096, {})").build().unwrap().run().unwrap_err();
    assert!(error.message().contains("cl.native_from_pointer cannot use the tool's addresses"), "{error}");
}

#[cfg(unix)]
#[test]
fn a_worker_that_is_missing_or_of_another_build_is_named() {
    use std::os::unix::fs::PermissionsExt;
    let project = crate::support::Project::new(&[
        ("other", "#!/bin/sh\necho 'clhost 9.9.9 (protocol 0)' >&0"),
        ("old", "#!/bin/sh\nexit 2"),
    ]);
    for (name, part) in [("none", "there is no worker"), ("other", "is clhost 9.9.9"), ("old", "an older clhost")] {
        let _ = std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755));
        let error = isolated("").worker(project.path(name)).build().map(drop).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.message().contains(part), "{error}");
    }
}

#[test]
fn a_cancel_ends_a_run_that_will_not_give_way() {
    let stuck = "if cl.param('stuck', true) then print 'stuck' string.find(('a'):rep(99), ('.-'):rep(20) .. 'b') end";
    let mut host = isolated(&format!("{stuck} cl.output('n', 1)")).build().unwrap();
    let remote = host.remote();
    let error = host.run_with(|_| remote.send(Command::Cancel)).unwrap_err();
    assert!(error.kind() == ErrorKind::Crashed && error.message().contains("did not give way"), "{error}");
    host.set_param("stuck", false).unwrap();
    host.run().unwrap();
    assert_eq!(value(&host, "n"), 1.into());
}

#[test]
fn a_run_that_crashes_is_an_error_and_the_next_run_works() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let mut host = isolated(&format!("if cl.param('wild', true) then {CRASH} end cl.output('n', 1)")).build().unwrap();
    let error = host.run().unwrap_err();
    assert!(error.kind() == ErrorKind::Crashed && error.report(false).contains("kernel 'wild'"), "{error:?}");
    host.set_param("wild", false).unwrap();
    host.run().unwrap();
    assert_eq!(value(&host, "n"), 1.into());
}

#[test]
fn a_crash_costs_no_param_no_input_and_no_frame() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let script = |top_level: &str| {
        format!(
            r#"local state = cl.keep("state", function() return {{ frames = 0 }} end)
            local n, last = cl.param("n", 1), cl.input("heights"):get(99999)
            cl.action("crash", function() state.frames = -1 {CRASH} end)
            {top_level}
            cl.on_frame(function() state.frames = state.frames + 1 cl.output("all", {{ n, last, state.frames }}) end)"#
        )
    };
    let heights: Arc<[i32]> = (0..100_000).collect();
    let (ty, shape) = (Type::parse("int").unwrap(), Shape::new(&[100_000]).unwrap());
    let mut host = isolated(&script("")).build().unwrap();
    host.set_input("heights", BorrowedArray::new(heights.clone(), ty, shape, Strides::default()).unwrap());
    host.set_param("n", 2).unwrap();
    (0..3).for_each(|_| drop(frame(&mut host)));
    assert_eq!(Arc::strong_count(&heights), 1, "the worker has its own copy");
    let mut version = 0;
    for crash in [Command::Action("crash".into()), Command::SetFile("main.lua".into(), Some(script(CRASH).into()))] {
        let before = host.state().frame as i64;
        host.send(crash);
        settle(&host);
        assert!(host.notices().try_iter().any(|notice| matches!(notice, Notice::Crashed { .. })));
        assert_eq!(
            (host.state().activity, host.state().error.unwrap().kind()),
            (Activity::Running, ErrorKind::Crashed)
        );
        // The restored version has run its first frame.
        assert_eq!(value(&host, "all"), Value::List(vec![2.into(), 99_999.into(), (before + 1).into()]));
        assert!(std::mem::replace(&mut version, host.output("all").unwrap().version) < version);
    }
    edit(&host, "main.lua", &script(""));
    settle(&host);
    assert!(host.state().error.is_none());
}

#[test]
fn a_crash_after_a_reset_does_not_bring_the_old_state_back() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let script = format!(
        r#"local state = cl.keep("state", function() return {{ frames = 0 }} end)
        cl.on_frame(function(frame)
          if frame.keys.x then {CRASH} end
          state.frames = state.frames + 1 cl.output("frames", state.frames)
        end)"#
    );
    let mut host = isolated(&script).build().unwrap();
    (0..5).for_each(|_| drop(frame(&mut host)));
    host.send(Command::Reset);
    settle(&host);
    host.send(Command::Keys(["x".into()].into()));
    frame(&mut host);
    assert!(host.state().error.unwrap().report(false).contains("with no kept state"));
    assert_eq!(value(&host, "frames"), 1.into());
}

#[test]
fn dropping_the_host_ends_a_script_that_nothing_can_stop_and_lets_go_of_the_tools_data() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let count = NativeKernel::new(move |_| Ok(counter.fetch_add(1, SeqCst) as i64));
    let script = "require('tool').count() string.find(('a'):rep(99), ('.-'):rep(20) .. 'b')";
    let mut host = isolated(script).function("tool", "count", count).build().unwrap();
    host.set_input("unused", Array::new(&[1], &[1]).unwrap());
    eventually("the call", || (host.tick(DT), calls.load(SeqCst) == 1).1.then_some(()));
    drop(host);
    assert_eq!(Arc::strong_count(&calls), 1);
}

#[test]
fn a_trial_that_prints_much_goes_on_as_its_client_ticks() {
    let mut host = isolated("for i = 1, 3000 do print(i) end").build().unwrap();
    let mut prints = 0;
    eventually("every print", || {
        prints += host.tick(DT).iter().filter(|notice| matches!(notice, Notice::Printed(_))).count();
        (prints == 3000).then_some(())
    });
}
