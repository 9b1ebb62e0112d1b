//! Other vendors' devices, as the stand-in of `tests/stand_in` imitates them.

use crate::support::{Finished, Project, StandIn, finish};

/// Runs a script as `main.lua`, unless the test has to be skipped.
fn run(imitations: &str, script: &str) -> Option<Finished> {
    let project = Project::script(script);
    Some(finish(StandIn::get()?.select(imitations, &mut project.command(&["main.lua"]))))
}

#[test]
fn the_wrong_fill_is_wrong_on_a_device_that_passes_for_pocl() {
    let Some(run) = run("wrong-fill", r#"print(cl.device().platform, cl.buffer("uchar", 4):get(0))"#) else { return };
    assert_eq!(run.ok().out, "Portable Computing Language\t1\n");
}
