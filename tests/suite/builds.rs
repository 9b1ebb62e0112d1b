//! Includes, build errors and the cache.

use std::path::PathBuf;

use crate::support::{Project, device, eventually, finish, lacks};

const READ_VALUE: &str = "local out = cl.buffer('int', 1) cl.program('k.cl').k(1, out) print(out:get(0))";

fn nested() -> Project {
    Project::new(&[
        ("main.lua", READ_VALUE),
        ("k.cl", "#include \"lib/outer.h\"\nkernel void k(global int *out) { *out = value(); }"),
        ("lib/outer.h", "#pragma once\n#include \"inner.h\"\n"),
        ("lib/inner.h", "// The innermost.\nint value(void) { return 1; }\n"),
    ])
}

/// The build cache's files. On PoCL another process writes them, after the run.
fn entries(project: &Project) -> Vec<PathBuf> {
    eventually("an entry in the cache", || {
        let paths: Vec<_> =
            std::fs::read_dir(project.path(".cache")).ok()?.map(|entry| entry.unwrap().path()).collect();
        let is_whole = |path: &PathBuf| !path.file_name().unwrap().to_str().unwrap().starts_with('.');
        (!paths.is_empty() && paths.iter().all(is_whole)).then_some(paths)
    })
}

#[test]
fn an_edit_two_includes_deep_takes_effect_after_a_restart_and_live() {
    let project = nested();
    assert_eq!(project.output(), "1\n");
    project.write("lib/inner.h", "int value(void) { return 2; }");
    assert_eq!(project.output(), "2\n");
    let mut live = project.watch(&[]);
    project.save("lib/inner.h", "int value(void) { return 3; }");
    live.out.until("3");
}

#[test]
fn a_typo_in_a_header_shows_its_own_file_line_and_text() {
    let project = nested();
    project.write("lib/inner.h", "// The innermost.\nint value(void) { return vlaue_of_pi; }\n");
    let failed = project
        .run(&["main.lua"])
        .fails(1, &["lib/inner.h:2:26", "int value(void) { return vlaue_of_pi; }", "main.lua:1"]);
    assert!(
        !["<kernel>", "input.cl", "tempfile", "/tmp"].iter().any(|name| failed.err.contains(name)),
        "{}",
        failed.err
    );
}

#[test]
fn a_typo_in_a_macro_and_a_missing_function_are_explained() {
    let project = nested();
    project.write("k.cl", "#define TWICE(x) (x + nope)\nkernel void k(global int *out) {\n  *out = TWICE(1);\n}");
    project.run(&["main.lua"]).fails(1, &["k.cl:3:", "nope", "*out = TWICE(1);"]);
    project.write("k.cl", "int absent(void);\nkernel void k(global int *out) { *out = absent(); }");
    project.run(&["main.lua"]).fails(1, &["absent", "main.lua:1"]);
}

#[test]
fn a_folder_in_the_options_may_be_quoted() {
    let project = Project::new(&[("inc dir/a.h", "#define A 1"), ("bob's/b.h", "#define B 20")]);
    for flags in
        [r#"-I "inc dir" -Ibob's -DC=300"#, r#"-DC=300 -I'inc dir' -I bob's"#, r#""-Iinc dir" -D C=300 -I"bob's""#]
    {
        project.write(
            "main.lua",
            format!(
                r#"local source = '#include "a.h"\n#include "b.h"\nkernel void k(global int *p) {{ *p = A + B + C; }}'
                   local out = cl.buffer("int", 1)
                   cl.source(source, {{ options = [[{flags}]] }}).k(1, out)
                   print(out:get(0))"#
            ),
        );
        assert_eq!(project.output(), "321\n", "{flags}");
    }
}

#[test]
fn a_pointer_to_arrays_builds_quietly_and_is_checked() {
    let project = Project::script(
        r#"local program = cl.source [[
             typedef struct { int a; float b; } Pair;
             typedef struct { float x, y, z, w; } Row;
             kernel void k(global float (*m)[4], global const Pair (*pairs)[2][3], constant unsigned char (*c)[2],
                           local uint (*l)[8]) { l[1][7] = c[1][0]; m[1][2] = pairs[0][1][0].b + l[1][7]; }]]
           local pairs, bytes = cl.buffer(cl.type(program, "Pair"), 6), cl.upload("uchar", { 0, 0, 2, 0 })
           pairs:set(3, { b = 0.5 })
           for _, type in ipairs { "float", "float4", cl.type(program, "Row") } do
             local rows = cl.buffer("float", 8)
             program.k(1, rows:as(type), pairs, bytes, cl.local_array(2))
             assert(rows:get(6) == 2.5)
           end
           print(select(2, pcall(program.k, 1, cl.buffer("int", 8), pairs, bytes, cl.local_array(2))).message)
           print(select(2, pcall(program.k, 1, cl.null, cl.buffer("float", 12), bytes, cl.local_array(2))).message)"#,
    );
    let output = project.command(&["main.lua"]).output().unwrap();
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && !err.contains("error") && !err.contains("warning:"), "{out}{err}");
    assert!(
        out.contains("argument 1 (global float (*m)[4]): expected a buffer of float[4], got a buffer of int"),
        "{out}"
    );
    assert!(out.contains("argument 2 (global const Pair (*pairs)[2][3]): expected a buffer of Pair"), "{out}");
}

#[test]
fn every_legal_include_works() {
    let project = Project::new(&[
        ("main.lua", "local out = cl.buffer('int', 1) require('lib.module').k(1, out) print(out:get(0))"),
        ("lib/module.lua", "return cl.program('k.cl', { include = { 'shared' }, options = '-I other -DFLAG=10000' })"),
        (
            "lib/k.cl",
            r#"#if 0
               #include "missing.h"
               #endif
               /* #include "commented.h" */
               #include "once.h"
               #include "./once.h"
               #include <cycle_a.h>
               #include "root.h"
               #define QUOTE(name) #name
               #ifdef __OPENCL_VERSION__
               #define CHOSEN QUOTE(device.h)
               #else
               #define CHOSEN "host.h"
               #endif
               #include CHOSEN
               #line 500 "elsewhere.cl"
               kernel void k(global int *out) {
                 *out = once() + a() + b() + ROOT + DEVICE + FLAG
               #define X(n) + n
               #include "table.h"
               #include "table.h"
                 ;
               }"#,
        ),
        ("lib/once.h", "#pragma once\nint once(void) { return 1; }"),
        (
            "lib/shared/cycle_a.h",
            "#ifndef A_H\n#define A_H\n#include \"cycle_b.h\"\nint a(void) { return 10; }\n#endif",
        ),
        ("lib/shared/cycle_b.h", "#pragma once\n#include \"cycle_a.h\"\nint b(void) { return 20; }"),
        ("root.h", "#define ROOT 100 // no newline \\"),
        ("other/device.h", "#define DEVICE 1000"),
        ("lib/table.h", "X(100000)"),
    ]);
    assert_eq!(project.output(), "211131\n");
}

#[test]
fn a_header_is_included_once_by_whatever_links_it_is_reached() {
    let project = nested();
    let header = "#pragma once\n#ifdef ONE\nint two(void) { return 2; }\n#else\n#define ONE 1\n#endif\n";
    // A copy is another file, and is included too.
    for name in ["lib/once.h", "copy.h"] {
        project.write(name, header);
    }
    std::fs::hard_link(project.path("lib/once.h"), project.path("hard.h")).unwrap();
    let mut names = vec!["hard.h", "lib/once.h", "copy.h"];
    #[cfg(unix)]
    for (target, link, name) in [("lib/once.h", "soft.h", "soft.h"), ("lib", "linked", "linked/once.h")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
        names.push(name);
    }
    for _ in 0..2 {
        let includes: String = names.iter().map(|name| format!("#include \"{name}\"\n")).collect();
        project.write("k.cl", includes + "kernel void k(global int *out) { *out = ONE + two(); }");
        assert_eq!(project.output(), "3\n");
        names.reverse();
    }
}

#[test]
fn a_missing_or_endless_include_is_an_error_at_its_line() {
    let project = nested();
    project.write("lib/outer.h", "\n#include \"gone.h\"\n");
    project.run(&["main.lua"]).fails(1, &["lib/outer.h:2", "cannot find the include \"gone.h\"", "lib/gone.h"]);
    project.write("lib/outer.h", "#include \"outer.h\"\n");
    project.run(&["main.lua"]).fails(1, &["lib/outer.h:1", "includes itself"]);
}

#[test]
fn twenty_builds_that_alternate_a_define_each_run_their_own() {
    let project = Project::script(
        r#"local out = cl.buffer("float", 1)
           for i = 1, 20 do
             local defines = { VALUE = i % 2 == 0 and -0.25 or 3, WORDS = "(1 + 1)", ON = true }
             cl.source("kernel void k(global float *o) { *o = sizeof(VALUE) * ON + WORDS-VALUE; }", { defines = defines }).k(1, out)
             io.write(out:get(0), " ")
           end"#,
    );
    for _cold_then_cached in 0..2 {
        assert_eq!(project.output(), "3 6.25 ".repeat(10));
    }
}

#[test]
fn the_cache_is_used_and_damage_to_it_is_a_quiet_rebuild() {
    let project = nested();
    project.output();
    let written = |path: &PathBuf| std::fs::metadata(path).unwrap().modified().unwrap();
    let [entry] = &entries(&project)[..] else { panic!("expected one entry") };
    let (whole, first) = (std::fs::read(entry).unwrap(), written(entry));
    assert_eq!((project.output().as_str(), written(entry)), ("1\n", first));

    std::fs::write(entry, &whole[..whole.len() / 2]).unwrap();
    let rebuilt = project.run(&["main.lua"]).ok();
    assert_eq!((rebuilt.out.as_str(), rebuilt.err.as_str()), ("1\n", ""));
    eventually("a whole entry", || (std::fs::read(entry).unwrap() != whole[..whole.len() / 2]).then_some(()));
}

#[test]
fn a_cache_that_cannot_be_written_is_no_trouble() {
    // Under a file, because permissions do not stop root.
    let project = nested();
    let run = finish(project.command(&["main.lua"]).env("CLHOST_CACHE", project.path("k.cl/cache"))).ok();
    assert_eq!((run.out.as_str(), run.err.as_str()), ("1\n", ""));
}

#[test]
fn processes_share_the_cache() {
    let project = nested();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(project.output(), "1\n"));
        }
    });
    assert_eq!((entries(&project).len(), project.output().as_str()), (1, "1\n"));
}

#[test]
fn odd_paths_and_odd_files_work_from_any_folder() {
    let project = Project::new(&[
        (
            "My Game/é/main.lua",
            "\u{feff}#!/usr/bin/env clhost\r\nassert(next({ pairs(cl.program 'empty.cl')() }) == nil)\r\nrequire 'go'",
        ),
        ("My Game/é/go.lua", READ_VALUE),
        (
            "My Game/é/k.cl",
            "\u{feff}#include \"a b/ü.h\"\r\nkernel void k(global int *out) { *out = \\\r\n VALUE; }\r\n",
        ),
        ("My Game/é/empty.cl", ""),
    ]);
    project.write("My Game/é/a b/ü.h", b"// caf\xe9\r\n#define VALUE 5");
    assert_eq!(project.run(&["My Game/é/main.lua"]).ok().out, "5\n");
    assert_eq!(finish(project.command(&["../main.lua"]).current_dir(project.path("My Game/é/a b"))).ok().out, "5\n");
}

#[test]
fn a_clean_build_prints_nothing_and_a_warning_shows_once() {
    let project = nested();
    assert_eq!(project.command(&["main.lua"]).output().unwrap().stderr, b"");
    if lacks(device().platform != "rusticl", "a log of warnings") {
        return;
    }
    project.write("main.lua", "for _ = 1, 3 do cl.program 'k.cl' end");
    project.write("k.cl", "typedef struct { int a; } S;\nkernel void k(global S *out) {\n  out->a == 1;\n}");
    for _cold_then_cached in 0..2 {
        let warned = project.run(&["main.lua"]).fails(0, &["k.cl:3:", "out->a == 1;"]);
        assert_eq!(warned.err.matches("warning:").count(), 1, "{}", warned.err);
    }
}

#[cfg(unix)]
#[test]
fn without_a_driver_it_says_what_to_install_and_help_still_works() {
    let project = Project::script("cl.buffer('int', 1)");
    std::fs::create_dir(project.path("vendors")).unwrap();
    let run = |args: &[&str]| {
        let mut command = project.command(args);
        finish(
            command
                .env("OCL_ICD_VENDORS", project.path("vendors"))
                .env_remove("OCL_ICD_FILENAMES")
                .env_remove("OPENCL_DYLIB_PATH"),
        )
    };
    run(&["main.lua"]).fails(1, &["no OpenCL", "pocl-opencl-icd"]);
    run(&["devices"]).fails(1, &["no OpenCL", "pocl-opencl-icd", "OCL_ICD_VENDORS is set to"]);
    run(&["devices", "--test"]).fails(1, &["no OpenCL", "pocl-opencl-icd"]);
    assert!(run(&["--help"]).ok().out.contains("--watch"));
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_library_it_says_what_to_install() {
    // The loader stops at the first file of that name.
    let project = Project::new(&[("lib/libOpenCL.so.1", "")]);
    let mut command = project.command(&["devices"]);
    finish(command.env("LD_LIBRARY_PATH", project.path("lib")).env_remove("OPENCL_DYLIB_PATH"))
        .fails(1, &["no OpenCL library is installed", "pocl-opencl-icd"]);
}
