//! The Lua API, tested in Lua through the real binary.

use crate::support::{Project, device, finish, no_such_file, report, repository, with_slashes};

fn run(name: &str, emulate: bool) {
    let project = Project::new(&[]);
    let script = repository(&format!("tests/lua/{name}.lua"));
    let mut command = project.command(&[script.to_str().unwrap()]);
    if name == "files" {
        let folder = project.path("").canonicalize().unwrap();
        command.args(["--", with_slashes(folder.to_str().unwrap()).trim_start_matches("//?/"), &no_such_file()]);
    }
    // PoCL offers two devices when it is asked to.
    if name == "events" && device().platform.starts_with("Portable") {
        command.env("POCL_DEVICES", "pthread pthread");
    }
    if emulate {
        command.env("CLHOST_NATIVE", "emulate");
    }
    let finished = finish(&mut command).ok();
    finished.out.lines().filter(|line| line.starts_with("skipped: ")).for_each(report);
    let summary = finished.out.lines().last().unwrap();
    assert!(summary.contains(" passed, 0 failed") && !summary.starts_with("0 passed, 0 failed, 0"), "{}", finished.out);
}

macro_rules! lua_tests {
    ($($name:ident $(and $emulated:ident)?),*) => {$(
        #[test]
        fn $name() {
            run(stringify!($name), false);
        }

        $(#[test]
        fn $emulated() {
            run(stringify!($name), true);
        })?
    )*};
}

lua_tests!(arguments, structs, ranges, buffers, images, errors, files, stages, events, ocean);
lua_tests!(
    stdlib_expressions,
    stdlib_filter,
    stdlib_map,
    stdlib_mesh,
    stdlib_random,
    stdlib_reduce,
    stdlib_scan,
    stdlib_scan_chained,
    stdlib_scan_operations,
    stdlib_shapes,
    stdlib_sort,
    stdlib_sort_options
);
lua_tests!(natives and natives_emulated, graphs and graphs_emulated);
