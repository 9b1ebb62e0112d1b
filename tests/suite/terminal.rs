//! What only a real terminal shows.

use std::process::Command;

use crate::support::{Project, binary, eventually, finish, lacks_program};

struct Terminal(Project);

impl Terminal {
    fn open(script: &str, options: &str) -> Option<Self> {
        if lacks_program("tmux") {
            return None;
        }
        let terminal = Self(Project::script(script));
        let line = format!(
            "'{}' main.lua {options}; echo status $?; stty -a | grep -o -- '-*icanon'; sleep 600",
            binary().display()
        );
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "30", &line]);
        Some(terminal)
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut command = Command::new("tmux");
        finish(
            command
                .args(["-f", "/dev/null", "-S", "socket"])
                .args(args)
                .current_dir(self.0.path(""))
                .env("SHELL", "/bin/sh"),
        )
        .out
    }

    fn shows(&self, part: &str) -> String {
        eventually(part, || Some(self.tmux(&["capture-pane", "-p"])).filter(|screen| screen.contains(part)))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn long_work_has_a_progress_bar_that_goes_when_it_is_done() {
    let script =
        "local gate = cl.user_event() repeat cl.progress(1, 4, 'eroding') gate:wait(0.05) until #cl.files 'go' > 0";
    let Some(terminal) = Terminal::open(script, "") else { return };
    assert!(terminal.shows("eroding [").contains("25%"));
    terminal.0.write("go", "");
    assert!(!terminal.shows("status 0").contains("eroding"));
    assert_eq!(terminal.0.run(&["main.lua"]).ok().err, "");
}

#[test]
fn keys_need_no_enter_and_the_terminal_is_put_back() {
    let Some(terminal) = Terminal::open("cl.on_frame(function() end)", "--watch") else { return };
    terminal.shows("started in");
    terminal.tmux(&["send-keys", "Space"]);
    terminal.shows("paused before frame");
    terminal.tmux(&["send-keys", "q"]);
    assert!(terminal.shows("icanon").contains("status 0\nicanon"));
}
