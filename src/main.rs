//! The `clhost` command: a client of the library's public API, and of nothing below it.

mod cli;
mod preview;

fn main() -> std::process::ExitCode {
    cli::main()
}
