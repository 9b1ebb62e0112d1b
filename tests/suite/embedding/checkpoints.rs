//! What is written to a checkpoint, and what comes back from it.

use std::time::SystemTime;

use clhost::{Command, Host, Recovery, Value};

use super::{value, wanted::settle};
use crate::support::Project;

const SCRIPT: &str = r#"
    local state = cl.keep("state", function()
      local fixed, pinned = cl.buffer("uchar", 5000), cl.buffer("int", 1)
      fixed:write(("abcde"):rep(1000))
      return { fixed = fixed, runs = cl.buffer("int", 1), mapped = cl.buffer("int", 1), pinned = pinned }
    end)
    local _ = state.pinned.handle
    state.runs:set(0, state.runs:get(0) + 1)
    state.pinned:set(0, state.pinned:get(0) + 10)
    state.mapped:map(function(view) view[0] = view[0] + 100 end)
    cl.output("state", { string.char(state.fixed:get(0)), state.runs:get(0), state.pinned:get(0), state.mapped:get(0) })"#;

#[test]
fn memory_that_has_not_changed_is_not_written_again() {
    let project = Project::script(SCRIPT);
    let (path, builder) =
        (project.path("checkpoint"), || project.host().checkpoints(project.path("checkpoint"), 1 << 20));
    let reload = |host: &Host| {
        host.send(Command::Reload);
        settle(host);
    };
    // A change to the file's copy of the buffer lasts only if that copy is never written again.
    let mark = |from: &[u8], to: u8| {
        let mut file = std::fs::read(&path).unwrap();
        let at = file.windows(from.len()).position(|bytes| bytes == from).unwrap();
        file[at] = to;
        std::fs::write(&path, file).unwrap();
    };
    let recover = || {
        let mut host = builder().recover(Recovery::new(Vec::new(), SystemTime::now(), true)).build().unwrap();
        host.start();
        settle(&host);
        host
    };
    let state =
        |first: &str, runs: i64| Value::List(vec![first.into(), runs.into(), (10 * runs).into(), (100 * runs).into()]);

    let mut host = builder().build().unwrap();
    host.start();
    settle(&host);
    reload(&host);
    mark(b"abcdeabcde", b'X');
    (0..8).for_each(|_| reload(&host));
    assert_eq!(value(&host, "state"), state("a", 10));
    assert!(path.metadata().unwrap().len() < 5000 + 8000);
    drop(host);

    let host = recover();
    assert_eq!(value(&host, "state"), state("X", 10));
    mark(b"Xbcdeabcde", b'Y');
    reload(&host);
    drop(host);

    let host = recover();
    assert_eq!(value(&host, "state"), state("Y", 11));
    std::fs::remove_file(&path).unwrap();
    reload(&host);
    drop(host);
    assert_eq!(value(&recover(), "state"), state("Y", 12));
}
