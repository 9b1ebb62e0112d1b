//! The parsers, as `fuzz/` calls them. Each takes any bytes, opens no file, and panics only if it has a fault.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Array, Location, Output, OutputData, OutputOptions, Param, Scalar, Setting, Type, Value,
    compute::{BuildRequest, Origin},
    data::{decode_text, lossy_text},
    error::render_diagnostics,
    formats::{self, LoadOptions},
    pipeline::ParamOptions,
    snapshot::Case,
    watch::Files,
};

/// The parser that `fuzz/run` knows by this name.
pub fn parser(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "includes" => includes,
        "members" => members,
        "logs" => logs,
        "snapshots" => snapshots,
        "settings" => settings,
        "npy" => npy,
        "csv" => csv,
        "meshes" => meshes,
        _ => return None,
    })
}

fn path(name: &str) -> PathBuf {
    Path::new("/clhost-fuzz").join(name)
}

fn text(bytes: &[u8]) -> String {
    lossy_text(bytes).into_owned()
}

/// An input of several parts has form feeds between them.
fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |&byte| byte == b'\x0c');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

fn request(origin: Origin, source: &[u8], options: &[u8]) -> BuildRequest {
    let defines = vec![("N".into(), "4".into())];
    BuildRequest { origin, text: text(source), defines, include: vec![path("lib")], options: text(options) }
}

/// A project of one Lua file, which has been read.
fn project(lua: &[u8]) -> Files {
    let files = Files::new(path(""), 1, [(path("main.lua"), lua.into())].into(), None);
    files.source(&path("main.lua")).unwrap();
    files
}

fn includes(input: &[u8]) {
    let [main, a, b, c, options] = parts(input);
    let sources = [("k.cl", main), ("a.h", a), ("b.h", b), ("lib/c.h", c)].map(|(name, text)| (path(name), text));
    let find = |candidates: &[PathBuf]| {
        let found = sources.iter().find(|(path, _)| candidates.contains(path));
        Ok(found.map(|(path, bytes)| (path.clone(), decode_text(bytes).into())))
    };
    let (files, facts) = (project(b""), [("__OPENCL_VERSION__".into(), Some(300))].into());
    if let Ok(flat) = request(Origin::File(path("k.cl")), main, options).flatten_from(&files, &facts, &find) {
        // A line that a driver can blame leads back to the same text in a source, unless the host wrote it.
        for (number, line) in (1..).zip(flat.text.lines()).take(100).filter(|(_, line)| !line.is_empty()) {
            let place = flat.locate(&files, number, None).unwrap();
            assert!(line.starts_with('#') || place.text.as_deref() == Some(line));
        }
    }
}

fn members(input: &[u8]) {
    let [source, options] = parts(input);
    request(Origin::Inline(None), source, options).plan_every_type();
}

fn logs(input: &[u8]) {
    let [log, source, lua] = parts(input);
    let call = Location { file: "main.lua".into(), path: Some(path("main.lua")), line: 1, column: None, text: None };
    let files = project(lua);
    for origin in [Origin::Inline(Some(call)), Origin::File(path("k.cl"))] {
        if let Ok(flat) = request(origin, source, b"").flatten_from(&files, &[].into(), &|_| Ok(None)) {
            render_diagnostics(&flat.read_log(&files, &text(log)).0);
        }
    }
}

fn snapshots(input: &[u8]) {
    let [case, data] = parts(input);
    let array = Array::new(&[1.0f32, 2.0], &[2]).unwrap();
    assert!(formats::npy_data(data, &array).is_none_or(|bytes| bytes.len() == array.bytes().len()));
    // Sealed again too, or no change would get past the checksum.
    let body = text(case).split("# checksum ").next().unwrap_or_default().to_owned();
    let sealed = format!("{body}# checksum {:08x}\n", crc32fast::hash(body.as_bytes()));
    let plain = Value::Map([("list".into(), [1.0, 2.5].into()), ("name".into(), "a".into())].into());
    let outputs = [("a", OutputData::Array(array)), ("b", OutputData::Value(plain))].map(|(name, data)| {
        Arc::new(Output {
            name: name.into(),
            version: 1,
            data,
            options: OutputOptions::default(),
            sequence_index: None,
        })
    });
    for bytes in [case, sealed.as_bytes()] {
        match Case::parse(&path("a.case"), bytes).and_then(|case| case.check(&outputs, None)) {
            Ok(failures) => failures.iter().for_each(|failure| drop(failure.to_string())),
            Err(error) => assert!(error.report(false).contains("clhost-fuzz"), "no file is named in: {error}"),
        }
    }
}

fn settings(input: &[u8]) {
    let kind = |kind: &str| ParamOptions { kind: Some(kind.into()), ..ParamOptions::default() };
    let declarations = [
        (1.into(), ParamOptions::default()),
        (1.into(), ParamOptions { min: Some(-0.5), max: Some(1e9), ..ParamOptions::default() }),
        (true.into(), ParamOptions::default()),
        ("one".into(), ParamOptions { choices: vec!["one".into(), "two".into()], ..ParamOptions::default() }),
        ([1, 2, 3].into(), ParamOptions::default()),
        ("#ff8800".into(), kind("color")),
        ([1, 1, 1, 1].into(), kind("color")),
        ("".into(), kind("path")),
    ];
    for (default, options) in declarations {
        let param = Param::declare("p", default, options).unwrap();
        match param.accept(&Setting::Typed(text(input))) {
            // What `clhost params` shows can be typed back in.
            Ok(value) => assert_eq!(param.accept(&Setting::Typed(value.to_string())).unwrap(), value),
            Err(error) => assert!(error.message().starts_with("param 'p': ")),
        }
    }
}

fn load<'a>(name: &str, bytes: &'a [u8], options: &LoadOptions) -> Result<formats::Contents<'a>, crate::Error> {
    formats::load_bytes(Path::new(name), bytes, options, &|_| Ok(vec![1; 256]), &mut Vec::new())
}

/// Tries each format, with and without tangents.
fn meshes(input: &[u8]) {
    let mut options = LoadOptions { largest: Some(1 << 24), ..Default::default() };
    for name in ["a.gltf", "a.obj", "a.ply", "a.stl"] {
        options.hints.tangents = false;
        if load(name, input, &options).is_ok() {
            options.hints.tangents = true;
            let _ = load(name, input, &options);
        }
    }
}

fn load_array(name: &str, bytes: &[u8], ty: Option<Type>) -> Option<Array> {
    match load(name, bytes, &LoadOptions { ty, ..Default::default() }) {
        Ok(formats::Contents::Array(array)) => array.into_array().ok(),
        _ => None,
    }
}

/// What is read can be written, and reads back the same.
fn npy(input: &[u8]) {
    let load = |bytes: &[u8], ty| load_array("a.npy", bytes, ty);
    let file = [b"\x93NUMPY", input.strip_prefix(b"\x93NUMPY").unwrap_or(input)].concat();
    let _ = load(&file, Some(Type::vector(Scalar::Float, 3)));
    if let Some(array) = load(&file, None) {
        let mut written = Vec::new();
        formats::write_npy(&mut written, &array).unwrap();
        assert_eq!(load(&written, Some(array.ty().clone())).unwrap(), array);
    }
}

fn csv(input: &[u8]) {
    for ty in [None, Some(Scalar::ULong.into()), Some(Type::vector(Scalar::Short, 3))] {
        let _ = load_array("a.csv", input, ty);
    }
}
