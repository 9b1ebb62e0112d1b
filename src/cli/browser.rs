//! Getting the user to the preview.

use super::screen;

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Prints the address. With `open` it opens it too, if the user is at this machine's own desktop.
pub fn invite(url: &str, port: u16, open: bool) {
    screen::say(&format!("preview at {url}"));
    let has_desktop = cfg!(any(windows, target_os = "macos")) || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    if is_set("SSH_CONNECTION") {
        screen::say(&format!("  to reach it from your own machine: ssh -N -L {port}:127.0.0.1:{port} HOST"));
    } else if open && has_desktop {
        // Detached, so that Ctrl-C here does not end a browser that this has started.
        if let Err(error) = open::that_detached(url) {
            screen::say(&format!("  cannot open a browser ({error}); open that address in one"));
        }
    }
}
