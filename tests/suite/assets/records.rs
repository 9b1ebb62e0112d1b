//! Records as inputs, outputs and cases.

use std::collections::BTreeMap;

use clhost::{Array, Delivery, Host, Input, OutputData, Selection, Value};

use crate::support::{PATIENCE, Project, binary};

#[test]
fn a_record_goes_in_and_comes_out_with_its_types() {
    let script = "local rock = cl.input 'rock'
                  assert(rock.positions.type == 'float3' and not pcall(rock.faces.part.fill, rock.faces.part, 0))
                  cl.output('rock', { positions = rock.positions, faces = rock.faces, scale = 2 * rock.scale })";
    let positions = Array::from_bytes(clhost::Type::parse("float3").unwrap(), 2.into(), vec![0; 32]).unwrap();
    let parts = Array::new(&[4u16, 5, 6], &[3]).unwrap();
    for (is_isolated, delivery) in
        [(false, Delivery::WhenStill), (true, Delivery::WhenStill), (true, Delivery::OnRequest)]
    {
        let builder = Host::builder("main.lua").file("main.lua", script).cache(None).delivery(delivery);
        let mut host = builder.isolated(is_isolated).worker(binary()).build().unwrap();
        let members = [
            ("positions", Input::Array(positions.clone())),
            ("faces/part", Input::Array(parts.clone())),
            ("scale", Input::Value(1.5.into())),
        ];
        host.set_input("rock", Input::Record(BTreeMap::from(members.map(|(name, member)| (name.into(), member)))));
        host.run().unwrap();
        let output = host.output("rock").unwrap();
        let OutputData::Record(members) = &output.data else { panic!("{output:?}") };
        assert_eq!(members.keys().collect::<Vec<_>>(), ["faces/part", "positions", "scale"]);
        assert_eq!(output.member("scale").unwrap().value(), Some(&Value::Float(3.0)));
        if delivery == Delivery::WhenStill {
            assert!(output.member("positions").unwrap().array() == Some(&positions));
            continue;
        }
        let selections = [Selection::new("rock"), Selection::new("rock/faces/part").part([1, 0, 0], [2, 1, 1])];
        let excerpts = host.read_back(selections).wait(PATIENCE).unwrap().unwrap();
        assert!(excerpts[0].output.member("positions").unwrap().array() == Some(&positions));
        assert_eq!(excerpts[1].output.array().unwrap().to_vec::<u16>().unwrap(), [5, 6]);
    }
}

#[test]
fn one_scripts_record_is_anothers_input_and_a_case_names_the_member_that_differs() {
    let maker = "cl.output('rock', { ids = cl.upload('int2', { { 1, 2 }, { 3, 4 } }), unit = 'm' })";
    let script = "local rock = cl.input 'rock' cl.output('rock', { faces = { ids = rock.ids }, unit = rock.unit })";
    let project = Project::new(&[("maker.lua", maker), ("main.lua", script)]);
    project.run(&["maker.lua", "--out", "out"]).fails(0, &["wrote rock.npz"]);
    project.run(&["test", "--update", "main.lua", "--input", "rock=out/rock.npz"]).ok();
    let case = project.read("snapshots/main.case");
    assert!(case.contains("format = 2") && case.contains("type = \"int2\""), "{case}");
    project.run(&["test"]).ok();
    for (from, to, difference) in [("3, 4", "3, 5", "faces/ids"), ("'m'", "'cm'", "unit")] {
        project.write("maker.lua", maker.replace(from, to));
        project.run(&["maker.lua", "--out", "out"]).ok();
        project.run(&["test"]).fails(1, &[difference]);
    }
    project.write("main.lua", script.replace("unit =", "size ="));
    project.run(&["test"]).fails(1, &["unit", "size"]);
}

#[test]
fn what_is_no_record_is_refused() {
    for (value, cause) in [
        ("{ b, b }", "each of its keys has to be a name"),
        ("{ ['a/b'] = b }", "a name with no /"),
        ("{ a = b, f = print }", "a record has named buffers too"),
        ("(function(t) t.t = t return t end) { a = b }", "a record contains itself"),
        ("{ a = b }, { format = 'png' }", "a record can be saved only as .npz"),
    ] {
        let script = format!("local b = cl.buffer('int', 1) cl.output('a', {value})");
        let error = Host::builder("main.lua").file("main.lua", script).cache(None).build().unwrap().run().unwrap_err();
        assert!(error.report(false).contains(cause), "{}", error.report(false));
    }
}
