//! What a page gets from a live script, and what it can do to it.

use serde_json::{Value as Json, json};

use super::client::Preview;
use crate::support::{Project, eventually, lacks_native_cpu_kernels};

fn has_error(part: &str) -> impl Fn(&Json) -> bool {
    move |news| news["error"].as_str().is_some_and(|report| report.contains(part))
}

#[test]
fn a_volume_comes_by_slice_and_a_thumbnail_by_sample() {
    let project = Project::script(
        "local range = require('cl.array').range
         cl.output('a', range { 4, 3, 2 }) cl.output('b', range { 1000, 10 })
         cl.output('c', cl.buffer('int', { 0, 2, 2 }))",
    );
    let preview = Preview::start(&project, &[]);
    let mut page = preview.page();
    let mut fetch = |order| {
        let (header, bytes) = page.fetch(order);
        (header["size"].to_string(), bytemuck::pod_collect_to_vec::<u8, i32>(&bytes))
    };
    for (slice, size, elements) in [
        ([2, 1], "[4,3]", (12..24).collect()),
        ([1, 2], "[4,2]", vec![8, 9, 10, 11, 20, 21, 22, 23]),
        ([0, 99], "[3,2]", vec![3, 7, 11, 15, 19, 23]),
    ] {
        assert_eq!(fetch(json!({ "index": 0, "after": 0, "slice": slice })), (size.into(), elements));
    }
    let sample = [0, 4000, 8000].into_iter().flat_map(|row| (row..row + 1000).step_by(4)).collect();
    assert_eq!(fetch(json!({ "index": 1, "after": 0, "thumbnail": true })), ("[250,3]".into(), sample));
    assert_eq!(fetch(json!({ "index": 2, "after": 0, "slice": [0, 0] })), ("[0,0]".into(), vec![]));
}

#[test]
fn a_page_that_does_not_read_holds_nothing_up_and_then_gets_the_latest() {
    let project = Project::script(
        "local big, count = cl.buffer('int', { 2000, 2000 }), 0
         cl.on_frame(function(frame)
           big:set(0, frame.index)
           if frame.index == 0 or count == 40 then cl.output('big', big) end
           count = count + (frame.keys.g and 1 or 0)
           if count == 41 then print('last', frame.index) cl.stop() end
         end)",
    );
    let mut preview = Preview::start(&project, &["--fps", "30"]);
    let (mut stuck, mut other) = (preview.page(), preview.page());
    // More than the sockets hold, so the server is left in the middle of writing it.
    stuck.send(json!({ "order": { "index": 0, "after": 0 } }));
    let (stream, mut start) = (stuck.socket.get_ref(), vec![0; 1 << 16]);
    eventually("the packet to begin", || {
        let count = stream.peek(&mut start).unwrap();
        start[..count].windows(8).any(|bytes| bytes == b"revision").then_some(())
    });
    let first = other.fetch(json!({ "index": 0, "after": 0 })).0;
    other.send(json!({ "do": "keys", "down": ["g"] }));
    let last: i32 = preview.running.out.until("last").split('\t').nth(1).unwrap().parse().unwrap();
    let newer = json!({ "index": 0, "after": first["revision"] });
    assert_eq!(other.fetch(newer.clone()).1[..4], last.to_le_bytes());
    assert_eq!(stuck.receive().1[..4], 0i32.to_le_bytes());
    assert_eq!(stuck.fetch(newer).1[..4], last.to_le_bytes());
}

#[test]
fn a_setting_holds_through_edits_until_it_is_unset() {
    let script = |default| format!("cl.output('n', cl.param('n', {default}, {{ max = 9 }}))");
    let project = Project::script(&script(1));
    let preview = Preview::start(&project, &["--set", "n=2"]);
    let mut page = preview.page();
    page.shows("2");
    page.set("n", "10");
    page.until(|news| news["params"][0]["refusal"].as_str().is_some_and(|why| why.contains("above the most")));
    assert_eq!((&page.news["params"][0]["value"], &page.news["error"]), (&json!("2"), &json!(null)));
    page.set("n", "3");
    page.shows("3");
    project.save("main.lua", script(4));
    page.until(|news| news["params"][0]["default"] == "4" && news["params"][0]["value"] == "3");
    page.send(json!({ "do": "unset", "name": "n" }));
    page.shows("4");
    project.save("main.lua", script(5));
    page.shows("5");
}

#[test]
fn an_error_that_a_param_caused_goes_when_the_param_goes_back() {
    let project = Project::script(
        "assert(cl.param('n', 1) == 1, 'not that n')
         cl.param('m', 1, { live = true })
         cl.on_frame(function(frame) assert(frame.params.m ~= 2, 'not that m') cl.output('m', frame.params.m) end)",
    );
    let preview = Preview::start(&project, &[]);
    let mut page = preview.page();
    page.shows("1");
    for (name, good) in [("n", "1"), ("m", "3")] {
        page.set(name, "2");
        page.until(has_error(&format!("not that {name}")));
        page.set(name, good);
        page.until(|news| news["error"].is_null());
    }
    page.shows("3");
}

#[test]
fn a_value_whose_run_never_ends_gives_way_to_the_newest() {
    let project = Project::script("local n = cl.param('n', 0) print('began', n) while n == 1 do end cl.output('n', n)");
    let mut preview = Preview::start(&project, &[]);
    let mut page = preview.page();
    page.shows("0");
    page.set("n", "1");
    preview.running.out.until("began\t1");
    for n in 2..=4 {
        page.send(json!({ "do": "set", "name": "n", "text": n.to_string(), "dragging": true }));
    }
    page.shows("4");
}

#[test]
fn settings_and_outputs_outlive_a_crash_and_the_setting_that_caused_it_is_marked() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let project = Project::script(
        "local poke = cl.source('kernel void poke(ulong at) { *(volatile global int *)at = 1; }').poke
         local n = cl.param('n', 1)
         cl.param('m', 1, { live = true })
         if n == 3 then poke(1, 8):wait() end
         cl.on_frame(function(frame) cl.output('nm', n .. ' ' .. frame.params.m) end)",
    );
    let preview = Preview::start(&project, &[]);
    let mut page = preview.page();
    page.shows("1 1");
    page.set("n", "2");
    page.shows("2 1");
    page.set("n", "3");
    page.until(has_error(crate::support::wild_write()));
    page.set("m", "7");
    page.shows("2 7");
    page.until(|news| news["params"][0]["value"] == "3" && news["activity"]["unused"] == json!(["n"]));
    assert!(has_error("poke")(&page.news), "{}", page.news);
    page.set("n", "4");
    page.shows("4 7");
    page.until(|news| news["error"].is_null());
}

#[test]
fn a_page_that_goes_lets_go_of_the_mouse_and_keys() {
    let project = Project::script(
        "cl.on_frame(function(f) cl.output('held', ('%s %s %s'):format(f.mouse.left, f.mouse.x, f.keys.w)) end)",
    );
    let preview = Preview::start(&project, &[]);
    let (mut hand, mut eye) = (preview.page(), preview.page());
    hand.send(json!({ "do": "mouse", "x": 3, "y": 0, "u": 0, "v": 0, "left": true, "right": false, "inside": true }));
    hand.send(json!({ "do": "keys", "down": ["w"] }));
    eye.shows("true 3.0 true");
    drop(hand);
    eye.shows("false 3.0 nil");
}

#[test]
fn out_is_written_at_a_pause_and_not_at_every_frame() {
    let project =
        Project::script("cl.on_frame(function(frame) cl.output('index', frame.index) print(frame.index) end)");
    let mut preview = Preview::start(&project, &["--out", "out", "--fps", "30"]);
    let written = || std::fs::read_to_string(project.path("out/index.json")).ok()?.trim().parse::<u64>().ok();
    let first = eventually("the first file", written);
    preview.running.out.until(&(first + 10).to_string());
    assert_eq!(written(), Some(first));
    let mut page = preview.page();
    preview.running.press(" ");
    page.until(|news| news["activity"]["paused"] == true);
    let next: u64 = preview.running.err.until("paused before").rsplit(' ').next().unwrap().parse().unwrap();
    eventually("the paused frame's file", || written().filter(|index| index + 1 == next));
}

#[test]
fn plain_data_of_any_size_or_depth_is_shown() {
    let project = Project::script(
        "local deep, long = {}, {} for _ = 1, 47 do deep = { deep } end for i = 1, 100000 do long[i] = i end
         cl.output('a', { name = 'x', at = { 1, 0.5 } }) cl.output('b', deep) cl.output('c', long)",
    );
    let preview = Preview::start(&project, &[]);
    let mut page = preview.page();
    page.shows("{\n  at = { 1, 0.5 },\n  name = \"x\"\n}");
    for (index, part) in [(1, &*format!("\n{}{{ }}\n", "  ".repeat(47))), (2, " more }")] {
        assert!(page.fetch(json!({ "index": index, "after": 0 })).0["text"].as_str().unwrap().contains(part));
    }
}
