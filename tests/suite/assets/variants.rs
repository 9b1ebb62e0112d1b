//! `--each`, `--shard` and `--manifest`.

use serde_json::json;

use super::json;
use crate::support::{Project, lacks_native_cpu_kernels, wild_write};

const SCRIPT: &str = "
    local seed, style = cl.param('seed', 1, { max = 99 }), cl.param('style', 'plain')
    local tint = cl.param('tint', { 0, 0 })
    local word = cl.input('word', { default = function() return 'none' end })
    cl.output('all', ('%d %s %g %s'):format(seed, style, tint[2], word))";

fn run(project: &Project, line: &str) -> crate::support::Finished {
    project.run(&["main.lua"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

fn results(project: &Project) -> Vec<String> {
    let result =
        |folder: &String| format!("{folder}: {}", json(project, &format!("out/{folder}/all.json")).as_str().unwrap());
    let all = project.list("out").iter().map(result).collect();
    std::fs::remove_dir_all(project.path("out")).unwrap();
    all
}

#[test]
fn names_multiply_and_a_repeated_name_adds_values() {
    let project =
        Project::new(&[("main.lua", SCRIPT), ("in/a.json", "\"A\""), ("in/b c.JSON", "\"B\""), ("in/.d.json", "")]);
    run(&project, "--each seed=08..10..2 --each style=x,../y --each seed=3 --out out/{seed}-{style}").ok();
    let expected =
        ["08-%2E.%2Fy: 8 ../y", "08-x: 8 x", "10-%2E.%2Fy: 10 ../y", "10-x: 10 x", "3-%2E.%2Fy: 3 ../y", "3-x: 3 x"];
    assert_eq!(results(&project), expected.map(|start| format!("{start} 0 none")));
    run(&project, "--each word=in/*.json --each tint=1,2 --each tint=3,4 --out out/{word}{tint}{seed}").ok();
    let expected = [
        "a1,2{seed}: 1 plain 2 A",
        "a3,4{seed}: 1 plain 4 A",
        "b c1,2{seed}: 1 plain 2 B",
        "b c3,4{seed}: 1 plain 4 B",
    ];
    assert_eq!(results(&project), expected);
}

#[test]
fn stages_are_shared_and_kept_state_is_not() {
    let project = Project::script(
        "local seed = cl.param('seed', 1)
         local unique = cl.stage('slow', function() print 'slow' return cl.upload('int', { 5 }) end)
         local total = cl.keep('total', function() return cl.buffer('int', 1) end)
         total:set(0, total:get(0) + seed + unique:get(0))
         print(total:get(0))",
    );
    assert_eq!(run(&project, "--each seed=1..3").ok().out, "slow\n6\n7\n8\n");
}

#[test]
fn shards_are_all_the_runs_once_each() {
    let project = Project::script("print((cl.param('n', 0)))");
    let shard = |share| run(&project, &format!("--each n=1..7 --shard {share}/3")).ok().out.replace('\n', "");
    assert_eq!([1, 2, 3].map(shard), ["123", "45", "67"]);
    run(&project, "--each n=1 --shard 2/2").fails(0, &["this shard has no runs"]);
    for wrong in ["0/3", "4/3", "3"] {
        run(&project, &format!("--each n=1..7 --shard {wrong}")).fails(2, &["--shard"]);
    }
}

#[test]
fn what_is_wrong_for_the_whole_batch_is_refused_before_its_first_run() {
    let project = Project::new(&[("main.lua", SCRIPT), ("in/a.json", "1"), ("more/a.json", "2")]);
    for (line, cause) in [
        ("--each seed=1,2 --out out", "the runs seed=1 and seed=2 would both write to out; put {seed} in --out"),
        ("--each seed=1,2 --each style=a,b --out out/{seed} --shard 1/4", "put {style} in --out"),
        ("--each word=*/a.json --out out/{word}", "would both write to out/a"),
        ("--each word=*.png", "no file matches *.png"),
        ("--each sed=1,2", "no param or input 'sed'"),
        ("--each seed=98..100", "100"),
        ("--each seed=1,2 --set seed=3", "cannot be given to --set"),
        ("--each seed=1,2 --set stile=a", "did you mean 'style'"),
        ("--each seed=-99999..0 --each style=a,b", "up to 100000 runs"),
        ("--each seed=1,2 --watch", "--watch"),
    ] {
        run(&project, line).fails(2, &[cause]);
        assert!(!project.path("out").exists());
    }
}

#[test]
fn a_run_that_fails_is_named_and_the_rest_go_on() {
    let project = Project::script(
        "local n = cl.param('n', 0) assert(n ~= 2, 'not two') cl.output('a', cl.buffer('float', { 2, 3 }), { format = 'png', range = { 0, n } })",
    );
    run(&project, "--each n=1..3 --out out/{n} --manifest out/all.json")
        .fails(1, &["[2/3] n=2 failed", "not two", "1 of 3 runs failed: n=2"]);
    assert_eq!(project.list("out"), ["1", "3", "all.json"]);
    let manifest = json(&project, "out/all.json");
    let file = json!({
        "path": "3/a.png", "output": "a", "type": "float", "shape": [2, 3], "range": [0.0, 3.0], "sheet": null, "frames": null,
    });
    assert_eq!((&manifest["format"], &manifest["script"]), (&json!(1), &json!("../main.lua")));
    assert_eq!(manifest["runs"][2], json!({ "params": { "n": 3 }, "inputs": {}, "files": [file], "error": null }));
    assert_eq!((&manifest["runs"][1]["params"], &manifest["runs"][1]["files"]), (&json!({ "n": 2 }), &json!([])));
    assert!(manifest["runs"][1]["error"].as_str().unwrap().contains("not two"));
}

#[test]
fn a_run_that_crashes_is_named_and_the_rest_go_on() {
    if lacks_native_cpu_kernels() {
        return;
    }
    let project = Project::script(
        "local n, out = cl.param('n', 0), cl.buffer('int', 1)
         cl.source('kernel void k(global int *out, long at) { out[at] = 1; }').k(1, out, n % 2 << 44)
         cl.output('all', 'made ' .. out:get(0))",
    );
    run(&project, "--each n=1..4 --out out/{n}").fails(1, &[wild_write(), "2 of 4 runs failed: n=1; n=3"]);
    assert_eq!(results(&project), ["2: made 1", "4: made 1"]);
}
