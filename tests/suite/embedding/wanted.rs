//! What is wanted and what is running, as a tool sees them. Each test runs in this process, and isolated.

use std::time::Duration;

use clhost::{Activity, Array, Command, ErrorKind, Host, Mouse, Notice, Setting, Update, Value};

use super::{DT, edit, in_memory, value};
use crate::support::{PATIENCE, binary, eventually, lacks_speed_and_threads};

fn both_ways(script: &str, test: impl Fn(&mut Host)) {
    for isolated in [false, true] {
        let mut host = in_memory(script).isolated(isolated).worker(binary()).build().unwrap();
        host.tick(DT);
        settle(&host);
        test(&mut host);
    }
}

#[track_caller]
pub fn settle(host: &Host) {
    assert!(host.wait(PATIENCE), "{:?}", host.state());
}

#[track_caller]
pub fn frame(host: &mut Host) -> Vec<Notice> {
    settle(host);
    let mut notices = host.tick(DT);
    settle(host);
    notices.extend(host.notices().try_iter());
    notices
}

fn error(host: &Host) -> String {
    settle(host);
    host.state().error.map(|error| error.report(false)).unwrap_or_default()
}

#[test]
fn what_a_failed_edit_declares_can_be_supplied_and_that_tries_it_again() {
    both_ways("cl.output('n', cl.param('n', 1, { min = 0, max = 5 }))", |host| {
        host.set_param("n", 3).unwrap();
        settle(host);
        edit(host, "main.lua", "cl.output('n', cl.param('n', 10, { min = 10, max = 50 }) + cl.input('more'):get(0))");
        assert!(error(host).contains("below the least"), "{}", error(host));
        let param = &host.schema().unwrap().params[0];
        assert_eq!((param.min, &param.value), (Some(10.0), &Value::Int(3)));
        host.set_param("n", 20).unwrap();
        assert!(error(host).contains("needs the input 'more'"));
        assert_eq!((host.state().unused_params, value(host, "n")), (vec!["n".into()], 3.into()));
        assert_eq!(host.schema().unwrap().inputs[0].name, "more");
        host.set_input("more", Array::new(&[100], &[1]).unwrap());
        assert_eq!((error(host), value(host, "n")), (String::new(), 120.into()));
        assert!(host.state().unused_params.is_empty());
    });
}

#[test]
fn an_update_is_seen_whole_or_refused_whole() {
    let script = r#"local function one() return cl.buffer("int", 1) end
        local a, b = cl.input("a", { default = one }), cl.input("b", { default = one })
        assert(#a == #b and #a == cl.param("count", 1, { min = 1 }), "torn")
        cl.output("count", #a)"#;
    both_ways(script, |host| {
        for count in 2..60 {
            let array = Array::new(&vec![0; count * 1000], &[count * 1000]).unwrap();
            host.update(Update::new().input("a", array.clone()).input("b", array).param("count", count as i64 * 1000))
                .unwrap();
        }
        settle(host);
        assert!(!host.tick(DT).iter().any(|notice| matches!(notice, Notice::Failed { .. })));
        let refused = host.update(Update::new().input("a", Array::new(&[0], &[1]).unwrap()).param("count", 0));
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Usage);
        assert_eq!((error(host), value(host, "count")), (String::new(), 59_000.into()));
        let script = "cl.output('new', cl.param('new', 1))";
        host.update(Update::new().file("main.lua", script).param("new", 7)).unwrap();
        assert_eq!((error(host), value(host, "new")), (String::new(), 7.into()));
        assert_eq!(host.output_set().stale, ["count"]);
    });
}

#[test]
fn a_set_of_outputs_is_of_one_frame() {
    let script = r#"local big = cl.buffer("int", 1 << 16)
        cl.on_frame(function(frame) big:fill(frame.index) cl.output("a", big) cl.output("b", frame.index) end)"#;
    for isolated in [false, true] {
        let builder = in_memory(script).isolated(isolated).worker(binary());
        let mut host = builder.frames(200).frame_time(Duration::ZERO).build().unwrap();
        host.start();
        let mut held = Vec::new();
        eventually("the last frame", || {
            held.push(host.output_set());
            held.dedup_by_key(|set| set.frame);
            held.last().filter(|set| set.frame == 200).map(drop)
        });
        // Checked only now, so that an output whose memory had been used again would show.
        for set in held.iter().filter(|set| set.frame > 0) {
            let index = set.frame as i32 - 1;
            assert_eq!(set.get("a").unwrap().array().unwrap().to_vec::<i32>().unwrap(), vec![index; 1 << 16]);
            assert_eq!(set.get("b").unwrap().value(), Some(&index.into()));
        }
    }
}

#[test]
fn a_drag_shows_results_all_the_way() {
    let script = "local n, start = cl.param('n', 0), cl.now() repeat until cl.now() > start + 0.05 cl.output('n', n)";
    both_ways(script, |host| {
        // Each value comes long before the run of the last could end, until three runs have.
        let (mut n, mut seen) = (0, vec![value(host, "n")]);
        eventually("three results", || {
            n += 1;
            host.set_param("n", n).unwrap();
            seen.push(value(host, "n"));
            seen.dedup();
            (seen.len() > 3).then_some(())
        });
        settle(host);
        assert_eq!(value(host, "n"), n.into());
    });
}

#[test]
fn a_cancel_is_told_and_returns_the_params() {
    both_ways(
        "local n = cl.param('n', 1) if n == 3 then print 'looping' while true do end end cl.output('n', n)",
        |host| {
            host.set_param("n", 2).unwrap();
            settle(host);
            host.set_param("n", 3).unwrap();
            eventually("the loop", || host.tick(DT).into_iter().find_map(super::text));
            assert_eq!((host.wait(Duration::from_millis(10)), host.state().activity), (false, Activity::Trying));
            host.send(Command::Cancel);
            assert!(frame(host).iter().any(|notice| matches!(notice, Notice::Cancelled)));
            assert_eq!(host.state().params["n"], Setting::Value(2.into()));
            host.send(Command::Reload);
            assert_eq!((error(host), value(host, "n")), (String::new(), 2.into()));
        },
    );
}

#[test]
fn an_action_is_named_while_it_runs_and_told_when_it_is_over() {
    let script = r#"cl.action("bad", function() error "no good" end)
        cl.action("good", function() end)
        cl.action("endless", function() while true do end end)
        cl.on_frame(function(frame) cl.output("index", frame.index) end)"#;
    both_ways(script, |host| {
        let act = |host: &mut Host, name: &str| {
            host.send(Command::Action(name.into()));
            let acted = |notice| {
                if let Notice::Acted { name, succeeded, .. } = notice { Some((name, succeeded)) } else { None }
            };
            frame(host).into_iter().find_map(acted).unwrap()
        };
        assert_eq!((act(host, "bad"), host.state().activity), (("bad".into(), false), Activity::Halted));
        assert!(error(host).contains("no good"));
        assert_eq!((act(host, "good"), error(host)), (("good".into(), true), String::new()));
        act(host, "bad");
        let before = host.state().frame;
        host.send(Command::Step);
        assert_eq!((error(host), host.state().frame), (String::new(), before + 1));
        host.send(Command::Action("endless".into()));
        eventually("the action", || (host.state().activity == Activity::Busy("endless".into())).then_some(()));
        host.send(Command::Cancel);
        settle(host);
        assert_eq!(host.state().activity, Activity::Paused);
    });
}

#[test]
fn a_live_param_that_no_frame_reads_runs_the_script_again() {
    let script = r#"cl.output("top", cl.param("top", 1, { live = true }))
        cl.param("gain", 1, { live = true })
        cl.on_frame(function(frame) cl.output("gain", frame.params.gain) end)"#;
    both_ways(script, |host| {
        let is_loaded = |notice: &Notice| matches!(notice, Notice::Loaded { .. });
        for (name, runs_again) in [("top", true), ("gain", false)] {
            frame(host);
            host.set_param(name, 2).unwrap();
            assert_eq!((frame(host).iter().any(is_loaded), value(host, name)), (runs_again, 2.into()));
        }
    });
}

#[test]
fn an_edit_during_a_pause_shows_and_moves_nothing_on() {
    let script = |tag: &str| {
        format!(
            r#"local state = cl.keep("state", function() return {{ cell = cl.buffer("int", 1), log = {{}} }} end)
            cl.on_frame(function(frame)
              state.cell:set(0, state.cell:get(0) + 1)
              state.log[#state.log + 1] = true
              assert(state.cell:get(0) == frame.index + 1 and #state.log == frame.index + 1, "out of step")
              cl.output("tag", "{tag}")
              cl.output("cell", state.cell)
            end)"#
        )
    };
    both_ways(&script("old"), |host| {
        host.send(Command::Pause(true));
        settle(host);
        let paused_at = host.state().frame;
        for tag in ["new", "newer"] {
            edit(host, "main.lua", &script(tag));
            assert_eq!((error(host), value(host, "tag"), host.state().frame), (String::new(), tag.into(), paused_at));
            let cell = host.output("cell").unwrap().array().unwrap().to_vec::<i32>().unwrap();
            assert_eq!(cell, [paused_at as i32 + 1]);
        }
        host.send(Command::Step);
        assert_eq!((error(host), host.state().frame), (String::new(), paused_at + 1));
    });
}

#[test]
fn waiting_does_not_hold_up_a_script_that_prints() {
    both_ways("for i = 1, 3000 do print(i) end", |host| {
        frame(host);
        host.send(Command::Reload);
        settle(host);
        assert_eq!(super::printed(host).lines().count(), 3000);
    });
}

#[test]
fn a_click_between_frames_is_told_where_it_was_made() {
    both_ways("cl.on_frame(function(frame) cl.output('mouse', { frame.mouse.x, frame.mouse.left }) end)", |host| {
        for (x, left) in [(1.0, false), (2.0, true), (2.0, false), (9.0, false)] {
            let mut mouse = Mouse::default();
            (mouse.position, mouse.left) = ([x, 0.0], left);
            host.send(Command::Mouse(mouse));
        }
        for (x, left) in [(2.0, true), (9.0, false)] {
            frame(host);
            assert_eq!(value(host, "mouse"), Value::List(vec![x.into(), left.into()]));
        }
    });
}

#[test]
fn a_time_limit_and_a_stall_are_told_while_the_device_is_still_at_work() {
    if lacks_speed_and_threads() {
        return;
    }
    for isolated in [false, true] {
        // It takes no notice of a cancel, as a kernel takes none.
        let (open, opened) = std::sync::mpsc::channel::<()>();
        let opened = std::sync::Mutex::new(opened);
        let hold = clhost::NativeKernel::new(move |_| Ok(opened.lock().unwrap().recv().is_ok()));
        let builder = in_memory("cl.native('hold')()").native("hold", hold).time_limit(Duration::from_millis(500));
        let mut host = builder.isolated(isolated).worker(binary()).build().unwrap();
        assert_eq!(super::failure(&mut host).kind(), ErrorKind::Limit);
        eventually("a stall", || host.tick(DT).into_iter().find(|notice| matches!(notice, Notice::Stalled(_))));
        eventually("the state to say so", || matches!(host.state().activity, Activity::Stalled { .. }).then_some(()));
        drop(open);
        settle(&host);
        assert_eq!(host.state().activity, Activity::Halted);
    }
}
