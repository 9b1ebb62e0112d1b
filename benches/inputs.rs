//! What a tool's thread pays to supply a 64 MiB input to a live host, borrowed and copied.
//! `CLHOST_DEVICE` chooses the device, and `CLHOST_BIN` the worker.

mod worker;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use clhost::{Array, BorrowedArray, Host, Input, Notice, Shape, Strides, Type};

const SIDE: usize = 4096;
const TIMES: usize = 30;

fn until_loaded(host: &mut Host) -> anyhow::Result<()> {
    loop {
        for notice in host.tick(Duration::from_millis(1)) {
            match notice {
                Notice::Loaded { .. } => return Ok(()),
                Notice::Failed { error, .. } => return Err(error.into()),
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn measure(name: &str, isolated: bool, input: impl Fn(&Arc<[f32]>) -> clhost::Result<Input>) -> anyhow::Result<()> {
    let script = "cl.output('first', cl.input('heights'):get(0))";
    let mut host = worker::builder("main.lua", isolated).file("main.lua", script).build()?;
    // The host remembers its last two uploads, so with three maps each one is uploaded again.
    let maps: [Arc<[f32]>; 3] = [1.0, 2.0, 3.0].map(|height| vec![height; SIDE * SIDE].into());
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for map in maps.iter().cycle().take(TIMES) {
        let started = Instant::now();
        host.set_input("heights", input(map)?);
        calls.push(started.elapsed());
        until_loaded(&mut host)?;
        results.push(started.elapsed());
        let first = host.output("first").and_then(|first| first.value()?.as_f64());
        anyhow::ensure!(first == Some(map[0].into()), "the script read {first:?}");
    }
    calls.sort();
    results.sort();
    let [median, worst, result] = [calls[TIMES / 2], calls[TIMES - 1], results[TIMES / 2]].map(|time| time.as_micros());
    println!("{name:<20}{median:>14}{worst:>8}{result:>18}");
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let (ty, shape, pitch) = (Type::parse("float")?, Shape::new(&[SIDE, SIDE])?, SIDE * size_of::<f32>());
    let flipped = Strides::default().offset((SIDE - 1) * pitch).row(-(pitch as isize));
    println!("{:<20}{:>14}{:>8}{:>18}", "µs", "call: median", "worst", "until its output");
    let packed = Strides::default();
    for (name, strides, isolated) in
        [("borrowed", packed, false), ("borrowed, flipped", flipped, false), ("borrowed, isolated", packed, true)]
    {
        measure(name, isolated, |map| BorrowedArray::new(map.clone(), ty.clone(), shape, strides).map(Input::from))?;
    }
    measure("copied", false, |map| Array::new(map, shape.extents()).map(Input::from))
}
