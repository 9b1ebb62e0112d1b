//! Saves that fail or are killed, and text that has to stay text.

use std::{fs::File, time::SystemTime};

use crate::support::{Project, eventually};

/// Saves 4 MiB that no format can compress, under the name that it is given.
const SAVES: &str = r#"
    local words = {}
    for index = 1, 1 << 19 do words[index] = math.random(0) end
    local noise = cl.upload("long", words):as("uchar4", { 1024, 1024 })
    for _, name in ipairs(arg) do print(select(2, pcall(cl.save, name, noise))) end"#;

#[test]
fn a_kill_leaves_the_old_file_and_a_later_save_clears_up() {
    let project =
        Project::new(&[("main.lua", "cl.save('out/a.csv', cl.buffer('float', 1 << 24))"), ("out/a.csv", "old")]);
    let running = project.start(&["main.lua"]);
    let draft = eventually("the save to start", || project.list("out").into_iter().find(|name| name != "a.csv"));
    let draft = project.path("out").join(draft);
    eventually("some data", || (draft.metadata().unwrap().len() > 0).then_some(()));
    drop(running);
    assert_eq!(project.read("out/a.csv"), "old");

    project.write("main.lua", SAVES);
    project.run(&["main.lua", "--", "out/b.npy"]).ok();
    assert!(draft.exists(), "another process could still be writing it");
    File::options().write(true).open(&draft).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    project.run(&["main.lua", "--", "out/b.npy"]).ok();
    assert_eq!(project.list("out"), ["a.csv", "b.npy"]);
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let project = Project::new(&[("main.lua", "cl.save('a.txt', 'new')"), ("a.txt", "old")]);
    let mut permissions = project.path("a.txt").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(project.path("a.txt"), permissions).unwrap();
    project.run(&["main.lua"]).fails(1, &["cannot save a.txt: it is read-only"]);
    assert_eq!(project.read("a.txt"), "old");
}

#[test]
fn a_string_is_saved_as_its_bytes() {
    let project = Project::script(r#"cl.save("x.dat", "\255\0\r\n")"#);
    project.output();
    assert_eq!(std::fs::read(project.path("x.dat")).unwrap(), b"\xff\0\r\n");
}

#[test]
fn a_mistyped_name_undoes_what_was_saved_without_it() {
    let script = "local seed = cl.param('seed', 1) for _, name in ipairs { 'a.json', 'a.json', 'new/b.json' } do cl.save(name, seed) end";
    let project = Project::new(&[("main.lua", script), ("a.json", "old")]);
    for typo in [["--set", "sed=8"], ["--input", "photo=a.json"], ["--do", "bake"]] {
        project.run(&[&["main.lua"][..], &typo].concat()).fails(2, &["are as they were before"]);
        assert_eq!(project.read("a.json"), "old");
        assert!(!project.path("new/b.json").exists());
    }
    project.run(&["main.lua", "--set", "seed=8"]).ok();
    assert_eq!(project.read("a.json"), "8\n");
    assert!(project.list("").iter().all(|name| !name.starts_with(".clhost")), "{:?}", project.list(""));
}

#[test]
fn out_writes_all_of_its_files_or_none() {
    let script = "for _, name in ipairs { 'a', 'b', 'c' } do cl.output(name, 'new') end";
    let project = Project::new(&[("main.lua", script), ("out/a.json", "old"), ("out/b.json/in the way", "")]);
    project.run(&["main.lua", "--out", "out"]).fails(1, &["cannot write out/b.json"]);
    assert_eq!((project.read("out/a.json").as_str(), project.list("out").len()), ("old", 2));
}

#[test]
fn an_outputs_name_cannot_leave_its_folder() {
    let project = Project::script("for _, name in ipairs(arg) do cl.output(name, { name }) end");
    let outside = project.path("outside").display().to_string();
    let given = ["../x", "..", "..\\x", "a/b", "a%2Fb", "C:x", "nul", "a\nb", &outside];
    project.run(&[&["main.lua", "--out", "deep/out", "--"][..], &given].concat()).ok();
    let read = |file: &String| serde_json::from_str::<[String; 1]>(&project.read(&format!("deep/out/{file}"))).unwrap();
    let mut found: Vec<_> = project.list("deep/out").iter().flat_map(read).collect();
    found.sort_by_key(|name| given.iter().position(|other| other == name));
    assert_eq!(found, given);
    assert_eq!(project.list("deep"), ["out"]);
    assert!(!project.path("outside.json").exists());
}

#[test]
fn text_stays_text_in_json_xml_and_a_case() {
    let text = "\"},<a b='c'>&amp;]]>\\ \t\u{1}é\nformat = 9\n# checksum 00000000";
    let project = Project::new(&[("main.lua", "local text = cl.param('text', '') cl.output(text, { [text] = text })")]);
    let set = format!("text={text}");
    project.run(&["main.lua", "--set", &set, "--out", "out"]).ok();
    let json: serde_json::Value =
        serde_json::from_str(&project.read(&format!("out/{}", project.list("out")[0]))).unwrap();
    assert_eq!(json, serde_json::json!({ text: text }));

    project.run(&["test", "--update", "main.lua", "--set", &set]).ok();
    project.run(&["test"]).ok();
    project.write("main.lua", "error((cl.param('text', '')))");
    project.run(&["test", "--junit", "report.xml"]).fails(1, &[]);
    let report = project.read("report.xml");
    let tags: Vec<_> = report.split('<').skip(1).map(|tag| tag.split([' ', '>']).next().unwrap()).collect();
    assert_eq!(tags, ["?xml", "testsuite", "testcase", "failure", "/failure", "/testcase", "/testsuite"]);
    assert!(report.contains("&#34;},&#60;a b='c'&#62;&#38;amp;]]&#62;") && !report.contains('\u{1}'), "{report}");
}

#[cfg(unix)]
mod unix {
    use std::{
        io::Read,
        os::unix::fs::{FileTypeExt, PermissionsExt, symlink},
        process::{Command, Stdio},
    };

    use super::*;
    use crate::support::{binary, finish};

    const EXTENSIONS: [&str; 15] =
        ["bin", "csv", "dds", "exr", "gif", "hdr", "jpg", "json", "npy", "npz", "png", "r16", "r32", "tga", "tif"];

    /// A limit on the size of files fails a write as a full disk does, and needs no privilege.
    fn with_room_for(project: &Project, blocks: usize, args: &[&str]) -> Command {
        let (like, mut shell) = (project.command(&[]), Command::new("sh"));
        shell.envs(like.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(project.path(""));
        shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"")]).arg(binary()).args(args);
        shell
    }

    #[test]
    fn a_full_disk_leaves_the_old_file_in_every_format() {
        let (project, files) = (Project::script(SAVES), EXTENSIONS.map(|extension| format!("out/a.{extension}")));
        files.iter().for_each(|file| project.write(file, "old"));
        let args = [&["main.lua", "--"][..], &files.each_ref().map(String::as_str)].concat();
        let out = finish(&mut with_room_for(&project, 200, &args)).ok().out;
        for file in &files {
            assert!(out.contains(&format!("cannot save {file}: File too large")), "{file}: {out}");
            assert_eq!(project.read(file), "old");
        }
        assert_eq!(project.list("out").len(), files.len());
    }

    #[test]
    fn a_full_disk_leaves_the_old_report_and_the_old_case() {
        let project = Project::script("cl.output('a', 1)");
        project.run(&["test", "--update", "main.lua"]).ok();
        project.write("report.xml", "old");
        let case = project.read("snapshots/main.case");
        for args in [["test", "--junit", "report.xml"], ["test", "--update", "main.lua"]] {
            finish(&mut with_room_for(&project, 0, &args)).fails(1, &["cannot write", "File too large"]);
        }
        assert_eq!([project.read("report.xml"), project.read("snapshots/main.case")], ["old", &case]);
    }

    #[test]
    fn a_pipe_is_written_to_and_never_replaced_or_waited_on_for_data() {
        let project = Project::script(SAVES);
        assert!(Command::new("mkfifo").arg(project.path("pipe.npy")).status().unwrap().success());
        let mut running = project.start(&["main.lua", "--", "pipe.npy"]);
        let (path, mut start) = (project.path("pipe.npy"), [0; 6]);
        let reader = std::thread::spawn(move || File::open(path).unwrap().read_exact(&mut start).map(|()| start));
        running.out.until("cannot save pipe.npy: Broken pipe");
        assert_eq!(&reader.join().unwrap().unwrap(), b"\x93NUMPY");
        assert!(project.path("pipe.npy").metadata().unwrap().file_type().is_fifo());
        project.write("main.lua", "cl.load 'pipe.npy'");
        project.start(&["main.lua"]).err.until("it is a pipe or a device");
    }

    #[test]
    fn a_closed_stdout_ends_the_run_with_the_file_whole() {
        let script = "for i = 1, math.huge do cl.save('a.bin', cl.buffer('uchar', 1 << 20)) print(i) end";
        let project = Project::script(script);
        let mut child = project.command(&["main.lua"]).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        assert_eq!(eventually("the end", || child.try_wait().unwrap()).code(), Some(141));
        assert_eq!(project.path("a.bin").metadata().unwrap().len(), 1 << 20);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_stdout_fails_the_run() {
        let (project, full) = (Project::script("print 'lost'"), File::create("/dev/full").unwrap());
        crate::support::finish(project.command(&["main.lua"]).stdout(full)).fails(1, &["stdout: No space left"]);
    }

    #[test]
    fn a_link_to_a_file_that_is_not_there_yet_is_followed() {
        let project = Project::new(&[("main.lua", "cl.output('a', 1) cl.output('b', 2)"), ("out/.keep", "")]);
        symlink("../game/a.json", project.path("out/a.json")).unwrap();
        project.run(&["main.lua", "--out", "out"]).ok();
        assert_eq!((project.path("out/a.json").is_symlink(), project.read("game/a.json").as_str()), (true, "1\n"));
    }

    #[test]
    fn a_link_and_permissions_outlast_a_save() {
        let project = Project::new(&[("main.lua", "cl.save('link.txt', 'new')"), ("real/a.txt", "old")]);
        symlink("real/a.txt", project.path("link.txt")).unwrap();
        std::fs::set_permissions(project.path("real/a.txt"), PermissionsExt::from_mode(0o640)).unwrap();
        project.output();
        assert_eq!((project.path("link.txt").is_symlink(), project.read("real/a.txt").as_str()), (true, "new"));
        assert_eq!(project.path("real/a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
