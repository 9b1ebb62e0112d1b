//! How long an output takes from a tick to the tool, in its process and isolated: read back whole after each frame, and
//! on request. `CLHOST_DEVICE` chooses the device, and `CLHOST_BIN` the worker. An argument chooses one size, in MiB.

mod worker;

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clhost::{Delivery, Host, Selection};

const PATIENCE: Duration = Duration::from_secs(60);
const TURNS: usize = 3;
/// A turn has as many frames as move this many MiB, and at least two.
const MIB_A_TURN: usize = 768;
const SCRIPT: &str = r#"
    local paint = cl.source("kernel void paint(global int *out, int n) { out[get_global_id(0)] = n + get_global_id(0); }").paint
    local picture = cl.buffer("int", tonumber(...) << 18)
    cl.on_frame(function(frame)
      paint(picture, picture, frame.index)
      cl.output("picture", picture)
    end)
"#;

/// Seconds until the script is free again, until the output is there, and until it is in the tool's texture as well.
fn frame(host: &mut Host, delivery: Delivery, texels: &mut [i32]) -> anyhow::Result<[f64; 3]> {
    let (shown, started) = (host.output("picture").map_or(0, |picture| picture.version), Instant::now());
    let readback = (delivery == Delivery::OnRequest).then(|| host.read_back([Selection::new("picture").after(shown)]));
    host.tick(Duration::from_millis(16));
    ensure!(host.wait(PATIENCE), "the frame never came");
    let (set, free) = (host.output_set(), started.elapsed());
    let mut picture = set.get("picture").with_context(|| format!("{:?}", host.state()))?.clone();
    if let Some(readback) = readback {
        picture = readback.wait(PATIENCE).context("the readback never came")??.remove(0).output;
    }
    let arrived = started.elapsed();
    picture.read_into(texels)?;
    let copied = started.elapsed();
    // Each frame publishes once, so a version is one more than its frame's index.
    let first = picture.version as i32 - 1;
    let wrong = texels.iter().zip(0..).fold(0, |wrong, (texel, index)| wrong | (texel ^ (first + index)));
    ensure!(picture.version > shown && wrong == 0, "the output is wrong");
    Ok([free, arrived, copied].map(|time| time.as_secs_f64()))
}

fn measure(mib: usize, delivery: Delivery, name: &str) -> anyhow::Result<()> {
    let builder = |isolated| worker::builder("main.lua", isolated).file("main.lua", SCRIPT).args([mib.to_string()]);
    let mut hosts = [builder(false).delivery(delivery).build()?, builder(true).delivery(delivery).build()?];
    let (mut times, mut texels) = ([vec![], vec![]], vec![0; mib << 18]);
    // The two take turns, so that whatever else the machine does falls on both alike. The first turn warms up.
    for turn in 0..=TURNS {
        for (host, times) in hosts.iter_mut().zip(&mut times) {
            for _ in 0..(MIB_A_TURN / mib).max(2) {
                times.extend(Some(frame(host, delivery, &mut texels)?).filter(|_| turn > 0));
            }
        }
    }
    for (place, mut times) in ["in process", "isolated"].into_iter().zip(times) {
        let [free, arrived, copied] = std::array::from_fn(|index| {
            times.sort_by(|a, b| a[index].total_cmp(&b[index]));
            1e3 * times[times.len() / 2][index]
        });
        let rate = (mib << 20) as f64 / arrived / 1e6;
        println!("| {mib} MiB, {name}, {place} | {free:.2} | {arrived:.2} | {rate:.1} | {copied:.2} |");
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let devices = clhost::devices()?;
    println!("{}\n", devices[clhost::default_device(&devices)?].name);
    println!(
        "| From a tick, median ms | The script is free | It is there | GB/s | It is copied too |\n|---|---|---|---|---|"
    );
    let chosen = std::env::args().find_map(|argument| argument.parse().ok().filter(|mib| *mib > 0));
    for mib in chosen.map_or(vec![16, 256], |mib| vec![mib]) {
        measure(mib, Delivery::Always, "every frame")?;
        measure(mib, Delivery::OnRequest, "on request")?;
    }
    Ok(())
}
