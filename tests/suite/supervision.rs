//! Crashes and hangs under `--watch`.

use crate::{
    reload::{counter, next_count},
    support::{
        Project, Running, descriptors, device, lacks_native_cpu_kernels, lacks_proc, report, status, wild_write,
    },
};

const WILD: &str = "cl.source('kernel void wild(global int *p) { p[0] = -5; p[1L << 44] = 1; }').wild(1, state.cells)";
const ENDLESS: &str = "print 'hanging' cl.source('kernel void endless(global volatile int *p) { p[0] = -5; while (p[0]); }').endless(1, state.cells)";

fn running(options: &[&str]) -> (Project, Running, usize) {
    let project = Project::script(&counter("good", ""));
    let mut live = project.watch(options);
    live.out.until("good\t20");
    (project, live, 20)
}

#[test]
fn a_crash_brings_back_the_last_good_version_with_its_state() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let (project, mut live, count) = running(&[]);
    project.save("main.lua", counter("bad", WILD));
    live.err.until(wild_write());
    assert!(live.err.until("in flight").ends_with("in flight: kernel 'wild' (main.lua:8)"));
    live.err.until("restored the last good version");
    let restored = next_count(&mut live, "good");
    project.save("main.lua", counter("fixed", ""));
    assert!(restored > count && next_count(&mut live, "fixed") > restored);
}

#[test]
fn a_hung_child_gives_way_to_the_next_save_even_a_broken_one() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let (project, mut live, count) = running(&["--hang-timeout", "600"]);
    project.save("main.lua", counter("bad", ENDLESS));
    live.err.until("still running after");
    project.save("main.lua", "syntax error");
    assert!(live.err.until("in flight").contains("kernel 'endless'"));
    live.err.until("restored the last good version");
    assert!(next_count(&mut live, "good") > count);
}

#[test]
fn a_hung_trial_is_given_up_on_by_itself() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let (project, mut live, count) = running(&["--hang-timeout", "3"]);
    project.save("main.lua", counter("bad", ENDLESS));
    live.err.until("nothing finished in 3s");
    live.err.until("restored the last good version");
    assert!(next_count(&mut live, "good") > count);
}

#[test]
fn a_loop_that_no_hook_can_stop_gives_way_too() {
    let (project, mut live, count) = running(&[]);
    project.save("main.lua", counter("bad", "print 'hanging' string.find(('a'):rep(99), ('.-'):rep(20) .. 'b')"));
    live.out.until("hanging");
    project.save("main.lua", counter("fixed", ""));
    assert!(next_count(&mut live, "fixed") > count);
}

/// Any driver's process can be made to die.
#[cfg(unix)]
fn kill_worker(live: &mut Running) {
    assert!(
        std::process::Command::new("kill").args(["-s", "KILL", &live.worker().to_string()]).status().unwrap().success()
    );
    live.err.until("crashed (SIGKILL)");
}

#[cfg(unix)]
#[test]
fn a_version_that_keeps_dying_gives_way_to_the_one_before_and_then_to_an_edit() {
    if lacks_proc() {
        return;
    }
    let (project, mut live, count) = running(&[]);
    project.save("main.lua", counter("second", ""));
    live.err.until("reloaded");
    for tag in ["second"; 3].into_iter().chain(["good"; 4]) {
        kill_worker(&mut live);
        live.err.until("restored the last good version");
        next_count(&mut live, tag);
    }
    kill_worker(&mut live);
    live.err.until("waiting for an edit");
    project.save("main.lua", counter("third", ""));
    assert!(next_count(&mut live, "third") > count);
}

#[cfg(unix)]
#[test]
fn state_over_the_limit_is_said_once_and_survives_edits() {
    if lacks_proc() {
        return;
    }
    let (project, mut live, count) = running(&["--keep-limit", "0"]);
    for tag in ["second", "third"] {
        project.save("main.lua", counter(tag, ""));
        live.err.until("reloaded");
        assert!(next_count(&mut live, tag) > count);
    }
    kill_worker(&mut live);
    live.err.until("with no kept state");
    while live.out.until("third\t1") != "third\t1" {}
    assert_eq!(live.err.count("over the limit"), 1);
}

#[cfg(unix)]
#[test]
fn no_child_outlives_its_parent() {
    if lacks_proc() {
        return;
    }
    for (signal, code) in [("KILL", None), ("INT", Some(130)), ("TERM", Some(143)), ("HUP", Some(129))] {
        let project = Project::script("print 'hanging' string.find(('a'):rep(99), ('.-'):rep(20) .. 'b')");
        let mut live = project.start(&["main.lua", "--watch"]);
        live.out.until("hanging");
        let worker = live.worker();
        live.signal(signal);
        assert_eq!(live.exit_code(), code);
        let is_gone = || {
            std::fs::read_to_string(format!("/proc/{worker}/status")).ok().is_none_or(|text| text.contains("zombie"))
        };
        crate::support::eventually("the child to end", || is_gone().then_some(()));
        let left: Vec<_> =
            std::fs::read_dir(project.path("")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert!(!left.iter().any(|name| name.to_string_lossy().starts_with("clhost-")), "{left:?}");
    }
}

#[test]
fn after_a_checkpoint_that_could_not_be_written_a_crash_says_how_old_the_state_is() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let (project, mut live, _) = running(&[]);
    project.save("main.lua", counter("second", ""));
    next_count(&mut live, "second");
    let folder = glob::glob(project.path("clhost-*").to_str().unwrap()).unwrap().next().unwrap().unwrap();
    let (away, saved) = (project.path("away"), std::fs::read(folder.join("checkpoint")).unwrap());
    let offset: usize = String::from_utf8_lossy(&saved).split_whitespace().nth(3).unwrap().parse().unwrap();
    let index = saved[offset..].split(|&byte| byte == b'\n').next().unwrap();
    let frame = serde_json::from_slice::<serde_json::Value>(index).unwrap()["clock"][0].as_u64().unwrap();
    // A file in the folder's place stops even root from writing there.
    std::fs::rename(&folder, &away).and_then(|()| std::fs::write(&folder, "")).unwrap();
    project.save("main.lua", counter("bad", &format!("while not io.open 'away/go' do end {WILD}")));
    live.err.until("cannot hold the kept state against a crash");
    std::fs::remove_file(&folder).and_then(|()| std::fs::rename(&away, &folder)).unwrap();
    project.write("away/go", "");
    assert!(live.err.until("going back").ends_with(&format!("as it was saved before frame {frame}")));
    live.err.until("restored");
    next_count(&mut live, "second");
}

#[test]
fn quitting_with_outputs_that_could_not_be_written_is_a_failure() {
    let project = Project::new(&[("main.lua", "cl.output('n', 1)"), ("out", "a file")]);
    let mut live = project.watch(&["--out", "out"]);
    live.press("q");
    assert_eq!(live.exit_code(), Some(1));
    live.err.until("cannot write");
}

/// `CLHOST_SOAK` sets the number of saves.
#[test]
fn soak() {
    if lacks_proc() {
        return;
    }
    let saves = std::env::var("CLHOST_SOAK").map_or(24, |saves| saves.parse().unwrap());
    let (project, mut live, mut count) = running(&["--hang-timeout", "600"]);
    let (mut random, mut good) = (fastrand::Rng::with_seed(4), "good".to_owned());
    let kinds = if device().platform.starts_with("Portable") { 10 } else { 8 };
    let usage =
        |live: &Running| [live.child.id(), live.worker()].map(|id| (status(id, "VmRSS") >> 10, descriptors(id)));
    let mut usages = Vec::new();
    for number in 0..=saves {
        let tag = format!("v{number}");
        let save = |top_level: &str| project.save("main.lua", counter(&tag, top_level));
        live.err.skip();
        live.out.skip();
        match if number == saves { 0 } else { random.usize(..kinds) } {
            0..=3 => {
                save("");
                next_count(&mut live, &tag);
                good = tag;
                usages.push(usage(&live));
            }
            kind @ 4..=6 => {
                save(["if then", "cl.source 'oops'", "state.cells:fill(-5) state.frames = -5 error 'late'"][kind - 4]);
                live.err.until("error");
            }
            kind @ (7 | 8) => {
                save(["state.cells:fill(-5) print 'hanging' while true do end", ENDLESS][kind - 7]);
                live.out.until("hanging");
                continue;
            }
            _ => {
                save(WILD);
                live.err.until("crashed");
                live.err.until("restored");
            }
        }
        let before = std::mem::replace(&mut count, next_count(&mut live, &good));
        assert!(count > before, "save {number} lost frames: {count} after {before}");
    }
    let most = |usages: &[[(usize, usize); 2]], process: usize| {
        usages.iter().fold((0, 0), |most, usage| (most.0.max(usage[process].0), most.1.max(usage[process].1)))
    };
    let (early, late) = usages.split_at(usages.len() / 2);
    for (process, name) in ["parent", "child"].into_iter().enumerate() {
        let (early, late) = (most(early, process), most(late, process));
        report(&format!("soak: the {name}'s most MiB and descriptors were {early:?}, then {late:?}"));
        // A child that has had to compile holds its compiler.
        assert!(late.0 < early.0 + [4, 128][process] && late.1 <= early.1 + 4);
    }
}

/// Apple's file systems refuse such names.
#[cfg(target_os = "linux")]
#[test]
fn a_folder_whose_name_is_not_unicode_is_watched_through_a_hang() {
    use std::os::unix::ffi::OsStrExt;
    let project = Project::new(&[]);
    let folder = project.path("").join(std::ffi::OsStr::from_bytes(b"h\xf6he"));
    let save = |name: &str, text: &str| {
        std::fs::write(folder.join("saving"), text).unwrap();
        std::fs::rename(folder.join("saving"), folder.join(name)).unwrap();
    };
    std::fs::create_dir(&folder).unwrap();
    save("part.lua", "return 'first'");
    save(
        "main.lua",
        "local k = cl.keep('k', function() return { n = 0 } end) k.n = k.n + 1 print(require 'part', k.n)",
    );
    let mut running = Running::new(project.command(&["--watch"]).arg(folder.join("main.lua")));
    running.out.until("first\t1");
    running.err.until("started in");
    save("part.lua", "error 'typo'");
    running.err.until("part.lua:1");
    save("part.lua", "return 'second'");
    running.out.until("second\t2");
    running.err.until("reloaded");
    save("part.lua", "print 'stuck' string.rep('a', 99):find(string.rep('a*', 30) .. 'b')");
    running.out.until("stuck");
    save("part.lua", "return 'third'");
    running.err.until("did not give way");
    running.out.until("third\t3");
}
