//! Outputs as the files that an engine imports. What is in each format is checked in `files::peers`.

mod meshes;
mod options;
mod presets;
mod records;
mod sequences;
mod variants;

use serde_json::Value as Json;

use crate::support::Project;

fn bytes(project: &Project, name: &str) -> Vec<u8> {
    std::fs::read(project.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn json(project: &Project, name: &str) -> Json {
    serde_json::from_slice(&bytes(project, name)).unwrap()
}

/// A picture's width, and the lanes of all its pixels.
fn pixels(project: &Project, name: &str) -> (u32, Vec<u16>) {
    let picture = image::open(project.path(name)).unwrap();
    let lanes = match picture.color().bytes_per_pixel() / picture.color().channel_count() {
        1 => picture.as_bytes().iter().map(|&lane| u16::from(lane)).collect(),
        _ => picture.as_bytes().as_chunks().0.iter().map(|lane| u16::from_ne_bytes(*lane)).collect(),
    };
    (picture.width(), lanes)
}
