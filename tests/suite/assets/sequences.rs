//! Sequences and sheets.

use std::sync::mpsc;

use clhost::{Delivery, Host};

use super::{bytes, json, pixels};
use crate::support::{Project, binary, eventually, lacks_proc, lacks_speed_and_threads, status};

/// Gives `write` a row of two floats in each frame: its index, and its time. There are two frames of warm-up.
fn framed(write: &str) -> String {
    format!(
        "cl.on_frame(function(frame)
           assert(frame.index ~= cl.param('fail', -1), 'this frame fails')
           local row = cl.upload('float', {{ frame.index, frame.time }}, {{ shape = {{ 2, 1 }} }})
           {write}
         end, {{ warmup = 2, frames = 3, dt = 10 }})"
    )
    .replacen("cl.on_frame", "cl.param('fail', -1) cl.on_frame", 1)
}

#[test]
fn every_frame_after_the_warm_up_is_a_file_or_a_cell_of_a_sheet() {
    let project = Project::script(&framed(
        "for name, options in pairs {
           each = { format = 'png', range = { 0, 255 }, sequence = true },
           sheet = { format = 'png', range = { 0, 255 }, sequence = true, sheet = { 2, 2 } },
           fitted = { format = 'png', range = 'auto', sequence = true },
           last = { format = 'png', range = { 0, 255 } },
         } do
           cl.output(name, row, options)
           cl.save('saved/' .. name, row, options)
         end
         cl.output('note', frame.index, { sequence = true })",
    ));
    project.run(&["main.lua", "--out", "out", "--manifest", "m.json"]).fails(0, &["each.0000.png and 2 more"]);
    let expected: [(_, &[u16]); 8] = [
        ("each.0000", &[2, 20]),
        ("each.0001", &[3, 30]),
        ("each.0002", &[4, 40]),
        // One range, from 2 to 40, fits them all.
        ("fitted.0000", &[0, 121]),
        ("fitted.0001", &[7, 188]),
        ("fitted.0002", &[13, 255]),
        ("last", &[4, 40]),
        ("sheet", &[2, 20, 3, 30, 4, 40, 0, 0]),
    ];
    assert_eq!(project.list("saved"), expected.map(|(name, _)| format!("{name}.png")));
    for (name, lanes) in expected {
        assert_eq!(pixels(&project, &format!("out/{name}.png")), (2 + 2 * u32::from(name == "sheet"), lanes.into()));
        assert_eq!(bytes(&project, &format!("saved/{name}.png")), bytes(&project, &format!("out/{name}.png")));
    }
    assert_eq!(json(&project, "out/note.0002.json"), 4);
    let manifest = json(&project, "m.json");
    let sheet = serde_json::json!({
        "path": "out/sheet.png", "output": "sheet", "type": "float", "shape": [2, 1], "range": [0.0, 255.0],
        "sheet": [2, 2], "frames": { "first": 0, "count": 3 },
    });
    assert_eq!(manifest["runs"][0]["files"].as_array().unwrap().last(), Some(&sheet));

    project
        .run(&["main.lua", "--out", "out", "--frames", "2"])
        .fails(0, &["out/each.0002.png and any after it are left"]);
}

#[test]
fn a_run_that_fails_or_overflows_its_sheet_leaves_the_old_frames() {
    let write =
        "cl.output('a', row, { format = 'npy', sequence = true }) cl.save('out/b.npy', row, { sequence = true })
                 cl.output('c', row, { format = 'exr', sequence = true, sheet = { 3, 1 } })";
    let project = Project::new(&[("main.lua", &framed(write)), ("out/a.0000.npy", "old"), ("out/b.0000.npy", "old")]);
    project.run(&["main.lua", "--out", "out", "--set", "fail=4"]).fails(1, &["this frame fails"]);
    project.run(&["main.lua", "--out", "out", "--frames", "4"]).fails(1, &["3 cells, too few for 4 frames"]);
    assert_eq!(project.list("out"), ["a.0000.npy", "b.0000.npy"]);
    assert_eq!([project.read("out/a.0000.npy"), project.read("out/b.0000.npy")], ["old", "old"]);

    project.write(
        "main.lua",
        framed("cl.output('a', cl.buffer('uchar', { 1, frame.index + 1 }), { format = 'gif', sequence = true })"),
    );
    project.run(&["main.lua", "--out", "new"]).fails(1, &["frame 1 is 1 x 4 of uchar, and the first was 1 x 3"]);
    assert!(!project.path("new").exists());
}

#[test]
fn a_long_sequence_takes_no_more_memory_than_a_short_one() {
    if lacks_proc() || lacks_speed_and_threads() {
        return;
    }
    let project = Project::script(
        "local picture = cl.buffer('uchar', { 1024, 1024 })
         cl.on_frame(function(frame)
           picture:fill(frame.index)
           cl.output('a', picture, { format = 'npy', sequence = true })
           if frame.index == 20 or frame.index == 120 then print 'look' io.read() end
         end, { frames = 121 })",
    );
    let mut running = project.start(&["main.lua", "--out", "out"]);
    let [early, late] = [(); 2].map(|()| {
        running.out.until("look");
        let kib = status(running.child.id(), "VmRSS");
        running.press("\n");
        kib
    });
    assert!(late < early + (40 << 10), "100 frames of 1 MiB took it from {early} KiB to {late}");
    assert_eq!((running.exit_code(), project.list("out").len()), (Some(0), 121));
}

#[cfg(unix)]
#[test]
fn ctrl_c_takes_the_unfinished_frames_away() {
    let script = "cl.on_frame(function(frame) cl.output('a', frame.index, { sequence = true }) print(frame.index) end)";
    let project = Project::script(script);
    let mut running = project.start(&["main.lua", "--out", "out", "--frames", "100000000"]);
    running.out.until("3");
    running.signal("INT");
    assert_eq!(running.exit_code(), Some(130));
    assert!(!project.path("out").exists(), "{:?}", project.list("out"));
}

#[test]
fn an_embedder_that_asks_gets_each_frame() {
    let script = framed("cl.output('row', row, { sequence = true }) cl.output('still', row)");
    for (is_isolated, delivery) in [(false, Delivery::WhenStill), (true, Delivery::OnRequest)] {
        let (sender, frames) = mpsc::channel();
        let builder = Host::builder("main.lua").file("main.lua", script.as_str()).cache(None).delivery(delivery);
        let builder = builder.isolated(is_isolated).worker(binary()).on_sequence(move |frame| Ok(sender.send(frame)?));
        builder.build().unwrap().run().unwrap();
        let seen: Vec<_> = frames
            .try_iter()
            .map(|frame| (frame.name.clone(), frame.sequence_index, frame.array().unwrap().to_vec::<f32>().unwrap()))
            .collect();
        let expected = [0, 1, 2].map(|at| ("row".to_owned(), Some(at), vec![at as f32 + 2.0, at as f32 * 10.0 + 20.0]));
        assert_eq!(seen, expected);
    }
}

#[test]
fn a_case_holds_every_frame() {
    let script = framed("row:set(0, 0, frame.index == 3 and 7 or 0) cl.output('row', row, { sequence = true })");
    let project = Project::script(&script);
    project.run(&["test", "--update", "main.lua"]).ok();
    assert!(project.read("snapshots/main.case").contains("format = 2"));
    project.run(&["test"]).ok();
    project.write("main.lua", script.replace("and 7", "and 8"));
    project.run(&["test"]).fails(1, &["frame 1", "expected 7.0, got 8.0"]);
    project.write("main.lua", script.replace("frames = 3", "frames = 2"));
    project.run(&["test"]).fails(1, &["3 frames"]);
}

#[test]
fn a_live_script_writes_no_sequence_and_says_so() {
    let project = Project::script(&framed("cl.save('a.npy', row, { sequence = true })"));
    let mut running = project.watch(&[]);
    eventually("the warning", || (running.err.count("its sequences are not saved") == 1).then_some(()));
    assert!(project.list("").iter().all(|name| !name.ends_with(".npy")));
}
