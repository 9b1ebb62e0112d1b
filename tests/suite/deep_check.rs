//! `--check=deep`, which runs on Oclgrind whichever driver the other tests have.

use crate::support::{Project, finish, is_wine, lacks, repository, snapshot};

const HELPERS: &str = "// What the kernels share.
void add_to_first(global float *sums, float value) {
  sums[0] += value;
}

float next_to(global const float *values, int index) {
  return values[index + 1];
}
";

const KERNELS: &str = r#"#include "parts/helpers.cl"
kernel void total(global const float *values, global float *sums) { add_to_first(sums, values[get_global_id(0)]); }
kernel void shift(global const float *values, global float *out) {
  out[get_global_id(0)] = next_to(values, get_global_id(0));
}
"#;

fn project(launches: &str) -> Project {
    let script = format!(
        "local k = cl.program 'kernels.cl'\nlocal values = cl.upload('float', {{ 1, 2, 3, 4 }})\n\
         local out = cl.buffer('float', 4)\n{launches}\ncl.output('out', out)"
    );
    Project::new(&[("main.lua", &script), ("kernels.cl", KERNELS), ("parts/helpers.cl", HELPERS)])
}

fn lacks_oclgrind() -> bool {
    lacks(!is_wine(), "Oclgrind under Wine")
}

#[test]
fn a_race_and_a_wild_read_are_each_told_once_at_their_lines() {
    if lacks_oclgrind() {
        return;
    }
    let faulty = project("for _ = 1, 3 do k.total(4, values, out) end\nfor _ = 1, 3 do k.shift(4, values, out) end");
    snapshot("deep_check", &faulty.run(&["main.lua", "--check=deep"]).fails(1, &[]).err);
    let sound = project("k.total(1, values, out)\nk.shift(3, values, out)");
    assert_eq!(
        sound.run(&["--check=deep", "main.lua"]).ok().err.lines().last(),
        Some("Oclgrind found no race, wild access or uninitialised value")
    );
    let elsewhere = sound.run(&["--check=deep", "main.lua", "--device", "gpu"]).ok().err;
    assert!(elsewhere.starts_with("warning: --check=deep runs on Oclgrind, and not on --device gpu"), "{elsewhere}");
    // Without the equals sign, what follows is the script.
    assert!(!sound.run(&["--check", "main.lua"]).ok().err.contains("Oclgrind"));
}

#[test]
fn a_variable_that_was_never_set_is_found() {
    if lacks_oclgrind() {
        return;
    }
    let script = "print 'once' cl.source([[kernel void k(global float *out) {\n  float sum;\n  out[0] = sum + 1;\n\
                  }]]).k(1, cl.buffer('float', 1))";
    let run = Project::script(script).run(&["main.lua", "--check=deep"]);
    assert_eq!(run.fails(1, &["kernel 'k': uninitialized value", "main.lua:3"]).out, "once\n");
}

#[test]
fn without_oclgrind_it_says_what_to_install() {
    let project = project("");
    finish(project.command(&["main.lua", "--check=deep"]).env("CLHOST_OCLGRIND", "nowhere"))
        .fails(2, &["Oclgrind", "apt install oclgrind"]);
}

/// The driver that the other tests have makes no difference, so once is enough.
#[test]
fn the_shipped_scripts_pass_at_small_sizes() {
    if lacks(crate::support::device().platform == "Oclgrind", "the turn of Oclgrind") {
        return;
    }
    for (script, settings) in [
        ("boids", "count=8 size=16"),
        ("flowfield", "count=8 size=16"),
        ("fluid", "size=16 cells=16 sweeps=1"),
        ("life", "size=16"),
        ("ocean", "size=16 across=1"),
        ("rock", "size=8"),
        ("terrain", "size=16 erosion=1"),
    ] {
        let path = repository(&format!("scripts/{script}.lua"));
        let mut arguments = vec![path.to_str().unwrap(), "--check=deep", "--frames", "1"];
        arguments.extend(settings.split(' ').flat_map(|setting| ["--set", setting]));
        assert!(Project::new(&[]).run(&arguments).ok().err.contains("found no race"), "{script}");
    }
}
