//! Live editing, against the real binary and real files.

use std::{fs::File, io::Write, process::Command, time::Duration};

use crate::support::{Project, Running, descriptors, eventually, finish, lacks_proc, lacks_program, status};

/// Longer than the watcher ever holds a change back.
const SETTLE: Duration = Duration::from_millis(700);

fn version(number: usize) -> String {
    format!("print 'version {number}'\n")
}

/// Saves five times, and expects each version to run.
fn five_saves(options: &[&str], save: impl Fn(&Project, usize)) {
    let project = Project::script(&version(0));
    let mut live = project.watch(options);
    for number in 1..=5 {
        save(&project, number);
        live.out.until(&format!("version {number}"));
    }
}

#[test]
fn a_save_by_rename_reloads_once() {
    let project = Project::new(&[("main.lua", "require 'last'"), ("last.lua", "")]);
    let mut live = project.watch(&[]);
    for number in 1..=5 {
        project.save("main.lua", version(number) + "require 'last'");
        live.err.until("reloaded main.lua");
    }
    // Any reload too many would come before this one, or with it.
    project.save("last.lua", "return 1");
    assert!(live.err.until("reloaded").starts_with("reloaded last.lua in"), "{:#?}", live.err.seen);
    assert_eq!(live.err.count("error"), 0, "{:#?}", live.err.seen);
}

// That the first step of such a save is not taken for an edit is tested in the watcher, on a clock of the test's own.
#[test]
fn saves_in_two_steps() {
    five_saves(&[], |project, number| {
        std::fs::remove_file(project.path("main.lua")).unwrap();
        project.write("main.lua", version(number));
    });
    five_saves(&[], |project, number| project.write("main.lua", version(number)));
}

#[test]
fn a_script_that_stays_missing_or_empty_is_run_so_and_is_still_watched() {
    let project = Project::script(&version(0));
    let mut live = project.watch(&[]);
    project.write("main.lua", "");
    live.err.until("reloaded main.lua");
    std::fs::remove_file(project.path("main.lua")).unwrap();
    live.err.until("there is no script");
    project.write("main.lua", version(1));
    live.out.until("version 1");
}

#[test]
fn saves_from_vim() {
    if lacks_program("vim") {
        return;
    }
    five_saves(&[], |project, number| {
        let edit = format!("set backupskip= writebackup | %s/[0-9]/{number}/ | wq");
        finish(
            Command::new("vim").args(["-Nu", "NONE", "-i", "NONE", "-es", "-c", &edit]).arg(project.path("main.lua")),
        )
        .ok();
    });
}

#[test]
fn polling_needs_no_events() {
    five_saves(&["--poll"], |project, number| project.save("main.lua", version(number)));
}

#[test]
fn reading_rewriting_and_the_scripts_own_files_are_no_edits() {
    let script = r#"
        local count = #cl.files "*.npy"
        cl.save("state.npy", cl.upload("int", { count }))
        cl.save("state.npy", cl.upload("int", { cl.load("state.npy"):get(0) + 1 }))
        io.open("log.txt"); io.open("log.txt", "a"):write("ran\n"):close()
        cl.output("count", cl.upload("int", { count }))
        require "last""#;
    let project = Project::new(&[("main.lua", script), ("last.lua", "")]);
    let mut live = project.watch(&["--out", "out"]);
    assert_eq!(project.read("main.lua"), script);
    project.save("main.lua", script);
    File::options().write(true).open(project.path("main.lua")).unwrap().write_all(script.as_bytes()).unwrap();
    project.write("unrelated.lua", "x");
    eventually("the output", || project.path("out/count.npy").exists().then_some(()));
    project.save("last.lua", "return 1");
    assert!(live.err.until("reloaded").starts_with("reloaded last.lua in"), "{:#?}", live.err.seen);
}

#[test]
fn files_that_were_missing_reload_when_they_appear() {
    let project = Project::script(
        r#"print(require "deep.er.module")
           cl.source '#include "inc/k.h"'
           print(cl.load("data/n.csv"):get(0), #cl.files "tiles/*.csv", cl.input("mask"):get(0))"#,
    );
    project.write("mask.csv", "1");
    let mut live = project.start(&["main.lua", "--watch", "--input", "mask=mask.csv"]);
    for (complaint, name, text) in [
        ("cannot find the module", "deep/er/module.lua", "return 'module'"),
        ("cannot find the include", "inc/k.h", "kernel void k() {}"),
        ("cannot load data/n.csv", "data/n.csv", "7"),
    ] {
        live.err.until(complaint);
        project.save(name, text);
    }
    live.out.until("7.0\t0\t1.0");
    project.save("tiles/a.csv", "1");
    live.out.until("7.0\t1\t1.0");
    project.save("mask.csv", "2");
    live.out.until("7.0\t1\t2.0");
}

#[test]
fn a_listing_hears_of_a_first_file_in_any_folder_that_it_searches() {
    for (pattern, in_an_old_folder, in_a_new_folder) in [
        ("d/*/*.csv", "d/old/1.csv", "d/new/2.csv"),
        ("d/**/*.csv", "d/old/deep/1.csv", "d/old/deep/new/newer/2.csv"),
        ("d/*/deep/*.csv", "d/old/deep/1.csv", "d/new/deep/2.csv"),
        ("?/ol[d]/*/*.csv", "d/old/deep/1.csv", "e/old/new/2.csv"),
    ] {
        let script = format!("print('found', #cl.files '{pattern}', dofile 'round.lua')");
        let project = Project::new(&[("game/main.lua", &script), ("game/d/old/deep/other.txt", "")]);
        // Outside the project, whose own folders are watched for the script's sake.
        project.write("round.lua", "return 0");
        let mut live = project.start(&["game/main.lua", "--watch"]);
        for (found, name) in [in_an_old_folder, in_a_new_folder].into_iter().enumerate() {
            let file = project.path("game").join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            // Once this edit has been seen, so has the folder, and only the file itself can cause another look.
            project.save("round.lua", format!("return {}", found + 1));
            live.out.until(&format!("found\t{found}\t{}", found + 1));
            std::fs::write(file, "1").unwrap();
            live.out.until(&format!("found\t{}", found + 1));
        }
    }
}

#[test]
fn a_file_that_the_script_reads_and_writes_reloads_for_the_edits_of_others_only() {
    let read = "local old = io.open('notes.txt'):read 'a'";
    for reads_and_writes in [
        "local f = io.open('notes.txt', 'r+') local old = f:read 'a' f:write '+' f:close()".into(),
        "held = io.open('notes.txt', 'r+b') local old = held:read 'a' held:write '+'".into(),
        "held = io.open('notes.txt', 'r+') local old = held:read 'a'".into(),
        "held = io.open('notes.txt', 'a+') held:seek 'set' local old = held:read 'a' io.output(held) io.write '+'"
            .into(),
        "local f = io.open('notes.txt', 'r+') local old = f:read 'a' for _ = 1, 40 do f:write(('+'):rep(999)) end"
            .into(),
        format!("{read} io.open('notes.txt', 'w'):write(old, '+'):close()"),
        format!("{read} io.output 'notes.txt' io.write(old, '+')"),
        format!("io.open('notes.txt', 'a'):write '+' {read}"),
        format!(
            "{read} collectgarbage() io.open('new.txt', 'w'):write(old, '+'):close()
             os.remove 'notes.txt' os.rename('new.txt', 'notes.txt')"
        ),
    ] {
        let script = format!("cl.files '*.txt' {reads_and_writes} print('read', old:sub(1, 4)) require 'other'");
        let project = Project::new(&[("main.lua", &script), ("notes.txt", "none"), ("other.lua", "")]);
        let mut live = project.watch(&[]);
        for edit in ["once", "more"] {
            // Had the script's own writes counted, they would be reported before this edit or with it.
            project.save("other.lua", format!("return '{edit}'"));
            assert!(live.err.until("reloaded").starts_with("reloaded other.lua in"), "{script}: {:#?}", live.err.seen);
            project.save("notes.txt", edit);
            live.out.until(&format!("read\t{edit}"));
            live.err.until("reloaded notes.txt");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_symlinked_script_follows_its_target() {
    let project = Project::new(&[("real/a.lua", &version(0))]);
    std::os::unix::fs::symlink("real/a.lua", project.path("main.lua")).unwrap();
    let mut live = project.watch(&[]);
    for number in 1..=2 {
        project.save("real/a.lua", version(number));
        live.out.until(&format!("version {number}"));
    }
}

#[test]
fn a_folder_that_is_replaced_is_still_watched() {
    let project = Project::new(&[("game/main.lua", "require 'lib.a'"), ("game/lib/a.lua", &version(0))]);
    let mut live = project.start(&["game/main.lua", "--watch"]);
    live.out.until("version 0");
    // As `git checkout` does it, and then as a tool that swaps the whole project does.
    std::fs::remove_dir_all(project.path("game/lib")).unwrap();
    // On Windows the old folder may linger until its watch has let go.
    eventually("a new folder", || {
        let made = std::fs::create_dir_all(project.path("game/lib"));
        made.and_then(|()| std::fs::write(project.path("game/lib/a.lua"), version(1))).ok()
    });
    live.out.until("version 1");
    project.write("next/main.lua", "require 'lib.a'");
    project.write("next/lib/a.lua", version(2));
    std::fs::rename(project.path("game"), project.path("old")).unwrap();
    std::fs::rename(project.path("next"), project.path("game")).unwrap();
    live.out.until("version 2");
    project.write("game/lib/a.lua", version(3));
    live.out.until("version 3");
}

#[test]
fn a_hundred_reloads_leave_nothing_behind() {
    if lacks_proc() {
        return;
    }
    let script = |number: usize| {
        format!(
            r#"assert(not earlier); function earlier() end
               local kept = cl.keep("kept", function() return cl.buffer("int", 1 << 18) end)
               local own = cl.buffer("int", 1 << 20)
               kept:on_release(function() print "freed the kept" end)
               own:on_release(function() print "freed {number}." end)
               kept:set(0, kept:get(0) + 1):on_complete(function() print("done {number}.", kept:get(0)) end)
               cl.output("own", own)"#
        )
    };
    let project = Project::script(&script(0));
    let mut live = project.watch(&[]);
    let (worker, mut early) = (live.worker(), (0, 0));
    for number in 1..=100 {
        project.save("main.lua", script(number));
        live.out.until(&format!("done {number}.\t{}", number + 1));
        live.out.until(&format!("freed {}.", number - 1));
        if number == 20 {
            early = (status(worker, "VmRSS"), descriptors(worker));
        }
    }
    assert_eq!([live.out.count("done"), live.out.count("freed"), live.out.count("the kept")], [101, 100, 0]);
    // One buffer left behind by each version would be 320 MiB.
    assert!(status(worker, "VmRSS") < early.0 + (64 << 10) && descriptors(worker) <= early.1 + 2);
}

/// Each frame adds one to a kept buffer and to a kept number, and says if they ever disagree.
pub fn counter(tag: &str, top_level: &str) -> String {
    format!(
        r#"local add = cl.source("kernel void add(global int *p) {{ p[get_global_id(0)] += 1; }}").add
           local state = cl.keep("state", function()
             local cells = cl.buffer("int", 64)
             local state = {{ cells = cells, tail = cells:slice(63), frames = 0 }}
             state.self = state
             return state
           end)
           {top_level}
           cl.on_frame(function(frame)
             add(state.cells, state.cells)
             state.self.frames = state.frames + 1
             local agree = state.tail:get(0) == state.frames and state.cells:get(0) == frame.index + 1
             print(agree and "{tag}" or "CORRUPT", state.frames)
           end)"#
    )
}

/// The count of the next frame that the version `tag` runs.
#[track_caller]
pub fn next_count(live: &mut Running, tag: &str) -> usize {
    live.out.skip();
    let line = live.out.until(&format!("{tag}\t"));
    assert_eq!(live.out.count("CORRUPT"), 0);
    line.split('\t').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_version_that_fails_changes_nothing() {
    let project = Project::script(&counter("first", ""));
    let mut live = project.watch(&[]);
    let mut count = next_count(&mut live, "first");
    let scribble = "state.cells:fill(-5) state.frames = -5 ";
    for broken in [
        counter("bad", "if then"),
        counter("bad", "cl.source 'kernel void k() { oops }'"),
        counter("bad", &format!("{scribble} error 'late'")),
        counter("bad", &format!("{scribble} state.tail:release() state.cells:release()")),
        counter("bad", "state.cells:map(function(view) view[0] = -5 end) cl.native(error)(state.cells)"),
        counter("bad", &format!("cl.after(cl.user_event()) {scribble} cl.finish()")),
        counter("bad", "cl.keep('state', function() return {} end, 'a new key') error 'late'"),
        counter("bad", "state.handler = print"),
        counter("bad", "").replace("print(agree", "error(agree"),
    ] {
        project.save("main.lua", broken);
        live.err.until("the last good version is still running");
        let before = std::mem::replace(&mut count, next_count(&mut live, "first"));
        assert!(count > before);
    }
    project.save("main.lua", counter("second", ""));
    assert!(next_count(&mut live, "second") > count);
}

#[test]
fn an_endless_loop_gives_way_to_the_next_save() {
    let project = Project::script(&counter("v0", ""));
    let mut live = project.watch(&[]);
    let forever = "while true do end";
    let loops = [
        forever.into(),
        format!("while true do pcall(function() {forever} end) end"),
        format!("while true do xpcall(function() {forever} end, function() {forever} end) end"),
        format!("while true do coroutine.resume(coroutine.create(function() {forever} end)) end"),
        format!("cl.native(function() {forever} end)(state.cells) cl.finish()"),
        "while true do add(1, state.cells) end".into(),
    ];
    for (number, endless) in (1..).zip(loops) {
        project.save("main.lua", counter("bad", &format!("state.cells:fill(-5) print 'looping' {endless}")));
        live.out.until("looping");
        project.save("main.lua", counter(&format!("v{number}"), ""));
        assert!(next_count(&mut live, &format!("v{number}")) > number);
    }
    assert_eq!(live.err.count("error"), 0, "{:#?}", live.err.seen);
}

#[test]
fn after_its_trial_an_error_pauses_the_frames_and_a_loop_gives_way() {
    let frames = |late: &str| {
        format!("cl.on_frame(function(f) print('frame', f.index) if f.index % 5 == 4 then {late} end end)")
    };
    let project = Project::script(&frames("error 'later'"));
    let mut live = project.watch(&[]);
    live.err.until("the frames wait for the next edit");
    project.save("main.lua", frames("while f.index == 9 do end"));
    live.out.until("frame\t9");
    project.save("main.lua", frames(""));
    live.out.until("frame\t12");
    assert_eq!((live.out.count("frame\t0"), live.err.count("error:")), (1, 1));
}

#[test]
fn state_survives_a_version_that_does_not_ask_for_it_but_not_a_new_key() {
    let keep = |key: u32| {
        format!("local s = cl.keep('s', function() return {{ n = 0 }} end, {key}) s.n = s.n + 1 print('n', s.n)")
    };
    let project = Project::script(&keep(1));
    let mut live = project.watch(&[]);
    for (script, expected) in [(version(1), "version 1"), (keep(1), "n\t2"), (keep(2), "n\t1")] {
        live.out.skip();
        project.save("main.lua", script);
        live.out.until(expected);
        live.err.until("reloaded");
    }
}

#[test]
fn keys_pause_step_reset_and_quit() {
    let project = Project::script(&counter("frame", "cl.action('hello', function() print 'action' end)"));
    let mut live = project.watch(&["--do", "hello"]);
    live.out.until("action");
    live.press(" ");
    let paused: usize = live.err.until("paused before frame").rsplit(' ').next().unwrap().parse().unwrap();
    live.press("s");
    live.out.until(&format!("frame\t{}", paused + 1));
    std::thread::sleep(SETTLE);
    assert_eq!(live.out.count("frame"), paused + 1);
    live.press("r");
    assert_eq!(live.out.until("frame"), "frame\t1");
    live.press(" ");
    live.out.until("frame\t3");
    live.press("q");
    assert_eq!(live.exit_code(), Some(0));
}

#[test]
fn idle_watching_and_a_long_wait_sleep() {
    if lacks_proc() {
        return;
    }
    // A thread that spins is never found asleep; one that polls hard is found switching all the time.
    let switches = |process: u32| -> usize {
        let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().map(|thread| thread.unwrap().path());
        let ours =
            threads.filter(|thread| std::fs::read_to_string(thread.join("comm")).unwrap().starts_with("clhost-"));
        let count = |thread: std::path::PathBuf| {
            let asleep =
                || std::fs::read_to_string(thread.join("status")).unwrap().contains("S (sleeping)").then_some(());
            eventually("a thread to sleep", asleep);
            status(thread.file_name().unwrap().to_str().unwrap().parse().unwrap(), "voluntary_ctxt_switches")
        };
        ours.map(count).sum()
    };
    for (script, most_a_second) in
        [("print 'ready'", 0.0), ("local gate = cl.user_event() print 'ready' gate:wait(1e6)", 300.0)]
    {
        let project = Project::script(&format!("cl.buffer('int', 1):read() {script}"));
        let mut live = project.start(&["main.lua", "--watch"]);
        live.out.until("ready");
        std::thread::sleep(SETTLE);
        let (started, before) = (std::time::Instant::now(), switches(live.worker()));
        std::thread::sleep(SETTLE);
        let rate = (switches(live.worker()) - before) as f64 / started.elapsed().as_secs_f64();
        assert!(rate <= most_a_second + 20.0, "{rate} wake-ups a second in {script}");
    }
}
