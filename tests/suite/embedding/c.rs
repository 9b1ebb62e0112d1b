//! The C library as it is installed, from C, C++ and C#; and the examples.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use crate::support::{
    Project, Running, binary, device, finish, lacks, lacks_native_cpu_kernels, lacks_proc, lacks_program,
    lacks_speed_and_threads, repository,
};

/// The folder with the binary, and beside it the libraries and examples. Under `CLHOST_BIN` they are already built.
fn built() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        if std::env::var_os("CLHOST_BIN").is_none() {
            let what = ["--workspace", "--exclude", "clhost-python", "--lib", "--examples"];
            finish(Command::new(env!("CARGO")).args(["build", "--locked"]).args(what)).ok();
        }
        binary().parent().unwrap().into()
    })
}

fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = built().join("installed");
        finish(Command::new(repository("tools/install")).args([built(), &prefix])).ok();
        prefix
    })
}

/// A project in which a source of this repository is compiled to `tool`, as a user would, unless the machine lacks
/// the means. `PKG` in the flags is pkg-config's answer.
pub fn compile(compiler: &str, source: &str, flags: &str) -> Option<Project> {
    if cfg!(windows) {
        return cross_compiled(source);
    }
    let project = Project::new(&[("probe.c", "int main(void) { return 0; }")]);
    let probe = finish(project.command_for("sh").arg("-c").arg(format!("{compiler} probe.c")));
    if lacks_proc()
        || lacks_program("pkg-config")
        || lacks(probe.code == Some(0), &format!("a machine with `{compiler}`"))
    {
        return None;
    }
    let flags = flags.replace("PKG", "$(pkg-config --cflags --libs clhost)");
    let line = format!("{compiler} -Wall -Wextra -Wpedantic -Werror -g \"$0\" -x none {flags} -lm -o tool");
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(line).arg(repository(source)).current_dir(project.path(""));
    finish(shell.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"))).ok();
    Some(project)
}

/// A project with the library, and the `tool` that `tools/windows` has made of a source, if it has made one.
fn cross_compiled(source: &str) -> Option<Project> {
    let program = built().join("c").join(source).with_extension("exe");
    if lacks(program.exists(), &format!("a build of {source} for Windows")) {
        return None;
    }
    let project = Project::new(&[]);
    std::fs::copy(program, project.path("tool.exe")).unwrap();
    std::fs::copy(built().join("clhost.dll"), project.path("clhost.dll")).unwrap();
    Some(project)
}

/// Puts the worker where the library looks for it. The installed library has one already.
fn ship_worker(project: &Project) {
    if cfg!(windows) {
        std::fs::copy(binary(), project.path("clhost.exe")).unwrap();
    }
}

pub fn command(project: &Project, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = project.command_for(program);
    if cfg!(windows) {
        return command;
    }
    let (ours, others) = (prefix().join("lib"), std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
    command.env(
        "LD_LIBRARY_PATH",
        std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&others))).unwrap(),
    );
    // Drivers catch faults themselves, and reserve addresses that the sanitizer would.
    command.env("ASAN_OPTIONS", "use_sigaltstack=0:protect_shadow_gap=0");
    command.env(
        "LSAN_OPTIONS",
        format!("print_suppressions=0:suppressions={}", repository("tests/c/drivers.supp").display()),
    );
    command
}

#[cfg(unix)]
#[test]
fn the_header_is_what_the_source_says() {
    let config = cbindgen::Config::from_file(repository("capi/cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(repository("capi/src/lib.rs")).generate().unwrap();
    let (path, mut header) = (repository("include/clhost.h"), Vec::new());
    bindings.write(&mut header);
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == header, "include/clhost.h is out of date; INSTA_UPDATE=always rewrites it");
}

#[test]
fn the_abi_is_null_safe_quiet_and_leaks_nothing() {
    let Some(project) = compile("cc -fsanitize=address,undefined", "tests/c/abi.c", "PKG") else { return };
    let run = finish(&mut command(&project, project.path("tool"))).ok();
    assert_eq!((run.out.as_str(), run.err.as_str()), ("done\n", ""));
}

#[test]
fn an_engine_uses_its_own_memory_and_fills_its_panel() {
    let Some(project) = compile("cc -std=c99 -fsanitize=address,undefined", "tests/c/engine.c", "PKG") else { return };
    let clhost::DeviceInfo { name, platform, kind, compute_units, .. } = device();
    let run = finish(&mut command(&project, project.path("tool"))).ok();
    assert_eq!(run.out, format!("{name}, {platform}, {kind}, {compute_units}\n"));
}

#[cfg(unix)]
#[test]
fn a_c_program_reads_back_what_it_selects() {
    let Some(project) = compile("cc -std=c99 -fsanitize=address,undefined", "tests/c/readback.c", "PKG") else {
        return;
    };
    for worker in [None, Some(binary())] {
        assert_eq!(finish(command(&project, project.path("tool")).args(worker)).ok().out, "done\n");
    }
}

#[cfg(unix)]
#[test]
fn a_c_program_gives_and_takes_records_and_takes_each_frame() {
    let Some(project) = compile("cc -std=c99 -fsanitize=address,undefined", "tests/c/records.c", "PKG") else { return };
    for worker in [None, Some(binary())] {
        assert_eq!(finish(command(&project, project.path("tool")).args(worker)).ok().out, "done\n");
    }
}

#[test]
fn the_static_library_links_beside_a_tools_own_lua() {
    let flags = "$(pkg-config --static --cflags --libs clhost | sed s/-lclhost/-l:libclhost.a/) -Wl,--gc-sections,-s";
    let Some(project) = compile("cc", "tests/c/abi.c", flags) else { return };
    assert_eq!(finish(&mut project.command_for(project.path("tool"))).ok().out, "done\n");
}

#[test]
fn hosts_come_and_go_and_leave_nothing() {
    if lacks_speed_and_threads() {
        return;
    }
    let cycles: usize = std::env::var("CLHOST_SOAK").map_or(100, |cycles| cycles.parse().unwrap());
    let Some(project) = compile("cc", "tests/c/cycles.c", "PKG") else { return };
    let out = finish(command(&project, project.path("tool")).arg(cycles.to_string())).ok().out;
    let numbers: Vec<usize> = out.split_whitespace().map(|number| number.parse().unwrap()).collect();
    println!("threads, descriptors and KiB of heap after {} and {cycles} hosts:\n{out}", cycles / 10);
    assert_eq!(numbers[..2], numbers[3..5], "{out}");
    // 8 KiB a host: an empty Lua state alone is several times that.
    assert!(numbers[5] < numbers[2] + 8 * cycles, "{out}");
}

#[test]
fn an_isolated_host_calls_back_and_outlives_its_worker() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let Some(project) = compile("cc -fsanitize=address,undefined", "tests/c/isolated.c", "PKG") else { return };
    let mut tool = command(&project, project.path("tool"));
    // The installed library has a worker in ../bin, which would be found before the one on PATH.
    if cfg!(unix) {
        std::fs::create_dir(project.path("lib")).unwrap();
        finish(project.command_for("sh").args(["-c", "cp -P \"$0\"/lib/libclhost.so* lib"]).arg(prefix())).ok();
        let others = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let libraries = [project.path("lib")].into_iter().chain(std::env::split_paths(&others));
        tool.env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap());
    }
    assert_eq!(finish(tool.arg(binary()).arg(built())).ok().out, "done\n");
}

#[cfg(windows)]
#[test]
fn an_isolated_host_shares_memory_and_leaves_no_handle() {
    let Some(project) = cross_compiled("tests/c/windows.c") else { return };
    ship_worker(&project);
    assert_eq!(finish(&mut command(&project, project.path("tool"))).ok().out, "done\n");
}

#[cfg(windows)]
#[test]
fn the_dll_stays_loaded_once_it_has_built_a_host() {
    let Some(project) = cross_compiled("tests/c/unload.c") else { return };
    project.write("main.lua", "cl.buffer('int', 1):read()");
    assert_eq!(finish(&mut command(&project, project.path("tool"))).ok().out, "done\n");
}

#[test]
fn an_isolated_host_lives_through_random_saves() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let saves = std::env::var("CLHOST_SOAK").unwrap_or("24".into());
    let Some(project) = compile("cc", "tests/c/soak.c", "PKG") else { return };
    let out = finish(command(&project, project.path("tool")).arg(binary()).arg(&saves)).ok().out;
    println!("{out}");
    assert!(out.ends_with(&format!("lived through {saves}\n")), "{out}");
}

#[test]
fn a_c_program_shares_its_context() {
    // Oclgrind's library goes by a name that no file has.
    let opencl = std::env::var("OPENCL_DYLIB_PATH").map_or("PKG -l:libOpenCL.so.1".into(), |path| {
        format!("PKG $(ln -s {path} libOpenCL.so) libOpenCL.so -Wl,-rpath,$PWD")
    });
    let compiler = "cc -DCL_TARGET_OPENCL_VERSION=120 -include CL/cl.h";
    let Some(project) = compile(compiler, "examples/shared_context.c", &opencl) else { return };
    assert_eq!(
        finish(command(&project, project.path("tool")).arg(&device().name)).ok().out,
        "squares: 1 4 9 16\nthe script read our cl_mem: yes\nwe read the script's: yes\n\
         given back while it is the input: no\ngiven back at the end: yes\n"
    );
}

fn paint(project: &Project, command: Command) {
    paint_with(&repository("examples/paint.lua"), project, command);
}

/// Runs a painting tool through a good script, a broken one, and one that ends on a picture that is known.
pub fn paint_with(good_script: &Path, project: &Project, mut command: Command) {
    project.write("paint.lua", std::fs::read(good_script).unwrap());
    let mut tool = crate::support::Running::new(command.arg("paint.lua"));
    tool.out.until("loaded");
    project.save("paint.lua", "\ncl.buffer('flaot', 1)");
    tool.out.until("did you mean 'float'");
    tool.out.until("paint.lua:2");
    project.save(
        "paint.lua",
        r#"local array, ink = require "cl.array", cl.keep("paper", error).ink
           cl.on_frame(function()
             local peaks = array.max(ink) * array.max(cl.input("brush", { type = "float" }))
             cl.output("picture", array.map("peaks * (i % 64 % 10) / 9", { ink = ink, peaks = peaks }))
             cl.stop()
           end)"#,
    );
    let row = format!("|{}|", &" .:-=+*#%@".repeat(7)[..64]);
    tool.out.until("loaded");
    (0..24).for_each(|_| assert_eq!(tool.out.until("|"), row));
    assert_eq!(tool.exit_code(), Some(0), "{:?}", (tool.err.skip(), &tool.err.seen));
}

#[test]
fn the_rust_example_paints_through_reloads() {
    let project = Project::new(&[]);
    paint(&project, project.command_for(built().join("examples/paint")));
}

#[test]
fn the_c_example_does_so_under_sanitizers() {
    let Some(project) =
        compile("cc -std=c99 -fsanitize=address,undefined -fno-sanitize-recover", "examples/paint.c", "PKG")
    else {
        return;
    };
    paint(&project, command(&project, project.path("tool")));
}

#[test]
fn the_c_example_paints_isolated_too() {
    let Some(project) = compile("cc", "tests/c/paint_isolated.c", "PKG") else { return };
    ship_worker(&project);
    paint(&project, command(&project, project.path("tool")));
}

#[cfg(unix)]
#[test]
fn the_c_example_is_cpp_too() {
    let Some(project) = compile("c++ -x c++ -std=c++11", "examples/paint.c", "PKG") else { return };
    paint(&project, command(&project, project.path("tool")));
}

fn csharp_example() -> Option<Project> {
    let project = (!lacks_program("mcs")).then(|| Project::new(&[]))?;
    finish(project.command_for("mcs").args(["-warnaserror", "-out:Bake.exe"]).arg(repository("examples/Bake.cs"))).ok();
    Some(project)
}

#[test]
fn the_csharp_example_bakes() {
    let Some(project) = csharp_example() else { return };
    assert_eq!(
        finish(command(&project, "mono").arg("Bake.exe")).ok().out,
        "baking 5\n0 1 4 9 16\nparam 'count': 500.0 is above the most allowed, 100\n"
    );
}

#[test]
fn the_csharp_example_follows_saves_and_ends_a_stuck_script_with_its_domain() {
    let Some(project) = csharp_example().filter(|_| !lacks_proc()) else { return };
    let publishing = |count: usize| format!("cl.output('cells', cl.buffer('int', {count}))");
    project.write("main.lua", publishing(2));
    let mut editor = Running::new(command(&project, "mono").args(["Bake.exe", "main.lua", "cells"]));
    editor.out.until("cells: 8 bytes");
    project.save("main.lua", "\nerror 'typo'");
    editor.out.until("main.lua:2");
    project.save("main.lua", publishing(3));
    editor.out.until("cells: 12 bytes");
    let stuck = "if not io.open 'go' then print 'stuck' string.find(('a'):rep(99), ('.-'):rep(20) .. 'b') end";
    project.save("main.lua", format!("{stuck} {}", publishing(4)));
    editor.out.until("stuck");
    let worker = editor.worker();
    project.write("go", "");
    editor.press("\n");
    editor.out.until("unloaded");
    assert!(!Path::new(&format!("/proc/{worker}")).exists());
    editor.out.until("cells: 16 bytes");
}
