//! Checks a 256 MiB output against its recording, beside reading that file.

use std::{hint::black_box, sync::Arc, time::Instant};

use clhost::{
    Output,
    snapshot::{Case, Recipe},
};

const SCRIPT: &str = r#"
    local out = cl.buffer("float", 1 << 26)
    local source = "kernel void k(global float *p, float by) { p[get_global_id(0)] = get_global_id(0) * by; }"
    cl.source(source).k(out, out, cl.param("by", 1.0))
    cl.output("out", out)
"#;

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let (recipe, path) = (Recipe::new(folder.path().join("main.lua")), folder.path().join("big.case"));
    std::fs::write(&recipe.script, SCRIPT)?;
    let mut host = recipe.host(|builder| builder)?;
    host.run()?;
    Case::record(&path, &recipe, &host)?;
    let same = host.outputs();
    // Every element then differs, within the tolerance, as it might on another device.
    host.set_param("by", 1.000_001)?;
    host.run()?;
    let data = std::fs::read_dir(path.with_extension("data"))?.next().ok_or(anyhow::anyhow!("no data"))??.path();

    let check = |outputs: &[Arc<Output>]| {
        anyhow::ensure!(Case::open(&path)?.check(outputs, None)?.is_empty(), "the outputs differ");
        Ok(())
    };
    let jobs: [(&str, &dyn Fn() -> anyhow::Result<()>); 3] = [
        ("reading the file", &|| Ok(black_box(std::fs::read(&data)).map(drop)?)),
        ("checking equal values", &|| check(&same)),
        ("checking values within tolerance", &|| check(&host.outputs())),
    ];
    for (name, job) in jobs {
        let time = |_| {
            let start = Instant::now();
            job().map(|()| start.elapsed())
        };
        let mut times = (0..7).map(time).collect::<anyhow::Result<Vec<_>>>()?;
        times.sort();
        println!("256 MiB snapshot, {name}: {:.0?}", times[3]);
    }
    Ok(())
}
