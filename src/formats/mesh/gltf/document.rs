//! A glTF or GLB file's JSON, and the bytes of its buffers.

use std::borrow::Cow;

use base64::Engine;
use gltf_json::{Accessor, Buffer, Index, Node, buffer::View};
use serde::Deserialize;

use crate::{
    data::lossy_text,
    error::{Error, Result},
    formats::{SideFiles, mesh::quoted},
};

/// A GLB file is this, a version and its length. Then each chunk has its length and its kind.
pub const MAGIC: &[u8; 4] = b"glTF";
pub const JSON_CHUNK: &[u8; 4] = b"JSON";
pub const BINARY_CHUNK: &[u8; 4] = b"BIN\0";

const COMPRESSIONS: [(&str, &str); 3] = [
    ("KHR_draco_mesh_compression", "Draco"),
    ("EXT_meshopt_compression", "meshopt"),
    ("KHR_meshopt_compression", "meshopt"),
];

/// Only what shapes need. Materials and animations are passed over, so that nothing in those can refuse a file.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Json {
    pub scene: Option<usize>,
    pub scenes: Vec<Scene>,
    pub nodes: Vec<Node>,
    pub meshes: Vec<gltf_json::Mesh>,
    pub accessors: Vec<Accessor>,
    pub buffer_views: Vec<View>,
    buffers: Vec<Buffer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Scene {
    pub nodes: Vec<Index<Node>>,
}

/// What says whether the rest can be read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Needs {
    asset: Asset,
    #[serde(default)]
    extensions_required: Vec<String>,
}

#[derive(Deserialize)]
struct Asset {
    #[serde(default)]
    version: serde_json::Value,
}

pub struct Document<'a> {
    pub json: Json,
    /// `None` for one that names no bytes, as compression's stand-ins do.
    pub buffers: Vec<Option<Cow<'a, [u8]>>>,
    /// Of the file and its side files.
    pub size: usize,
}

pub fn item<'a, T>(list: &'a [T], index: usize, noun: &str) -> Result<&'a T> {
    list.get(index)
        .ok_or_else(|| Error::invalid(format!("there is no {noun} {index}; there are {}, from 0", list.len())))
}

fn old_version() -> Error {
    Error::invalid("it is not glTF 2, which is the version that clhost reads").with_note("export it again as glTF 2.0")
}

/// A GLB file's JSON, and its binary chunk if it has one.
fn chunks(file: &[u8]) -> Result<(&[u8], Option<&[u8]>)> {
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let (damaged, mut found) = (|| Error::invalid("it is cut short or damaged"), Vec::new());
    if word(file, 4).ok_or_else(damaged)? != 2 {
        return Err(old_version());
    }
    let mut rest = word(file, 8).and_then(|length| file.get(12..length)).ok_or_else(damaged)?;
    while let Some(length) = word(rest, 0).filter(|_| found.len() < 2) {
        found.push(rest.split_off(..length.saturating_add(8)).ok_or_else(damaged)?[4..].split_at(4));
    }
    let chunk = |wanted: &[u8]| found.iter().find(|(kind, _)| *kind == wanted).map(|(_, bytes)| *bytes);
    Ok((chunk(JSON_CHUNK).ok_or_else(damaged)?, chunk(BINARY_CHUNK)))
}

fn fetch(uri: &str, side_files: SideFiles<'_>) -> Result<Vec<u8>> {
    if let Some((_, text)) = uri.strip_prefix("data:").and_then(|data| data.split_once(";base64,")) {
        let bytes = base64::engine::general_purpose::STANDARD_NO_PAD.decode(text.trim_end_matches('='));
        return bytes.map_err(|error| Error::invalid(format!("its base64 is damaged ({error})")));
    }
    let path = percent_encoding::percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
    if path.starts_with('/') || path.contains(':') {
        let error = Error::invalid(format!("{} is not a path from the file's own folder", quoted(uri)));
        return Err(error.with_note("a .glb file holds its buffers itself"));
    }
    side_files(&path).map_err(|error| error.within(path))
}

impl<'a> Document<'a> {
    pub fn read(file: &'a [u8], side_files: SideFiles<'_>) -> Result<Self> {
        let (text, binary) = if file.starts_with(MAGIC) { chunks(file)? } else { (file, None) };
        let (text, malformed) = (lossy_text(text), |error| Error::invalid(format!("its JSON is not glTF: {error}")));
        let text = text.trim_end_matches('\0');
        let needs: Needs = serde_json::from_str(text).map_err(malformed)?;
        if !needs.asset.version.to_string().trim_start_matches('"').starts_with('2') {
            return Err(old_version());
        }
        if let Some((_, name)) =
            COMPRESSIONS.iter().find(|(known, _)| needs.extensions_required.iter().any(|it| it == known))
        {
            let error = Error::invalid(format!("it is compressed with {name}, which clhost does not read"));
            return Err(error.with_note("export it again with compression turned off"));
        }
        let (json, mut size): (Json, _) = (serde_json::from_str(text).map_err(malformed)?, file.len());
        let mut buffers = Vec::new();
        for (index, buffer) in json.buffers.iter().enumerate() {
            let own = buffer.uri.as_deref().map(|uri| fetch(uri, side_files)).transpose();
            let own = own.map_err(|error| error.within(format_args!("buffer {index}")))?;
            size += own.as_ref().map_or(0, Vec::len);
            buffers.push(own.map(Cow::Owned).or(binary.filter(|_| index == 0).map(Cow::Borrowed)));
        }
        Ok(Self { json, buffers, size })
    }
}
