//! Other vendors' devices, as the stand-in of `tests/stand_in` imitates them.

use crate::support::{Finished, Project, StandIn, finish, repository};

/// Runs a project's `main.lua` with some more variables set, unless the test has to be skipped.
fn run_in(project: &Project, imitations: &str, variables: &[(&str, &str)]) -> Option<Finished> {
    let mut command = project.command(&["main.lua"]);
    Some(finish(StandIn::get()?.select(imitations, &mut command).envs(variables.iter().copied())))
}

fn run(imitations: &str, script: &str) -> Option<Finished> {
    run_in(&Project::script(script), imitations, &[])
}

#[test]
fn the_wrong_fill_is_wrong_on_a_device_that_passes_for_pocl() {
    let project = Project::script(r#"print(cl.device().platform, cl.buffer("uchar", 4):get(0))"#);
    let Some(plain) = run_in(&project, "wrong-fill", &[]) else { return };
    assert_eq!(plain.ok().out, "Portable Computing Language\t1\n");
    let forced = run_in(&project, "wrong-fill", &[("CLHOST_QUIRKS", "unreliable_fill")]).unwrap();
    assert_eq!(forced.ok().out, "Portable Computing Language\t0\n");
}

#[test]
fn apples_fill_is_never_used() {
    let script = r#"local data = cl.buffer("int", 100003)
        assert(data:read_bytes() == ("\0"):rep(4 * #data))
        data:fill(5, { offset = 1, count = 100001 })
        assert(data:read_bytes() == "\0\0\0\0" .. ("\5\0\0\0"):rep(100001) .. "\0\0\0\0")
        assert(cl.image("rgba8", { 3, 2 }):read_bytes() == ("\0"):rep(24))"#;
    let Some(run) = run("m1", script) else { return };
    run.ok();
}

#[test]
fn every_form_of_log_gives_the_users_own_file_and_line() {
    let project = Project::new(&[
        ("main.lua", "cl.program 'k.cl'"),
        ("k.cl", "#include \"inner.h\"\nkernel void k(global int *out) { *out = value(); }"),
        ("inner.h", "// A header.\nint value(void) { return nope; }\n"),
    ]);
    for imitation in ["m1", "apple-cpu", "amd", "intel-gpu", "on12"] {
        let Some(run) = run_in(&project, imitation, &[]) else { return };
        let err = run.fails(1, &["inner.h:2:26", "undeclared identifier 'nope'", "return nope; }"]).err;
        assert!(!["CompileSource", "program_source", "Failed to"].iter().any(|text| err.contains(text)), "{err}");
    }
}

#[test]
fn apples_compiler_warns_only_of_what_others_do() {
    let ordinary = r#"cl.source([[
        int twice(int x) { return 2 * x; }
        static int spare(void) { return 0; }
        kernel void k(global int *p, int n) { int unused; if (get_global_id(0) < n) *p = twice(n); }
        ]], { options = "-Werror" })"#;
    let Some(quiet) = run("m1", ordinary) else { return };
    assert_eq!(quiet.ok().err, "");
    let err = run("m1", "\ncl.source 'kernel void k(global int *p) { *p == 1; }'").unwrap().ok().err;
    assert!(err.contains("comparison result unused") && err.contains("main.lua:2"), "{err}");
}

#[test]
fn the_terrain_bakes_on_an_m1_without_a_warning() {
    let Some(stand_in) = StandIn::get() else { return };
    let (project, terrain) = (Project::new(&[]), repository("scripts/terrain.lua"));
    let mut command = project.command(&[terrain.to_str().unwrap(), "--set", "size=64", "--out", "out"]);
    let err = finish(stand_in.select("m1", &mut command)).ok().err;
    assert!(!err.contains("warning") && !project.list("out").is_empty(), "{err}");
}

#[test]
fn round_up_keeps_to_the_limit_for_each_side() {
    let script = r#"local k = cl.source [[kernel void k(global int4 *out) {
          *out = (int4)(get_local_size(0), get_local_size(1), get_global_size(0), get_global_size(1));
        }]].k
        local out = cl.buffer("int4", 1)
        k({ 100, 7, round_up = true }, out)
        print(table.unpack(out:get(0)))"#;
    let Some(narrow) = run("apple-cpu", script) else { return };
    assert_eq!(narrow.ok().out, "128\t1\t128\t7\n");
    assert_eq!(run("intel-gpu", script).unwrap().ok().out, "16\t8\t112\t8\n");
}

#[test]
fn a_group_over_the_kernels_limit_is_explained_whether_the_host_or_the_driver_refuses_it() {
    let project = Project::script("cl.source('kernel void k(int n) {}').k({ 256, group = 256 }, 1)");
    for (quirks, is_the_drivers) in [("", false), ("understates_group_limit", true)] {
        let Some(run) = run_in(&project, "intel-gpu", &[("CLHOST_QUIRKS", quirks)]) else { return };
        let err = run.fails(1, &["a group of 256 has 256 work-items; it may have 1 to 128 here"]).err;
        assert_eq!(err.contains("the driver could not launch"), is_the_drivers, "{err}");
    }
}

#[test]
fn the_library_keeps_to_each_kernels_limit() {
    let script = std::fs::read_to_string(repository("tests/stand_in/library.lua")).unwrap();
    // The first has one limit for kernels with local memory and another for the rest. The second is below a warp.
    for most in ["128", "24"] {
        // A project each, because the build cache holds the limits.
        let project = Project::script(&script);
        let Some(run) = run_in(&project, "intel-gpu", &[("CLHOST_STAND_IN_KERNEL_GROUP", most)]) else { return };
        assert_eq!(run.ok().err, "");
    }
}

#[test]
fn times_are_in_seconds_on_a_clock_that_counts_ticks() {
    // The command is held back for a time that the host's clock has measured, and within another.
    let script = r#"local data, gate, queue = cl.buffer("int", 1), cl.user_event(), cl.queue { profile = true }
        local before = cl.now()
        local event = cl.with(queue, function()
          cl.after(gate)
          return data:write { 1 }
        end)
        local queued = cl.now()
        event:wait(0.2)
        local least = cl.now() - queued
        gate:complete()
        local finished = event:timing().finished
        print(finished > 0.9 * least, finished < 1.1 * (cl.now() - before))"#;
    for imitation in ["m1", "apple-cpu"] {
        let Some(run) = run(imitation, script) else { return };
        assert_eq!(run.ok().out, "true\ttrue\n", "{imitation}");
    }
}

#[test]
fn a_card_is_chosen_by_its_own_driver_before_direct3d() {
    let script = "print(cl.device().platform, cl.device('OpenCLOn12').platform)";
    for (imitations, chosen) in [
        ("on12,amd", "AMD Accelerated Parallel Processing"),
        ("intel-gpu,on12", "Intel(R) OpenCL Graphics"),
        ("apple-cpu,on12", "OpenCLOn12"),
    ] {
        let Some(run) = run(imitations, script) else { return };
        assert_eq!(run.ok().out, format!("{chosen}\tOpenCLOn12\n"));
    }
}
