//! What users wrote and recorded with a release still works: the frozen files of `tests/released`, on today's build.

use std::{path::PathBuf, time::SystemTime};

use clhost::{Notice, Recovery, Value};

use crate::{
    embedding::c,
    support::{PATIENCE, Project, finish, lacks_speed_and_threads, repository},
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

#[test]
fn its_checkpoint_brings_back_the_params_and_the_kept_state() {
    // Version 2 is the same, for kept state that has no long string.
    for version_line in ["clhost checkpoint 1", "clhost checkpoint 2"] {
        recover_from_its_checkpoint(version_line);
    }
}

fn recover_from_its_checkpoint(version_line: &str) {
    let project = Project::script("error 'the sources in the checkpoint are the ones to run'");
    let (path, stored) =
        (project.path("main.lua"), std::fs::read_to_string(released("checkpoint/main.checkpoint")).unwrap());
    let stored = format!("{version_line}{}", stored.strip_prefix("clhost checkpoint 1").unwrap());
    project.write("checkpoint", stored.replace("\"/project/main.lua\"", &serde_json::to_string(&path).unwrap()));
    let recovery = Recovery::new(Vec::new(), SystemTime::now(), true);
    // A checkpoint belongs to the device that it was made on, and this one's is the first.
    let builder = project.host().device("0").checkpoints(project.path("checkpoint"), 1 << 20);
    let mut host = builder.recover(recovery).build().unwrap();
    host.start();
    while !matches!(host.notices().recv_timeout(PATIENCE).unwrap(), Notice::Loaded { .. }) {}
    let second_run = Value::List(vec![2.into(), vec![1, 22, 3].into(), "kept".into(), 100.into(), 4.into()]);
    assert_eq!(host.output("state").unwrap().value(), Some(&second_run));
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
