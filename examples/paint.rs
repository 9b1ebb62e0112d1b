//! A tool that paints into a script's input and shows its output, while the script is edited.
//!
//! `cargo run --example paint -- examples/paint.lua`. It ends when the script calls `cl.stop()`.

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use anyhow::Context;
use clhost::{Array, Host, Notice};

const WIDTH: usize = 64;
const HEIGHT: usize = 24;
const FRAME: Duration = Duration::from_micros(16_667);

/// A dab that travels along a figure of eight.
fn brush(seconds: f32) -> Vec<u8> {
    let (x, y) = (32.0 + 26.0 * seconds.sin(), 12.0 + 9.0 * (2.0 * seconds).sin());
    let covers = |i: usize| ((i % WIDTH) as f32 - x).hypot(2.0 * ((i / WIDTH) as f32 - y)) < 4.0;
    (0..WIDTH * HEIGHT).map(|i| if covers(i) { 255 } else { 0 }).collect()
}

fn show(picture: &[f32]) {
    let shade = |value: &f32| char::from(b" .:-=+*#%@"[(value.clamp(0.0, 1.0) * 9.0).round() as usize]);
    picture.chunks(WIDTH).for_each(|row| println!("|{}|", row.iter().map(shade).collect::<String>()));
}

fn main() -> anyhow::Result<()> {
    let script = std::env::args().nth(1).context("usage: paint SCRIPT")?;
    let mut host = Host::builder(script).watch(true).time_limit(Duration::from_secs(60)).build()?;
    let (started, mut picture, mut shown) = (Instant::now(), vec![0.0; WIDTH * HEIGHT], 0);
    let (mut message, mut stopped, on_screen) = (String::new(), false, std::io::stdout().is_terminal());
    while !stopped {
        host.set_input("brush", Array::new(&brush(started.elapsed().as_secs_f32()), &[WIDTH, HEIGHT])?);
        for notice in host.tick(FRAME) {
            match notice {
                Notice::Loaded { .. } => message = "loaded".into(),
                Notice::Failed { error, .. } => message = error.report(on_screen),
                Notice::Printed(text) => message = text,
                Notice::Paused(_) => {
                    stopped = true;
                    continue;
                }
                _ => continue,
            }
            println!("{}", message.trim_end());
        }
        // The last good picture is there through every reload and error.
        if let Some(output) = host.output("picture").filter(|output| output.version > shown) {
            shown = output.version;
            if let Err(error) = output.read_into(&mut picture) {
                message = error.to_string();
            }
            if on_screen {
                print!("\x1b[H\x1b[J");
                show(&picture);
                println!("{message}");
            }
        }
        std::thread::sleep(FRAME);
    }
    show(&picture);
    Ok(())
}
