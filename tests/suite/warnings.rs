//! Calls that work, and are suspect.

use crate::support::Project;

/// The places of the warnings that a script gives, and all that it says.
fn warnings(script: &str, options: &[&str]) -> (Vec<usize>, String) {
    let project = Project::new(&[("main.lua", script), ("given.csv", "1\n2\n")]);
    let said = project.run(&[&["main.lua"], options].concat()).ok().err;
    let lines =
        said.lines().filter_map(|line| line.strip_prefix("warning: main.lua:")?.split(':').next()?.parse().ok());
    (lines.collect(), said)
}

#[test]
fn a_warning_is_shown_once_for_each_message_and_line() {
    let (lines, said) = warnings("for i = 1, 4 do cl.warn('odd ' .. i % 2) end\ncl.warn 'odd 1'", &[]);
    assert_eq!(lines, [1, 1, 2], "{said}");
    let (lines, said) = warnings("local array = require 'cl.array'\narray.max(cl.upload('int', { 1 }), 0)", &[]);
    assert!(lines == [2] && said.contains("array.max"), "{said}");
}

#[test]
fn a_picture_that_was_loaded_as_integers_gets_a_hint_where_that_ruins_the_result() {
    let script = "local filter = require 'cl.filter'
        cl.save('deep.png', cl.buffer('ushort', { 8, 8 })) local deep, floats = cl.load 'deep.png', cl.load('deep.png', { type = 'float' })
        filter.normal_map(deep)
        filter.colormap(deep)
        filter.normal_map(deep, { strength = 4 / 65535 }) filter.colormap(deep, { range = { 0, 1 } })
        filter.normal_map(floats, { strength = 100 }) filter.colormap(floats)";
    let (lines, said) = warnings(script, &[]);
    assert!(lines == [3, 4] && said.matches(r#"loaded with type = "float""#).count() == 2, "{said}");
}

#[test]
fn writing_to_the_default_of_an_input_is_warned_of() {
    let start = r#"local own = cl.upload("int", { 1, 2 })
        local input = cl.input("given", { type = "int", default = function() return own end })
        local k = cl.source "kernel void set(global int *p) { p[0] = 5; } kernel void see(global const int *p) {}"
        k.see(1, input); input:clone():fill(0); own:fill(3); input:map(function(view) return view[0] end)
        cl.native(function(view) return view[0] end)(input):wait()
    "#;
    assert_eq!(warnings(start, &[]).1, "");
    for write in [
        "input:fill(5)",
        "input:slice(0, 1):write { 5 }",
        "input:copy_from(cl.upload('int', { 5, 5 }))",
        "k.set(1, input) k.set(1, input)",
        "input:map(function(view) view[0] = 5 end)",
        "cl.native(function(view) view:fill(5) end)(input):wait()",
        "cl.native(function(view) view[0] = 5 end):invoke(input)",
    ] {
        let script = format!("{start}{write} assert(own:get(0) == 5)");
        let (lines, said) = warnings(&script, &[]);
        assert!(
            lines == [6] && said.contains("input 'given' is written, which a supplied input would refuse"),
            "{said}"
        );
        let project = Project::new(&[("main.lua", &script), ("given.csv", "1\n2\n")]);
        project.run(&["main.lua", "--input", "given=given.csv"]).fails(1, &["read-only"]);
    }
}

#[test]
fn check_runs_spared_stages_and_reports_one_that_differs() {
    let script = r#"local k = cl.source [[
          kernel void next(global const int *n, global int *out) { out[0] = ++*(global int *)n; }
          kernel void steady(global const int *n, global float3 *out) { out[0] = 1; }
        ]]
        local function body(name, type, counter) print(name) local out = cl.buffer(type, 1) k[name](1, counter, out) return out end
        for name, type in pairs { next = "int", steady = "float3" } do
          local counter = cl.upload("int", { 0 })
          for _ = 1, 2 do cl.stage(name, body, name, type, counter) end
        end"#;
    let runs =
        |options: &[&str]| Project::script(script).run(&[&["main.lua"], options].concat()).ok().out.lines().count();
    assert_eq!((runs(&[]), runs(&["--check"])), (2, 4));
    let (lines, said) = warnings(script, &["--check"]);
    assert!(lines == [8] && said.contains("stage 'next' gave another result"), "{said}");
}

#[test]
fn a_function_that_a_module_lacks_is_nil_and_calling_it_names_the_nearest() {
    let project = Project::script(
        "local array = require 'cl.array'
         assert(array.transposed == nil and not require('cl.filter').nosuch)
         print(select(2, pcall(function() local own = {} own.transposed() end)))
         print(select(2, pcall(function() require('cl.noise').perlni() end)))
         array.summ {}",
    );
    let run =
        project.run(&["main.lua"]).fails(1, &["cl.array has no function 'summ'; did you mean 'sum'?", "main.lua:5"]);
    let caught: Vec<_> = run.out.lines().collect();
    assert!(caught[0].ends_with("(field 'transposed')") && caught[1].ends_with("did you mean 'perlin'?"), "{caught:?}");
}
