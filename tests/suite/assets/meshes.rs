//! Meshes as inputs, outputs and cases. What is in each format is checked in `files::peers`.

use std::{collections::BTreeMap, time::Duration};

use clhost::{Array, Delivery, ErrorKind, Host, Input, Selection, Value};

use super::bytes;
use crate::support::{PATIENCE, Project, binary, eventually};

const SQUARE: &str = "o floor\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\no sign\nf 1 2 4\n";

/// One triangle, whose nine coordinates are in the file `uri`.
fn gltf(uri: &str) -> String {
    serde_json::json!({
        "asset": { "version": "2.0" },
        "buffers": [{ "uri": uri, "byteLength": 36 }],
        "bufferViews": [{ "buffer": 0, "byteLength": 36 }],
        "accessors": [{ "bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
    })
    .to_string()
}

fn coordinates(value: f32) -> Vec<u8> {
    [value.to_le_bytes(); 9].concat()
}

#[test]
fn a_mesh_goes_from_the_command_line_to_a_glb_file_and_a_case() {
    let script = "local rock = cl.input('rock', { type = 'mesh' })
                  print(#rock.triangles)
                  cl.output('rock', rock)
                  cl.save('saved.glb', rock)
                  cl.output('tagged', { positions = rock.positions, ids = cl.buffer('int', #rock.positions) })";
    let project = Project::new(&[("main.lua", script), ("square.obj", SQUARE)]);
    assert!(project.run(&["params", "main.lua"]).ok().out.contains("rock  mesh  required"));
    let run = project.run(&["main.lua", "--input", "rock=square.obj", "--out", "out"]);
    assert_eq!(run.fails(0, &["wrote rock.glb, tagged.glb, tagged.npz"]).out, "3\n");
    assert_eq!(bytes(&project, "out/rock.glb"), bytes(&project, "saved.glb"));
    assert_eq!(project.run(&["main.lua", "--input", "rock=out/rock.glb", "--input", "rock.part=sign"]).ok().out, "1\n");

    project.run(&["test", "--update", "main.lua", "--input", "rock=square.obj"]).ok();
    project.run(&["test"]).ok();
    project.write("square.obj", SQUARE.replace("v 1 1 0", "v 1 1 0.5"));
    project.run(&["test"]).fails(1, &["positions"]);
}

#[test]
fn what_a_format_cannot_hold_is_refused_and_the_old_file_stays() {
    let project = Project::new(&[("a.glb", "old"), ("a.stl", "old")]);
    for (name, mesh, cause) in [
        ("a.glb", "p", "glb files hold a mesh, and this is one buffer"),
        ("a.glb", "{ points = p }", "a mesh has a buffer of positions, and this has points"),
        ("a.glb", "{ positions = p, uvs = p }", "a mesh's uvs are float2, not float3"),
        ("a.glb", "{ positions = p, normals = p:slice(1) }", "the mesh has 3 positions, and 2 in normals"),
        ("a.glb", "{ positions = p, triangles = cl.upload('uint3', { { 0, 1, 3 } }) }", "triangle 0 has the vertex 3"),
        (
            "a.glb",
            "{ positions = p, wet = cl.upload('float', { 0, 0 / 0, 0 }) }",
            "vertex 1 has a NaN or an infinity in wet",
        ),
        ("a.stl", "{ positions = p }", "stl holds only triangles"),
    ] {
        project.write("main.lua", format!("local p = cl.buffer('float3', 3) cl.save('{name}', {mesh})"));
        project.run(&["main.lua"]).fails(1, &["main.lua:1", cause]);
        assert_eq!(project.read(name), "old");
    }
}

#[test]
fn a_tools_own_arrays_become_a_mesh() {
    let script = "cl.output('rock', cl.input('rock', { type = 'mesh', tangents = true }))";
    let record = |indices: &[i16]| {
        let members = [
            ("positions", Array::new(&[0.0f64, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 2.0, 0.0], &[9])),
            ("triangles", Array::new(indices, &[indices.len()])),
            ("uvs", Array::new(&[[0.0f32, 1.0], [1.0, 1.0], [0.0, 0.0]], &[3])),
            ("colors", Array::new(&[[255u8, 188, 0, 51]; 3], &[3])),
        ];
        Input::Record(BTreeMap::from(members.map(|(name, array)| (name.into(), array.unwrap().into()))))
    };
    for is_isolated in [false, true] {
        let builder = Host::builder("main.lua").file("main.lua", script).cache(None).delivery(Delivery::OnRequest);
        let mut host = builder.isolated(is_isolated).worker(binary()).build().unwrap();
        host.set_input("rock", record(&[0, 1, 2]));
        host.run().unwrap();
        assert!(host.schema().unwrap().inputs[0].is_mesh);
        let selections = [Selection::new("rock"), Selection::new("rock").fit([2; 3])];
        let excerpts = host.read_back(selections).wait(PATIENCE).unwrap().unwrap();
        let floats = |index: usize, path| {
            excerpts[index].output.member(path).unwrap().array().unwrap().to_vec::<[f32; 4]>().unwrap()
        };
        assert_eq!(floats(0, "positions")[1], [2.0, 0.0, 0.0, 0.0]);
        assert_eq!(floats(0, "tangents"), [[1.0, 0.0, 0.0, 1.0]; 3]);
        assert_eq!(floats(0, "colors")[0].map(|lane| (100.0 * lane).round()), [100.0, 50.0, 0.0, 20.0]);
        assert_eq!(floats(1, "positions"), [[0.0; 4], [0.0, 2.0, 0.0, 0.0]]);

        for (input, cause) in [
            (record(&[0, 1, 3]), "input 'rock': triangle 0 has the vertex 3, and there are 3"),
            (record(&[0, 1, -1]), "member 'triangles'"),
            (record(&[0, 1]), "a mesh's triangles are uint3, not short"),
            (Input::Value(1.into()), "the script asks for a mesh"),
        ] {
            host.set_input("rock", input);
            let report = host.run().unwrap_err().report(false);
            assert!(report.contains(cause), "{report}");
        }
    }
}

#[test]
fn a_side_file_is_watched_and_a_stage_that_read_it_runs_again() {
    let script = "cl.output('x', cl.stage('x', function() return cl.load('a.gltf').positions:get(0)[1] end))";
    let project = Project::new(&[("main.lua", script), ("a.gltf", &gltf("parts/a.bin"))]);
    project.write("parts/a.bin", coordinates(1.0));
    let mut host = Host::builder(project.path("main.lua")).watch(true).cache(None).build().unwrap();
    for value in [1.0, 2.0, 3.0] {
        eventually("the side file's numbers", || {
            host.tick(Duration::ZERO);
            host.output("x").filter(|output| output.value() == Some(&Value::Float(value.into())))
        });
        project.write("parts/a.bin", coordinates(value + 1.0));
    }
}

#[test]
fn a_restricted_host_keeps_side_files_to_the_project() {
    let project = Project::new(&[("game/main.lua", "cl.load 'a.gltf'")]);
    for name in ["secret.bin", "game/own.bin"] {
        project.write(name, coordinates(1.0));
    }
    let builder = Host::builder(project.path("game/main.lua")).restrict(project.path("game"));
    let mut host = builder.file("held.bin", coordinates(1.0)).cache(None).build().unwrap();
    for (uri, is_allowed) in
        [("own.bin", true), ("held.bin", true), ("../secret.bin", false), ("%2e%2e%2Fsecret.bin", false)]
    {
        project.write("game/a.gltf", gltf(uri));
        match host.run() {
            Ok(_) => assert!(is_allowed, "{uri}"),
            Err(error) => assert!(!is_allowed && error.kind() == ErrorKind::Limit, "{uri}: {error:#}"),
        }
    }
}

#[test]
fn check_passes_the_infinities_that_the_library_means() {
    let script = "local mesh, filter = require 'cl.mesh', require 'cl.filter'
        local none = { positions = cl.buffer('float3', 0), triangles = cl.buffer('uint3', 0) }
        local tree, point = mesh.bvh(none), cl.buffer('float3', 1)
        local all = { mesh.raycast(tree, point, { 1, 0, 0 }).distance, mesh.closest(tree, point).distance,
          (mesh.distance_field(none, { 1, 1, 1 })), filter.distance_field(cl.buffer('uchar', 1)) }
        for _, distances in ipairs(all) do assert(distances:get(0) == math.huge) end
        cl.source('kernel void own(global float *p) { *p = INFINITY; }').own(1, cl.buffer('float', 1))";
    Project::script(script).run(&["main.lua", "--check"]).fails(1, &["kernel 'own' made an infinity"]);
}
