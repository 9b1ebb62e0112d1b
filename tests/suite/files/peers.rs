//! Binary formats against the libraries that other programs use for them. The cases are in `tests/python`.

use std::process::Command;

use crate::support::{Project, binary, finish, lacks, repository};

pub fn agrees(script: &str, modules: &str) {
    // A distribution's packages are for its own Python, which need not be the first on the path.
    let has_them = |python: &&str| {
        Command::new(python).args(["-c", &format!("import {modules}")]).output().is_ok_and(|run| run.status.success())
    };
    let python = ["/usr/bin/python3", "python3", "python"].into_iter().find(has_them);
    if lacks(python.is_some(), &format!("a machine with Python and {modules}")) {
        return;
    }
    let project = Project::new(&[]);
    let mut command = project.command_for(python.unwrap());
    let run = finish(command.arg("-B").arg(repository("tests/python").join(script)).arg(binary())).ok();
    assert!(run.out.trim().strip_suffix(" checks").is_some_and(|count| count != "0"), "{}", run.out);
}

#[test]
fn npy_agrees_with_numpy() {
    agrees("npy_files.py", "numpy");
}

#[test]
fn heightmaps_are_read_as_terrain_tools_write_them() {
    agrees("height_files.py", "numpy");
}

#[test]
fn pictures_agree_with_pypng_and_pillow() {
    agrees("picture_files.py", "numpy, png, PIL");
}

#[test]
fn records_and_json_agree_with_numpy() {
    agrees("record_files.py", "numpy");
}

#[test]
fn meshes_are_read_as_tools_write_them() {
    agrees("mesh_files.py", "numpy");
}

#[test]
fn gltf_scenes_are_read_as_the_specification_has_them() {
    agrees("gltf_files.py", "numpy");
}

#[test]
fn tiff_agrees_with_openimageio_and_pillow() {
    agrees("tiff_files.py", "numpy, OpenImageIO, PIL");
}

#[test]
fn dds_and_each_of_its_mips_agree_with_openimageio() {
    agrees("dds_files.py", "numpy, OpenImageIO");
}

#[test]
fn exr_and_hdr_agree_with_openimageio() {
    agrees("float_files.py", "numpy, OpenImageIO");
}
