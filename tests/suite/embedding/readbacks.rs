//! Outputs that are delivered on request, and the memory of those that are not.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use clhost::{
    Array, Command, Delivery, Error, ErrorKind, Excerpt, Host, HostBuilder, NativeKernel, Notice, Readback, Scalar,
    Selection, Shape, Type,
};

use super::{
    DT, edit, in_memory,
    isolation::CRASH,
    wanted::{frame, settle},
};
use crate::support::{PATIENCE, binary, device, lacks, lacks_native_cpu_kernels, lacks_speed_and_threads};

/// Publishes 90,000 ints that are their index plus the frame's, and the frame's index.
const COUNTING: &str = r#"
    local count = cl.source("kernel void count(global int *out, int n) { out[get_global_id(0)] = n + get_global_id(0); }").count
    local grid = cl.buffer("int", { 300, 300 })
    cl.on_frame(function(frame)
      count(#grid, grid, frame.index)
      assert(not frame.keys.f, "this frame fails")
      cl.output("grid", grid)
      cl.output("index", frame.index)
    end)"#;

fn on_request(script: &str, isolated: bool) -> HostBuilder {
    in_memory(script).delivery(Delivery::OnRequest).isolated(isolated).worker(binary())
}

fn started(builder: HostBuilder) -> Host {
    let mut host = builder.build().unwrap();
    host.tick(DT);
    settle(&host);
    host
}

#[track_caller]
fn answer(readback: &Readback) -> Result<Vec<Excerpt>, Error> {
    readback.wait(PATIENCE).expect("the readback has no answer")
}

#[track_caller]
fn fetch(host: &Host, selection: Selection) -> Excerpt {
    answer(&host.read_back([selection])).unwrap().remove(0)
}

fn ints(excerpt: &Excerpt) -> Vec<i32> {
    excerpt.output.array().unwrap().to_vec().unwrap()
}

/// Elements 0, 100 and 200 of the second row of the grid.
fn sample() -> Selection {
    Selection::new("grid").part([0, 1, 0], [300, 1, 1]).fit([3, 3, 1])
}

fn number(scalar: Scalar, bytes: &[u8]) -> f64 {
    macro_rules! read {
        ($type:ty) => {
            <$type>::from_le_bytes(*bytes.first_chunk().unwrap())
        };
    }
    match scalar {
        Scalar::Char => read!(i8).into(),
        Scalar::UChar => read!(u8).into(),
        Scalar::Short => read!(i16).into(),
        Scalar::UShort => read!(u16).into(),
        Scalar::Int => read!(i32).into(),
        Scalar::UInt => read!(u32).into(),
        Scalar::Long => read!(i64) as f64,
        Scalar::ULong => read!(u64) as f64,
        Scalar::Half => read!(half::f16).into(),
        Scalar::Float => read!(f32).into(),
        Scalar::Double => read!(f64),
    }
}

/// An output as the test knows it: its bytes, and where each scalar of an element is.
struct Known {
    name: String,
    sides: [usize; 3],
    bytes: Vec<u8>,
    channels: Vec<(usize, Scalar)>,
}

impl Known {
    /// Reads a part back with its statistics, and compares both with plain loops over the bytes.
    fn check(&self, host: &Host, origin: [usize; 3], size: [usize; 3], most: [usize; 3], runs: usize) {
        let case = format!("{} from {origin:?}, {size:?} in {most:?}, {runs} runs", self.name);
        let selection = Selection::new(&self.name).part(origin, size).fit(most);
        let excerpts = answer(&host.read_back([selection.clone(), selection.statistics(runs)])).expect(&case);
        let along = |axis: usize, step| (origin[axis]..self.sides[axis].min(origin[axis] + size[axis])).step_by(step);
        let step = (1..).find(|&step| (0..3).all(|axis| along(axis, step).count() <= most[axis])).unwrap();
        let ([width, height, depth], mut indices) = (self.sides, Vec::new());
        for z in along(2, step) {
            for y in along(1, step) {
                indices.extend(along(0, step).map(|x| (z * height + y) * width + x));
            }
        }
        let stride = self.bytes.len() / (width * height * depth);
        let element = |index: &usize| &self.bytes[index * stride..][..stride];
        let array = excerpts[0].output.array().unwrap();
        assert!(array.bytes() == indices.iter().map(element).collect::<Vec<_>>().concat(), "{case}");
        if !indices.is_empty() {
            let sides: Vec<_> = (0..array.shape().extents().len()).map(|axis| along(axis, step).count()).collect();
            assert_eq!(
                (excerpts[0].origin, excerpts[0].step, array.shape().extents()),
                (origin, step, &*sides),
                "{case}"
            );
        }

        let (statistics, mut flawed) = (excerpts[1].statistics.as_ref().unwrap(), Vec::new());
        let stretches = indices.chunks(indices.len().div_ceil(runs).max(1));
        assert_eq!(statistics.runs.len(), stretches.len(), "{case}");
        for (run, stretch) in statistics.runs.iter().zip(stretches) {
            assert_eq!(run.len(), self.channels.len());
            for (got, &(offset, scalar)) in run.iter().zip(&self.channels) {
                let (mut low, mut high, mut nans, mut infinities) = (f64::INFINITY, f64::NEG_INFINITY, 0, 0);
                for index in stretch {
                    match number(scalar, &element(index)[offset..]) {
                        value if value.is_finite() => (low, high) = (low.min(value), high.max(value)),
                        value => {
                            *if value.is_nan() { &mut nans } else { &mut infinities } += 1;
                            flawed.push(*index);
                        }
                    }
                }
                assert_eq!((got.low, got.high, got.nans, got.infinities), (low, high, nans, infinities), "{case}");
            }
        }
        flawed.sort();
        flawed.dedup();
        let listed = &statistics.non_finite;
        assert_eq!(statistics.non_finite_total, flawed.len() as u64, "{case}");
        assert_eq!((listed.len(), listed.first()), (flawed.len().min(100), flawed.first()), "{case}");
        assert!(listed.is_sorted_by(|a, b| a < b), "{case}");
        assert!(listed.iter().all(|index| flawed.binary_search(index).is_ok()), "{case}");
    }
}

#[test]
fn any_part_of_any_type_comes_exactly_with_its_statistics() {
    let script = r#"
        local program = cl.source "typedef struct __attribute__((packed)) { char id; float2 at; short tag; } Packed;"
        for _, spec in ipairs { ... } do
          local name, type, shape = spec:match "^((%w+).*):(.*)"
          type, shape = type == "Packed" and cl.type(program, type) or type, load("return " .. shape)()
          local bytes = cl.input(name)
          -- A slice at an offset that no driver can align.
          local memory = bytes:slice(48):as(type, shape)
          if name:find "image" then
            local image = cl.image("rgba32f", shape)
            image:copy_from(memory)
            memory = image
          end
          cl.output(name, memory)
        end"#;
    let (mut random, mut all, mut specs) = (fastrand::Rng::with_seed(7), Vec::new(), Vec::new());
    let names = "char uchar3 short ushort2 int uint long ulong half half3 float float4 double Packed float4-image";
    for (place, name) in names.split(' ').enumerate() {
        let ty = Type::parse(name.split('-').next().unwrap()).ok();
        let lanes =
            |ty: &Type| (0..ty.lanes()).map(|lane| ty.scalar().map(|it| (lane * it.size(), it)).unwrap()).collect();
        let packed = vec![(0, Scalar::Char), (1, Scalar::Float), (5, Scalar::Float), (9, Scalar::Short)];
        let (stride, channels) = ty.as_ref().map_or((11, packed), |ty| (ty.size(), lanes(ty)));
        // The small ones are cut on the host, and the large ones on the device.
        for (size, bytes) in [("small", 9_000usize), ("large", 270_000)] {
            let count = bytes.div_ceil(stride);
            let shape = [vec![count], vec![67, count.div_ceil(67)], vec![13, 7, count.div_ceil(91)]];
            let shape = &shape[if name.ends_with("image") { 1 } else { place % 3 }];
            let sides = std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1));
            let mut bytes = vec![0; shape.iter().product::<usize>() * stride];
            random.fill(&mut bytes);
            // Random bits are NaN now and then, but next to never infinite.
            for &(offset, scalar) in channels.iter().filter(|(_, scalar)| scalar.is_float()) {
                let infinities = [
                    &(-half::f16::INFINITY).to_le_bytes()[..],
                    &f32::INFINITY.to_le_bytes(),
                    &f64::INFINITY.to_le_bytes(),
                ];
                bytes[5 * stride + offset..][..scalar.size()].copy_from_slice(infinities[scalar.size() / 4]);
            }
            let name = format!("{name} {size}");
            specs.push(format!("{name}:{{{}}}", format!("{shape:?}").trim_matches(['[', ']'])));
            all.push(Known { name, sides, bytes, channels: channels.clone() });
        }
    }
    // Oclgrind would take minutes over all the elements.
    let (ways, longest) = if device().platform == "Oclgrind" { (1, 40) } else { (2, usize::MAX / 2) };
    for isolated in [false, true].into_iter().take(ways) {
        let mut host = on_request(script, isolated).args(&specs).build().unwrap();
        for Known { name, bytes, .. } in &all {
            host.set_input(name, Array::new(&[&[0; 48], &bytes[..]].concat(), &[48 + bytes.len()]).unwrap());
        }
        host.run().unwrap();
        for known in &all {
            assert!(host.output(&known.name).unwrap().array().is_none());
            known.check(&host, [0; 3], [longest; 3], [usize::MAX; 3], 1);
            known.check(&host, [0, 0, 1], [1; 3], [1; 3], 1);
            for _ in 0..4 {
                let origin = known.sides.map(|side| random.usize(..side));
                let size =
                    known.sides.map(|side| if random.u8(..4) == 0 { 1 } else { random.usize(1..=side.min(longest)) });
                let most = known.sides.map(|side| if random.bool() { usize::MAX } else { random.usize(1..=side) });
                known.check(&host, origin, size, most, [1, 3, 500][random.usize(..3)]);
            }
        }
    }
}

#[test]
fn only_what_is_asked_for_leaves_the_device() {
    let script = r#"local volume = cl.buffer("int", { 64, 64, 64 })
        cl.on_frame(function(frame) volume:set(5, 6, 7, frame.index) cl.output("volume", volume) end)"#;
    for isolated in [false, true] {
        let mut host = started(on_request(script, isolated).profile(true));
        let mut notices: Vec<_> = (0..3).flat_map(|_| frame(&mut host)).collect();
        let slice = fetch(&host, Selection::new("volume").part([5, 0, 0], [1, 64, 64]));
        assert_eq!(ints(&slice)[7 * 64 + 6] as u64, host.status().frame - 1);
        assert_eq!(slice.whole, Shape::new(&[64, 64, 64]).ok());
        notices.extend(frame(&mut host));
        let read = notices.iter().filter_map(|notice| match notice {
            Notice::Timed(sample) if ["read", "map", "readback"].contains(&&*sample.name) => Some(sample.bytes),
            _ => None,
        });
        assert_eq!(read.collect::<Vec<_>>(), [64 * 64 * 4]);
    }
}

#[test]
fn a_readback_is_of_one_frame_and_can_wait_for_the_next() {
    for isolated in [false, true] {
        let mut host = on_request(COUNTING, isolated).build().unwrap();
        let first = host.read_back([sample().after(0)]);
        assert!(first.wait(Duration::from_millis(20)).is_none());
        host.tick(DT);
        let first = answer(&first).unwrap().remove(0);
        assert_eq!(ints(&first), [300, 400, 500]);
        settle(&host);

        let (version, index) = (host.output("grid").unwrap().version, host.status().frame as i32);
        let next = host.read_back([sample().after(version), Selection::new("index")]);
        drop(host.read_back([sample().after(version)]));
        assert!(next.wait(Duration::from_millis(20)).is_none());
        host.tick(DT);
        let next = answer(&next).unwrap();
        assert_eq!((ints(&next[0])[0], next[1].output.value()), (300 + index, Some(&index.into())));

        // Neither a frame nor an edit that fails halfway changes what has been published.
        settle(&host);
        host.send(Command::Keys(["f".into()].into()));
        frame(&mut host);
        edit(&host, "main.lua", "cl.output('grid', cl.buffer('int', 3)) error 'no good'");
        settle(&host);
        assert!(host.status().halted);
        assert_eq!(ints(&fetch(&host, sample())), ints(&next[0]));

        let (last, never) = (host.read_back([sample()]), host.read_back([sample().after(u64::MAX)]));
        let remote = host.remote();
        host.finish();
        assert_eq!(ints(&answer(&last).unwrap()[0]), ints(&next[0]));
        for late in [never, remote.read_back([sample()])] {
            assert_eq!(answer(&late).unwrap_err().kind(), ErrorKind::Cancelled);
        }
    }
}

#[test]
fn frames_that_run_freely_never_tear_a_readback() {
    if lacks_speed_and_threads() {
        return;
    }
    for isolated in [false, true] {
        let mut host = on_request(COUNTING, isolated).frame_time(Duration::ZERO).build().unwrap();
        host.start();
        let (whole, mut version) = (Selection::new("grid"), 0);
        for _ in 0..10 {
            let all = || [whole.clone().after(version), whole.clone().statistics(1), sample(), Selection::new("index")];
            // More than are begun at once.
            for readback in std::array::from_fn::<_, 7, _>(|_| host.read_back(all())) {
                let excerpts = answer(&readback).unwrap();
                let (index, range) = (ints(&excerpts[0])[0], excerpts[1].statistics.as_ref().unwrap().runs[0][0]);
                assert!(ints(&excerpts[0]).into_iter().eq(index..index + 90_000));
                assert_eq!([range.low, range.high], [index, index + 89_999].map(f64::from));
                assert_eq!((ints(&excerpts[2])[0], excerpts[3].output.value()), (index + 300, Some(&index.into())));
                version = version.max(excerpts[0].output.version);
            }
        }
    }
}

#[test]
fn a_trial_that_waits_for_the_device_holds_up_no_readback() {
    if lacks_speed_and_threads() || lacks(device().compute_units > 1, "a second compute unit") {
        return;
    }
    for isolated in [false, true] {
        let ((has_begun, begun), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let released = std::sync::Mutex::new(released);
        let hold = NativeKernel::new(move |_| {
            has_begun.send(())?;
            Ok(released.lock().unwrap().recv_timeout(PATIENCE).is_ok())
        });
        let host = started(on_request(COUNTING, isolated).native("hold", hold).hang_timeout(PATIENCE));
        let before = ints(&fetch(&host, sample()));
        edit(&host, "main.lua", "cl.native('hold')():wait() cl.output('grid', cl.buffer('int', { 300, 300 }))");
        begun.recv_timeout(PATIENCE).unwrap();
        assert_eq!(ints(&fetch(&host, sample())), before);
        release.send(()).unwrap();
        settle(&host);
        assert_eq!(ints(&fetch(&host, sample())), [0; 3]);
    }
}

#[test]
fn a_readback_that_cannot_be_answered_says_why() {
    let refusal = |host: &Host, selection| answer(&host.read_back([selection])).unwrap_err();
    let host = started(on_request(COUNTING, false));
    for (selection, part) in [
        (Selection::new("gird"), "no output 'gird'; did you mean 'grid'?"),
        (sample().fit([4, 0, 1]), "output 'grid': it cannot be made to fit [4, 0, 1]"),
        (sample().statistics(0), "output 'grid': statistics of int can have 1 to 1048576 runs, not 0"),
    ] {
        let error = refusal(&host, selection);
        assert!(error.kind() == ErrorKind::Usage && error.message().contains(part), "{error}");
    }
    assert!(host.state().error.is_none());
    assert!(refusal(&started(in_memory(COUNTING)), sample()).message().contains("on request"));
}

#[test]
fn after_a_crash_an_output_comes_from_the_restored_version_or_its_last_whole_copy() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let script = format!(
        r#"local range = require("cl.array").range
        cl.output("grid", range {{ 300, 300 }})
        cl.action("publish", function() cl.output("copied", range {{ 300, 300 }}) cl.output("lost", range(9)) end)
        cl.action("crash", function() {CRASH} end)"#
    );
    let host = started(on_request(&script, true));
    host.send(Command::Action("publish".into()));
    settle(&host);
    let (copied, old) = (Selection::new("copied"), host.output("grid").unwrap().version);
    drop(fetch(&host, copied.clone()));
    let waiting = host.read_back([sample().after(old)]);
    host.send(Command::Action("crash".into()));
    assert_eq!(ints(&answer(&waiting).unwrap()[0]), [300, 400, 500]);

    let mixed = [copied.clone().part([7, 2, 0], [1, 2, 1]), sample(), copied.statistics(1)];
    let mixed = answer(&host.read_back(mixed)).unwrap();
    assert_eq!((ints(&mixed[0]), ints(&mixed[1])), (vec![607, 907], vec![300, 400, 500]));
    assert_eq!(mixed[2].statistics.as_ref().unwrap().runs[0][0].high, 89_999.0);
    let error = answer(&host.read_back([Selection::new("lost")])).unwrap_err();
    assert!(error.kind() == ErrorKind::Crashed && error.message().contains("'lost' was lost"), "{error}");
}

#[test]
fn an_output_of_several_pieces_crosses_to_the_client_whole() {
    if lacks_speed_and_threads() {
        return;
    }
    let mut host = on_request("cl.output('long', require('cl.array').range(17000001))", true).build().unwrap();
    host.run().unwrap();
    assert!(ints(&fetch(&host, Selection::new("long"))).into_iter().eq(0..17_000_001));
}

#[test]
fn the_memory_of_a_large_output_is_used_again_only_once_it_is_dropped() {
    let script = r#"local big = cl.buffer("int", 1 << 19)
        cl.on_frame(function(frame) big:fill(frame.index) cl.output("big", big) end)"#;
    for delivery in [Delivery::Always, Delivery::OnRequest] {
        let mut host = started(in_memory(script).delivery(delivery));
        let mut next = || {
            frame(&mut host);
            let index = host.status().frame as i32 - 1;
            let is_held = delivery == Delivery::OnRequest;
            (index, if is_held { fetch(&host, Selection::new("big")).output } else { host.output("big").unwrap() })
        };
        let address = |output: &Arc<clhost::Output>| output.array().unwrap().bytes().as_ptr();
        let kept: Vec<_> = (0..3).map(|_| next()).collect();
        let addresses: std::collections::BTreeSet<_> = (0..12).map(|_| address(&next().1)).collect();
        assert!(addresses.len() <= 3, "{addresses:?}");
        drop(host);
        for (index, output) in kept {
            assert!(output.array().unwrap().to_vec::<i32>().unwrap() == vec![index; 1 << 19]);
        }
    }
}
