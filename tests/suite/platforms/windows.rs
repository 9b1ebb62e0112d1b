//! What happens only on Windows.

use std::{fs::File, os::windows::fs::OpenOptionsExt};

use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE};

use crate::support::{Project, eventually, finish, is_wine, lacks};

const HELD: &str = "another program has it open";

/// Opens a file as C's `fopen` does, which does not let it be replaced.
fn hold(project: &Project, name: &str) -> File {
    File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE).open(project.path(name)).unwrap()
}

#[test]
fn a_save_waits_a_moment_for_a_file_that_is_held_and_then_says_why_it_cannot() {
    let project = Project::new(&[("main.lua", "cl.save('out/a.txt', 'new')"), ("out/a.txt", "old")]);
    let held = hold(&project, "out/a.txt");
    project.run(&["main.lua"]).fails(1, &["cannot save", HELD]);
    assert_eq!((project.list("out"), project.read("out/a.txt")), (vec!["a.txt".into()], "old".into()));

    let mut running = project.start(&["main.lua"]);
    let is_ready = |name: &String| std::fs::read(project.path("out").join(name)).is_ok_and(|bytes| bytes == b"new");
    eventually("the draft", || project.list("out").into_iter().find(is_ready));
    drop(held);
    assert_eq!((running.exit_code(), project.read("out/a.txt")), (Some(0), "new".into()));
}

#[test]
fn the_preview_writes_an_output_once_its_file_is_let_go() {
    let script = "cl.on_frame(function() cl.output('a', 1) end)";
    let project = Project::new(&[("main.lua", script), ("out/a.json", "old")]);
    let held = hold(&project, "out/a.json");
    let mut live = project.start(&["main.lua", "--preview", "--no-open", "--out", "out"]);
    live.err.until(HELD);
    drop(held);
    live.err.until("after all");
    assert_eq!(project.read("out/a.json"), "1\n");
}

#[test]
fn a_module_is_found_through_the_environment_in_the_code_page() {
    let project = Project::new(&[("main.lua", "print(require 'far') require 'absent'"), ("größe/far.lua", "return 5")]);
    let run = finish(project.command(&["main.lua"]).env("LUA_PATH", "größe/?.lua").env("LUA_CPATH", "größe/?.dll"));
    assert_eq!(run.fails(1, &["cannot find the module 'absent'"]).out, "5\n");
}

#[test]
fn a_case_records_paths_as_the_disk_spells_them() {
    let project = Project::new(&[("Skripte/Höhe.lua", "cl.output('n', cl.input 'n')"), ("Data/n.csv", "1,2")]);
    let shouted = |name| project.path(name).display().to_string().to_uppercase();
    project.run(&["test", "--update", &shouted("Skripte/Höhe.lua"), "--name", "a", "--input", "n=data/N.csv"]).ok();
    let case = project.read("snapshots/a.case");
    assert!(case.contains("\"../Skripte/Höhe.lua\"") && case.contains("\"../Data/n.csv\""), "{case}");
}

#[test]
fn a_scripts_own_write_in_another_letter_case_is_no_edit() {
    let script = "local count = io.open('count.txt'):read 'n' + 1 io.open('COUNT.txt', 'w'):write(count):close()
        print(require 'Part', count)";
    let project = Project::new(&[("main.lua", script), ("count.txt", "0"), ("part.lua", "return 'first'")]);
    let mut live = project.watch(&[]);
    // Any reload too many would come before this one, or with it.
    project.save("part.lua", "return 'second'");
    assert_eq!(live.out.until("second"), "second\t2");
    assert!(live.err.until("reloaded").starts_with("reloaded Part.lua in"), "{:#?}", live.err.seen);
}

#[test]
fn a_crash_is_named_and_the_workers_own_children_hold_nothing_up() {
    let project = Project::script("print 'good'");
    let mut live = project.watch(&[]);
    live.out.until("good");
    // The child has the worker's stderr, and runs until the test has made a file.
    project
        .write("wait.lua", "while cl.now() < 120 and io.open 'wait.lua' and not io.open 'go' do collectgarbage() end");
    let child = format!("start \"\" /b \"{}\" wait.lua", crate::support::binary().display());
    project.save("main.lua", format!("os.execute [[{child}]] cl.native_from_pointer(8, {{}})():wait()"));
    live.err.until("crashed (access violation)");
    live.err.until("restored the last good version");
    project.write("go", "");
}

#[test]
fn a_fault_on_a_gpu_may_be_the_watchdogs_doing() {
    if lacks(is_wine(), "the imitation of a reset that tools/wine has") {
        return;
    }
    let project = Project::script("cl.source('kernel void slow() {}').slow(1):wait()");
    let run = |kind| finish(project.command(&["main.lua"]).env("MENDED_OPENCL_RESET", kind));
    run("gpu").fails(1, &["reported a fault", "kernel 'slow'", "2 s (TDR)", "outside its buffers"]);
    assert!(!run("cpu").fails(1, &["reported a fault", "outside its buffers"]).err.contains("TDR"));
}
