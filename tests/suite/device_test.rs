//! `clhost devices --test`.

use crate::support::{Finished, Project, StandIn, device, finish, lacks_native_cpu_kernels, repository};

/// The checks that the report gives this verdict.
fn with_verdict(run: &Finished, verdict: &str) -> Vec<String> {
    let names = run.out.lines().filter_map(|line| line.strip_prefix(verdict)?.split(':').next());
    let mut names: Vec<_> = names.map(|name| name.trim().to_owned()).collect();
    names.sort();
    names
}

/// The names of the library's modules, such as `array`.
fn modules() -> Vec<String> {
    let files = glob::glob("stdlib/cl/*.lua").unwrap();
    files.map(|file| file.unwrap().file_stem().unwrap().to_str().unwrap().into()).collect()
}

/// Every function of the library, such as `array.sum`, in order.
fn routines() -> Vec<String> {
    let list = "for _, module in ipairs { ... } do
        for name, value in pairs(require('cl.' .. module)) do
            if type(value) == 'function' then print(module .. '.' .. name) end
        end
    end";
    let run = finish(Project::script(list).command(&["main.lua", "--"]).args(modules())).ok();
    let mut names: Vec<String> = run.out.lines().map(Into::into).collect();
    names.sort();
    assert!(names.len() >= 30, "{names:?}");
    names
}

#[test]
fn the_device_passes_and_every_routine_of_the_library_is_checked() {
    let run = Project::new(&[]).run(&["devices", "--test"]).ok();
    assert!(run.out.contains(&device().name) && run.out.contains(&device().driver), "{}", run.out);
    let passed = with_verdict(&run, "ok");
    let basics = ["launches", "structs", "fills", "slices", "steps", "cached builds"].map(String::from);
    for name in routines().iter().chain(&basics) {
        assert!(passed.contains(name), "src/cli/device_test/checks has no check named {name}:\n{}", run.out);
    }
}

/// Changes one number of each of a module's results. `array.range` crashes instead.
const SPOIL: &str = r#"
local spoiled = {}
for name, routine in pairs(module) do
  spoiled[name] = function(...)
    local result = routine(...)
    if name == "range" then
      cl.source("kernel void wild(global int *p) { p[1L << 44] = 1; }").wild(1, result):wait()
    elseif type(result) == "number" then
      return result + 1
    elseif name == "bounds" then
      return { result[2], result[2] }
    end
    local buffer = type(result) == "table" and (result.distance or result.positions) or result
    local numbers = type(buffer.type) == "string" and buffer or buffer:as "uint"
    local last = numbers:get(#numbers - 1)
    if type(last) == "table" then last[1] = (last[1] + 2) % 256 else last = math.type(last) == "float" and last + 0.01 or last ~ 1 end
    numbers:set(#numbers - 1, last)
    return result
  end
end
return spoiled
"#;

#[test]
fn a_routine_with_one_wrong_number_fails_its_check_and_a_crash_ends_no_other() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let project = Project::new(&[]);
    for file in glob::glob("stdlib/**/*.*").unwrap().flatten() {
        project.write(file.to_str().unwrap(), std::fs::read(repository(file.to_str().unwrap())).unwrap());
    }
    for name in modules().iter().map(|module| format!("stdlib/cl/{module}.lua")) {
        project.write(&name, format!("local module = (function() {} end)() {SPOIL}", project.read(&name)));
    }
    let run = finish(project.command(&["devices", "--test"]).env("CLHOST_STDLIB", "stdlib")).fails(1, &[]);
    assert_eq!(with_verdict(&run, "FAILED"), routines(), "{}", run.out);
    assert_eq!(run.out.matches(", and should be ").count(), routines().len() - 1, "{}", run.out);
    assert!(run.out.contains(crate::support::wild_write()), "{}", run.out);
}

#[test]
fn a_device_with_a_wrong_fill_fails() {
    let (Some(stand_in), project) = (StandIn::get(), Project::new(&[])) else { return };
    let run = finish(stand_in.select("wrong-fill", &mut project.command(&["devices", "--test"]))).fails(1, &[]);
    assert!(with_verdict(&run, "FAILED").contains(&"fills".into()), "{}", run.out);
    assert!(run.out.contains("a new buffer of uchar[0] is 1, and should be 0"), "{}", run.out);
    assert!(with_verdict(&run, "ok").contains(&"launches".into()), "{}", run.out);
}

#[test]
fn a_device_that_is_not_there_is_named() {
    Project::new(&[]).run(&["devices", "--test", "abacus"]).fails(2, &["abacus", &device().name]);
}
