//! The shipped pipelines, against plain computations and as pictures in `snapshots/`.

use clhost::{Array, Command, Host, Input, Mouse, Value};

use crate::support::{Project, eventually, finish, lacks_speed_and_threads, repository, snapshot};

const SIZE: usize = 48;

fn run(script: &str, frames: u64, params: &[(&str, i64)], input: Option<(&str, Array)>) -> Host {
    let mut host =
        Host::builder(repository(&format!("scripts/{script}.lua"))).frames(frames).cache(None).build().unwrap();
    params.iter().for_each(|(name, value)| host.set_param(name, *value).unwrap());
    input.into_iter().for_each(|(name, array)| host.set_input(name, Input::Array(array)));
    host.run().unwrap_or_else(|error| panic!("{}", error.report(false)));
    host
}

fn values<T: clhost::Element>(host: &Host, name: &str) -> Vec<T> {
    host.output(name).unwrap().array().unwrap().to_vec().unwrap()
}

/// Means of 4 x 4 blocks, as digits: coarse enough that every driver draws the same.
fn sketch(values: &[f32], top: f32) -> String {
    let block =
        |x: usize, y: usize| (0..16).map(|i| values[(4 * y + i / 4) * SIZE + 4 * x + i % 4]).sum::<f32>() / 16.0;
    let row = |y| (0..SIZE / 4).map(|x| format!("{} ", (block(x, y) / top * 9.0).round())).collect::<String>();
    (0..SIZE / 4).map(|y| format!("{}\n", row(y).trim_end())).collect()
}

fn neighbours(cell: usize) -> impl Iterator<Item = (isize, isize, isize, isize)> {
    let (x, y) = ((cell % SIZE) as isize, (cell / SIZE) as isize);
    (0..9).filter(|&i| i != 4).map(move |i| (x + i % 3 - 1, y + i / 3 - 1, i % 3 - 1, i / 3 - 1))
}

#[test]
fn life_follows_the_rule() {
    let after = |frames| values::<u8>(&run("life", frames, &[("size", SIZE as i64)], None), "cells");
    let mut cells = after(1);
    for _ in 1..8 {
        let wrap = |at: isize| at.rem_euclid(SIZE as isize) as usize;
        let alive = |cell| neighbours(cell).map(|(x, y, ..)| cells[wrap(y) * SIZE + wrap(x)]).sum::<u8>();
        cells =
            (0..cells.len()).map(|cell| u8::from(alive(cell) == 3 || (alive(cell) == 2 && cells[cell] == 1))).collect();
    }
    assert_eq!(after(8), cells);
    let rows = cells.chunks(SIZE).map(|row| row.iter().map(|&cell| ['.', '#'][usize::from(cell)]).chain(['\n']));
    snapshot("life", &rows.flatten().collect::<String>());
}

#[test]
fn flowfield_finds_the_shortest_ways_and_its_agents_follow_them() {
    let after = |frames| run("flowfield", frames, &[("size", SIZE as i64), ("count", 100)], None);
    let (start, later) = (after(1), after(16));
    let (cost, distance) = (values::<f32>(&start, "cost"), values::<f32>(&start, "distance"));
    for cell in (0..SIZE * SIZE).filter(|&cell| cell != SIZE * SIZE / 2 + SIZE / 2) {
        let inside = neighbours(cell).filter(|(x, y, ..)| [x, y].iter().all(|at| (0..SIZE as isize).contains(at)));
        let through = inside.map(|(x, y, dx, dy)| {
            let other = y as usize * SIZE + x as usize;
            distance[other] + (dx as f32).hypot(dy as f32) * (cost[cell] + cost[other]) / 2.0
        });
        assert!((through.fold(f32::MAX, f32::min) / distance[cell] - 1.0).abs() < 1e-5, "cell {cell}");
    }
    let remaining = |host| -> Vec<f32> {
        let cell = |at: f32| ((at * SIZE as f32) as usize).min(SIZE - 1);
        values::<[f32; 2]>(host, "agents").iter().map(|&[x, y]| distance[cell(y) * SIZE + cell(x)]).collect()
    };
    // Some have started afresh.
    assert!(remaining(&later).iter().zip(remaining(&start)).filter(|(now, before)| *now < before).count() > 70);
    snapshot("flowfield", &sketch(&distance, 200.0));
}

#[test]
fn material_reads_a_dark_pit_as_a_hollow() {
    let shade =
        |i: usize| 200.0 - 150.0 * (-((i % SIZE) as f32 - 24.0).hypot((i / SIZE) as f32 - 24.0).powi(2) / 4.0).exp();
    let photo = Array::new(&(0..SIZE * SIZE).map(|i| shade(i) as u8).collect::<Vec<_>>(), &[SIZE, SIZE]).unwrap();
    let host = run("material", 0, &[], Some(("photo", photo)));
    let (height, occlusion, normal) =
        (values::<f32>(&host, "height"), values::<f32>(&host, "occlusion"), values::<[u8; 4]>(&host, "normal"));
    let middle = 24 * SIZE + 24;
    assert!(height[middle] < height[0] && occlusion[middle] < occlusion[0]);
    // The walls face inwards, and green points up the picture.
    assert!(normal[middle - 2][0] > 128 && normal[middle + 2][0] < 127);
    assert!(normal[middle + 2 * SIZE][1] > 128 && normal[middle - 2 * SIZE][1] < 127);
    snapshot("material", &sketch(&height, 1.0));
}

#[test]
fn terrain_erodes_its_noise_or_the_heightmap_that_it_is_given() {
    if lacks_speed_and_threads() {
        return;
    }
    let bake = |erosion, input| {
        values::<f32>(&run("terrain", 0, &[("size", SIZE as i64), ("erosion", erosion)], input), "height")
    };
    let eroded = bake(10, None);
    assert!(eroded.iter().all(|height| (0.0..=1.0).contains(height)) && eroded != bake(0, None));
    snapshot("terrain", &sketch(&eroded, 1.0));
    let ramp: Vec<f32> = (0..20 * 30).map(|i| (i % 20) as f32 / 20.0).collect();
    assert_eq!(bake(0, Some(("heightmap", Array::new(&ramp, &[20, 30]).unwrap()))), ramp);
}

#[test]
fn terrain_refuses_bytes_that_are_read_as_floats() {
    let project = Project::new(&[]);
    project
        .write("hills.raw", (0..64 * 64).map(|at| (127.0 + 120.0 * (at as f32 / 9.0).sin()) as u8).collect::<Vec<_>>());
    let script = repository("scripts/terrain.lua").display().to_string();
    let causes = ["could be 64 x 64 of uchar", "add --input heightmap.bits=8"];
    project.run(&[&script, "--input", "heightmap=hills.raw"]).fails(1, &causes);
}

#[test]
fn texture_set_bakes_a_folder_of_photographs_for_each_engine() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = Project::new(&[]);
    // The middle square of the wide one is one colour.
    let wide = image::RgbImage::from_fn(96, 32, |x, _| if x / 32 == 1 { [200, 90, 30] } else { [0; 3] }.into());
    wide.save(project.path("wide.png")).unwrap();
    std::fs::copy(repository("snapshots/ground.png"), project.path("ground.png")).unwrap();
    let script = repository("scripts/texture_set.lua").display().to_string();
    let line =
        "--set size=32 --each photo=*.png --each engine=unity,unreal --each format=png,dds --out {photo}/{engine}";
    project
        .run(&[&script[..]].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
        .fails(2, &["put {format} in --out"]);
    let line = format!("{line}/{{format}}");
    project.run(&[&script[..]].into_iter().chain(line.split(' ')).collect::<Vec<_>>()).ok();
    assert_eq!(project.list("ground/unity/dds"), ["color.dds", "height.png", "normal.dds", "packed.dds"]);
    let picture = |name: &str| image::open(project.path(name)).unwrap().into_rgba8();
    assert!(picture("wide/unity/png/color.png").pixels().all(|pixel| pixel.0 == [200, 90, 30, 255]));
    let both = |name| {
        let [unity, unreal] = ["unity", "unreal"].map(|engine| picture(&format!("ground/{engine}/png/{name}.png")));
        unity.pixels().zip(unreal.pixels()).map(|(a, b)| (a.0.map(i32::from), b.0.map(i32::from))).collect::<Vec<_>>()
    };
    let are_opposite = |a: i32, b: i32| (a + b - 255).abs() <= 1;
    assert!(both("normal").iter().all(|(a, b)| a[0] == b[0] && are_opposite(a[1], b[1])));
    assert!(both("normal").iter().any(|(a, b)| a[1] > b[1] + 10));
    assert!(both("packed").iter().all(|(a, b)| a[0] == b[2] && a[1] == b[0] && are_opposite(a[3], b[1])));
}

#[test]
fn boids_move_by_their_velocities() {
    let flock = |frames| {
        let output = run("boids", frames, &[("count", 40), ("size", 16)], None).output("boids").unwrap();
        let pair = |boid: &Value, field: &str| match boid {
            Value::Map(fields) if let Value::List(lanes) = &fields[field] => {
                [0, 1].map(|lane| lanes[lane].as_f64().unwrap())
            }
            other => panic!("{other:?} is no boid"),
        };
        (0..40)
            .map(|i| output.array().unwrap().get(i).unwrap())
            .map(|boid| [pair(&boid, "position"), pair(&boid, "velocity")])
            .collect::<Vec<_>>()
    };
    let (before, after) = (flock(2), flock(3));
    for ([from, _], [to, velocity]) in before.iter().zip(&after) {
        let step = [to[0] - from[0], to[1] - from[1]];
        let cosine =
            (step[0] * velocity[0] + step[1] * velocity[1]) / (step[0].hypot(step[1]) * velocity[0].hypot(velocity[1]));
        assert!(cosine > 0.999, "{from:?} to {to:?} at {velocity:?}");
    }
    snapshot("boids", &after[..8].iter().map(|[at, _]| format!("{:.2} {:.2}\n", at[0], at[1])).collect::<String>());
}

#[test]
fn fluid_is_incompressible_and_follows_the_mouse() {
    let host = run("fluid", 3, &[("size", 16), ("cells", 16), ("sweeps", 100)], None);
    let faces = values::<[f32; 2]>(&host, "velocity");
    let face = |x: usize, y: usize, axis: usize| if x < 16 && y < 16 { faces[y * 16 + x][axis] } else { 0.0 };
    let fastest = faces.as_flattened().iter().fold(0.0, |most: f32, speed| most.max(speed.abs()));
    for (x, y) in (0..256).map(|cell| (cell % 16, cell / 16)) {
        let gained = face(x, y, 0) + face(x, y, 1) - face(x + 1, y, 0) - face(x, y + 1, 1);
        assert!(gained.abs() < 1e-3 * fastest, "cell {x}, {y} gains {gained} at speeds to {fastest}");
    }

    let mut host = Host::builder(repository("scripts/fluid.lua")).frames(0).cache(None).build().unwrap();
    let params: [(_, Value); 4] =
        [("size", 16.into()), ("cells", 16.into()), ("brush", 0.15.into()), ("self_stir", false.into())];
    params.into_iter().for_each(|(name, value)| host.set_param(name, value).unwrap());
    host.start();
    for step in 0..4 {
        let mut mouse = Mouse::default();
        (mouse.uv, mouse.left, mouse.inside) = ([0.3 + 0.05 * step as f64, 0.25], true, true);
        [Command::Mouse(mouse), Command::Step].into_iter().for_each(|command| host.send(command));
        eventually("the frame", || (host.status().frame > step).then_some(()));
    }
    let (faces, picture) = (values::<[f32; 2]>(&host, "velocity"), values::<[u8; 4]>(&host, "picture"));
    let (stroked, far) = (4 * 16 + 6, 13 * 16 + 6);
    assert!(faces[stroked][0] > 0.1 && faces[far][0] < 0.0, "it goes right there, and comes back round");
    assert!(picture[stroked][0] > 150 && picture[far][0] < 20, "{:?}", (picture[stroked], picture[far]));
}

/// A copy of the scripts and their recorded cases.
fn copy_of_the_scripts() -> Project {
    let project = Project::new(&[]);
    for path in
        ["scripts/**/*", "snapshots/**/*"].iter().flat_map(|pattern| glob::glob(pattern).unwrap()).map(Result::unwrap)
    {
        if path.is_file() {
            project.write(path.to_str().unwrap(), std::fs::read(&path).unwrap());
        }
    }
    project
}

#[test]
fn every_script_has_a_case_that_passes_and_that_check_finds_nothing_in() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = copy_of_the_scripts();
    let scripts: Vec<_> = glob::glob("scripts/*.lua").unwrap().map(Result::unwrap).collect();
    for options in [&["test"][..], &["test", "--check"]] {
        finish(project.command(options).args(&scripts)).fails(0, &[&format!("{} passed, 0 failed", scripts.len())]);
    }
}

#[test]
fn one_character_changed_in_a_kernel_fails_its_case() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = copy_of_the_scripts();
    for (script, kernel, from, to) in [
        ("terrain", "terrain/erosion", "CUT 0.022f", "CUT 0.023f"),
        ("material", "material", "+ 0.004f", "+ 0.005f"),
        ("life", "life", "neighbours == 2", "neighbours == 4"),
        ("flowfield", "flowfield", "p + 0.002f", "p + 0.003f"),
        ("boids", "boids", "0.15f * alignment", "0.16f * alignment"),
        ("fluid", "fluid", "DRAG 0.25f", "DRAG 0.35f"),
        ("ocean", "ocean", "GRAVITY 9.81f", "GRAVITY 6.81f"),
        ("bake", "bake", "sum.x += !", "sum.x -= !"),
        ("rock", "rock", "0.85f * open", "0.65f * open"),
    ] {
        let path = format!("scripts/kernels/{kernel}.cl");
        project.write(&path, project.read(&path).replacen(from, to, 1));
        project.run(&["test", &format!("scripts/{script}.lua")]).fails(1, &["the worst is at"]);
    }
}
