//! The editor annotations against the live bindings. `annotations.lua` does the comparing.

use crate::support::{Project, repository};

fn differences(edit: impl Fn(String) -> String) -> String {
    let project = Project::script(include_str!("annotations.lua"));
    for path in glob::glob("stdlib/**/*.lua").unwrap().map(Result::unwrap) {
        project
            .write(path.to_str().unwrap(), edit(std::fs::read_to_string(repository(path.to_str().unwrap())).unwrap()));
    }
    project.output()
}

#[test]
fn they_name_all_that_is_bound_and_nothing_else() {
    assert_eq!(differences(|text| text), "");
}

#[test]
fn a_wrong_name_anywhere_is_found_in_both_directions() {
    let renames = [
        ("function cl.marker(", "marker", "cl"),
        ("@field copy_from ", "copy_from", "cl.Buffer"),
        ("@field inside ", "inside", "cl.Mouse"),
        ("@field where? ", "where", "cl.Error"),
        (" zero?: boolean }", "zero", "the options of cl.buffer"),
        ("|\"mirror\"", "mirror", "cl.SamplerOptions.address"),
        ("@field octaves? ", "octaves", "the options of noise.perlin"),
        ("@param predicate ", "predicate", "the parameters of array.compact"),
    ];
    let rename =
        |text: String, (place, name, _): &(&str, &str, &str)| text.replace(place, &place.replace(name, "wrong"));
    let found = differences(|text| renames.iter().fold(text, rename));
    for (_, name, owner) in renames {
        for line in [format!("{owner}: {name} is not annotated"), format!("{owner}: wrong is not bound")] {
            assert!(found.lines().any(|found| found == line), "{line:?} is not in:\n{found}");
        }
    }
}
