//! `--set` as people type it.

use clhost::{Setting, Value};

use crate::support::{Project, finish};

const DECLARES: &str = r#"
    cl.param("count", 1) cl.param("gain", 0.5) cl.param("on", false) cl.param("at", { 0, 0, 0 }) cl.param("size", { 1, 1 })
    cl.param("tint", { 0, 0, 0 }, { type = "color" }) print((cl.param("file", "", { type = "path" })))"#;

#[test]
fn each_spelling_gives_its_value_or_says_what_to_write() {
    let project = Project::script(DECLARES);
    let mut host = project.host().build().unwrap();
    host.run().unwrap();
    let params = host.schema().unwrap().params;
    let set = |name: &str, text: &str| {
        params.iter().find(|param| param.name == name).unwrap().accept(&Setting::Typed(text.into()))
    };
    let accepted: [(&str, &[&str], Value); 9] = [
        ("count", &["1000", "1e3", "1E+3", " +1000 ", "1000.0", "1_000", "0x3E8", "1,0e3"], 1000.into()),
        ("count", &["-1", "\u{2212}1", "0xffffffffffffffff"], (-1).into()),
        ("gain", &["0.5", "0,5", ".5", ",5", "0,500", "5e-1", "0.5f"], 0.5.into()),
        ("gain", &["1234,125"], 1234.125.into()),
        ("on", &["true", "TRUE", "Yes", "on", "1"], true.into()),
        (
            "at",
            &["1,2,3", "1, 2, 3", "(1, 2, 3)", "{1,2,3}", "[1 2  3]", "1,0; 2,0; 3", "1x2x3"],
            [1.0, 2.0, 3.0].into(),
        ),
        ("size", &["1920x1080", "1920,1080"], [1920.0, 1080.0].into()),
        ("tint", &["#ff8800", "#FF8800", "#f80", "ff8800", "1,0.5333333333333333,0"], [1.0, 136.0 / 255.0, 0.0].into()),
        ("at", &["#ff8800"], [1.0, 136.0 / 255.0, 0.0].into()),
    ];
    for (name, texts, value) in accepted {
        texts.iter().for_each(|text| assert_eq!(set(name, text).unwrap(), value, "{name}={text}"));
    }
    for (name, text, cause) in [
        ("count", "1,000", "write 1000 or 1.000"),
        ("count", "1,2,3", "takes one integer, and \"1,2,3\" is a list of 3"),
        ("count", "1,2", "takes one integer"),
        ("count", "1920x1080", "takes one integer"),
        ("count", "1,000,000", "write 1000000"),
        ("count", "1.5", "whole number"),
        ("gain", "1,2,3", "takes one number"),
        ("gain", "0.5,0.25", "takes one number"),
        ("gain", "(1, 2)", "takes one number"),
        ("count", "1e30", "whole number"),
        ("gain", "nan", "expected a number"),
        ("gain", "", "\"\" is not a number"),
        ("on", "maybe", "neither true nor false"),
        ("at", "1,2,x", "\"x\" is not a number"),
        ("tint", "#ff88", "not a color"),
        ("tint", "255,136,0", "write #ff8800 or 255.0,136.0,0.0"),
    ] {
        let message = set(name, text).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(name), "{message}");
    }
}

#[test]
fn a_path_may_start_at_home_and_a_misspelt_name_gets_the_nearest() {
    let project = Project::script(DECLARES);
    let mut command = project.command(&["main.lua", "--set", "file=~/a b.png"]);
    let run = finish(command.env("HOME", project.path("home")).env("USERPROFILE", project.path("home"))).ok();
    assert_eq!(std::path::Path::new(run.out.trim_end()), project.path("home/a b.png"));
    project.run(&["main.lua", "--set", "Tnit=#ff8800"]).fails(2, &["did you mean 'tint'"]);
}
