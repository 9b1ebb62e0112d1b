//! Nothing piles up, and nothing pending makes an exit crash or hang.

use crate::support::{Project, device, lacks, lacks_proc, lacks_speed_and_threads};

const RESIDENT: &str = r#"
    local function mib(field)
      local file <close> = io.open "/proc/self/status"
      return file:read("a"):match(field .. ":%s*(%d+)") // 1024
    end
    local k = cl.source("kernel void k(global int *p) { p[get_global_id(0)] += 1; }").k
"#;

/// Runs a script that prints how many MiB it grew by.
fn growth(script: &str) -> usize {
    Project::script(&format!("{RESIDENT}{script}")).output().trim().parse::<i64>().unwrap().max(0) as usize
}

#[test]
fn dropped_buffers_are_freed_without_collectgarbage() {
    if lacks_proc() || lacks_speed_and_threads() {
        return;
    }
    // Every size differs, so that the pool cannot help. Kept, they would be 2.4 GiB.
    let grown = growth(
        r#"k(1, cl.buffer("int", 1)):wait()
           local before = mib "VmHWM"
           for i = 1, 150 do k(1, cl.buffer("int", (4 << 20) + i)) end
           cl.finish()
           print(mib "VmHWM" - before)"#,
    );
    assert!(grown < 600, "{grown} MiB");
}

#[test]
fn reads_whose_events_are_dropped_do_not_pile_up() {
    if lacks_proc() || lacks_speed_and_threads() {
        return;
    }
    // Kept, they would be 1.6 GiB.
    let grown = growth(
        r#"local field = cl.buffer("int", 4 << 20)
           k(1, field):wait()
           local before = mib "VmHWM"
           for _ = 1, 100 do field:read_async() cl.finish() end
           print(mib "VmHWM" - before)"#,
    );
    assert!(grown < 300, "{grown} MiB");
}

#[test]
fn launches_and_writes_do_not_pile_up() {
    if lacks_proc() || lacks_speed_and_threads() {
        return;
    }
    let grown = growth(
        r#"local small, large, data = cl.buffer("int", 1), cl.buffer("uchar", 4 << 20), ("x"):rep(4 << 20)
           local function work()
             for _ = 1, 30000 do k(1, small) end
             for _ = 1, 200 do large:write(data) end
           end
           work()
           local before = mib "VmHWM"
           work()
           assert(small:get(0) == 60000)
           print(mib "VmHWM" - before)"#,
    );
    assert!(grown < 150, "{grown} MiB");
}

#[test]
fn a_loop_of_large_temporaries_does_not_fill_luas_heap() {
    if lacks_speed_and_threads() {
        return;
    }
    // The first is in use while the second is made, which causes a quick collection.
    let script = r#"local seen, left = setmetatable({}, { __mode = "k" }), 0
        for _ = 1, 10000 do
          local dropped = cl.buffer("uchar", 4 << 20, { zero = false })
          local closed <close> = cl.buffer("uchar", 4 << 20, { zero = false })
          seen[dropped], seen[closed] = true, true
        end
        for _ in pairs(seen) do left = left + 1 end
        print(left)"#;
    let left: usize = Project::script(script).output().trim().parse().unwrap();
    assert!(left < 2000, "{left} are still in Lua's heap");
}

#[test]
fn a_failed_allocation_collects_and_tries_again() {
    // Only a small device can be filled in a test. PoCL can be made one.
    let is_pocl = device().platform.starts_with("Portable");
    if lacks(is_pocl || device().memory <= 1 << 30, "a small memory") {
        return;
    }
    let project = Project::script(
        r#"local piece, held = cl.device().memory // 16, {}
           local ok, problem = pcall(function()
             for i = 1, 17 do held[i] = cl.buffer("uchar", piece) end
           end)
           print(ok, #held, problem.name)
           held[1] = nil
           print(#cl.buffer("uchar", piece - 1) == piece - 1)"#,
    );
    let run = crate::support::finish(project.command(&["main.lua"]).env("POCL_MEMORY_LIMIT", "1")).ok();
    assert_eq!(run.out, "false\t16\tCL_MEM_OBJECT_ALLOCATION_FAILURE\ntrue\n");
}

/// Runs a script that may take no more than `gib` of address space.
fn run_within(gib: usize, script: &str) -> crate::support::Finished {
    let project = Project::script(script);
    let mut shell = project.command_for("sh");
    shell.args(["-c", &format!("ulimit -v {}; exec \"$0\" main.lua", gib << 20)]).arg(crate::support::binary());
    crate::support::finish(&mut shell)
}

#[test]
fn running_out_of_host_memory_is_an_error() {
    // Other drivers reserve more than this by themselves, and so does PoCL with a thread for each of many cores.
    if lacks_proc()
        || lacks(device().platform.starts_with("Portable") && device().compute_units <= 8, "a modest driver")
    {
        return;
    }
    for script in [
        "cl.buffer('uchar', 400 << 20, { zero = false }):read()",
        "cl.buffer('uchar2', 100 << 20, { zero = false }):read()",
        "local text = ('x'):rep(1 << 20):rep(2000)",
        "cl.native(function() return ('x'):rep(1 << 20):rep(2000) end):invoke()",
    ] {
        run_within(3, script).fails(1, &["not enough memory"]);
    }
    let caught = "print(pcall(string.rep, ('x'):rep(1 << 20), 2000)) print(cl.upload('int', { 3 }):get(0))";
    assert_eq!(run_within(3, caught).ok().out, "false\tnot enough memory\n3\n");

    let shared = "local text, list = ('x'):rep(1 << 20), {} for i = 1, 10000 do list[i] = text end ";
    let copies = "cl.keep('list', function() return list end, list)
        for _ = 1, 2 do print(#cl.stage('copy', function() return { table.unpack(list) } end)[9999]) end
        print(cl.native(function(given) return #given[9999] + #list[1] end):invoke(list))";
    assert_eq!(run_within(3, &format!("{shared}{copies}")).ok().out, "1048576\n1048576\n2097152\n");
    run_within(3, &format!("{shared}cl.output('list', list)")).fails(1, &["written out in full", "a long string"]);
}

pub const PENDING: &str = r#"
    local k = cl.source("kernel void k(global int *p) { p[get_global_id(0)] += 1; }").k
    local data, gate = cl.buffer("int", 64), cl.user_event()
    local step = cl.native(function(view) view[0] = 1 end)
    data:on_release(function() print "released" end)
    k(data, data)
    step(data)
    cl.with(cl.queue(), function()
      cl.after(gate)
      step(data)
      data:write({ 1 }, { offset = 0 })
      k(data, data):on_complete(function(event) print(event.status) end)
    end)
"#;

#[test]
fn exiting_with_work_and_callbacks_pending() {
    let project = Project::script(&format!("{PENDING} if ... == 'fail' then error 'stop' end gate:complete()"));
    for round in 0..100 {
        let (how, code, status) = if round % 2 == 0 { ("fail", 1, "failed") } else { ("end", 0, "complete") };
        let mut command = project.command(&["main.lua", "--", how]);
        let run = crate::support::finish(command.env("CLHOST_NATIVE", if round % 4 < 2 { "emulate" } else { "" }));
        assert_eq!(run.fails(code, &[]).out, format!("{status}\nreleased\n"));
    }
}
