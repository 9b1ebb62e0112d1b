//! A tool's own memory: strides, structs, borrowed inputs, and pixels or numbers.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use clhost::{Array, BorrowedArray, Host, Input, Meaning, Notice, Shape, Strides, Type, Value};

use super::{DT, in_memory, outcome, value};
use crate::support::{Project, eventually};

fn ty(name: &str) -> Type {
    Type::parse(name).unwrap()
}

fn shape(extents: &[usize]) -> Shape {
    Shape::new(extents).unwrap()
}

fn output(host: &Host, name: &str) -> Array {
    host.output(name).unwrap().array().unwrap().clone()
}

/// The answer comes from listing every byte of every element, which the library never does.
#[test]
fn random_layouts_are_copied_or_refused_as_their_bytes_say() {
    let (mut random, mut copied, mut refused) = (fastrand::Rng::with_seed(1), 0, 0);
    for _ in 0..20_000 {
        let (name, used, size) =
            [("uchar", 1, 1), ("uchar3", 3, 4), ("short3", 6, 8), ("int", 4, 4)][random.usize(..4)];
        let [width, height, depth] = [(); 3].map(|()| random.isize(1..4));
        let [element, row, slice] = [10, 40, 150].map(|most| if random.bool() { 0 } else { random.isize(-most..most) });
        let (offset, memory): (_, Vec<u8>) = (random.isize(0..200), (0..300).map(|_| random.u8(1..)).collect());
        let strides = Strides::default().offset(offset as usize).element(element).row(row).slice(slice);
        let element = if element == 0 { size } else { element };
        let row = if row == 0 { element.abs() * width } else { row };
        let slice = if slice == 0 { row.abs() * height } else { slice };
        let starts = (0..width * height * depth)
            .map(|i| offset + i % width * element + i / width % height * row + i / width / height * slice);
        let places: Vec<isize> = starts.flat_map(|start| start..start + used).collect();
        let is_inside = places.iter().all(|place| (0..300).contains(place));
        let overlaps = places.iter().collect::<std::collections::BTreeSet<_>>().len() < places.len();

        let extents = shape(&[width, height, depth].map(|extent| extent as usize));
        let array = match Array::gather(&memory, ty(name), extents, strides) {
            Ok(array) => array,
            Err(error) => {
                // Rows that are woven through each other are refused too, though they share no byte.
                assert!(!is_inside || error.message().contains("overlap"), "{strides:?}: {error}");
                refused += 1;
                continue;
            }
        };
        assert!(is_inside && !overlaps, "{extents} of {name}, {strides:?}");
        let got: Vec<u8> = array.bytes().chunks(size as usize).flat_map(|one| one[..used as usize].to_vec()).collect();
        assert_eq!(got, places.iter().map(|&place| memory[place as usize]).collect::<Vec<_>>(), "{strides:?}");
        let (mut back, mut expected) = ([0u8; 300], [0u8; 300]);
        array.scatter(&mut back, &ty(name), strides).unwrap();
        for place in places {
            expected[place as usize] = memory[place as usize];
        }
        assert_eq!(back, expected, "{strides:?}");
        copied += 1;
    }
    assert!(copied > 5000 && refused > 5000, "{copied} were copied and {refused} refused");
}

#[test]
fn a_wrong_layout_says_what_is_wrong() {
    let plain = Strides::default();
    for (strides, cause) in [
        (plain, "2 x 2 of float3: the layout needs 60 bytes, and the memory has 48"),
        (plain.element(3), "a stride of 3 bytes makes the elements overlap; it must be at least 12"),
        (plain.element(12).row(20), "a row pitch of 20 bytes makes the elements overlap; it must be at least 24"),
        (plain.element(12).row(-24), "give an offset of at least 24"),
        (plain.element(12).offset(usize::MAX), "and the memory has 48"),
        (plain.element(isize::MAX), "reaches past all memory"),
        (plain.row(isize::MIN), "reaches past all memory"),
    ] {
        let mut memory = [0f32; 12];
        let errors = [
            Array::gather(&memory, ty("float3"), shape(&[2, 2]), strides).unwrap_err(),
            BorrowedArray::new(memory, ty("float3"), shape(&[2, 2]), strides).unwrap_err(),
            (Array::from_bytes(ty("float3"), shape(&[2, 2]), vec![0; 64]).unwrap())
                .scatter(&mut memory, &ty("float3"), strides)
                .unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.message().contains(cause)), "{errors:?}");
    }
    for (size, fields, cause) in [
        (8, &[("a", "float3", 0)][..], "field 'a': float3 at offset 0 ends past a struct of 8 bytes"),
        (8, &[("a", "int", usize::MAX)], "ends past"),
        (8, &[("a", "int", 0), ("a", "int", 4)], "given twice"),
        (8, &[("a", "flaot", 0)], "did you mean 'float'"),
        (8, &[("a", "int[9999999999999999999]", 0)], "not an array such as"),
        (8, &[], "cannot have 0 fields"),
    ] {
        let error = Type::structure(size, fields.iter().copied()).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    let empty = Array::gather::<u8>(&[], ty("int"), shape(&[0, 1 << 30]), plain).unwrap();
    assert!(empty.bytes().is_empty());
}

const PARTICLES: &str = r#"
    local program = cl.source [[
      typedef struct { uchar low; ushort2 high; } Pair;
      typedef struct { int id; float3 position; Pair pair; } Particle;
      kernel void move(global const Particle *from, global Particle *to) {
        Particle p = from[get_global_id(0)];
        p.position += (float3)(p.id, p.pair.low, p.pair.high.y);
        to[get_global_id(0)] = p;
      }]]
    local given = cl.input("particles", { type = cl.type(program, "Particle") })
    local moved = given:clone()
    program.move(given, given, moved)
    cl.output("moved", moved)"#;

#[test]
fn structs_go_in_and_out_by_the_names_of_their_fields() {
    // Another order, other types, a vector with no fourth lane, and a field that the script lacks.
    let fields =
        [("position", "float3", 0), ("pair.high", "float[2]", 12), ("spare", "float", 20), ("id", "float", 24)];
    let mine = Type::structure(32, fields.into_iter().chain([("pair.low", "float", 28)])).unwrap();
    let mut particles = [[1f32, 2., 3., 7., 30., -1., 10., 20.], [4., 5., 6., 8., 60., -1., 40., 50.]];
    let mut host = in_memory(PARTICLES).build().unwrap();
    let mut run = |particles: [[f32; 8]; 2], ty: &Type| {
        host.set_input("particles", BorrowedArray::new(particles, ty.clone(), 2.into(), Strides::default()).unwrap());
        host.run().map(|()| output(&host, "moved"))
    };
    let moved = run(particles, &mine).unwrap();

    let mut positions = [0f32; 6];
    moved.field("position").unwrap().scatter(&mut positions, &ty("float3"), Strides::default().element(12)).unwrap();
    assert_eq!(positions, [11., 22., 33., 44., 55., 66.]);
    assert_eq!(moved.field("pair.high").unwrap().to_vec::<u16>().unwrap(), [7, 30, 8, 60]);
    assert_eq!(moved.field("pair").unwrap().field("low").unwrap().bytes(), [20, 50]);
    let mut some = [-1; 6];
    let two_fields = Type::structure(12, [("pair.low", "int", 0), ("id", "int", 8)]).unwrap();
    moved.scatter(&mut some, &two_fields, Strides::default()).unwrap();
    assert_eq!(some, [20, -1, 10, 50, -1, 40]);

    particles[1][7] = 256.0;
    for (error, cause) in [
        (moved.field("postion").unwrap_err(), "did you mean 'position'"),
        (moved.scatter(&mut particles.clone(), &mine, Strides::default()).unwrap_err(), "no field 'spare'"),
        (moved.scatter(&mut some, &ty("int"), Strides::default()).unwrap_err(), "does not convert to int"),
        (run(particles, &mine).unwrap_err(), "element 1: field 'pair.low': 256.0 does not fit uchar"),
        (run(particles, &Type::structure(32, fields).unwrap()).unwrap_err(), "no field 'pair.low'"),
    ] {
        assert!(error.message().contains(cause), "{error}");
    }
}

/// Counts its drops.
struct Owner(Vec<i32>, Arc<AtomicUsize>);

impl AsRef<[i32]> for Owner {
    fn as_ref(&self) -> &[i32] {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.1.fetch_add(1, SeqCst);
    }
}

#[test]
fn a_borrowed_input_is_given_back_once_it_is_replaced_or_its_host_is_gone() {
    let drops = Arc::new(AtomicUsize::new(0));
    let flipped = |top: i32| {
        let strides = Strides::default().offset(12).row(-12);
        BorrowedArray::new(Owner(vec![3, 4, -1, top, 2], drops.clone()), ty("int"), shape(&[2, 2]), strides).unwrap()
    };
    let mut host = in_memory("cl.output('seen', cl.input('rows'):read())").build().unwrap();
    host.set_input("rows", flipped(1));
    outcome(&mut host).unwrap();
    assert_eq!((value(&host, "seen"), drops.load(SeqCst)), ([1, 2, 3, 4].into(), 0));
    host.set_input("rows", flipped(9));
    outcome(&mut host).unwrap();
    assert_eq!(value(&host, "seen"), [9, 2, 3, 4].into());
    eventually("the first to be given back", || {
        host.tick(DT);
        (drops.load(SeqCst) == 1).then_some(())
    });
    for top in 0..20 {
        host.set_input("rows", flipped(top));
    }
    let remote = host.remote();
    drop(host);
    assert_eq!(drops.load(SeqCst), 22);
    remote.send(clhost::Command::SetInput("rows".into(), flipped(0).into()));
    assert_eq!(drops.load(SeqCst), 23);
}

/// What a script with these options reads of an input, and the warnings that it gets for asking twice.
fn converted(options: &str, input: Input) -> (Value, Vec<String>) {
    let script = format!("for _ = 1, 2 do cl.output('seen', cl.input('x', {{ {options} }}):read()) end");
    let (mut host, mut warnings) = (in_memory(&script).build().unwrap(), Vec::new());
    host.set_input("x", input);
    let result = host.run_with(|notice| {
        if let Notice::Warning(text) = notice {
            warnings.push(text);
        }
    });
    (result.map_or_else(|error| error.message().into(), |()| value(&host, "seen")), warnings)
}

#[test]
fn the_script_or_the_client_says_whether_an_input_is_pixels_or_numbers() {
    use Meaning::{Numbers, Pixels};
    let ids = |extents: &[usize]| Input::from(Array::new(&[0u16, 1, 2, 200], extents).unwrap());
    let (kept, scaled) = (Value::from([0, 1, 2, 200]), Value::from([0, 0, 0, 1]));
    let project = Project::new(&[("ids.r16", "\0\0\x01\0\x02\0\x64\0")]);
    let (file, in_file) = (Input::File(project.path("ids.r16")), Value::from([0, 1, 2, 100]));
    for (meaning, input, expected, warning) in [
        ("nil", ids(&[2, 2]), &scaled, Some("main.lua:1: input 'x' is taken for pixels")),
        ("nil", ids(&[4]), &kept, None),
        ("nil", ids(&[2, 2]).with_meaning(Numbers), &kept, None),
        ("nil", ids(&[2, 2]).with_meaning(Pixels), &scaled, None),
        ("nil", ids(&[2, 1, 2]).with_meaning(Numbers).with_meaning(Pixels), &scaled, None),
        ("'numbers'", ids(&[2, 2]), &kept, None),
        ("'pixels'", ids(&[4]), &scaled, None),
        (
            "'numbers'",
            ids(&[4]).with_meaning(Pixels),
            &kept,
            Some("given as pixels, and the script converts it as num"),
        ),
        ("'numbers'", file.clone(), &in_file, None),
        ("nil", file.with_meaning(Numbers), &in_file, None),
    ] {
        let case = format!("{meaning} and {input:?}");
        let (seen, warnings) = converted(&format!("type = 'uchar', meaning = {meaning}"), input);
        assert_eq!((&seen, warnings.len()), (expected, warning.iter().count()), "{case}: {warnings:?}");
        assert!(warning.is_none_or(|part| warnings[0].contains(part)), "{warnings:?}");
    }
    let mask = Array::new(&[0u8, 255], &[2, 1]).unwrap();
    assert_eq!(converted("type = 'float'", mask.into()), ([0.0, 1.0].into(), vec![]));
    for (options, cause) in
        [("meaning = 'pixel'", "did you mean 'pixels'"), ("meaning = 'numbers', srgb = true", "srgb")]
    {
        assert!(converted(options, ids(&[4])).0.to_string().contains(cause), "{options}");
    }
}
