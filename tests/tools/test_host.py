"""Hosts from Python: runs, live editing, callbacks, errors, signals and the end of the interpreter."""

import gc
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import clhost
from conftest import ENDLESS, PATIENCE, WILD, eventually, is_alive, save, workers

both_ways = pytest.mark.parametrize("isolated", [True, False])
COUNTER = """local step = cl.param("step", 1, { min = 1, max = 9, live = true, help = "Added in each frame" })
local kept = cl.keep("kept", function() return { sum = 0 } end)
cl.action("clear", function() kept.sum = 0 end)
cl.on_frame(function(frame)
  kept.sum = kept.sum + frame.params.step
  cl.output("sum", kept.sum)
  cl.output("seen", { dt = frame.dt, u = frame.mouse.u, left = frame.mouse.left, a = frame.keys.a or false })
end, { frames = 3 })
"""


def frame(host):
    notices = host.tick(0.25)
    assert host.wait(PATIENCE)
    return notices


def hear(host, kind):
    """The next notice of a kind. Those that came after it in the same tick are kept for the next call."""
    unheard = vars(host).setdefault("unheard", [])

    def look():
        unheard.extend(host.tick(0.01))
        while unheard:
            if (notice := unheard.pop(0)).kind == kind:
                return notice

    return eventually(look)


def python(program):
    command = [sys.executable, "-u", "-c", f"import clhost, threading, time\n{program}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, encoding="utf-8")


@both_ways
def test_a_run_takes_params_presets_and_actions(isolated, capsys):
    script = save(COUNTER + 'print("größe", cl.param("at", { 0, 0 })[2], cl.param("file", "", { type = "path" }))')
    params = {"step": np.int64(2), "at": np.array([1, 2.5]), "file": Path("a.png")}
    assert clhost.run(script, params, isolated=isolated)["sum"] == 6
    assert capsys.readouterr().out == f"größe\t2.5\t{Path('a.png').absolute()}\n"
    with clhost.Host(script, isolated=isolated) as host:
        step = host.describe().params["step"]
        assert (step.kind, step.min, step.max, step.live, step.help) == ("integer", 1, 9, True, "Added in each frame")
        preset = clhost.Preset({"step": 4, "at": [3.0, 4.0]})
        assert host.write_preset("quick", preset) == Path("presets/quick.toml").absolute()
        assert (host.presets, host.read_preset("quick")) == (["quick"], preset)
        with pytest.raises(clhost.Error, match="there is a preset .* already"):
            host.write_preset("quick", clhost.Preset())
    assert clhost.run(script, preset="quick", frames=5)["sum"] == 20
    with pytest.raises(clhost.Error, match="no action 'claer'; did you mean 'clear'"):
        clhost.run(script, actions=["claer"])


@both_ways
def test_a_live_host_follows_saves_and_keeps_its_state(isolated):
    with clhost.Host(save(COUNTER), watch=True, isolated=isolated) as host:
        assert (host.schema, host.outputs) == (None, {})
        frame(host)
        before = host.outputs["sum"]
        host.update({"step": 5})
        host.set_mouse((16, 0), (64, 64), left=True)
        host.set_keys(["a"])
        frame(host)
        assert host.outputs == {"sum": before + 5, "seen": {"dt": 0.25, "u": 0.25, "left": True, "a": True}}
        with pytest.raises(clhost.Error, match="10 is above the most allowed, 9") as refusal:
            host.update({"step": 10})
        assert (refusal.value.kind, host.state.params) == ("usage", {"step": 5})

        host.pause()
        save(COUNTER + "local x = nil + 1")
        error = hear(host, "failed").error
        assert (error.file, error.line, error.location.text) == ("main.lua", 9, "local x = nil + 1")
        assert (host.state.error.line, host.state.activity) == (9, "paused")
        save(COUNTER.replace('"seen"', '"renamed"'))
        assert hear(host, "loaded").names == ["main.lua"]
        host.step()
        assert host.wait() and host.state.error is None
        assert (host.outputs["sum"], host.outputs.stale) == (before + 10, ["seen"])
        host.action("clear")
        assert hear(host, "acted").succeeded
        host.update({"step": None})
        host.reset()
        assert host.wait() and (host.outputs["sum"], host.outputs.frame) == (1, 1)
    with pytest.raises(clhost.Error, match="the host is closed"):
        host.tick(0)


def test_errors_have_their_code_and_place():
    save("kernel void k(global int *p) {\n  p[0] = missing;\n}", "k.cl")
    with pytest.raises(clhost.Error, match="k.cl:2") as failure:
        clhost.run(save("cl.program 'k.cl'"))
    error = failure.value
    assert (error.code, error.file, error.line, error.location.path) == (-11, "k.cl", 2, Path("k.cl").absolute())
    assert "missing" in error.diagnostics[0].message
    with pytest.raises(clhost.Error, match="there is no script"):
        clhost.Host("none.lua")
    with pytest.raises(TypeError, match="option 'wach': a host has no such option"):
        clhost.Host("main.lua", wach=True)
    with pytest.raises(ValueError, match="option 'time_limit': -1 is not a time"):
        clhost.Host("main.lua", time_limit=-1)
    with pytest.raises(clhost.Error) as failure:
        clhost.run(save("while true do end"), time_limit=0.1)
    assert failure.value.kind == "limit"


@both_ways
def test_python_functions_are_functions_and_native_kernels(isolated):
    held = []

    def add(source, target, amount):
        held.append(target)
        target += source + amount["by"]
        return {"writable": source.flags.writeable, "axes": np.array(target.shape)}

    script = save("""local from, to = cl.buffer("float3", { 4, 2 }), cl.buffer("float3", { 4, 2 })
    from:fill { 1, 2, 3 }
    cl.output("result", cl.native("add")(cl.const(from), to, { by = 10 }):result())
    require("tool").add(cl.const(from), to, { by = require("tool").sum { 60, 40 } })
    cl.output("to", to)""")
    outputs = clhost.run(script, natives={"add": add}, functions={"tool": {"add": add, "sum": sum}}, isolated=isolated)
    assert outputs["result"] == {"writable": False, "axes": [2, 4, 3]}
    np.testing.assert_array_equal(outputs["to"], np.broadcast_to([112, 114, 116], (2, 4, 3)))
    assert held[0][1, 3].tolist() == [11, 12, 13]


@both_ways
@pytest.mark.parametrize("call", ['require("tool").fail()', 'cl.native("fail")():wait()'])
def test_an_exception_is_the_cause(isolated, call):
    exception = KeyError("no such asset")

    def fail():
        raise exception

    options = {"natives": {"fail": fail}, "functions": {"tool": {"fail": fail}}, "isolated": isolated}
    with pytest.raises(clhost.Error, match="KeyError: 'no such asset'") as failure:
        clhost.run(save(f"\n{call}"), **options)
    assert failure.value.__cause__ is exception and failure.value.line == 2
    with clhost.Host("main.lua", **options) as host:
        assert hear(host, "failed").error.__cause__ is host.state.error.__cause__ is exception
    with pytest.raises(clhost.Error, match="another") as failure:
        clhost.run(save("pcall(require('tool').fail) error 'another'"), **options)
    assert failure.value.__cause__ is not exception


def test_each_frame_of_a_sequence_is_given_and_outputs_are_saved():
    script = save("""local glow = cl.buffer("float", { 2, 2 })
    cl.output("still", glow, { format = "exr", srgb = true, range = { 0, 4 } })
    cl.on_frame(function(frame) glow:fill(frame.index) cl.output("glow", glow, { sequence = true, format = "npy" }) end, { frames = 3 })""")
    frames = []
    outputs = clhost.run(script, on_sequence=lambda name, index, glow: frames.append((name, index, glow.sum())))
    assert frames == [("glow", 0, 0), ("glow", 1, 4), ("glow", 2, 8)]
    info = outputs.info("still")
    assert (info.type, info.range, info.color_space) == ("float", (0, 4), "linear")
    assert [path.name for path in outputs.save("out")] == ["glow.0000.npy", "still.exr"]
    assert np.load("out/glow.0000.npy").sum() == 8


def test_a_crash_and_a_hang_stay_in_the_worker(on_a_cpu):
    with pytest.raises(clhost.Error, match="kernel 'wild'") as failure:
        clhost.run(save(WILD))
    assert failure.value.kind == "crashed"
    with clhost.Host(save(COUNTER), watch=True, hang_timeout=1) as host:
        frame(host)
        for mistake, name in [(WILD, "wild"), (ENDLESS, "endless")]:
            save(COUNTER + mistake)
            assert f"kernel '{name}'" in str(hear(host, "crashed").error)
            hear(host, "loaded")
        before = host.outputs["sum"]
        eventually(lambda: host.tick(0.01) is None or host.outputs["sum"] > before > 1)


def test_another_thread_runs_during_a_run_and_can_cancel_it():
    started = threading.Event()
    host = clhost.Host(save("require('tool').start() while true do end"), functions={"tool": {"start": started.set}})
    refusals = []

    def cancel():
        started.wait()
        with pytest.raises(clhost.Error) as refusal:
            host.update({"a": 1})
        refusals.append(refusal.value.message)
        host.cancel()

    threading.Thread(target=cancel).start()
    with host, pytest.raises(clhost.Error) as failure:
        host.run()
    assert failure.value.kind == "cancelled" and "in the middle of run()" in refusals[0]


@both_ways
def test_a_callback_may_close_its_own_host(isolated):
    host = clhost.Host(
        save("require('tool').close() while true do end"),
        functions={"tool": {"close": lambda: host.close()}},
        isolated=isolated,
    )
    with pytest.raises(clhost.Error):
        host.run()


def test_a_host_in_a_cycle_through_its_own_callback_is_collected():
    class Tool:
        def __init__(self):
            self.host = clhost.Host(save(""), natives={"work": self.work})

        def work(self):
            pass

    before = workers()
    Tool()
    (worker,) = set(workers()) - set(before)
    gc.collect()
    eventually(lambda: not is_alive(worker))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    "program",
    [
        "clhost.run('main.lua')",
        "host = clhost.Host('main.lua')\nwhile not any(it.kind == 'printed' for it in host.tick(0)): pass\nprint('hanging')\nhost.wait()",
    ],
)
def test_ctrl_c_is_answered_in_an_endless_kernel(on_a_cpu, program):
    save(ENDLESS)
    child = python(program)
    assert child.stdout.readline() == "hanging\n"
    (worker,) = workers(child.pid)
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=PATIENCE)[0].endswith("KeyboardInterrupt\n")
    assert not is_alive(worker)


@both_ways
def test_the_interpreter_ends_cleanly_with_hosts_at_work(isolated):
    save("local b = cl.buffer('int', 99) cl.on_frame(function() while true do cl.native('work')(b):wait() end end)")
    child = python(f"""
called = threading.Semaphore(0)
hosts = [clhost.Host("main.lua", natives={{"work": lambda _: called.release()}}, isolated={isolated}) for _ in range(3)]
hosts[0].tick(0)
def run():
    try:
        hosts[1].run()
    except clhost.Error:
        pass
threading.Thread(target=run, daemon=True).start()
for _ in range(50):
    called.acquire()
print("done")
""")
    assert (child.communicate(timeout=PATIENCE)[0], child.returncode) == ("done\n", 0)
