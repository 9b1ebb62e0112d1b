//! `clhost init` and `clhost completions`.

use serde_json::json;

use super::client::Preview;
use crate::support::{Project, finish};

#[test]
fn a_new_project_runs_previews_and_passes_its_test_until_its_kernel_changes() {
    let project = Project::new(&[]);
    project.run(&["init", "."]).fails(0, &["wrote ./main.lua", "wrote ./snapshots/main.case"]);
    project.run(&["main.lua", "--set", "size=32", "--frames", "2", "--out", "out"]).fails(0, &["picture.png"]);
    project.run(&["test", "--check"]).fails(0, &["1 passed, 0 failed"]);

    let preview = Preview::start(&project, &["--set", "size=32"]);
    let (header, pixels) = preview.page().fetch(json!({ "index": 1, "after": 0 }));
    assert_eq!((&header["output"]["name"], pixels.len()), (&json!("picture"), 32 * 32 * 4));
    drop(preview);

    project.write("ripples.cl", project.read("ripples.cl").replace("2 + 4 * far", "2 + 5 * far"));
    project.run(&["test"]).fails(1, &["the worst is at"]);

    let settings: serde_json::Value = serde_json::from_str(&project.read(".luarc.json")).unwrap();
    let library = settings["workspace.library"][0].as_str().unwrap();
    assert!(project.read(&format!("{library}/cl.lua")).contains("function cl.buffer("));
    assert!(project.read(&format!("{library}/cl/noise.lua")).contains("function noise.perlin("));
}

#[test]
fn init_overwrites_nothing_and_runs_nothing_of_the_users() {
    let own = ["My Game/é/main.lua", "My Game/é/.gitignore", "My Game/é/.clhost/cl.lua"];
    let project = Project::new(&own.map(|name| (name, "io.open('ran', 'w')")));
    project.run(&["init", "My Game/é"]).fails(0, &["kept  My Game/é/main.lua", "wrote My Game/é/ripples.cl"]);
    own.iter().for_each(|name| assert_eq!(project.read(name), "io.open('ran', 'w')"));
    assert!(!project.path("ran").exists() && !project.path("My Game/é/snapshots").exists());

    project.write("other/snapshots/main.case", "mine");
    project.run(&["init", "other"]).ok();
    assert!(!project.run(&["init", "other"]).ok().err.contains("wrote"));
    assert_eq!(project.read("other/snapshots/main.case"), "mine");
    project.run(&["init", own[0]]).fails(1, &["cannot make the folder My Game/é/main.lua"]);
}

#[test]
fn init_without_a_device_writes_the_rest_and_can_be_finished_later() {
    let project = Project::new(&[]);
    finish(project.command(&["init", "."]).env("CLHOST_DEVICE", "abacus")).fails(2, &["no recorded case", "abacus"]);
    project.run(&["init", "."]).fails(0, &["kept  ./main.lua", "wrote ./snapshots/main.case"]);
}

#[test]
fn completions_are_written_for_each_shell() {
    let project = Project::new(&[]);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = project.run(&["completions", shell]).ok().out;
        assert!(["preview", "junit", "init"].iter().all(|word| script.contains(word)), "{shell}");
    }
    let fish = project.run(&["completions", "fish"]).ok().out;
    assert!(fish.lines().any(|line| line.contains("not __fish_seen_subcommand_from") && line.contains("-l preview")));
    project.run(&["completions", "cmd"]).fails(2, &["bash"]);
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_options() {
    use std::process::Command;

    use crate::support::binary;

    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(clhost "$@") COMP_CWORD=$#
        _clhost clhost "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
        echo "${COMPREPLY[*]}""#;
    let cases: [(&[_], _); 3] =
        [(&["in"], "init"), (&["a.lua", "--prev"], "--preview"), (&["test", "--up"], "--update")];
    for (typed, offered) in cases {
        assert_eq!(
            finish(Command::new("bash").args(["-c", script]).arg(binary()).args(typed)).ok().out.trim(),
            offered
        );
    }
}
