//! `--manifest`: what each run was given and what it wrote, as JSON for a build tool or an importer.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clhost::{Error, ExportedFile, Host, Value, snapshot};
use serde_json::{Value as Json, json};

const FORMAT: u32 = 1;

pub struct Manifest {
    /// `None` if none is wanted.
    path: Option<PathBuf>,
    script: PathBuf,
    runs: Vec<Json>,
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => json!(flag),
        Value::Int(whole) => json!(whole),
        Value::Float(number) => json!(number),
        Value::List(items) => items.iter().map(to_json).collect(),
        other => json!(other.to_string()),
    }
}

impl Manifest {
    pub fn new(path: Option<&Path>, script: &Path) -> Self {
        Self { path: path.map(Into::into), script: script.into(), runs: Vec::new() }
    }

    /// From the manifest's own folder, so that the two can move together.
    fn locate(&self, path: &Path) -> String {
        let folder = self.path.as_deref().and_then(Path::parent).filter(|folder| *folder != Path::new(""));
        snapshot::relative(path, folder.unwrap_or(Path::new("."))).display().to_string()
    }

    /// Adds the run that `host` has just made.
    pub fn add(
        &mut self,
        host: &Host,
        inputs: &BTreeMap<String, PathBuf>,
        out: Option<&Path>,
        result: Result<&[ExportedFile], &Error>,
    ) {
        if self.path.is_none() {
            return;
        }
        let params = host.schema().filter(|_| result.is_ok()).unwrap_or_default().params;
        // Finding a path's spelling on disk lists each folder on the way, so it is done once for all the files.
        let folder = out.map(|out| self.locate(out));
        let describe = |file: &ExportedFile| {
            let name = file.path.file_name().unwrap_or_default().display();
            json!({
                "path": folder.iter().filter(|folder| !folder.is_empty()).fold(name.to_string(), |name, folder| format!("{folder}/{name}")),
                "output": file.output,
                "type": file.layout.as_ref().map(|(ty, _)| ty.to_string()),
                "shape": file.layout.as_ref().map(|(_, shape)| shape.extents()),
                "range": match &file.range[..] {
                    [] => Json::Null,
                    [pair] => json!(pair),
                    pairs => json!(pairs),
                },
                "sheet": file.sheet,
                "frames": file.frames.as_ref().map(|frames| json!({ "first": frames.start, "count": frames.len() })),
            })
        };
        self.runs.push(json!({
            "params": params.iter().map(|param| (&param.name, to_json(&param.value))).collect::<BTreeMap<_, _>>(),
            "inputs": inputs.iter().map(|(name, path)| (name, self.locate(path))).collect::<BTreeMap<_, _>>(),
            "files": result.unwrap_or_default().iter().map(describe).collect::<Vec<_>>(),
            "error": result.err().map(|error| format!("{error:#}")),
        }));
    }

    /// Gives the last run these params. One that has failed may not have declared any.
    pub fn correct_params<'a>(&mut self, params: impl Iterator<Item = (&'a str, &'a Value)>) {
        if let Some(run) = self.runs.last_mut() {
            run["params"] = params.map(|(name, value)| (name, to_json(value))).collect();
        }
    }

    pub fn write(&self) -> clhost::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let all = json!({ "format": FORMAT, "script": self.locate(&self.script), "runs": self.runs });
        snapshot::write_report(path, &format!("{all:#}\n"))
    }
}

/// For `clhost params --json`.
pub fn schema(schema: &clhost::Schema) -> Json {
    let param = |param: &clhost::Param| {
        json!({
            "name": param.name,
            "type": param.kind.name(),
            "default": to_json(&param.default),
            "min": param.min,
            "max": param.max,
            "step": param.step,
            "choices": param.choices.iter().map(to_json).collect::<Vec<_>>(),
            "help": param.help,
            "live": param.live,
        })
    };
    let input = |input: &clhost::InputInfo| json!({ "name": input.name, "type": input_type(input), "required": input.required });
    json!({
        "format": FORMAT,
        "params": schema.params.iter().map(param).collect::<Vec<_>>(),
        "inputs": schema.inputs.iter().map(input).collect::<Vec<_>>(),
        "actions": schema.actions,
        "has_frames": schema.has_frames,
    })
}

/// As the script has written it.
pub fn input_type(input: &clhost::InputInfo) -> Option<String> {
    input.ty.as_ref().map(ToString::to_string).or(input.is_mesh.then(|| "mesh".into()))
}
