//! Random scripts under random edits: each reload must give what a fresh run gives that has no stages at all.

mod script;

use clhost::{Command, Host, Notice, Value};

use self::script::Script;
use crate::support::{PATIENCE, Project, lacks_speed_and_threads};

const EDITS_PER_SCRIPT: u64 = 20;

/// Reloads, and gives how many stages were spared; or the error.
fn reload(host: &Host, command: Command) -> Result<usize, String> {
    host.send(command);
    outcome(host)
}

fn outcome(host: &Host) -> Result<usize, String> {
    loop {
        match host.notices().recv_timeout(PATIENCE).unwrap() {
            Notice::Loaded { spared, .. } => return Ok(spared),
            Notice::Failed { error, .. } => return Err(error.report(false)),
            _ => {}
        }
    }
}

fn log(host: &Host) -> Value {
    host.output("log").unwrap().value().unwrap().clone()
}

/// `CLHOST_SOAK` is the number of edits, and `CLHOST_SEED` the seed of the first script.
#[test]
fn no_edit_leaves_a_stale_result() {
    if lacks_speed_and_threads() {
        return;
    }
    let setting = |name, usual| std::env::var(name).map_or(usual, |text: String| text.parse().unwrap());
    let (edits, first) = (setting("CLHOST_SOAK", 400), setting("CLHOST_SEED", 1));
    let project = Project::new(&[]);
    Script::new(0).write(&project);
    // The same two hosts serve every script, which only adds to the results that could be mistaken for each other.
    let (mut live, mut fresh) = (project.host().build().unwrap(), project.host().args(["plain"]).build().unwrap());
    live.start();
    outcome(&live).unwrap();
    let (mut spared, mut gain) = (0, 0);
    for seed in first..first + edits / EDITS_PER_SCRIPT {
        let mut script = Script::new(seed);
        for edit in 0..EDITS_PER_SCRIPT {
            let mut command = Command::Reload;
            match script.roll(12) {
                0 => {
                    // A version that runs its stages, spoils their results, and fails.
                    script.edit();
                    script.write(&project);
                    project.write("main.lua", project.read("main.lua") + "spoil(last) error 'late'");
                    assert!(reload(&live, Command::Reload).unwrap_err().contains("late"));
                }
                1 => {
                    gain = 1 - gain;
                    command = Command::SetParam("gain".into(), gain.into());
                    fresh.send(command.clone());
                }
                _ => script.edit(),
            }
            script.write(&project);
            let context = || format!("seed {seed}, edit {edit}:\n{}", script.listing());
            spared += reload(&live, command).unwrap_or_else(|error| panic!("{error}\n{}", context()));
            fresh.run().unwrap_or_else(|error| panic!("{error:#}\n{}", context()));
            assert_eq!(log(&live).to_string(), log(&fresh).to_string(), "{}", context());
        }
    }
    println!("{edits} edits, in which {spared} stages were spared");
    // A host that spared nothing would pass all of the above.
    assert!(spared as u64 > edits, "only {spared} stages were spared in {edits} edits");
}
