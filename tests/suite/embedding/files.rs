//! Scripts, data and modules that come from the tool.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use clhost::{Arg, Command, ErrorKind, Host, NativeKernel, Value};

use super::{edit, failure, in_memory, outcome, printed, value};
use crate::support::Project;

#[test]
fn every_kind_of_file_comes_from_an_asset_store() {
    let assets = Arc::new(Mutex::new(BTreeMap::from([
        (
            "fx/main.lua",
            r#"local data = cl.load("tables/data.csv", { type = "int" })
               cl.program("kernels/add.cl").add(data, data, require "lib.offset")
               cl.output("sum", cl.stage("sum", function(data) return data:get(0) + data:get(1) end, data))"#,
        ),
        ("fx/lib/offset.lua", "\u{feff}return 100"),
        ("fx/tables/data.csv", "1\n2\n"),
        (
            "fx/kernels/add.cl",
            "#include \"../../common/gain.h\"\nkernel void add(global int *x, int by) { x[get_global_id(0)] += GAIN * by; }",
        ),
        ("common/gain.h", "#define GAIN 2"),
    ])));
    let store = assets.clone();
    let read = move |name: &str| match store.lock().unwrap().get(name) {
        Some(&"locked") => Err(std::io::Error::other("checked out by someone else")),
        text => Ok(text.map(|text| text.as_bytes().into())),
    };
    let mut host = Host::builder("fx/main.lua").assets(read).cache(None).build().unwrap();
    outcome(&mut host).unwrap();
    assert_eq!(value(&host, "sum"), 403.into());
    let mut change = |name, text| {
        assets.lock().unwrap().insert(name, text);
        host.send(Command::Reload);
        outcome(&mut host).map(|()| value(&host, "sum"))
    };
    assert_eq!(change("fx/tables/data.csv", "10\n20\n").unwrap(), 430.into());
    assert_eq!(change("common/gain.h", "#define GAIN 3").unwrap(), 630.into());
    let error = change("fx/lib/offset.lua", "locked").unwrap_err();
    assert_eq!(
        crate::support::with_slashes(&format!("{error:#}")),
        "main.lua:2: cannot read lib/offset.lua\ncaused by: checked out by someone else"
    );
    let error = change("fx/lib/offset.lua", "\nerror 'no'").unwrap_err();
    assert_eq!(error.location().unwrap().text.as_deref(), Some("error 'no'"));
}

#[test]
fn an_editors_unsaved_text_hides_the_file_on_disk_until_it_is_taken_away() {
    let main = "cl.output('seen', require 'which' .. ' ' .. table.concat(cl.files '*.lua', ' '))";
    let project = Project::new(&[("main.lua", main), ("which.lua", "return 'disk'")]);
    let mut host = project.host().watch(true).file("extra.lua", "").build().unwrap();
    let seen = |host: &mut Host| outcome(host).map(|()| value(host, "seen").to_string()).unwrap();
    assert_eq!(seen(&mut host), "disk extra.lua main.lua which.lua");
    edit(&host, "which.lua", "return 'memory'");
    assert_eq!(seen(&mut host), "memory extra.lua main.lua which.lua");
    edit(&host, "which.lua", "return return");
    assert_eq!(failure(&mut host).location().unwrap().to_string(), "which.lua:1");
    host.send(Command::SetFile("which.lua".into(), None));
    assert!(seen(&mut host).starts_with("disk"));
    project.save("which.lua", "return 'saved'");
    assert!(seen(&mut host).starts_with("saved"));
}

#[test]
fn a_missing_script_or_a_store_that_panics_is_refused_at_once() {
    let error = Host::builder("absent.lua").assets(|_| Ok(None)).build().err().unwrap();
    assert_eq!((error.message(), error.kind()), ("there is no script absent.lua", ErrorKind::Usage));
    let broken = Host::builder("main.lua").assets(|_| std::panic::resume_unwind(Box::new("no database")));
    assert!(format!("{:#}", broken.build().err().unwrap()).ends_with("panicked: no database"));
}

#[test]
fn the_tools_modules_and_functions_are_required_like_any_other() {
    let script = r#"local units, scene = require "editor.units", require "editor.scene"
        local heights = cl.upload("float", { 1, 2 })
        print(units.metres(250), scene.raise(heights, { by = 0.5 }).count, heights:get(1))
        print(cl.native(function() return require("editor.units").metres(100) end)():result())
        print(select(2, pcall(function() return scene.rase end)).message)
        print(select(2, pcall(scene.raise)).message)
        for _ = 1, 2 do cl.stage("asks", function() scene.raise(cl.buffer("float", 1), { by = 1 }) end) end"#;
    let calls = Arc::new(Mutex::new(0));
    let count = calls.clone();
    let raise = NativeKernel::new(move |args| {
        let [Arg::View(heights), Arg::Value(Value::Map(options))] = args else { anyhow::bail!("expected heights") };
        *count.lock().unwrap() += 1;
        heights.as_mut_slice::<f32>()?.iter_mut().for_each(|height| *height += options["by"].as_f64().unwrap() as f32);
        Ok(Value::Map([("count".into(), (heights.shape().count() as i64).into())].into()))
    });
    let builder = || in_memory(script).function("editor.scene", "raise", raise.clone());
    let units = "return { metres = function(cm) return cm / 100 end }";
    let mut host = builder().module("editor.units", units).build().unwrap();
    host.run().unwrap();
    assert_eq!(
        printed(&host),
        "2.5\t2\t2.5\n1.0\nthe module 'editor.scene' has no function 'rase'; did you mean 'raise'?\n\
         native kernel 'editor.scene.raise' failed: expected heights\n"
    );
    // What a tool's function gives may change at any time, so no stage that calls one is spared.
    assert_eq!(*calls.lock().unwrap(), 3);
    assert!(builder().module("editor.scene", "").build().is_err());
}
