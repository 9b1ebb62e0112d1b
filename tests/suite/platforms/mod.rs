//! What systems differ in: the names of files, files that are open, and how processes end.

#[cfg(windows)]
mod windows;

use std::{fs::File, io::Read, process::Stdio};

use clhost::ErrorKind;

use crate::support::{Project, eventually, finish};

/// A folder that is past Windows's usual limit of 260 characters.
fn deep() -> String {
    ["weit unten 深", &"x".repeat(100), &"y".repeat(100), &"z".repeat(100)].join("/")
}

/// On Windows it begins with `\\?\`. The name is joined afterwards because Wine cannot resolve a long path.
fn canonical(project: &Project, name: &str) -> std::path::PathBuf {
    project.path("").canonicalize().unwrap().join(name)
}

#[test]
fn luas_own_functions_take_any_name() {
    for (is_canonical, folder) in [(false, "ü 文".into()), (false, deep()), (true, deep())] {
        let name = format!("{folder}/höhe 地形.txt");
        let project = Project::new(&[("names.lua", include_str!("names.lua")), (&name, "one\ntwo\n")]);
        let given = if is_canonical { canonical(&project, &folder) } else { (&folder).into() };
        finish(project.command(&["names.lua", "--"]).arg(given).env("GRÖSSE", "wert 值")).ok();
        assert_eq!((project.list(&folder), project.read(&name)), (vec!["höhe 地形.txt".into()], "return 8".into()));
        assert!(project.path("ausgeführt 行").is_dir() && project.path("geöffnet 开").is_dir());
    }
}

#[test]
fn a_project_works_by_a_long_canonical_path() {
    let script = r#"cl.source("kernel void k() {}")
        cl.save("saved/a.txt", "a") cl.save("saved/a.txt", "b")
        cl.output("files", cl.files "saved/*.txt") print(cl.files("saved/*.txt")[1])"#;
    let within = |name: &str| format!("{}/{name}", deep());
    let project = Project::new(&[(&within("main.lua"), script)]);
    let folder = canonical(&project, &deep());
    let [main, out, snapshots] = ["main.lua", "out", "snapshots"].map(|name| folder.join(name).display().to_string());
    let run = finish(project.command(&[&main, "--out", &out]).env("CLHOST_CACHE", project.path(&within("cache"))));
    assert_eq!(run.ok().out, "saved/a.txt\n");
    assert_eq!(project.read(&within("saved/a.txt")), "b");
    assert_eq!(project.list(&within("out")), ["files.json"]);
    eventually("an entry in the cache", || project.list(&within("cache")).into_iter().find(|entry| entry.len() == 64));

    project.run(&["test", "--update", &within("main.lua"), "--snapshots", &snapshots]).ok();
    assert!(project.read(&within("snapshots/main.case")).contains("script = \"../main.lua\""));
    project.run(&["test", "--snapshots", &snapshots]).fails(0, &["1 passed"]);

    let mut live = project.start(&[&main, "--watch"]);
    live.err.until("started in");
    project.write(&within("saved/0.txt"), "");
    live.out.until("saved/0.txt");
}

#[test]
fn a_file_that_is_being_read_is_replaced_under_its_readers() {
    let script = "local old = io.open 'out/a.txt' cl.save('out/a.txt', 'new') print(old:read 'a')";
    let project = Project::new(&[("main.lua", script), ("out/a.txt", "old")]);
    let reader = File::open(project.path("out/a.txt")).unwrap();
    assert_eq!(project.output(), "old\n");
    assert_eq!([std::io::read_to_string(reader).unwrap(), project.read("out/a.txt")], ["old", "new"]);
    assert_eq!(project.list("out"), ["a.txt"]);
}

#[test]
fn outputs_that_could_not_be_written_are_tried_again_together() {
    let project = Project::new(&[("main.lua", "cl.output('a', 1) cl.output('b', 2)"), ("out/a.json/in the way", "")]);
    let mut live = project.start(&["main.lua", "--watch", "--out", "out"]);
    live.err.until("a.json: it is a folder");
    assert!(!project.path("out/b.json").exists());
    std::fs::remove_dir_all(project.path("out/a.json")).unwrap();
    live.err.until("wrote the output 'a' after all");
    live.press("q");
    assert_eq!((live.exit_code(), live.err.count("warning")), (Some(0), 1));
    assert_eq!([project.read("out/a.json"), project.read("out/b.json")], ["1\n", "2\n"]);
}

#[test]
fn a_hung_worker_ends_and_clears_up_when_its_client_is_killed() {
    let project = Project::script("print 'hanging' string.find(('a'):rep(99), ('.-'):rep(20) .. 'b')");
    let mut client = project.command(&["main.lua", "--watch"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut out = client.stdout.take().unwrap();
    out.read_exact(&mut [0; 7]).unwrap();
    let folders = || project.list("").iter().filter(|name| name.starts_with("clhost-")).count();
    assert_eq!(folders(), 1);
    client.kill().and_then(|()| client.wait()).unwrap();
    // The worker shares this pipe, which ends when the last of its holders does.
    let reader = std::thread::spawn(move || std::io::read_to_string(out));
    eventually("the worker to end", || reader.is_finished().then_some(()));
    assert_eq!(folders(), 0);
}

#[test]
fn a_worker_that_is_missing_or_is_another_program_is_refused() {
    let (project, this_test) = (Project::script(""), std::env::current_exe().unwrap());
    for (worker, part) in [(project.path("none"), "there is no worker"), (this_test, "or another program")] {
        let error = project.host().isolated(true).worker(worker).build().map(drop).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.message().contains(part), "{error}");
    }
    project.run(&[clhost::WORKER_ARGUMENT]).fails(2, &["only an isolated host can start a worker"]);
}
