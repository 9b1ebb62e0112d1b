//! The recipe that bakes a tiled world with GNU parallel.
#![cfg(unix)]

use std::{os::unix::process::CommandExt, process::Command};

use crate::support::{
    Project, Running, binary, eventually, finish, lacks_proc, lacks_program, lacks_speed_and_threads, repository,
};

const SIDE: usize = 32;

/// The elements of an `.npy` file of 4-byte ones, as `side` rows.
fn rows(project: &Project, name: &str, side: usize) -> Vec<Vec<[u8; 4]>> {
    let bytes = std::fs::read(project.path(name)).unwrap();
    bytes[bytes.len() - 4 * side * side..].as_chunks().0.chunks(side).map(<[_]>::to_vec).collect()
}

#[test]
fn tiles_meet_without_seams_and_a_killed_bake_resumes() {
    if lacks_speed_and_threads() || lacks_proc() || lacks_program("parallel") {
        return;
    }
    let world = std::fs::read_to_string(repository("examples/tiles/world.lua")).unwrap();
    // The last tile hangs while a file says so, with its work done and nothing saved.
    let stall = "if tile[1] + tile[2] == 3 and io.open 'stall' then cl.save('stalled', '') while true do end end";
    let project = Project::new(&[("my world.lua", &format!("{world}\n{stall}")), ("stall", "")]);
    let bake = || {
        let mut command = project.command_for(repository("examples/tiles/bake"));
        command.args(["my world.lua", "the tiles", "3", "2", "--set", &format!("size={SIDE}")]);
        command.env("CLHOST", binary()).env("PARALLEL", "--jobs 3").env("PARALLEL_HOME", project.path(""));
        command
    };
    let mut running = Running::new(bake().process_group(0));
    let done = ["0_0", "0_1", "1_0", "1_1", "2_0"];
    eventually("five tiles and a stall", || {
        let is_baked = |tile: &&str| project.path("the tiles").join(tile).exists();
        (project.path("stalled").exists() && done.iter().all(is_baked)).then_some(())
    });
    // As a scheduler does it. parallel gives each job a group of its own; the job's folder is named by its leader.
    let job = project.list("the tiles/.unfinished").into_iter().find(|name| name.starts_with("2_1.")).unwrap();
    let leader = std::fs::read_to_string(format!("/proc/{}/stat", job.rsplit('.').next().unwrap())).unwrap();
    let groups =
        [running.child.id().to_string(), leader.rsplit(") ").next().unwrap().split(' ').nth(2).unwrap().into()];
    finish(Command::new("kill").args(["-s", "KILL", "--"]).args(groups.map(|group| format!("-{group}")))).ok();
    assert_eq!(running.exit_code(), None);
    assert_eq!(project.list("the tiles")[1..], done);

    let baked_at = || std::fs::metadata(project.path("the tiles/0_0/height.npy")).unwrap().modified().unwrap();
    let before = baked_at();
    std::fs::remove_file(project.path("stall")).unwrap();
    finish(&mut bake()).ok();
    assert_eq!((project.list("the tiles").len(), baked_at()), (6, before));

    // The same world in one piece, built from the cache that the workers filled at once.
    assert!(!project.list(".cache").is_empty());
    project.run(&["my world.lua", "--set", &format!("size={}", 3 * SIDE), "--out", "whole"]).ok();
    for (output, x, y) in ["height", "normal"].into_iter().flat_map(|name| (0..6).map(move |i| (name, i % 3, i / 3))) {
        let folder = format!("the tiles/{x}_{y}");
        assert_eq!(project.list(&folder), ["height.npy", "height.png", "normal.npy", "normal.png"]);
        let whole = rows(&project, &format!("whole/{output}.npy"), 3 * SIDE + 1);
        let part: Vec<_> = whole[y * SIDE..][..=SIDE].iter().map(|row| row[x * SIDE..][..=SIDE].to_vec()).collect();
        assert!(part[0] != part[SIDE], "the world is flat");
        assert!(rows(&project, &format!("{folder}/{output}.npy"), SIDE + 1) == part, "{output} of {folder}");
    }
}
