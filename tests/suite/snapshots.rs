//! `clhost test`, and the comparison under it.

use std::path::PathBuf;

use clhost::{Array, Element, OutputData, Tolerance, Value, snapshot::compare};

use crate::support::{Project, snapshot};

fn data<T: Element>(elements: &[T], extents: &[usize]) -> OutputData {
    OutputData::Array(Array::new(elements, extents).unwrap())
}

fn agree<T: Element>(expected: T, actual: T, tolerance: Option<Tolerance>) -> bool {
    compare(&data(&[expected], &[1]), &data(&[actual], &[1]), tolerance).is_ok()
}

#[test]
fn floats_have_a_tolerance_and_integers_are_exact() {
    assert!(agree(0.123_499_99_f32, 0.123_500_01, None) && agree(1e9f32, 1.000_001e9, None));
    assert!(!agree(0.1235f32, 0.1236, None) && !agree(1.0f64, 1.000_001, None));
    assert!(!agree(7, 8, None) && !agree(u64::MAX, u64::MAX - 1, None) && !agree(i64::MIN, i64::MAX, None));
    let tolerance = |abs, rel| Some(Tolerance { abs, rel, outliers: 0.0 });
    assert!(agree(7u8, 8, tolerance(1.0, 0.0)) && !agree(7u8, 9, tolerance(1.0, 0.0)));
    assert!(agree(100.0f32, 109.0, tolerance(0.0, 0.1)) && !agree(100.0f32, 111.0, tolerance(0.0, 0.1)));
    assert!(!agree(1.0f32, 1.0f32.next_up(), tolerance(0.0, 0.0)));
}

#[test]
fn nan_infinity_and_negative_zero() {
    let special = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, f32::MAX];
    let generous = Some(Tolerance { abs: 1e30, rel: 0.5, outliers: 0.0 });
    for (i, expected) in special.into_iter().enumerate() {
        for (j, actual) in special.into_iter().enumerate() {
            assert_eq!(agree(expected, actual, generous), i == j, "{expected} and {actual}");
        }
    }
    assert!(agree(0.0f32, -0.0, Some(Tolerance::default())) && agree(f32::NAN, -f32::NAN, None));
}

#[test]
fn one_wrong_element_in_a_million_is_found_unless_it_may_be_an_outlier() {
    let expected: Vec<f32> = (0..1_000_000).map(|i| i as f32).collect();
    let mut actual: Vec<f32> = expected.iter().map(|value| value.next_up()).collect();
    actual[654_321] = -1.5;
    let outcome = |actual: &[f32], outliers: f64| {
        let tolerance = (outliers > 0.0).then_some(Tolerance { outliers, ..Tolerance::default() });
        compare(&data(&expected, &[1000, 1000]), &data(actual, &[1000, 1000]), tolerance)
    };
    let difference = outcome(&actual, 0.0).unwrap_err();
    assert_eq!((difference.count, difference.worst), (1, Some(654_321)));
    assert!(difference.to_string().ends_with("654321 (x 321, y 654): expected 654321.0, got -1.5"), "{difference}");
    assert!(outcome(&actual, 1.0).is_ok() && outcome(&actual, 1e-6).is_ok());
    actual[5] = 6.0;
    assert_eq!(
        outcome(&actual, 1.0).map_err(|difference| (difference.count, difference.worst)),
        Err((2, Some(654_321)))
    );
}

#[test]
fn plain_data_and_forms() {
    let plain = |last: Value| OutputData::Value(vec![Value::Float(f64::NAN), 0.5.into(), last].into());
    assert!(compare(&plain(1.0.into()), &plain(1.000_001.into()), None).is_ok());
    assert!(
        compare(&plain(1.into()), &plain("1".into()), None)
            .unwrap_err()
            .to_string()
            .ends_with("value[3]: expected 1, got \"1\"")
    );
    assert_eq!(
        compare(&data(&[1, 2], &[2]), &data(&[1, 2], &[2, 1]), None).unwrap_err().to_string(),
        "expected 2 of int, got 2 x 1 of int"
    );
}

#[test]
fn a_change_of_type_or_structure_is_never_an_outlier() {
    let script = |change: &str| {
        format!(
            "local t = {{ 1, 2.5, 'a', true, {{ x = 1 }} }} {change}
             cl.output('t', t, {{ tolerance = {{ outliers = 100 }} }})"
        )
    };
    let project = Project::script(&script(""));
    project.run(&["test", "--update", "main.lua"]).ok();
    project.write("main.lua", script("t = { 1.5, 0 / 0, 'b', false, { x = 7 } }"));
    project.run(&["test"]).ok();
    for (change, place) in [
        ("t = 'broken'", "value"),
        ("t.name = 1", "value"),
        ("t[1] = '1'", "value[1]"),
        ("t[1], t[4] = 1 / 0, 1", "value[4]"),
        ("t[5] = nil", "value[5]"),
        ("t[6] = 1", "value[6]"),
        ("t[5].y = 1", "value[5].y"),
        ("t[5].x = { 1 }", "value[5].x"),
    ] {
        project.write("main.lua", script(change));
        project.run(&["test"]).fails(1, &[&format!("at {place}: expected"), "never an outlier"]);
    }
}

/// Numbers that JSON lacks, and the strings that it spells them with.
const NOT_FINITE: [(&str, &str); 3] = [("0 / 0", "'NaN'"), ("1 / 0", "'inf'"), ("-1 / 0", "'-inf'")];

#[test]
fn nan_and_the_infinities_are_not_their_names() {
    let project = Project::new(&[]);
    let publish = |first: &str, second: &str| {
        project.write("main.lua", format!("cl.output('o', {{ ['a/b'] = {first}, a = {{ b = {second} }} }})"));
    };
    for (number, text) in NOT_FINITE {
        publish(number, text);
        project.run(&["test", "--update", "main.lua"]).ok();
        project.run(&["test"]).ok();
        let (bare, quoted) = (text.replace('\'', ""), text.replace('\'', "\""));
        publish(text, text);
        project.run(&["test"]).fails(1, &[&format!("expected {bare}, got {quoted}")]);
        publish(number, number);
        project.run(&["test"]).fails(1, &[&format!("expected {quoted}, got {bare}")]);
    }
    assert!(compare(&OutputData::Value(f64::NAN.into()), &OutputData::Value("NaN".into()), None).is_err());
}

#[test]
fn a_case_that_does_not_say_which_nan_is_text_passes_with_either() {
    let body = "format = 1\nscript = '../main.lua'\n[outputs.o]\njson = '[\"NaN\", \"inf\", \"-inf\"]'\n";
    let case = format!("{body}# checksum {:08x}\n", crc32fast::hash(body.as_bytes()));
    let project = Project::new(&[("snapshots/main.case", &case)]);
    let (numbers, texts) = (NOT_FINITE.map(|both| both.0).join(","), NOT_FINITE.map(|both| both.1).join(","));
    for (items, status) in [(&*numbers, 0), (&*texts, 0), ("0 / 0, -1 / 0, 1 / 0", 1)] {
        project.write("main.lua", format!("cl.output('o', {{ {items} }})"));
        project.run(&["test"]).fails(status, &[]);
    }
}

#[test]
fn recording_warns_of_outputs_that_do_not_repeat() {
    let script = "local set, keys = {}, {}
                  for i = 1, 200 do set[('key %d'):format(i * 7919)] = true end
                  for key in pairs(set) do keys[#keys + 1] = key end
                  --SORT
                  cl.output('keys', keys) cl.output('count', #keys)";
    let project = Project::script(script);
    let update = || project.run(&["test", "--update", "main.lua"]);
    let said = update().fails(0, &["recorded", "warning: the outputs do not repeat", "output 'keys'", "`pairs`"]).err;
    assert!(!said.contains("output 'count'"), "{said}");
    project.write("main.lua", script.replace("--SORT", "table.sort(keys)"));
    assert_eq!(update().ok().err, "recorded count, keys in snapshots/main.case\n");
}

const SCRIPT: &str = r#"
    local program = cl.source "typedef struct { char id; float3 at; } Item; kernel void k(global Item *i) {}"
    local gain, junk = cl.param("gain", 1.0), ("\255"):rep(64)
    local heights = cl.input("heights", { default = function() return cl.upload("float", { 1, 2, 3, 4 }, { shape = { 2, 2 } }) end })
    local scaled = heights:clone()
    scaled:set(1, 0, heights:get(1, 0) * gain * 1)
    cl.output("scaled", scaled, { tolerance = 0.01 })
    local items = cl.upload(cl.type(program, "Item"), { { id = 1, at = { 1, 2, 3 } } })
    local triples = cl.upload("float3", { 5 })
    --PADDING
    cl.output("items", items)
    cl.output("triples", triples)
    cl.output("notes", { table = cl.param("notes", "", { type = "path" }):match "[%w.]*$", ... })
    cl.on_frame(function(frame) cl.output("frame", frame.index) end, { frames = 2 })
"#;

fn recorded() -> Project {
    let project = Project::script(SCRIPT);
    project
        .run(&["test", "--update", "main.lua"])
        .fails(0, &["recorded frame, items, notes, scaled, triples in snapshots/main.case"]);
    project
}

/// Every file of the recordings, with its contents.
fn baseline(project: &Project) -> Vec<(PathBuf, Vec<u8>)> {
    let files = glob::glob(project.path("snapshots/main.*/*").to_str().unwrap()).unwrap().map(Result::unwrap);
    files
        .chain([project.path("snapshots/main.case")])
        .map(|path| (path.clone(), std::fs::read(path).unwrap()))
        .collect()
}

#[test]
fn a_case_is_readable_replays_its_options_and_moves_with_its_project() {
    let project = Project::new(&[("game/main.lua", SCRIPT), ("game/in/h.csv", "5,6\n7,8"), ("game/in/n.txt", "")]);
    let options = "--name big --set gain=2 --set notes=in/n.txt --input heights=in/h.csv --frames 4 -- extra";
    let args: Vec<_> = ["test", "--update", "main.lua"].into_iter().chain(options.split(' ')).collect();
    crate::support::finish(project.command(&args).current_dir(project.path("game"))).ok();
    let case = project.read("game/snapshots/big.case");
    snapshot("case_file", &case);

    std::fs::rename(project.path("game"), project.path("moved")).unwrap();
    project.write("moved/snapshots/big.case", case.replace('\n', "\r\n"));
    project
        .run(&["test", "--snapshots", "moved/snapshots", "--device", "all"])
        .fails(0, &["ok      big on", " passed, 0 failed"]);
    project.run(&["test", "--snapshots", "moved/snapshots", "--update"]).ok();
    assert_eq!(project.read("moved/snapshots/big.case"), case);
}

#[test]
fn padding_never_matters() {
    let project = recorded();
    let before = baseline(&project);
    let scribble = "items:as 'uchar':fill(255, { offset = 1, count = 15 }) triples:as 'float':set(3, 0 / 0)";
    project.write("main.lua", SCRIPT.replace("--PADDING", scribble));
    project.run(&["test"]).ok();
    project.run(&["test", "--update", "main.lua"]).ok();
    assert_eq!(baseline(&project), before);
}

#[test]
fn a_difference_fails_with_evidence_and_changes_no_baseline() {
    let project = recorded();
    let before = baseline(&project);
    project.write("main.lua", SCRIPT.replace("gain * 1", "gain * 1.004"));
    project.run(&["test"]).ok();

    let changed = SCRIPT
        .replace("gain * 1", "gain * 2")
        .replace("{ 1, 2, 3 }", "{ 1, 9, 3 }")
        .replace("\"triples\"", "\"<new>\"");
    project.write("main.lua", changed);
    snapshot("test_failure", &project.run(&["test", "--junit", "reports/junit.xml"]).fails(1, &[]).err);
    assert_eq!(baseline(&project), before);
    let report = project.read("reports/junit.xml");
    assert!(report.contains("tests=\"1\" failures=\"1\"") && report.contains("'&#60;new&#62;'"), "{report}");

    let look = "local at = 'snapshots/failures/main/scaled.' local p = cl.load(at .. 'png')
                print(cl.load(at .. 'actual.npy'):get(1, 0), p.shape[1], p.shape[2], p:get(783, 0)[1], p:get(783, 255)[1])";
    project.write("look.lua", look);
    assert_eq!(project.run(&["look.lua"]).ok().out, "4.0\t784\t256\t255\t0\n");

    project.run(&["test", "--update"]).ok();
    project.run(&["test"]).ok();
    assert!(baseline(&project).len() == before.len() && !project.path("snapshots/failures/main").exists());
}

#[test]
fn nothing_recorded_or_nothing_to_record_fails() {
    let project =
        Project::new(&[("main.lua", "cl.output('a', 1)"), ("other/main.lua", "cl.output('b', 1)"), ("mute.lua", "")]);
    project.run(&["test"]).fails(1, &["there is no case in snapshots", "--update"]);
    project.run(&["test", "--update", "mute.lua"]).fails(1, &["no outputs"]);
    project.run(&["test", "--update", "main.lua"]).ok();
    project.run(&["test", "main.lua", "mute.lua"]).fails(1, &["no case of mute.lua"]);
    project.run(&["test", "--name", "absent"]).fails(1, &["no case named 'absent'"]);
    project.run(&["test", "--update", "other/main.lua"]).fails(2, &["another script's"]);
    project.run(&["test", "main.lua", "--set", "a=1"]).fails(2, &["--update"]);
    project.write("main.lua", "print 'context' os.exit(3)");
    assert_eq!(project.run(&["test"]).fails(1, &["FAILED  main", "os.exit(3)"]).out, "context\n");
}

#[test]
fn an_update_that_does_not_finish_loses_nothing() {
    let project = recorded();
    let before = baseline(&project);
    // It fails in the script; then after it has written one output, at a name that no file system takes.
    for (edit, message) in [("error 'late'", "late"), ("cl.output(('m'):rep(300), items)", "cannot write")] {
        project.write("main.lua", SCRIPT.replace("id = 1", "id = 2").replace("--PADDING", edit));
        project.run(&["test", "--update", "main.lua"]).fails(1, &[message]);
        assert!(before.iter().all(|file| baseline(&project).contains(file)));
        project.write("main.lua", SCRIPT);
        project.run(&["test"]).ok();
    }
}

#[test]
fn damage_is_named_with_its_file_and_cause() {
    let project = recorded();
    let case = project.read("snapshots/main.case");
    for (text, cause) in [
        (case[..case.find("[outputs.scaled]").unwrap()].to_owned(), "it is cut short"),
        (case[..case.find("shape").unwrap() + 3].to_owned(), "it is cut short"),
        (String::new(), "it is cut short"),
        (case.replace("max = 4.0", "max = 5.0"), "it has been edited"),
        (case.replace("format = 1", "format = 3\n<new syntax>"), "it is in format 3, from a newer clhost"),
    ] {
        project.write("snapshots/main.case", text);
        project.run(&["test"]).fails(1, &[&format!("snapshots/main.case: {cause}")]);
    }
    project.write("snapshots/main.case", case);
    let (path, whole) = baseline(&project).swap_remove(1);
    let (name, last) = (path.file_name().unwrap().to_str().unwrap(), whole.len() - 4);
    for (bytes, cause) in
        [(whole[..last].to_vec(), "it is cut short"), ([&whole[..last], &[1; 4]].concat(), "it has been changed")]
    {
        std::fs::write(&path, bytes).unwrap();
        project.run(&["test"]).fails(1, &[&format!("{name}: {cause}")]);
    }
    std::fs::remove_file(&path).unwrap();
    project.run(&["test"]).fails(1, &[&format!("{name}: it cannot be read")]);
}
