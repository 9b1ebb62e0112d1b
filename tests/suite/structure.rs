//! The rules of `docs/development.md` on how `compute` and `lua` are put together, checked on their source.

use std::path::{Path, PathBuf};

/// The parts of each layer, in order. A part may import only from those before it.
const LAYERS: [(&str, &[&str]); 2] = [
    (
        "compute",
        &[
            "settings",
            "report",
            "interrupt",
            "retained",
            "device",
            "program",
            "schedule",
            "memory",
            "command",
            "recorder",
            "gate",
            "work",
            "observe",
        ],
    ),
    ("lua", &["raw", "runtime", "capture", "binding", "stage", "api", "script"]),
];

/// Structs that are only the arguments or the result of a call, and have no state to guard.
const PLAIN_VALUES: [&str; 11] = [
    "Settings",
    "Sample",
    "BuildRequest",
    "Range",
    "StateSettings",
    "Services",
    "This",
    "Frame",
    "Mouse",
    "Recorded",
    "Touched",
];

/// Each file under a folder with its code, less its comments and its tests.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let code = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        (path, lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    let files: Vec<_> = glob::glob(&format!("{folder}/**/*.rs")).unwrap().map(|path| code(path.unwrap())).collect();
    assert!(!files.is_empty(), "{folder}");
    files
}

/// Every path in the tree of a `use`, such as `a::b` and `a::c::d` for `a::{b, c::d}`.
fn paths_in(tree: &str) -> Vec<Vec<String>> {
    let (mut paths, mut path, mut opened) = (Vec::new(), Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', '}', ',', ';']) {
        let (names, mark) = piece.split_at(piece.len() - 1);
        path.extend(names.split("::").map(str::trim).filter(|name| !name.is_empty()).map(String::from));
        if mark == "{" {
            opened.push(path.len());
            continue;
        }
        paths.extend((!names.trim().is_empty()).then(|| path.clone()));
        opened.pop_if(|_| mark == "}");
        path.truncate(opened.last().copied().unwrap_or(0));
    }
    paths
}

/// The paths from the crate's root that a file imports.
fn imports(file: &Path, code: &str) -> Vec<Vec<String>> {
    let names =
        file.with_extension("").iter().skip(1).map(|name| name.to_str().unwrap().to_owned()).collect::<Vec<_>>();
    let module = names.strip_suffix(&["mod".to_owned()]).unwrap_or(&names);
    let trees = code
        .split_inclusive(';')
        .filter_map(|item| Some(item.split_once("use ")?.1).filter(|tree| tree.ends_with(';')));
    let resolve = |path: Vec<String>| {
        let ups = path.iter().take_while(|name| *name == "super").count();
        match path.first()?.as_str() {
            "crate" => Some(path[1..].to_vec()),
            "super" => Some([&module[..module.len() - ups], &path[ups..]].concat()),
            _ => None,
        }
    };
    trees
        .filter(|tree| tree.starts_with("crate::") || tree.starts_with("super::"))
        .flat_map(paths_in)
        .filter_map(resolve)
        .collect()
}

#[test]
fn parts_import_in_one_direction() {
    for (layer, parts) in LAYERS {
        let mut checked = 0;
        for (file, code) in sources(&format!("src/{layer}")) {
            let part = file.with_extension("").iter().nth(2).unwrap().to_str().unwrap().to_owned();
            if part == "mod" {
                continue;
            }
            let own = parts.iter().position(|known| *known == part).unwrap_or_else(|| panic!("{part} is not listed"));
            for path in imports(&file, &code).iter().filter(|path| path[0] == layer) {
                assert!(parts[..=own].contains(&path[1].as_str()), "{} imports {}", file.display(), path.join("::"));
                checked += 1;
            }
        }
        assert!(checked > 100, "only {checked} imports were found in {layer}");
    }
}

#[test]
fn no_struct_is_open_beyond_its_folder() {
    for (file, code) in LAYERS.iter().flat_map(|(layer, _)| sources(&format!("src/{layer}"))) {
        // The types of `program/source` go no further than `program`.
        let is_inner = file.iter().count() > 4;
        let is_in_a_folder = file.iter().count() == 4 && !file.ends_with("mod.rs");
        for item in code.split("\n}").filter_map(|item| Some(item.rsplit_once("\npub struct ")?.1)) {
            let name = item.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            let fields = item.lines().skip(1).take_while(|line| line.starts_with("    ") && !line.contains(" fn "));
            let is_open =
                |field: &str| field.starts_with("pub") && !(is_in_a_folder && field.starts_with("pub(super)"));
            let open: Vec<_> = fields.map(str::trim).filter(|field| is_open(field)).collect();
            assert!(
                open.is_empty() || is_inner || PLAIN_VALUES.contains(&name),
                "{name} in {}: {open:?}",
                file.display()
            );
        }
    }
}

#[test]
fn one_type_counts_references_and_one_place_queues_commands() {
    let files_with = |text: &str| -> Vec<_> {
        sources("src").into_iter().filter(|(_, code)| code.contains(text)).map(|(file, _)| file).collect()
    };
    assert_eq!(files_with("strong_count"), [Path::new("src/compute/retained.rs")]);
    assert_eq!(files_with("scheduler.enqueue("), [Path::new("src/compute/gate.rs")]);
    assert!(files_with("scheduler().enqueue(").is_empty());
}

/// The library's messages reach C and C# as they are.
#[test]
fn no_message_gives_advice_in_rusts_names() {
    for (file, code) in
        ["host", "pipeline", "compute", "driver", "data"].iter().flat_map(|layer| sources(&format!("src/{layer}")))
    {
        for text in code.lines().flat_map(|line| line.split('"').skip(1).step_by(2)) {
            let names = ["Command::", "Notice::", "Delivery::", "Host::", "Builder::", "Input::"];
            assert!(!names.iter().any(|name| text.contains(name)), "{}: {text}", file.display());
        }
    }
}
