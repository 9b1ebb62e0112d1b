//! The parts of outputs that a page orders, and what is read back for it and for `--out`.

use serde_json::{Value as Json, json};

use super::client::Preview;
use crate::support::{Project, eventually, lacks_speed_and_threads};

/// The bytes of each read from the device, by the trace that the preview writes as it quits.
fn bytes_read(project: &Project, mut preview: Preview) -> Vec<u64> {
    preview.running.press("q");
    assert_eq!(preview.running.exit_code(), Some(0));
    let trace: Json = serde_json::from_str(&project.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(events.iter().any(|event| event["name"] == "write"));
    let reads = events.iter().filter(|event| ["read", "map", "readback"].iter().any(|name| event["name"] == *name));
    reads.map(|event| event["args"]["bytes"].as_u64().unwrap()).collect()
}

const VOLUME: &str = "local volume = cl.buffer('int', { 64, 64, 64 })
    cl.on_frame(function(frame) volume:set(0, 9, 0, frame.index) cl.output('volume', volume) print(frame.index) end)";

#[test]
fn nothing_is_read_back_without_a_page_and_only_the_slice_with_one() {
    let project = Project::script(VOLUME);
    let mut preview = Preview::start(&project, &["--trace", "trace.json"]);
    preview.running.out.until("10");
    assert_eq!(bytes_read(&project, preview), [0u64; 0]);

    let preview = Preview::start(&project, &["--trace", "trace.json"]);
    let (mut page, mut after, mut last) = (preview.page(), json!(0), -1);
    for _ in 0..5 {
        let (header, bytes) = page.fetch(json!({ "index": 0, "after": after, "slice": [1, 9] }));
        let index = i32::from_le_bytes(*bytes.first_chunk().unwrap());
        assert!(index > last);
        (after, last) = (header["revision"].clone(), index);
    }
    assert_eq!(bytes_read(&project, preview), [64 * 64 * 4; 5]);
}

#[test]
fn a_window_comes_with_a_backdrop_and_the_statistics_of_its_whole_slice() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = Project::script(
        "local volume = require('cl.array').range({ 300, 2, 400 }, { type = 'float' })
         volume:set(299, 1, 7, 0 / 0) volume:set(0, 0, 0, 0 / 0)
         cl.output('volume', volume)",
    );
    let preview = Preview::start(&project, &[]);
    let order = json!({
        "index": 0, "after": 0, "slice": [1, 1], "window": [10, 20, 6, 3], "most": [2, 2],
        "backdrop": true, "statistics": true,
    });
    let (header, bytes) = preview.page().fetch(order);
    let value = |x: usize, z: usize| (600 * z + 300 + x) as f32;
    let backdrop = (0..400).step_by(2).flat_map(|z| (0..300).step_by(2).map(move |x| value(x, z)));
    let expected: Vec<_> = [value(10, 20), value(13, 20)].into_iter().chain(backdrop).collect();
    assert!(bytemuck::pod_collect_to_vec::<u8, f32>(&bytes) == expected);
    assert_eq!(
        json!([header["plane"], header["origin"], header["size"], header["step"], header["backdrop"]]),
        json!([[300, 400], [10, 20], [2, 1], 3, { "size": [150, 200], "step": 2 }])
    );
    let statistics = json!({ "channels": [[300.0, 239_999.0, 1.0]], "flaws": 1, "places": [7 * 300 + 299] });
    assert_eq!(header["statistics"], statistics);
}

#[test]
fn an_order_that_is_waiting_follows_its_output_into_a_new_shape() {
    let project = Project::script("cl.output('a', 'text')");
    let preview = Preview::start(&project, &[]);
    let mut page = preview.page();
    let mut header = page.fetch(json!({ "index": 0, "after": 0 })).0;
    for (shape, elements) in [("{ 2, 1, 3 }", vec![2, 3]), ("{ 3, 2 }", (0..6).collect())] {
        page.send(json!({ "order": { "index": 0, "after": header["revision"] } }));
        project.save("main.lua", format!("cl.output('a', require('cl.array').range {shape})"));
        let bytes;
        (header, bytes) = page.receive();
        assert_eq!(bytemuck::pod_collect_to_vec::<u8, i32>(&bytes), elements);
    }
}

#[test]
fn out_gets_whole_arrays_after_a_reload_at_a_pause_and_on_quitting() {
    let project = Project::script(VOLUME);
    let mut preview = Preview::start(&project, &["--out", "out", "--fps", "30"]);
    let written = || {
        let file = std::fs::read(project.path("out/volume.npy")).ok()?;
        Some(i32::from_le_bytes(*file[file.len() - 4 * (64 * 64 * 64 - 9 * 64)..].first_chunk()?))
    };
    let first = eventually("the first file", written);
    preview.running.out.until(&(first + 10).to_string());
    assert_eq!(written(), Some(first));

    preview.running.press(" ");
    let next: i32 = preview.running.err.until("paused before").rsplit(' ').next().unwrap().parse().unwrap();
    eventually("the paused frame's file", || written().filter(|index| index + 1 == next));
    preview.running.press(" ");
    preview.running.out.until(&(next + 3).to_string());
    preview.running.press("q");
    assert_eq!(preview.running.exit_code(), Some(0));
    let last = written().unwrap();
    assert!(last >= next + 3);
    eventually("the last frame's print", || {
        preview.running.out.skip();
        (preview.running.out.seen.last() == Some(&last.to_string())).then_some(())
    });
}
