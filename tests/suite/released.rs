//! What users wrote and recorded with a release still works: the frozen files of `tests/released`, on today's build.

use std::path::PathBuf;

use crate::{
    embedding::c,
    support::{Project, finish, lacks_speed_and_threads, repository},
};

const RELEASE: &str = "tests/released/a8a080b";

fn released(path: &str) -> PathBuf {
    repository(&format!("{RELEASE}/{path}"))
}

#[test]
fn its_scripts_pass_its_recorded_cases() {
    if lacks_speed_and_threads() {
        return;
    }
    // On a copy, since a case that fails writes its evidence beside itself.
    let project = Project::new(&[]);
    for path in glob::glob(&format!("{RELEASE}/**/*")).unwrap().map(Result::unwrap).filter(|path| path.is_file()) {
        project.write(path.strip_prefix(RELEASE).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
    }
    project.run(&["test"]).fails(0, &["6 passed, 0 failed"]);
}

#[test]
fn its_example_scripts_run() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = Project::new(&[("brush.csv", &format!("{}\n", ["1"; 64].join(",")).repeat(24))]);
    for (script, options, output) in [
        ("examples/paint.lua", ["--input=brush=brush.csv", "--frames=2"], "out/picture.npy"),
        ("examples/tiles/world.lua", ["--set=size=16", "--set=x=1"], "out/height.npy"),
    ] {
        finish(project.command(&["--out", "out"]).args(options).arg(released(script))).ok();
        assert!(project.path(output).exists(), "{script} wrote no {output}");
    }
}

/// Compiles one of the release's C programs with the release's header, and links it to today's library.
fn compile_with_its_header(source: &str) -> Option<Project> {
    // The first folder to have the header is the one that counts.
    c::compile("cc", &format!("{RELEASE}/{source}"), &format!("-I '{}' PKG", released("include").display()))
}

#[test]
fn its_test_of_the_c_abi_passes() {
    let Some(project) = compile_with_its_header("tests/c/abi.c") else { return };
    assert_eq!(finish(&mut c::command(&project, project.path("tool"))).ok().out, "done\n");
}

#[test]
fn its_c_example_paints() {
    let Some(project) = compile_with_its_header("examples/paint.c") else { return };
    c::paint_with(&released("examples/paint.lua"), &project, c::command(&project, project.path("tool")));
}
