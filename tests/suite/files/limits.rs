//! The stated limits: what is within them works, and what is past them is refused by name.

use crate::support::Project;

const READ_VALUE: &str = "local out = cl.buffer('int', 1) cl.program('0.h').k(1, out) print(out:get(0))";
const KERNEL: &str = "kernel void k(global int *out) { *out = 7; }\n";

/// Headers that each include the next `times` times, and then `last`.
fn chain(depth: usize, times: usize, last: &str) -> Project {
    let project = Project::script(READ_VALUE);
    (0..depth).for_each(|at| project.write(&format!("{at}.h"), format!("#include \"{}.h\"\n", at + 1).repeat(times)));
    project.write(&format!("{depth}.h"), last);
    project
}

#[test]
fn includes_nest_64_deep_and_cannot_multiply_without_end() {
    assert_eq!(chain(64, 1, KERNEL).output(), "7\n");
    chain(65, 1, KERNEL).run(&["main.lua"]).fails(1, &["64.h:1", "over 64 deep"]);
    chain(40, 2, "").run(&["main.lua"]).fails(1, &["over 100000 includes"]);
    let large = chain(1, 1, "");
    large.write("1.h", " ".repeat(64 << 20));
    large.run(&["main.lua"]).fails(1, &["with \"1.h\" included, the source is over 64 MiB"]);
}

#[test]
fn tables_nest_48_deep_and_cannot_multiply_without_end() {
    let project = Project::script(
        "local value = {} for _ = 2, tonumber(arg[1]) do value = { value, arg[2] and value } end cl.save('a.json', value)",
    );
    project.run(&["main.lua", "--", "48"]).ok();
    assert_eq!(project.read("a.json").replace([' ', '\n'], ""), "[".repeat(48) + &"]".repeat(48));
    project.run(&["main.lua", "--", "49"]).fails(1, &["nested more than 48 deep"]);
    project.run(&["main.lua", "--", "200000"]).fails(1, &["nested more than 48 deep"]);
    project.run(&["main.lua", "--", "10", "twice"]).ok();
    assert_eq!(project.read("a.json").matches("[]").count(), 512);
    project.run(&["main.lua", "--", "45", "twice"]).fails(1, &["tables that it repeats hold over 16777216 values"]);
}

#[test]
fn what_the_device_cannot_hold_is_refused_before_it_is_allocated() {
    let project = Project::script("cl.buffer('float', 1 << 38)");
    project.run(&["main.lua"]).fails(1, &["1 TiB is more than the", "allows in one piece"]);
    // A file of 1 MiB, as elements of 1 MiB.
    let header = "{'descr': [('a', '|u1')], 'fortran_order': False, 'shape': (1048576,)}";
    project
        .write("a.npy", [&b"\x93NUMPY\x01\0"[..], &[header.len() as u8, 0], header.as_bytes(), &[0; 1 << 20]].concat());
    let declare =
        "local program = cl.source 'typedef struct { char a[1 << 20]; } Big; typedef struct { Big a[65]; } Vast;'";
    project.write("main.lua", format!("{declare} cl.load('a.npy', {{ type = cl.type(program, 'Big') }})"));
    project.run(&["main.lua"]).fails(1, &["a.npy", "takes 1 TiB, more than the"]);
    project.write("main.lua", format!("{declare} cl.type(program, 'Vast')"));
    project.run(&["main.lua"]).fails(1, &["Vast takes 65 MiB, and an element may take up to 64 MiB"]);
}

#[test]
fn a_folder_or_a_huge_source_is_not_read() {
    let project = Project::new(&[("main.lua", "cl.load 'a.png'"), ("a.png/b", "")]);
    project.run(&["main.lua"]).fails(1, &["cannot load a.png: it is a folder"]);
    std::fs::File::create(project.path("film.lua")).unwrap().set_len((256 << 20) + 1).unwrap();
    project.run(&["film.lua"]).fails(1, &["film.lua", "up to 256 MiB"]);
}

#[test]
fn a_case_cannot_name_data_outside_its_folder() {
    let project = Project::script("cl.output('a', cl.buffer('int', 1))");
    project.run(&["test", "--update", "main.lua"]).ok();
    project.write("snapshots/main.case", project.read("snapshots/main.case").replace("data = \"", "data = \"../"));
    project.run(&["test"]).fails(1, &["main.case", "is not the name of a file among its data"]);
}

#[test]
fn a_struct_can_be_too_deep_or_too_wide() {
    let project = Project::script(
        r#"local text, members = "typedef int S0;", {}
           for i = 1, tonumber(arg[1]) do text = text .. ("typedef struct { S%d x; } S%d;"):format(i - 1, i) end
           for i = 1, tonumber(arg[2]) do members[i] = ("S%s m%d;"):format(arg[1], i) end
           print(cl.type(cl.source(text .. "typedef struct {" .. table.concat(members) .. "} S;"), "S").size)"#,
    );
    assert_eq!(project.run(&["main.lua", "--", "62", "1"]).ok().out, "4\n");
    for [depth, members] in [["63", "1"], ["0", "3400"]] {
        project.run(&["main.lua", "--", depth, members]).fails(1, &["nests 64 deep, or has over 3333 members"]);
    }
}

#[test]
fn a_jpeg_or_tga_can_be_too_wide() {
    let project = Project::script("cl.save(arg[1], cl.buffer('uchar', { tonumber(arg[2]), 1 }))");
    for name in ["a.jpg", "a.tga"] {
        project.run(&["main.lua", "--", name, "65535"]).ok();
        project.run(&["main.lua", "--", name, "65536"]).fails(1, &[name, "up to 65535 pixels a side"]);
    }
}
