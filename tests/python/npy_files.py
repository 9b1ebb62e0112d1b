"""What NumPy writes, clhost reads; and the other way round."""

import io
import struct
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array

from peer import DTYPES, finish, is_refused, loads_as, lua, noise, same, save, then


def written(name, array, version=None):
    with open(name, "wb") as file:
        write_array(file, array, version)
    return name


def with_header(name, header, data=b""):
    Path(name).write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)
    return name


for code in DTYPES.values():
    array = noise(code, 5, 7)
    loads_as(written(f"{code}.npy", array), array)
    loads_as(written(f"{code} big.npy", array.byteswap().view(">" + code)), array)
    for lanes in [1, 2, 3, 4, 8, 16]:
        array = noise(code, 3, 5, *[lanes][: lanes - 1])
        save(f"{code}x{lanes}.npy", array)
        then(f"{code}x{lanes}", lambda name=f"{code}x{lanes}.npy", array=array: same(np.load(name), array))

grid = noise("f4", 4, 6)
for version in [1, 2, 3]:
    loads_as(written(f"v{version}.NPY", grid, (version, 0)), grid)
loads_as(written("not named.dat", grid), grid)
for shape, lanes in [((4, 6), 1), ((4, 6, 5), 1), ((4, 6, 3), 3), ((2, 4, 6, 3), 3)]:
    array = noise("i2", *shape)
    loads_as(written(f"fortran{shape}.npy", np.asfortranarray(array).astype(">i2", order="F")), array, lanes=lanes)
loads_as(written("bool.npy", np.array([True, False, True])), np.uint8([1, 0, 1]))
loads_as(written("0-d.npy", np.array(2.5)), np.array([2.5]))
for shape in [(0,), (0, 5), (5, 0)]:
    empty = np.zeros(shape, "f4")
    loads_as(written(f"empty{shape}.npy", empty), empty)
    save(f"saved{shape}.npy", empty)
    then(f"saved{shape}", lambda shape=shape, empty=empty: same(np.load(f"saved{shape}.npy"), empty))
points = np.arange(12).reshape(4, 3)
loads_as(written("points.npy", points), points.astype("f4"), "type = 'float3'", lanes=3)
old = "{'descr': '<u1', 'fortran_order': False, 'shape': (1L, 2L), }"
loads_as(with_header("python2.npy", old, b"\1\2"), np.uint8([[1, 2]]))

# Structured: packed, aligned, of mixed byte order, with a title, and with names that only version 3 can hold.
members = [
    ("id", "u1"),
    ("at", ">f4", (3,)),
    (("Mass in kg", "mass"), "<f8"),
    ("sub", [("on", "?"), ("m", "<i2", (2, 2))]),
]
lua("""local Item = cl.type(cl.source [[
  typedef struct { float3 at; int id; float mass; struct { uchar on; short m[2][2]; } sub; } Item;
  kernel void k(global Item *i) {}]], "Item")""")
for align in [False, True]:
    items = np.zeros(2, np.dtype(members, align=align))
    items[1] = (7, (1, 2, 3), 0.5, (True, [[1, 2], [3, -4]]))
    written(f"struct{align}.npy", items)
    lua(f"cl.save('own{align}.npy', cl.load 'struct{align}.npy')")
    lua(f"cl.save('device{align}.npy', cl.load('struct{align}.npy', {{ type = Item }}))")
    for name in [f"own{align}.npy", f"device{align}.npy"]:

        def has_the_values(name=name):
            item = np.load(name)[1]
            values = [item["id"], item["at"].tolist(), item["mass"], item["sub"]["on"], item["sub"]["m"].tolist()]
            assert values == [7, [1, 2, 3], 0.5, 1, [[1, 2], [3, -4]]], values

        then(name, has_the_values)
for index, names in enumerate([["é", 'it\'s "a\\b"\n'], ["高さ", "=1+1,x"]]):
    table = np.array([(1, 2)], [(name, "i4") for name in names])
    lua(f"cl.save('names{index}.npy', cl.load '{written(f'named{index}.npy', table, (1 + 2 * index, 0))}')")
    then(f"names {names}", lambda index=index, table=table: same(np.load(f"names{index}.npy"), table))
lua("cl.save('names.csv', cl.load 'named1.npy')")
then("names.csv", lambda: same(np.array(Path("names.csv").read_text("utf-8")), np.array('高さ,"\'=1+1,x"\n1,2\n')))

deep = np.dtype("i2")
for _ in range(30):
    deep = np.dtype([("inner", deep)])
lua(f"cl.save('deep again.npy', cl.load '{written('deep.npy', noise('i2', 3).view(deep))}')")
then("deep", lambda: same(np.load("deep again.npy"), np.load("deep.npy")))

is_refused(written("objects.npy", np.array([{}, 1], object)), "Python objects")
is_refused(written("strings.npy", np.zeros(1, [("name", "U4")])), "field 'name': it holds strings")
is_refused(written("complex.npy", np.zeros(1, "c8")), "complex numbers")
is_refused(written("five.npy", np.zeros((2,) * 5)), "more than 3 axes")
is_refused(written("big.npy", np.uint64([1, 2**63])), "element 1", "type = 'long'")
grey = written("one channel.npy", grid[..., None])
loads_as(grey, grid, "type = 'float'", warns="(4, 6, 1) is read as a picture of 6 x 4")
loads_as(grey, grid, "type = 'float', shape = { 6, 4 }")
loads_as(grey, grid[..., None], "type = 'float', shape = { 1, 6, 4 }", lanes=1)
whole = io.BytesIO()
np.save(whole, grid)
for length, cause in [(9, "cut short"), (40, "cut short"), (200, "promises (4, 6) items of 4 bytes, but 72")]:
    Path(f"cut{length}.npy").write_bytes(whole.getvalue()[:length])
    is_refused(f"cut{length}.npy", cause)
for index, (descr, shape, cause) in enumerate(
    [
        ("'<f8'", f"({2**37},)", "promises"),
        ("'<f8'", f"({2**62}, {2**62})", "promises"),
        ("'<f8'", "(-1,)", "header is damaged"),
        (f"[('a', '>f8', ({2**40}, {2**40}))]", "()", "an item must take"),
        (f"[('a', [], ({2**20}, {2**20}))]", "()", "an item must take"),
        ("[" * 30 + "]" * 30, "()", "header is damaged"),
        ("[" * 30000, "()", "header is damaged"),
    ]
):
    is_refused(with_header(f"lie{index}.npy", f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"), cause)
finish()
