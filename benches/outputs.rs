//! How long a 16 MiB output takes from a tick to the tool, in its process and isolated, and what the tick itself costs.
//! `CLHOST_DEVICE` chooses the device, and `CLHOST_BIN` the worker.

mod worker;

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clhost::Host;

const ELEMENTS: usize = 4 << 20;
const TURNS: usize = 5;
const FRAMES_A_TURN: usize = 100;
const SCRIPT: &str = r#"
    local paint = cl.source("kernel void paint(global int *out, int n) { out[get_global_id(0)] = n + get_global_id(0); }").paint
    local picture = cl.buffer("int", 4 << 20)
    cl.on_frame(function(frame)
      paint(picture, picture, frame.index)
      cl.output("picture", picture)
    end)
"#;

/// Seconds until the output is there, and until it has been copied into the tool's texture as well.
fn frame(host: &mut Host, texels: &mut [i32]) -> anyhow::Result<[f64; 2]> {
    let started = Instant::now();
    host.tick(Duration::from_millis(16));
    ensure!(host.wait(Duration::from_secs(60)), "the frame never came");
    let (set, arrived) = (host.output_set(), started.elapsed());
    set.get("picture").with_context(|| format!("{:?}", host.state()))?.read_into(texels)?;
    let copied = started.elapsed();
    ensure!((set.frame as i32 - 1..).zip(&*texels).all(|(expected, texel)| *texel == expected), "the output is wrong");
    Ok([arrived, copied].map(|time| time.as_secs_f64()))
}

fn main() -> anyhow::Result<()> {
    let devices = clhost::devices()?;
    println!("{}", devices[clhost::default_device(&devices)?].name);
    let build = |isolated| worker::builder("main.lua", isolated).file("main.lua", SCRIPT).build();
    let (mut hosts, mut times, mut texels) = ([build(false)?, build(true)?], [vec![], vec![]], vec![0; ELEMENTS]);
    // The two take turns, so that whatever else the machine does falls on both alike. The first turn warms up.
    for turn in 0..=TURNS {
        for (host, times) in hosts.iter_mut().zip(&mut times) {
            for _ in 0..FRAMES_A_TURN {
                times.extend(Some(frame(host, &mut texels)?).filter(|_| turn > 0));
            }
        }
    }
    println!("{:<24}{:>12}{:>10}{:>7}", "median, ms", "in process", "isolated", "ratio");
    for (index, name) in ["until it is there", "until it is copied too"].into_iter().enumerate() {
        let [near, far] = times.each_mut().map(|times| {
            times.sort_by(|a, b| a[index].total_cmp(&b[index]));
            1e3 * times[times.len() / 2][index]
        });
        println!("{name:<24}{near:>12.2}{far:>10.2}{:>7.2}", far / near);
    }
    Ok(())
}
