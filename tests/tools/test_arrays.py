"""NumPy arrays into a script, and out of it."""

import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import clhost

ECHO = """local given = cl.input("given", { type = ... ~= "" and ... or nil })
cl.output("back", given)
cl.output("form", given.type and { given.type, given.shape } or false)"""
RANDOM = np.random.default_rng(1)
CUBE = RANDOM.integers(0, 100, (6, 7, 8))


@pytest.fixture(scope="module")
def echo():
    hosts = {}

    def run(given, wanted=""):
        if wanted not in hosts:
            hosts[wanted] = clhost.Host("echo.lua", files={"echo.lua": ECHO}, args=[wanted])
        hosts[wanted].update(inputs={"given": given})
        return hosts[wanted].run()

    yield run
    for host in hosts.values():
        host.close()


def run(script, **inputs):
    return clhost.run("main.lua", files={"main.lua": script}, inputs=inputs)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">i4", ">f8", "?"])
def test_every_dtype_and_stride_comes_back(echo, dtype):
    cube = CUBE.astype(dtype)
    views = [
        cube,
        cube.T,
        cube[::-1, 1::2, ::-1],
        cube[2],
        cube[:, 3, 4],
        cube[:0, 0, 0],
        np.broadcast_to(cube[0, 0], (5, 8)),
    ]
    for view in views:
        back = echo(view)["back"]
        np.testing.assert_array_equal(back, view)
        assert (back.shape, back.dtype.itemsize) == (view.shape, view.dtype.itemsize)


@pytest.mark.parametrize(
    ("axes", "wanted", "form"),
    [
        ((5, 3), "", ["float", [3, 5]]),
        ((5, 3), "float3", ["float3", [5]]),
        ((5, 6, 3), "", ["float3", [6, 5]]),
        ((5, 6, 3), "float", ["float", [3, 6, 5]]),
        ((2, 5, 6, 8), "", ["float8", [6, 5, 2]]),
    ],
)
def test_axes_are_those_of_an_npy_file(echo, axes, wanted, form):
    given = RANDOM.random(axes, np.float32)
    np.save("given.npy", given)
    for outputs in echo(given, wanted), echo(Path("given.npy"), wanted):
        assert outputs["form"] == form
        np.testing.assert_array_equal(outputs["back"], given)


def test_a_picture_converts_as_its_file_does(echo):
    photo = RANDOM.integers(0, 256, (5, 7, 3), np.uint8)
    Image.fromarray(photo).save("photo.png")
    grey = photo @ [0.2126, 0.7152, 0.0722] / 255
    for given in photo, Image.open("photo.png"), "photo.png", clhost.Pixels(photo / 255):
        np.testing.assert_allclose(echo(given, "float")["back"], grey, atol=1e-6)
        np.testing.assert_allclose(echo(given, "float4")["back"], np.dstack([photo / 255, np.ones((5, 7))]), atol=1e-6)
    np.testing.assert_array_equal(echo(clhost.Numbers(photo), "float")["back"], photo)


def test_other_things_go_in_too(echo):
    np.testing.assert_array_equal(echo(np.array([1 + 2j, 3 - 4j]), "float2")["back"], [[1, 2], [3, -4]])
    np.testing.assert_array_equal(echo([1, 2.5], "float")["back"], [1, 2.5])
    np.testing.assert_array_equal(echo(np.array(7.0), "float")["back"], [7])
    Path("heights.raw").write_bytes(bytes(range(6)))
    assert echo(clhost.File("heights.raw", bits=8, shape=(3, 2)))["back"].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_structs_go_by_field_name():
    script = """local program = cl.source [[
      typedef struct { float2 low, high; } Box;
      typedef struct { uchar kind; float3 position; Box box; int marks[3]; } Thing;
      kernel void move(global Thing *things) { things[get_global_id(0)].position.z += things->box.high.y; }]]
    local given = cl.input("things", { type = cl.type(program, "Thing") })
    local things = cl.buffer(cl.type(program, "Thing"), #given)
    things:copy_from(given)
    program.move(#things, things)
    cl.output("things", things)"""
    box = [("low", "f4", 2), ("high", "f4", 2)]
    given = np.zeros(4, [("marks", "i8", 3), ("spare", "f8"), ("box", box), ("position", "f8", 3), ("kind", "i4")])
    given["position"], given["box"]["high"], given["marks"], given["kind"] = CUBE[0, :4, :3], 10, CUBE[1, :4, :3], 9
    for form in given, given[["kind", "position", "box", "marks"]]:
        things = run(script, things=form)["things"]
        np.testing.assert_array_equal(things["position"], given["position"] + [0, 0, 10])
        np.testing.assert_array_equal(things["marks"], given["marks"])
        assert things["kind"].tolist() == [9] * 4 and things.dtype.itemsize == 64
    np.testing.assert_array_equal(run(script, things=things)["things"]["position"], given["position"] + [0, 0, 20])


def test_records_and_meshes_are_dicts():
    script = """local mesh, extra = cl.input("mesh", { type = "mesh" }), cl.input "extra"
    cl.output("mesh", mesh)
    cl.output("types", { mesh.positions.type, mesh.triangles.type, mesh.wind.type, extra.inner.pairs.type, extra.name })"""
    corners, triangles = RANDOM.random((4, 3)), np.array([[0, 1, 2], [2, 1, 3]])
    mesh = {"positions": corners, "triangles": triangles, "wind": np.ones((4, 2), "f4"), "normals": None}
    mesh |= {"faces": {"part": np.array([1, 0])}, "part_names": np.array(["a", "b"])}
    outputs = run(script, mesh=mesh, extra={"inner": {"pairs": np.zeros((5, 2), "i4")}, "name": "oak"})
    assert outputs["types"] == ["float3", "uint3", "float2", "int2", "oak"]
    np.testing.assert_allclose(outputs["mesh"]["positions"], corners, rtol=1e-7)
    np.testing.assert_array_equal(outputs["mesh"]["triangles"], triangles)
    assert (outputs["mesh"]["faces"]["part"].tolist(), outputs["mesh"]["part_names"]) == ([1, 0], ["a", "b"])


def test_an_input_is_a_copy_and_an_output_outlives_its_host():
    given = np.arange(1 << 20, dtype=np.float32)
    with clhost.Host("echo.lua", files={"echo.lua": ECHO}, args=[""], inputs={"given": given}) as host:
        given[:] = 0
        outputs = host.run()
    back, pickled = outputs["back"][::2], pickle.dumps(outputs)
    del host, outputs
    gc.collect()
    np.testing.assert_array_equal(back, np.arange(0, 1 << 20, 2))
    assert pickle.loads(pickled)["back"][-1] == (1 << 20) - 1
    with pytest.raises(ValueError, match="read-only"):
        back[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        back.flags.writeable = True


def test_what_cannot_go_in_is_named(echo):
    endless = []
    endless.append(endless)
    for given, words in [
        (np.array([object()]), "input 'given' is an array of object"),
        (np.array(["2026-01-01"], "M8[D]"), "input 'given' is an array of datetime64"),
        ({"inner": {1: 2}}, r"input 'given'\['inner'\] has the key 1"),
        ({1, 2}, "input 'given' has a set"),
        (endless, "nested more than 64 deep"),
        (1 << 70, "does not fit Lua's 64 bits"),
    ]:
        with pytest.raises((TypeError, ValueError, OverflowError), match=words):
            echo(given)
    with pytest.raises(clhost.Error, match="input 'given': its shape .* has more than 3 axes"):
        echo(np.zeros((2,) * 5))
    with pytest.raises(clhost.Error, match="input 'given': it holds double3, which does not convert to float4"):
        echo(np.zeros((5, 3)), "float4")
    with pytest.raises(KeyError, match="no output 'bak'; the script has published back, form"):
        echo([1])["bak"]
