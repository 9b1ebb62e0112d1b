//! Presets on the command line and in cases. Their menu is in `tests/browser`.

use super::json;
use crate::support::Project;

const SCRIPT: &str = "
    local map = cl.input('map', { type = 'int', default = function() return cl.upload('int', { 0 }) end })
    local file = cl.param('file', '', { type = 'path' })
    local tint = table.concat(cl.param('tint', { 0, 0, 0 }, { type = 'color' }), ' ')
    local all = { cl.param('seed', 1), cl.param('gain', 1.0), tint, map:get(0), file ~= '' and cl.load(file) or 'none' }
    cl.output('all', all) print(table.concat(all, '|'))";
/// As format 1 has it. Every later version has to read this.
const ALPINE: &str = "format = 1

[params]
seed = 7
gain = 2
tint = \"#ff0000\"
file = \"../maps/word.json\"

[inputs]
map = { file = \"../maps/a.csv\", skip = 1 }
";
const PRINTED: &str = "7|2.0|1.0 0.0 0.0|5|peak\n";

fn project() -> Project {
    let maps = [("game/maps/a.csv", "2020\n5\n"), ("game/maps/word.json", "\"peak\"")];
    Project::new(&[&maps[..], &[("game/main.lua", SCRIPT), ("game/presets/alpine.toml", ALPINE)]].concat())
}

#[test]
fn a_preset_is_found_by_name_or_path_and_what_follows_it_overrides_it() {
    let project = project();
    let printed = |options: &[&str]| project.run(&[&["game/main.lua"], options].concat()).ok().out;
    assert_eq!(printed(&["--preset", "alpine"]), PRINTED);
    assert_eq!(printed(&["--preset", "game/presets/alpine.toml"]), PRINTED);
    project.write("dusk.toml", "[params]\ntint = [0, 0.5, 1]\nseed = 8");
    project.write("b.csv", "9");
    let options = ["--set", "seed=3", "--preset", "alpine", "--preset", "dusk.toml", "--input", "map=b.csv"];
    assert_eq!(printed(&options), "3|2.0|0.0 0.5 1.0|9|peak\n");
    assert_eq!(printed(&["--preset", "alpine", "--each", "seed=4"]), PRINTED.replace('7', "4"));
}

#[test]
fn a_preset_as_editors_save_it_gives_the_same() {
    let project = project();
    let utf16 = format!("\u{feff}{ALPINE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let on_windows = format!("\u{feff}# höhe\n{}", ALPINE.trim_end()).replace('\n', "\r\n");
    let typed = ALPINE.replace("gain = 2", "gain = '2,0'").replace("format = 1", "");
    for bytes in [utf16, on_windows.into_bytes(), typed.into_bytes()] {
        project.write("game/presets/alpine.toml", bytes);
        assert_eq!(project.run(&["game/main.lua", "--preset", "alpine"]).ok().out, PRINTED);
    }
}

#[test]
fn a_wrong_preset_is_refused_with_its_file_and_cause() {
    let project = project();
    project.run(&["game/main.lua", "--preset", "alpin"]).fails(2, &["did you mean 'alpine'"]);
    for (text, cause) in [
        ("format = 2\n[new]", "wrong.toml: it is in format 2, from a newer clhost"),
        ("[params]\ntint = #ff0000", "wrong.toml: line 2"),
        ("[params]\ntint = #ff0000", "colours go between quotes"),
        ("[inputs]\nmap = \"C:\\maps\\a.csv\"", "write a path with /"),
        ("seed = 7", "'seed' has to come after a line that says [params]"),
        ("[param]\nseed = 7", "did you mean 'params'"),
        ("[params]\nsed = 7", "did you mean 'seed'"),
        (&"#".repeat(2 << 20), "a preset may take up to 1 MiB"),
    ] {
        project.write("game/presets/wrong.toml", text);
        project.run(&["game/main.lua", "--preset", "wrong"]).fails(2, &[cause]);
    }
}

#[test]
fn a_case_records_a_presets_values_and_not_its_name() {
    let project = project();
    project.run(&["test", "--update", "game/main.lua", "--preset", "alpine"]).ok();
    std::fs::remove_dir_all(project.path("game/presets")).unwrap();
    std::fs::rename(project.path("game/maps/a.csv"), project.path("a.csv")).unwrap();
    project.run(&["test", "game/main.lua"]).fails(1, &["a.csv"]);
    std::fs::rename(project.path("a.csv"), project.path("game/maps/a.csv")).unwrap();
    project.run(&["test", "game/main.lua"]).fails(0, &["1 passed"]);
}

#[test]
fn the_schema_is_json_for_other_programs() {
    let project = Project::script(
        "cl.param('style', 'a\"b', { choices = { 'a\"b', 'c' }, help = 'The look' }) cl.param('n', 2, { min = 1, live = true })
         cl.input('photo', { type = 'float4' }) cl.action('bake', print) print 'not in the JSON'",
    );
    project.write("schema.json", project.run(&["params", "main.lua", "--json"]).ok().out);
    let schema = json(&project, "schema.json");
    let expected = serde_json::json!({
        "format": 1,
        "params": [
            { "name": "style", "type": "string", "default": "a\"b", "choices": ["a\"b", "c"], "help": "The look",
              "min": null, "max": null, "step": null, "live": false },
            { "name": "n", "type": "integer", "default": 2, "choices": [], "help": null,
              "min": 1.0, "max": null, "step": null, "live": true },
        ],
        "inputs": [{ "name": "photo", "type": "float4", "required": true }],
        "actions": ["bake"],
        "has_frames": false,
        "presets": [],
    });
    assert_eq!(schema, expected);
}
