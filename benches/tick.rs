//! What a tool's frame pays for a host: a 60 Hz loop, while its script is rebuilt, broken and kept busy.
//! `CLHOST_DEVICE` chooses the device. With the argument `isolated` the script runs in a worker, which `CLHOST_BIN` names.

mod worker;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clhost::{Delivery, Host, Notice};

const FRAME: Duration = Duration::from_nanos(16_666_667);
const SIDE: usize = 512;

/// The stage keeps the device busy for `busy` seconds. The picture is all one value, so a torn one would show.
const SCRIPT: &str = r#"
    local program, busy = cl.program "kernels.cl", cl.param("busy", 0.0)
    cl.param("level", 0, { live = true })
    cl.stage("churn", function()
      local data, started = cl.buffer("float", 1 << 18), cl.now()
      while cl.now() < started + busy do program.churn(data, data):wait() end
    end)
    local picture = cl.buffer("int", { 512, 512 })
    cl.on_frame(function(frame)
      program.paint(#picture, picture, frame.params.level)
      cl.output("picture", picture)
    end, { frames = 1 })
"#;

/// `salt` makes a text that no driver has in its cache.
fn save_kernels(folder: &Path, salt: u64, broken: bool) -> std::io::Result<()> {
    let text = format!(
        "kernel void churn(global float *x) {{ for (int i = 0; i < 50; i++) x[get_global_id(0)] += sin(x[0] + {salt}); }}
         kernel void paint(global int *out, int level) {{ out[get_global_id(0)] = {}; }}",
        if broken { "levle" } else { "level" }
    );
    std::fs::write(folder.join("saving"), text)?;
    std::fs::rename(folder.join("saving"), folder.join("kernels.cl"))
}

struct Tool {
    host: Host,
    due: Instant,
    texels: Vec<i32>,
    /// Microseconds in each `tick`, and in each `output` with its copy.
    ticks: Vec<f64>,
    reads: Vec<f64>,
}

impl Tool {
    fn frame(&mut self) -> anyhow::Result<Vec<Notice>> {
        self.due = self.due.max(Instant::now() - FRAME) + FRAME;
        std::thread::sleep(self.due.saturating_duration_since(Instant::now()));
        let started = Instant::now();
        let notices = self.host.tick(FRAME);
        let ticked = Instant::now();
        self.host.output("picture").context("the last good output is gone")?.read_into(&mut self.texels)?;
        self.reads.push(ticked.elapsed().as_secs_f64() * 1e6);
        self.ticks.push((ticked - started).as_secs_f64() * 1e6);
        ensure!(self.texels.iter().all(|&texel| texel == self.texels[0]), "the output is torn");
        Ok(notices)
    }

    /// Runs frames until a version is accepted, or with `fails` refused.
    fn until_reloaded(&mut self, fails: bool) -> anyhow::Result<()> {
        loop {
            for notice in self.frame()? {
                match notice {
                    Notice::Loaded { .. } if !fails => return Ok(()),
                    Notice::Failed { error, .. } => return if fails { Ok(()) } else { Err(error.into()) },
                    _ => {}
                }
            }
        }
    }

    /// Repeats something for at least 600 frames.
    fn measure(
        &mut self,
        name: &str,
        mut once: impl FnMut(&mut Self, u64) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        (self.ticks, self.reads) = Default::default();
        let mut times = 0;
        while self.ticks.len() < 600 {
            times += 1;
            once(self, times)?;
        }
        let (ticks, reads) = (spread(&mut self.ticks), spread(&mut self.reads));
        println!("{name:<16}{times:>6}{:>7}  {ticks}  {reads}", self.ticks.len());
        Ok(())
    }
}

fn spread(values: &mut [f64]) -> String {
    values.sort_by(f64::total_cmp);
    [0.5, 0.99, 1.0].map(|rank| format!("{:>7.0}", values[((values.len() - 1) as f64 * rank).ceil() as usize])).concat()
}

/// Microseconds from a tick to its frame's output, with ticks as fast as the frames allow.
fn latency(script: &Path, isolated: bool, delivery: Delivery) -> anyhow::Result<String> {
    let (mut host, mut times) = (worker::builder(script, isolated).delivery(delivery).build()?, Vec::new());
    while times.len() < 500 {
        let (started, frame) = (Instant::now(), host.status().frame);
        ensure!(!host.tick(FRAME).iter().any(|notice| matches!(notice, Notice::Failed { .. })), "the script failed");
        while host.status().frame == frame && started.elapsed().as_secs() < 10 {
            std::thread::yield_now();
        }
        times.extend((frame > 10).then(|| started.elapsed().as_secs_f64() * 1e6));
    }
    Ok(spread(&mut times))
}

fn main() -> anyhow::Result<()> {
    let (devices, folder) = (clhost::devices()?, tempfile::tempdir()?);
    println!("{}", devices[clhost::default_device(&devices)?].name);
    let (folder, salt) = (folder.path(), || fastrand::u64(..1 << 23));
    std::fs::write(folder.join("main.lua"), SCRIPT)?;
    save_kernels(folder, salt(), false)?;
    let isolated = std::env::args().any(|argument| argument == "isolated");
    let mut host = worker::builder(folder.join("main.lua"), isolated).watch(true).build()?;
    host.run()?;
    let mut tool = Tool { host, due: Instant::now(), texels: vec![0; SIDE * SIDE], ticks: vec![], reads: vec![] };
    tool.until_reloaded(false)?;

    println!("{:<16}{:>6}{:>7}  {:>21}  {:>21}", "µs", "times", "ticks", "tick: p50 p99 max", "read: p50 p99 max");
    let mut late = 0;
    tool.measure("live param", |tool, level| {
        tool.host.set_param("level", level as i64)?;
        tool.frame()?;
        tool.frame()?;
        late += usize::from(tool.texels[0] != level as i32);
        Ok(())
    })?;
    for (name, broken) in [("failed edit", true), ("kernel rebuild", false)] {
        tool.measure(name, |tool, _| {
            save_kernels(folder, salt(), broken)?;
            tool.until_reloaded(broken)?;
            (0..5).try_for_each(|_| tool.frame().map(drop))
        })?;
    }
    tool.measure("2-second stage", |tool, time| {
        tool.host.set_param("busy", 2.0 + time as f64 / 1e3)?;
        tool.until_reloaded(false)
    })?;
    drop(tool);
    println!("live params that the next frame did not show: {late} of 300");
    let on_device = (!isolated).then_some(("on the device", Delivery::OnDevice));
    for (name, delivery) in [("read back", Delivery::Always)].into_iter().chain(on_device) {
        println!("from a tick to its output, {name:<14}{}", latency(&folder.join("main.lua"), isolated, delivery)?);
    }
    Ok(())
}
