//! `clhost devices`, `clhost params` and `clhost completions`.

use std::path::Path;

use clap::CommandFactory;
use clhost::{Delivery, Host, Param, Preset, Value};

use super::{args::Cli, manifest, screen};

pub fn devices() -> anyhow::Result<()> {
    let devices = clhost::devices()?;
    let default = clhost::default_device(&devices).ok();
    let row = |(index, device): (usize, &clhost::DeviceInfo)| {
        vec![
            format!("{} {index}", if Some(index) == default { '*' } else { ' ' }),
            device.kind.to_string(),
            device.name.clone(),
            format!("{:.1} GiB", device.memory as f64 / f64::from(1 << 30)),
            format!("{} units", device.compute_units),
            format!("{} {}", device.platform, device.driver),
        ]
    };
    screen::print(&table(&devices.iter().enumerate().map(row).collect::<Vec<_>>()));
    Ok(())
}

pub fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Written straight to stdout, a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "clhost", &mut script);
    // As generated, fish takes the script's name for a command, and offers no option after it.
    let commands: Vec<_> = Cli::command().get_subcommands().map(|command| command.get_name().to_owned()).collect();
    let in_a_run = format!("\"not __fish_seen_subcommand_from {}\" -l", commands.join(" "));
    screen::print(&String::from_utf8(script)?.replace("\"__fish_clhost_needs_command\" -l", &in_a_run));
    Ok(())
}

pub fn params(script: &Path, device: Option<String>, as_json: bool) -> anyhow::Result<()> {
    let builder = Host::builder(script).interruptible(false).delivery(Delivery::Never);
    let mut host = device.into_iter().fold(builder, clhost::HostBuilder::device).build()?;
    let described = host.describe();
    let schema = host.schema().unwrap_or_default();
    let presets = Preset::names(script);
    if as_json {
        let mut json = manifest::schema(&schema);
        json["presets"] = presets.into();
        described?;
        screen::print(&format!("{json:#}\n"));
        return Ok(());
    }
    let input = |input: &clhost::InputInfo| {
        let ty = manifest::input_type(input).unwrap_or("as in the file".into());
        vec![format!("  {}", input.name), ty, if input.required { "required" } else { "optional" }.into()]
    };
    let sections: [(_, Vec<_>); 4] = [
        ("Params (--set NAME=VALUE)", schema.params.iter().map(param).collect()),
        ("Inputs (--input NAME=FILE)", schema.inputs.iter().map(input).collect()),
        ("Actions (--do NAME)", schema.actions.iter().map(|name| vec![format!("  {name}")]).collect()),
        ("Presets (--preset NAME)", presets.iter().map(|name| vec![format!("  {name}")]).collect()),
    ];
    let sections: Vec<_> = sections
        .iter()
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(title, rows)| format!("{title}\n{}", table(rows)))
        .collect();
    screen::print(&sections.join("\n"));
    described?;
    if sections.is_empty() {
        screen::say("the script declares no params, inputs or actions");
    }
    Ok(())
}

fn param(param: &Param) -> Vec<String> {
    let allowed = match (param.min, param.max) {
        _ if !param.choices.is_empty() => param.choices.iter().map(Value::to_string).collect::<Vec<_>>().join(" | "),
        (Some(min), Some(max)) => format!("{}, {min} to {max}", param.kind.name()),
        (Some(min), None) => format!("{}, from {min}", param.kind.name()),
        (None, Some(max)) => format!("{}, up to {max}", param.kind.name()),
        (None, None) => param.kind.name().into(),
    };
    let live = if param.live { ", live" } else { "" };
    vec![format!("  {}", param.name), param.default.to_string(), allowed + live, param.help.clone().unwrap_or_default()]
}

pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
