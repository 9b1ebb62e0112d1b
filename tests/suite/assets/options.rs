//! The options of `cl.output` and `cl.save`.

use super::{bytes, pixels};
use crate::{
    preview::client::Preview,
    support::{Project, lacks_speed_and_threads},
};

#[test]
fn the_preview_out_and_save_write_the_same_bytes() {
    let project = Project::script(
        r#"local values = {}
           for at = 1, 8 * 12 * 4 do values[at] = math.sin(at) * 1.2 end
           local all = cl.upload("float", values)
           for name, given in pairs {
             a = { all:as("float4", { 8, 12 }), { format = { "dds", "png", "tga" }, srgb = true, mips = true, compress = "bc7" } },
             b = { all:as("float2", { 16, 12 }), { format = { "exr", "tif", "png" }, bits = 16, range = { { -1, 1 }, { 0, 2 } } } },
             c = { all:as("float", { 16, 24 }), { format = { "r16", "jpg", "gif", "csv" }, range = "auto" } },
             d = { all:as("float", { 4, 16, 6 }), { format = { "png", "npy" }, sheet = { 3, 2 } } },
             e = { { points = all:as "float4", scale = 2 }, { format = "npz" } },
           } do
             cl.output(name, given[1], given[2])
             cl.save("saved/" .. name, given[1], given[2])
           end"#,
    );
    project.run(&["main.lua", "--out", "out"]).ok();
    let files = project.list("out");
    assert_eq!(files.join(" "), "a.dds a.png a.tga b.exr b.png b.tif c.csv c.gif c.jpg c.r16 d.npy d.png e.npz");
    assert_eq!(project.list("saved"), files);
    let preview = Preview::start(&project, &[]);
    preview.page().until(|news| news["outputs"].as_array().is_some_and(|all| all.len() >= 5));
    for file in files {
        let (index, extension) = (file.as_bytes()[0] - b'a', &file[2..]);
        let (status, _, download) =
            preview.ask(&format!("GET /TOKEN/save/{index}.{extension} HTTP/1.1\r\nHost: HOST\r\n\r\n"));
        let written = bytes(&project, &format!("out/{file}"));
        assert!(status == 200 && download == written, "{file} from the preview: {status}");
        assert!(bytes(&project, &format!("saved/{file}")) == written, "{file} from cl.save");
    }
}

#[test]
fn each_option_gives_the_pixels_that_it_says() {
    let cases: [(_, _, &[u16]); 12] = [
        ("float", "", &[0, 64, 128, 255]),
        ("float", "bits = 16", &[0, 16384, 32768, 65535]),
        ("float", "srgb = true", &[0, 137, 188, 255]),
        ("float", "srgb = 'already'", &[0, 64, 128, 255]),
        ("float", "range = { 3, -1 }", &[255, 175, 159, 0]),
        ("float", "range = 'auto'", &[0, 80, 96, 255]),
        ("float2", "", &[0, 64, 0, 128, 255, 0]),
        ("float2", "channels = 'ya'", &[0, 64, 128, 255]),
        ("float2", "channels = 'ya', srgb = true", &[0, 64, 188, 255]),
        ("float2", "range = { -1, 3 }", &[0, 80, 0, 96, 255, 0]),
        ("float4", "range = { -1, 7 }", &[0, 40, 48, 255]),
        ("float4", "range = { { -2, 3 }, { 0, 0.25 }, { 0, 2 }, { 0, 15 } }", &[51, 255, 64, 51]),
    ];
    let output = |(index, (ty, options, _)): (usize, &(&str, &str, _))| {
        format!("cl.output('{index}', all:as('{ty}', {{ #all:as '{ty}', 1 }}), {{ format = 'png', {options} }})\n")
    };
    let outputs: String = cases.iter().enumerate().map(output).collect();
    let project = Project::script(&format!("local all = cl.upload('float', {{ -1, 0.25, 0.5, 3 }})\n{outputs}"));
    assert!(!project.run(&["main.lua", "--out", "out"]).ok().err.contains("warning"));
    for (index, (ty, options, expected)) in cases.iter().enumerate() {
        assert_eq!(pixels(&project, &format!("out/{index}.png")).1, *expected, "{ty} {options}");
    }
}

#[test]
fn out_says_when_it_stretches_values_to_fit() {
    let project = Project::script(
        "local function row(...) return cl.upload('float', { ... }, { shape = { 2, 1 } }) end
         cl.output('wide', row(-2, 6)) cl.output('fits', row(0.25, 1)) cl.output('told', row(-2, 6), { range = { -2, 6 } })",
    );
    let said = project
        .run(&["main.lua", "--out", "out"])
        .fails(0, &["wide.png is stretched to fit, so that -2 is black and 6 white"]);
    assert_eq!(said.err.matches("warning").count(), 1, "{}", said.err);
    assert_eq!(pixels(&project, "out/wide.png").1, [0, 65535]);
}

#[test]
fn what_cannot_be_written_is_refused_at_its_line_before_anything_is_overwritten() {
    let cases = [
        ("'float4', { 8, 8 }", "format = 'png', compress = 'bc7'", "compress is for dds files, not for png"),
        ("'float4', { 8, 8 }", "format = 'exr', mips = true", "mips is for dds files, not for exr"),
        ("'float4', { 8, 8 }", "format = 'npy', srgb = true", "bits, range and srgb are for pictures"),
        ("'float4', { 8, 8 }", "format = { 'png', 'tga' }, bits = 16", "tga files have 8 bits, not 16"),
        ("'float4', { 8, 8 }", "format = 'psd'", "the extension 'psd' names no known format to write"),
        ("'float4', { 8, 8 }", "format = 'png', range = { { 0, 1 } }", "range lists 1 pair, and float4 has 4 lanes"),
        ("'float4', { 8, 8 }", "format = 'dds', compress = 'bc4'", "bc4 holds one lane, not 4"),
        ("'float4', { 8, 8 }", "format = 'dds', compress = 'bc5', srgb = true", "bc5 has no sRGB form"),
        ("'float3', { 8, 8 }", "format = 'dds', mips = { coverage = 0.5 }", "these pixels have none"),
        ("'float4', { 30, 8 }", "format = 'dds', compress = 'bc7'", "30 x 8 is not made of; the next size is 32 x 8"),
        ("'float', { 2, 2, 5 }", "format = 'png', sheet = { 2, 2 }", "has 4 cells, too few for 5 slices"),
        ("'float', { 2, 2, 5 }", "format = 'png'", "sheet = {columns, rows} makes a picture of a volume's slices"),
        ("'float', { 2, 2 }", "format = 'png', sheet = { 2, 2 }", "for its frames, give sequence = true"),
        ("'float', 9", "format = 'tif'", "a picture is 2D"),
    ];
    let attempt = |(buffer, options, _): &(&str, &str, _)| {
        format!(
            "for _, write in ipairs {{ cl.output, cl.save }} do
               print((tostring(select(2, pcall(write, 'a', cl.buffer({buffer}), {{ {options} }}))):gsub('\\n', ' ')))
             end\n"
        )
    };
    let project = Project::new(&[("main.lua", &cases.iter().map(attempt).collect::<String>()), ("a.png", "old")]);
    let out = project.output();
    let lines: Vec<_> = out.lines().collect();
    assert_eq!(lines.len(), 2 * cases.len());
    for ((.., cause), both) in cases.iter().zip(lines.chunks(2)) {
        assert!(both.iter().all(|line| line.contains(cause) && line.contains("main.lua:")), "{cause}: {both:?}");
    }
    assert_eq!(project.read("a.png"), "old");
}

/// A piece is 16 MiB, and the rows here do not divide that.
#[test]
fn an_array_of_several_pieces_is_saved_and_loaded_whole() {
    if lacks_speed_and_threads() {
        return;
    }
    let project = Project::script(
        r#"local big = cl.buffer("uint", { 1500, 3000 })
           cl.source("kernel void k(global uint *out) { out[get_global_id(0)] = get_global_id(0) * 7; }").k(#big, big)
           big = big:as("uchar4", big.shape)
           cl.output("big", big, { format = { "png", "npy" } })
           for _, name in ipairs { "big.png", "big.npy", "big.tif" } do
             cl.save(name, big)
             assert(cl.load(name):read_bytes() == big:read_bytes(), name)
           end"#,
    );
    project.run(&["main.lua", "--out", "out"]).ok();
    let expected: Vec<u8> = (0..1500 * 3000u32).flat_map(|at| (at * 7).to_ne_bytes()).collect();
    assert!(bytes(&project, "out/big.npy").ends_with(&expected));
    assert!(bytes(&project, "out/big.png") == bytes(&project, "big.png"));
}

#[test]
fn the_command_line_gives_an_input_its_options() {
    let script = "print(table.unpack(cl.input('map', { type = 'float' }):read()))";
    let project = Project::new(&[("main.lua", script), ("a.csv", "depth;2020\n1;2\n3;4\n")]);
    let run = |options: &[&str]| {
        let inputs = options.iter().flat_map(|option| ["--input", option]);
        project.run(&["main.lua"].into_iter().chain(inputs).collect::<Vec<_>>())
    };
    run(&["map=a.csv"]).fails(1, &["give skip = 1", "--input map.OPTION=VALUE"]);
    assert_eq!(run(&["map.skip=1", "map=a.csv", "map.columns=2"]).ok().out, "2.0\t4.0\n");
    run(&["map=a.csv", "map.skip=some"]).fails(1, &["skip", "expected a number of rows"]);
    run(&["map=a.csv", "map.layer=Z"]).fails(1, &["layer is for exr files, and this is csv"]);
    project.write("a.raw", [0, 255, 255, 0, 0, 0]);
    assert_eq!(
        run(&["map=a.raw", "map.bits=16", "map.shape=3x1", "map.big_endian=no"]).ok().out.split('\t').count(),
        3
    );
    assert_eq!(run(&["map=a.raw", "map.bits=8", "map.shape=3,2"]).ok().out, "0.0\t1.0\t1.0\t0.0\t0.0\t0.0\n");
}
