//! A live host, driven by a tool's frames.

use std::{
    sync::{Mutex, mpsc},
    time::Duration,
};

use clhost::{Array, Command, ErrorKind, Host, Mouse, NativeKernel, Notice, ParamKind, Value};

use super::{DT, edit, failure, in_memory, outcome, rest, text, value};
use crate::support::{PATIENCE, eventually, lacks_speed_and_threads};

const CLOCK: &str = "cl.on_frame(function(frame) cl.output('clock', { frame.index, frame.dt }) end)";

/// A function that says that it has been called, and returns when it is told to.
fn turnstile() -> (NativeKernel, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrive, arrived), (open, opened)) = (mpsc::channel(), mpsc::channel());
    let opened = Mutex::new(opened);
    let wait = NativeKernel::new(move |_| {
        arrive.send(())?;
        Ok(opened.lock().unwrap().recv()?)
    });
    (wait, arrived, open)
}

/// Starts the host with one tick, which its trial's frame takes up.
fn load(host: &mut Host) {
    host.tick(DT);
    rest(host, 0);
}

#[test]
fn each_tick_is_one_frame_with_the_tools_own_time() {
    let mut host = in_memory(CLOCK).build().unwrap();
    load(&mut host);
    let first = host.status().frame;
    for (index, millis) in (first..).zip([5, 250, 0, 40]) {
        host.tick(Duration::from_millis(millis));
        rest(&host, index + 1);
        assert_eq!(value(&host, "clock"), Value::List(vec![(index as i64).into(), (millis as f64 / 1e3).into()]));
    }
    host.send(Command::Pause(true));
    host.tick(DT);
    host.send(Command::Step);
    rest(&host, first + 5);
    assert_eq!((host.status().frame, host.status().paused), (first + 5, true));
    host.send(Command::Reset);
    rest(&host, 0);
    assert_eq!(host.status().frame, 1);
    assert_eq!(host.run().unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn the_status_has_counted_a_frame_by_the_time_that_its_outputs_are_told() {
    let (tell, told) = mpsc::sync_channel(0);
    // The second send holds the script's thread inside the notice.
    let hold = move |notice| {
        if let Notice::Published(_) = notice {
            tell.send(()).and(tell.send(())).unwrap();
        }
    };
    let mut host = in_memory(CLOCK).frames(3).on_notice(hold).build().unwrap();
    host.start();
    let frames = [(); 3].map(|()| told.recv().map(|()| (host.status().frame, told.recv())).unwrap().0);
    assert_eq!(frames, [1, 2, 3]);
}

#[test]
fn a_busy_script_holds_up_no_tick_and_gets_one_longer_frame_and_the_newest_input() {
    let (wait, arrived, open) = turnstile();
    let script = r#"cl.action("hold", require("tool").wait)
        cl.on_frame(function(frame)
          local stroke = cl.input("stroke", { default = function() return cl.buffer("int", 1) end })
          cl.output("seen", { frame.dt, stroke:get(0), frame.mouse.left, frame.keys.a or false })
        end)"#;
    let mut host = in_memory(script).function("tool", "wait", wait).build().unwrap();
    load(&mut host);
    host.send(Command::Action("hold".into()));
    arrived.recv_timeout(PATIENCE).unwrap();
    let (before, frame) = (host.output("seen").unwrap().version, host.status().frame);
    let mut down = Mouse::default();
    down.left = true;
    for command in [Command::Mouse(down), Command::Keys(["a".into()].into())] {
        host.send(command);
    }
    for stroke in 1..=50 {
        host.set_input("stroke", Array::new(&[stroke], &[1]).unwrap());
        host.tick(DT);
    }
    host.send(Command::Mouse(Mouse::default()));
    host.send(Command::Keys([].into()));
    assert_eq!((host.output("seen").unwrap().version, host.status().busy), (before, true));
    open.send(()).unwrap();
    rest(&host, frame + 1);
    assert_eq!(value(&host, "seen"), Value::List(vec![0.1.into(), 50.into(), true.into(), true.into()]));
    host.tick(DT);
    rest(&host, frame + 2);
    assert_eq!(value(&host, "seen"), Value::List(vec![0.02.into(), 50.into(), false.into(), false.into()]));
}

#[test]
fn the_last_good_output_outlasts_a_failed_edit_which_names_its_line() {
    let script = "local out = cl.buffer('int', { 2, 2 }) cl.program('k.cl').fill(4, out) cl.output('out', out)";
    let kernel = |body: &str| format!("kernel void fill(global int *out) {{\n  out[get_global_id(0)] = {body};\n}}");
    let mut host = in_memory(script).file("k.cl", kernel("get_global_id(0)")).build().unwrap();
    outcome(&mut host).unwrap();
    let (first, mut texels) = (host.output("out").unwrap(), [0i32; 4]);

    edit(&host, "k.cl", &kernel("missing"));
    let error = failure(&mut host);
    assert_eq!([error.origin(), error.location()].map(|place| place.unwrap().to_string()), ["k.cl:2", "main.lua:1"]);
    host.output("out").unwrap().read_into(&mut texels).unwrap();
    assert_eq!((texels, host.output("out").unwrap().version), ([0, 1, 2, 3], first.version));

    edit(&host, "k.cl", &kernel("7"));
    outcome(&mut host).unwrap();
    let second = host.output("out").unwrap();
    second.read_into(&mut texels).unwrap();
    assert!(texels == [7; 4] && second.version > first.version);
    assert_eq!(first.array().unwrap().to_vec::<i32>().unwrap(), [0, 1, 2, 3]);
    assert_eq!(
        second.read_into(&mut [0i32; 3]).unwrap_err().message(),
        "output 'out': 2 x 2 of int needs room for 4, not 3"
    );
    assert_eq!(
        second.read_into(&mut [0f32; 4]).unwrap_err().message(),
        "output 'out': the elements are int, not float"
    );
}

#[test]
fn the_schema_drives_a_tools_controls_and_a_live_param_reaches_the_next_frame() {
    let script = r#"cl.output("size", cl.param("size", 4, { min = 1, max = 9, help = "Cells" }))
        cl.param("gain", 0.5, { live = true })
        cl.action("bake", function() cl.progress(1, 1, "baking") end)
        cl.on_frame(function(frame) cl.output("gain", frame.params.gain) end)"#;
    let mut host = in_memory(script).build().unwrap();
    load(&mut host);
    let schema = host.schema().unwrap();
    let (size, gain) = (&schema.params[0], &schema.params[1]);
    assert_eq!((size.kind, size.max, size.help.as_deref()), (ParamKind::Integer, Some(9.0), Some("Cells")));
    assert_eq!((gain.live, &schema.actions[..]), (true, &["bake".to_owned()][..]));
    assert!(host.set_param("size", 10).is_err());

    for (command, size, gain) in [
        (Command::SetParam("gain".into(), clhost::Setting::Value(2.0.into())), 4, 2.0),
        (Command::SetParam("size".into(), clhost::Setting::Typed("9".into())), 9, 2.0),
        (Command::UnsetParam("gain".into()), 9, 0.5),
        (Command::UnsetParam("size".into()), 4, 0.5),
    ] {
        host.send(command);
        rest(&host, 0);
        let frame = host.status().frame;
        host.tick(DT);
        rest(&host, frame + 1);
        assert_eq!((value(&host, "size"), value(&host, "gain")), (size.into(), gain.into()));
    }
    host.send(Command::Action("bake".into()));
    let is_progress =
        |notice: &Notice| matches!(notice, Notice::Progress { label: Some(label), .. } if label == "baking");
    eventually("progress", || host.tick(DT).into_iter().find(is_progress));
}

#[test]
fn cancelling_takes_back_a_version_that_never_ends() {
    let mut host = in_memory(CLOCK).build().unwrap();
    load(&mut host);
    edit(&host, "main.lua", "print 'looping' while true do end");
    eventually("the loop", || host.tick(DT).into_iter().find_map(text));
    host.send(Command::Cancel);
    rest(&host, 0);
    let frame = host.status().frame;
    host.send(Command::Step);
    rest(&host, frame + 1);
    assert_eq!(value(&host, "clock"), Value::List(vec![(frame as i64).into(), (1.0 / 60.0).into()]));
}

#[test]
fn a_flood_of_prints_arrives_whole_and_a_little_at_a_time() {
    let mut host = in_memory("for i = 1, 20000 do print(i) end").build().unwrap();
    let mut lines = Vec::new();
    eventually("every line", || {
        let notices = host.tick(DT);
        assert!(notices.len() <= 2000);
        lines.extend(notices.into_iter().filter_map(text));
        (lines.len() == 20000).then_some(())
    });
    assert!((1..).zip(&lines).all(|(number, line)| *line == format!("{number}\n")));
    // A script that is waiting to print gives way when its host is dropped.
    edit(&host, "main.lua", "while true do print 'more' end");
    eventually("more", || host.tick(DT).into_iter().find_map(text));
}

#[test]
fn stages_that_run_are_timed() {
    let script = r#"cl.stage("slow", function() cl.native(function() local t = cl.now() repeat until cl.now() > t + 0.05 end)() end)
        cl.stage("quick", function() return 1 end)"#;
    let mut host = in_memory(script).time_stages(true).build().unwrap();
    host.run().unwrap();
    let staged = |notice| if let Notice::Staged { name, seconds, .. } = notice { Some((name, seconds)) } else { None };
    let times: Vec<_> = host.notices().try_iter().filter_map(staged).collect();
    assert!(matches!(&times[..], [(slow, 0.05..), (quick, _)] if slow == "slow" && quick == "quick"), "{times:?}");
}

#[test]
fn two_hosts_keep_their_own_state_on_threads_of_their_own() {
    if lacks_speed_and_threads() {
        return;
    }
    let script = r#"local total = cl.keep("total", function() return cl.buffer("long", 1) end)
        local add, step = cl.source("kernel void add(global long *t, long by) { *t += by; }").add, cl.param("step", 0)
        cl.on_frame(function() add(1, total, step) cl.output("total", total) end)"#;
    let threads = [3, -1000].map(|step| {
        let mut host = in_memory(script).frames(100).build().unwrap();
        host.set_param("step", step).unwrap();
        std::thread::spawn(move || {
            eventually("100 frames", || {
                host.tick(DT);
                (host.status().frame == 100).then_some(())
            });
            host.output("total").unwrap().array().unwrap().to_vec::<i64>().unwrap()
        })
    });
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [[300], [-100_000]]);
}
