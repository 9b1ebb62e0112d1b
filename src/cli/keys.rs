//! Single key presses. Where stdin is a pipe or a file, its characters are the keys.

/// Puts the terminal back as it was when this is dropped.
pub struct Keys {
    #[cfg(unix)]
    before: Option<rustix::termios::Termios>,
}

#[cfg(unix)]
impl Keys {
    /// Only line editing and echo are turned off: output, and Ctrl-C, work as ever.
    pub fn listen(pressed: impl Fn(char) + Send + 'static) -> Self {
        use std::io::{Read, stdin};

        use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcgetpgrp, tcsetattr};

        let before = tcgetattr(stdin()).ok();
        // A job in the background is stopped if it touches its terminal.
        if before.is_some() && tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp()) {
            return Self { before: None };
        }
        if let Some(mut modes) = before.clone() {
            modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            let _ = tcsetattr(stdin(), OptionalActions::Now, &modes);
        }
        std::thread::spawn(move || stdin().lock().bytes().map_while(Result::ok).for_each(|byte| pressed(byte.into())));
        Self { before }
    }
}

#[cfg(unix)]
impl Drop for Keys {
    fn drop(&mut self) {
        if let Some(before) = &self.before {
            let _ = rustix::termios::tcsetattr(std::io::stdin(), rustix::termios::OptionalActions::Now, before);
        }
    }
}

#[cfg(not(unix))]
impl Keys {
    pub fn listen(pressed: impl Fn(char) + Send + 'static) -> Self {
        use std::io::{IsTerminal, Read, stdin};

        std::thread::spawn(move || match stdin().is_terminal() {
            true => std::iter::from_fn(|| console::Term::stderr().read_char().ok()).for_each(pressed),
            false => stdin().lock().bytes().map_while(Result::ok).for_each(|byte| pressed(byte.into())),
        });
        Self {}
    }
}
