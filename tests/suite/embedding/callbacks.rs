//! Blocking runs, and native code that scripts call.

use std::{
    collections::HashSet,
    error::Error as _,
    ffi::c_void,
    sync::{Arc, Mutex},
};

use clhost::{Arg, Array, Command, Error, EventHandle, Input, MemDestructor, NativeKernel, Notice, Value, View};

use super::printed;
use crate::support::{PATIENCE, Project, lacks_speed_and_threads};

#[test]
fn an_error_is_made_from_any_mix_of_parts() {
    assert_eq!((Error::default().message(), Error::default().code()), ("unknown error", None));
    assert_eq!(Error::from_code(-5).to_string(), "CL_OUT_OF_RESOURCES");
    assert_eq!(Error::from_cause(std::io::Error::other("disk")).to_string(), "disk");
    let error =
        Error::new("outer").with_code(-30).with_cause(Error::new("middle").with_cause(std::io::Error::other("disk")));
    assert_eq!((error.code(), format!("{error:#}").as_str()), (Some(-30), "outer\ncaused by: middle\ncaused by: disk"));
    assert!(error.source().unwrap().source().unwrap().is::<std::io::Error>());
}

#[test]
fn an_event_handle_is_a_plain_value() {
    let handle = EventHandle::from(0x1230usize);
    assert_eq!(size_of::<EventHandle>(), size_of::<*mut c_void>());
    assert_eq!(
        (usize::from(handle), handle.to_string(), EventHandle::default().is_null()),
        (0x1230, "0x1230".into(), true)
    );
    assert_eq!(HashSet::from([handle, EventHandle::from(handle.as_ptr()), EventHandle::default()]).len(), 2);
}

#[allow(unsafe_code)]
#[test]
fn callbacks_from_function_pointers() {
    #[repr(C)]
    struct Args {
        factor: u8,
        data: *mut f32,
    }
    unsafe extern "C" fn scale(args: *mut c_void) {
        // SAFETY: the types given below describe `Args`, and the view has an element.
        unsafe { *(*args.cast::<Args>()).data *= f32::from((*args.cast::<Args>()).factor) }
    }
    unsafe extern "C" fn count(_: *mut c_void, total: *mut c_void) {
        // SAFETY: it is invoked below with a counter.
        unsafe { *total.cast::<i32>() += 1 }
    }
    // SAFETY: each is given only the arguments below.
    let (kernel, again, destructor) = unsafe {
        assert!(
            NativeKernel::from_nullable(None, &[]).unwrap().is_none() && MemDestructor::from_nullable(None).is_none()
        );
        let again = NativeKernel::from_nullable(Some(scale), &[]).unwrap().unwrap();
        (NativeKernel::from_fn(scale, &["uchar", "float*"]).unwrap(), again, MemDestructor::from_fn(count))
    };
    let (mut data, mut total) = ([1.5f32], 0);
    kernel.invoke(&mut [Arg::Value(4.into()), Arg::View(View::new(&mut data))]).unwrap();
    destructor.invoke(std::ptr::null_mut(), (&raw mut total).cast()).unwrap();
    assert_eq!((data, total), ([6.0], 1));
    assert!(kernel.invoke(&mut [Arg::Value(4.into()), Arg::View(View::new(&mut [1i32]))]).is_err());

    let closure = NativeKernel::new(|_| Ok(()));
    assert_eq!(kernel.to_string(), format!("NativeKernel({:#x})", kernel.address()));
    assert_eq!(HashSet::from([kernel, again, closure.clone(), closure, NativeKernel::new(|_| Ok(()))]).len(), 3);
    assert!(
        destructor == destructor.clone() && destructor != MemDestructor::new(|_, _| {}) && destructor.address() != 0
    );
}

#[test]
fn rust_closures_are_steps_and_are_freed_with_the_host() {
    let project = Project::script(
        r#"local data = cl.upload("float", { 1, 2, 3 })
           local step = cl.native "weigh"
           local event = step(data, cl.const(data:clone()), { by = 10 })
           step:release()
           print(event:result(), data:get(2))
           print(select(2, pcall(event.wait, cl.native "weigh"(data, data:slice(1), {}))).message)
           data:on_release(cl.destructor "note", 77)
           cl.output("handle", data.handle)"#,
    );
    for emulate in [false, true] {
        let (witness, freed) = (Arc::new(()), Arc::new(Mutex::new(Vec::new())));
        let (held, log) = (witness.clone(), freed.clone());
        let weigh = NativeKernel::new(move |args| {
            let [Arg::View(data), Arg::View(weights), Arg::Value(Value::Map(options))] = args else {
                anyhow::bail!("{held:?}")
            };
            assert!(weights.bytes_mut().is_err());
            let by = options["by"].as_f64().unwrap() as f32;
            data.as_mut_slice::<f32>()?.iter_mut().zip(weights.as_slice::<f32>()?).for_each(|(x, w)| *x += w * by);
            Ok("done")
        });
        let note = MemDestructor::new(move |mem, data| log.lock().unwrap().push((mem as i64, data as usize)));
        let mut host =
            project.host().emulate_native(emulate).native("weigh", weigh).destructor("note", note).build().unwrap();
        host.run().unwrap();
        assert!(printed(&host).starts_with("done\t33.0\nnative kernel 'weigh' failed: arguments 1 and 2 share memory"));
        assert_eq!(*freed.lock().unwrap(), [(host.output("handle").unwrap().value().unwrap().as_i64().unwrap(), 77)]);
        drop(host);
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}

#[test]
fn a_closures_error_or_panic_reaches_the_script_and_then_rust() {
    let project = Project::script(
        r#"local data = cl.upload("int", { 5 })
           cl.native "panics"(data)
           local _, problem = pcall(data.read, data)
           print(problem.cause.message, problem.cause.where, data:get(0))
           cl.native "fails"():wait()"#,
    );
    for emulate in [false, true] {
        let panics =
            NativeKernel::new(|_| -> anyhow::Result<()> { std::panic::resume_unwind(Box::new("out of luck")) });
        let fails = NativeKernel::new(|_| -> anyhow::Result<()> {
            Err(anyhow::Error::new(Error::from_code(-6)).context("no navmesh"))
        });
        let mut host =
            project.host().emulate_native(emulate).native("panics", panics).native("fails", fails).build().unwrap();
        let error = host.run().unwrap_err();
        assert_eq!(printed(&host), "native kernel 'panics' failed: panicked: out of luck\tmain.lua:2\t5\n");
        let chain: Vec<_> = anyhow::Error::new(error).chain().map(ToString::to_string).collect();
        assert_eq!(chain, ["native kernel 'fails' failed: no navmesh", "no navmesh", "CL_OUT_OF_HOST_MEMORY"]);
    }
}

#[cfg(unix)]
#[test]
fn a_c_library_is_a_step_and_a_destructor() {
    use crate::support::finish;
    let project = Project::new(&[
        (
            "steps.c",
            r#"#include <stdint.h>
               #include <stdio.h>
               struct saxpy { uint8_t count; float *y; const float *x; double a; void *nothing; };
               void saxpy(void *args) {
                 struct saxpy *s = args;
                 for (int i = 0; i < s->count && !s->nothing; i++) s->y[i] += s->a * s->x[i];
               }
               void freed(void *mem, void *data) { printf("freed %d\n", (int)(intptr_t)data); fflush(stdout); }"#,
        ),
        (
            "main.lua",
            r#"local types = { "uchar", "float*", "const float *", "double", "void*" }
               local saxpy = cl.native_from_library("steps.so", "saxpy", types)
               local y, x = cl.upload("float", { 0, 1, 1 }), cl.upload("float", { 10, 20 })
               saxpy(2, y:slice(1), x, 0.5, cl.null)
               local same = cl.native_from_pointer(saxpy.address, types)
               same:invoke(1, y, x, 2, nil)
               print(same == saxpy, table.unpack(y:read()))
               print(select(2, pcall(saxpy, 256, y, x, 1, nil)).message)
               print(select(2, pcall(saxpy, 1, y:as "int", x, 1, nil)).message)
               print(select(2, pcall(cl.native_from_library, "steps.so", "absent", {})).message:match "has no.*")
               y:on_release(cl.destructor_from_pointer(cl.native_from_library("steps.so", "freed").address), 9)"#,
        ),
    ]);
    finish(
        std::process::Command::new("cc")
            .args(["-shared", "-fPIC", "steps.c", "-o", "steps.so"])
            .current_dir(project.path("")),
    )
    .ok();
    for how in ["", "emulate"] {
        assert_eq!(
            finish(project.command(&["main.lua"]).env("CLHOST_NATIVE", how)).ok().out,
            "true\t20.0\t6.0\t11.0\n\
             native kernel 'saxpy': argument 1: 256 does not fit uchar (0 to 255)\n\
             native kernel 'saxpy': argument 2: expected float*, got a buffer of int\n\
             has no function 'absent'\n\
             freed 9\n"
        );
    }
}

#[test]
#[allow(unsafe_code)]
fn a_c_kernel_that_writes_to_what_it_may_only_read_harms_no_holder() {
    /// Takes a pointer to write 99 through, and one to copy the first's old value to.
    unsafe extern "C" fn scribble(args: *mut c_void) {
        // SAFETY: both kernels below are declared with two pointers to `int`.
        unsafe {
            let [target, seen] = args.cast::<[*mut i32; 2]>().read();
            seen.write(target.replace(99));
        }
    }
    let project = Project::script(
        r#"local function make() return cl.upload("int", { 7 }) end
           local own, seen = make(), cl.buffer("int", 1)
           for _, name in ipairs { "honest", "lying" } do
             local kernel = cl.native(name)
             for _, call in ipairs { kernel, function(...) kernel:invoke(...) end } do
               local targets = { cl.const(cl.stage("make", make)), cl.input "given", name == "honest" and cl.const(own) or nil }
               for _, target in ipairs(targets) do
                 seen:fill(0)
                 call(target, seen)
                 assert(seen:get(0) == 7)
               end
               assert(own:get(0) == 7 and cl.stage("make", make):get(0) == 7 and cl.input("given"):get(0) == 7)
             end
           end"#,
    );
    for emulate in [false, true] {
        // SAFETY: the function keeps to its two pointers.
        let kernel = |first| unsafe { NativeKernel::from_fn(scribble, &[first, "int*"]).unwrap() };
        let builder = project.host().emulate_native(emulate);
        let mut host = builder.native("honest", kernel("int*")).native("lying", kernel("const int*")).build().unwrap();
        host.set_input("given", Array::new(&[7], &[1]).unwrap());
        // Live, so that the input is cached too.
        host.start();
        let is_over = |notice: &Notice| matches!(notice, Notice::Loaded { .. } | Notice::Failed { .. });
        let outcome = host.notices().iter().find(is_over).unwrap();
        assert!(matches!(outcome, Notice::Loaded { .. }), "{outcome:?}");
    }
}

#[test]
fn a_host_runs_again_with_new_params_and_inputs() {
    let project = Project::script(
        r#"local mask = cl.input("mask", { type = "float" })
           cl.output("value", mask:get(1, 0) * cl.param("gain", 1, { max = 10 }))"#,
    );
    let mut host = project.host().build().unwrap();
    host.set_input("mask", Input::Array(Array::new(&[0u8, 255], &[2, 1]).unwrap()));
    host.run().unwrap();
    assert!(host.set_param("gain", 11).is_err() && host.set_param("gian", 2).is_err());
    host.set_param("gain", 7).unwrap();
    host.run().unwrap();
    let output = host.output("value").unwrap();
    assert_eq!((output.value(), output.version), (Some(&Value::Float(7.0)), 2));
}

#[test]
fn a_run_can_be_cancelled_from_another_thread() {
    let project = Project::script(
        "if cl.param('loop', true) then cl.native(function() print 'looping' while true do end end)():wait() end",
    );
    let (sender, started) = std::sync::mpsc::channel();
    let mut host = project.host().on_notice(move |notice| drop(sender.send(notice))).build().unwrap();
    let remote = host.remote();
    std::thread::spawn(move || started.recv().map(|_| remote.send(Command::Cancel)));
    assert_eq!(host.run().unwrap_err().kind(), clhost::ErrorKind::Cancelled);
    host.set_param("loop", false).unwrap();
    host.run().unwrap();
}

#[test]
fn hosts_side_by_side_are_dropped_with_work_pending() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = Project::script(&format!("{} print 'queued' gate:wait(1e6)", crate::memory::PENDING));
    for _ in 0..50 {
        let hosts = [false, true]
            .map(|emulate| project.host().cache(Some(project.path(".cache"))).emulate_native(emulate).build().unwrap());
        for mut host in hosts {
            host.start();
            while !matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Printed(text) if text == "queued\n")
            {
            }
        }
    }
}
