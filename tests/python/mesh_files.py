"""OBJ, PLY and STL files as tools write them, and as clhost does."""

import struct
from pathlib import Path

import numpy as np
from mesh_peer import has, linear, loads, near

from peer import finish, is_refused, lua, survives_damage, then

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")
HALVES = [[0, 1, 2], [0, 2, 3]]
VERTICES = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
is_the_square = has(positions=SQUARE, triangles=HALVES)


def file(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


# OBJ
plain = "# A square, from C:\\models\\\nmtllib not there.mtl\nusemtl gone\ns off\n" + VERTICES + "f 1 2 3 4"
for name, contents in {
    "plain.obj": plain,
    "UPPER CASE.OBJ": plain.upper(),
    "windows.obj": b"\xef\xbb\xbf" + plain.replace("\n", " \r\n").encode(),
    "utf-16.obj": plain.encode("utf-16"),
    "old mac.obj": plain.replace("\n", "\r"),
    "latin-1.obj": b"# h\xf6he\n" + plain.encode(),
    "negative.obj": VERTICES + "f -4 -3 -2 -1\n",
    "faces first.obj": "f 1 2 3 4\n" + VERTICES,
    "continued.obj": VERTICES + "f 1 2 \\\n 3 \\\r\n4 # the only face\n",
    "odd numbers.obj": "v\t0,0 -0e0 .0 1.0\n  v +1. 0 0\nv 1 1,000000 0\nv 0 1 0\nf 1//0 2/0/0 3// 4/\n",
}.items():
    loads(file(name, contents), is_the_square, "type = 'mesh'")

seam = VERTICES + "vt 0 0\nvt 1 0 0\nvt 1 1\nvt 0.5\nvn 0 0 1\nvn 0 1 0\nf 1/1/1 2/2/1 3/3/1\nf 1/4/2 3/-2/1 4/1/1\n"
seam_uvs = [[[0, 1], [1, 1], [1, 0]], [[0.5, 1], [1, 0], [0, 1]]]
seam_normals = [[[0, 0, 1]] * 3, [[0, 1, 0], [0, 0, 1], [0, 0, 1]]]
loads(file("seam.obj", seam), has(positions=SQUARE[[0, 1, 2, 3, 0]], corner_uvs=seam_uvs, corner_normals=seam_normals))
mixed = VERTICES + "vt 0 1\nvn 0 0 1\nf 1 2 3\nf 1/1/1 3/1/1 4/1/1\n"
loads(file("mixed.obj", mixed), has(normals=[[0, 0, 1]] * 6, corners=SQUARE[HALVES]), warns="have no UVs")
loads(file("lines.obj", plain + "\nl 1 3\n"), is_the_square, warns="lines and curves are left out")
loads(file("points.obj", VERTICES), has(positions=SQUARE, triangles=None))
loads(file("nothing.obj", "# nothing\n"), has(positions=np.zeros((0, 3)), triangles=np.zeros((0, 3))))
loads(file("nan.obj", "v nan -1.#IND00 inf\n"), has(positions=[[np.nan, np.nan, np.inf]]))
for name, color in {"unit.obj": "1 0.2 0", "bytes.obj": "255 51 0"}.items():
    loads(file(name, f"v 0 0 0\nv 1 0 0 {color}\n"), has(colors=[[1, 1, 1, 1], [1, linear(0.2), 0, 1]]))

groups = VERTICES + "f 1 2 3\no Box#1\nf 1 3 4\ng lid höhe\nf 2 3 4\ng default\nf 1 2 4\no Ball\ng Ball\nf 3 2 1\n"
loads(file("groups.obj", groups), has(parts=["default", "Box#1", "Box#1/lid höhe", "Box#1", "Ball"]))
loads("groups.obj", has(parts=["Box#1/lid höhe"], positions=SQUARE[1:], triangles=[[0, 1, 2]]), "part = 'lid höhe'")
loads("groups.obj", has(parts=["Box#1", "Box#1"]), "part = 'Box#1'")
is_refused("groups.obj", "did you mean 'Ball'", "part = 'ball'")


def polygon(name, outline, turn):
    """A polygon in a tilted plane has to be covered once, facing its own way, whichever corner it starts from."""
    outline = np.array(outline, float)
    area = np.sum(outline[:, 0] * np.roll(outline[:, 1], -1) - outline[:, 1] * np.roll(outline[:, 0], -1))
    text = "".join(f"v {x} {y} {z}\n" for x, y, z in outline @ turn[:2])
    for start in range(len(outline)):
        text += "f " + " ".join(map(str, np.roll(np.arange(len(outline)), start) + 1)) + "\n"

    def judge(mesh):
        a, b, c = np.moveaxis(mesh["positions"][mesh["triangles"]], 1, 0)
        areas = np.cross(b - a, c - a) @ np.cross(turn[0], turn[1]) * np.sign(area)
        assert len(areas) == len(outline) * (len(outline) - 2) and areas.min() > -1e-5, areas
        near(areas.sum(), abs(area) * len(outline), 1e-3)

    loads(file(name, text), judge)


rng = np.random.default_rng(0)
comb = [[0, 0], [2, 0], [5, 0], [5, 3], [4, 3], [4, 1], [3, 1], [3, 3], [2, 3], [2, 1], [1, 1], [1, 3], [0, 3]]
for index, outline in enumerate([[[0, 0], [2, 1], [0, 2], [1, 1]], comb, comb[::-1]] * 2):
    polygon(f"concave {index}.obj", outline, np.linalg.qr(rng.normal(size=(3, 3)))[0] if index < 3 else np.eye(3))

# The second half's UVs are the first's, mirrored, so the vertices between them are split.
mirror = VERTICES + "v -1 0 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nf 1/1 2/2 3/3 4/4\nf 5/2 1/1 4/4 6/3\n"
tangents = [[[1, 0, 0, 1]] * 3] * 2 + [[[-1, 0, 0, -1]] * 3] * 2
loads(file("mirror.obj", mirror), has(corner_tangents=tangents, normals=[[0, 0, 1]] * 8), "tangents = true")
is_refused("plain.obj", "it has no UVs", "tangents = true")
is_refused("plain.obj", "asks for one array", "type = 'float3'")

for name, contents, cause in [
    (
        "beyond.obj",
        VERTICES + "f 1 2 3\nf 1 2 2000000000\n",
        "line 6: a face has the vertex 2000000000, and there are 4",
    ),
    ("before.obj", VERTICES + "f 1 2 -5\n", "line 5: a face has the vertex -5"),
    ("zero.obj", VERTICES + "f 0 1 2\n", "has the vertex 0, and there are 4, from 1"),
    ("uv.obj", VERTICES + "f 1/1 2/1 3/1\n", "has the UV 1, and there are 0"),
    ("short.obj", "v 0 0 0\nv 1 0\n", "line 2: expected 3 numbers"),
    ("word.obj", "v 0 zero 0\n", "line 1: 'zero' is not a number"),
    ("compiled.obj", b"d\x86\x05\0\0\0.text\0\0", "which is not OBJ"),
    ("vast.obj", VERTICES + "f" + " 1 2" * 6000, "up to 10000 corners"),
    ("empty.obj", "", "the file is empty"),
    ("model.FBX", b"Kaydara FBX Binary  \0", "an FBX file"),
    ("renamed.obj", b"Kaydara FBX Binary  \0", "an FBX file"),
    ("model.usdz", b"PK\x03\x04", "a USD file"),
    ("model.usda", "#usda 1.0\n", "a USD file"),
    ("model.drc", "DRACO", "a Draco file"),
]:
    is_refused(file(name, contents), cause)
is_refused(file("table.csv", "1,2,3"), "asks for a mesh, and this is a csv file", "type = 'mesh'")


# PLY
def ply(encoding, *elements, newline="\n"):
    """Each element is a name, its properties as "type name" or "list type type name", and its rows."""
    codes = {"uchar": "B", "short": "h", "int": "i", "uint32": "I", "float": "f", "double": "d"}
    header, body = ["ply", f"format {encoding} 1.0", "comment made by hand", "obj_info none"], b""
    for name, properties, rows in elements:
        header += [f"element {name} {len(rows)}", *(f"property {text}" for text in properties)]
        for row in rows:
            cells = []
            for words, value in zip(map(str.split, properties), row, strict=True):
                is_list = words[0] == "list"
                cells += [(words[1], len(value)), *((words[2], it) for it in value)] if is_list else [(words[0], value)]
            if encoding == "ascii":
                body += (" ".join(str(value) for _, value in cells) + newline).encode()
            else:
                body += b"".join(struct.pack("<>"["big" in encoding] + codes[kind], value) for kind, value in cells)
    return newline.join([*header, "end_header", ""]).encode() + body


XYZ, INDICES = ["float x", "float y", "float z"], "list uchar int vertex_indices"
square = ("vertex", XYZ, SQUARE.tolist())
properties = ["double z", "float y", "float x", "uchar red", "uchar green", "uchar blue", "float u", "float v"]
rich = ("vertex", [*properties, "short Scalar_(0.5)"], [[z, y, x, 255, 51, 0, x, y, -7] for x, y, z in SQUARE.tolist()])
faces = ("face", ["uchar flags", "list short uint32 vertex_index"], [[9, [0, 1, 2, 3]]])
is_rich = has(
    positions=SQUARE,
    triangles=HALVES,
    colors=[[1, linear(0.2), 0, 1]] * 4,
    uvs=[0, 1] + SQUARE[:, :2] * [1, -1],
    faces__flags=[9, 9],
    **{"Scalar_(0.5)": [-7] * 4},
)
for encoding in ["ascii", "binary_little_endian", "binary_big_endian"]:
    loads(file(f"{encoding}.ply", ply(encoding, rich, faces)), is_rich)
    loads(file(f"{encoding} crlf.PLY", ply(encoding, faces, rich, newline="\r\n")), is_rich)
    survives_damage(f"{encoding}.ply")
whole = ply("binary_little_endian", square, ("face", [INDICES], [[half] for half in HALVES]))
loads(file("upper.ply", ply("ascii", square, ("face", [INDICES], [[[0, 1, 2, 3]]])).upper()), is_the_square)
loads(file("ply by its start.mesh", whole), is_the_square)
cloud = ply("ascii", ("vertex", XYZ, [["nan", ".5", "1."]]), ("face", [INDICES], []))
loads(file("cloud.ply", cloud), has(positions=[[np.nan, 0.5, 1]], triangles=None))
strips = ("tristrips", ["list int int vertex_indices"], [[[1, 2, 0, 3, -1, 0, 1, 2]]])
loads(file("strips.ply", ply("ascii", square, strips)), has(triangles=[[1, 2, 0], [2, 3, 0], [0, 1, 2]]))
wedges = (
    "face",
    [INDICES, "list uchar float texcoord"],
    [[HALVES[0], [0, 0, 1, 0, 1, 1]], [HALVES[1], [0.5, 0, 1, 1, 0, 0]]],
)
loads(file("wedges.ply", ply("ascii", square, wedges)), has(corner_uvs=seam_uvs, corners=SQUARE[HALVES]))
loads(
    file("edges.ply", ply("ascii", square, ("edge", ["int a"], [[1]]))),
    has(positions=SQUARE),
    warns="'edge' is left out",
)
for name, contents, cause in [
    ("count.ply", whole.replace(b"vertex 4", b"vertex 4000000000"), "it says 4000000000 of 'vertex', and has room for"),
    ("cut.ply", whole[:-3], "face 1: the file is cut short"),
    ("index.ply", whole[:-4] + struct.pack("<i", 4), "face 1: it has the vertex 4, and there are 4"),
    ("list.ply", ply("ascii", square, strips).replace(b"8 1 2", b"2000000000 1 2"), "no room for a list of 2000000000"),
    ("type.ply", whole.replace(b"float y", b"real y"), "line 7: 'real' is not one of PLY's types"),
    ("wide.ply", ply("ascii", ("vertex", ["int a"] * 1001, [])), "up to 1000 properties"),
    ("header.ply", whole[:40], "end_header"),
    ("flat.ply", whole.replace(b"float z", b"float w"), "no vertices with x, y and z"),
]:
    is_refused(file(name, contents), cause)

# STL
facets = b"".join(struct.pack("<12fH", 0, 0, 0, *SQUARE[half].ravel(), 0x7FFF) for half in HALVES)
binary = b"solid, as some exporters begin a binary file".ljust(80) + struct.pack("<I", 2) + facets


def solid(name, halves):
    loops = ["".join(f"      vertex {x:e} {y:e} {z:e}\n" for x, y, z in SQUARE[half]) for half in halves]
    text = "".join(f"  facet normal -nan 0 0\n    outer loop\n{loop}    endloop\n  endfacet\n" for loop in loops)
    return f"solid{name}\n{text}endsolid{name}\n"


for name, contents in {
    "binary.stl": binary,
    "like a bitmap.STL": b"BM" + binary[2:] + b"\0\0",
    "uncounted.stl": binary[:80] + bytes(4) + facets,
    "text.stl": solid("", HALVES),
    "upper.stl": solid(" a", HALVES).upper().replace("\n", "\r\n"),
}.items():
    loads(file(name, contents), is_the_square)
loads(file("longer.stl", binary + facets), is_the_square, warns="says 2 triangles, and has room for 4")
two = solid(" left part", HALVES[:1]) + solid(" right", HALVES[1:])
loads(file("two.stl", two), has(positions=SQUARE, parts=["left part", "right"]))
for name, contents, cause in [
    ("count.stl", binary[:80] + b"\xff" * 4 + facets, "it says 4294967295 triangles, and has room for 2"),
    ("cut.stl", binary[:-9], "cut short"),
    ("cut text.stl", two[: two.rindex("endloop")], "cut short"),
    ("short.stl", two.replace(" 0.000000e+00\n", "\n", 1), "line 4: a vertex has three numbers"),
]:
    is_refused(file(name, contents), cause)
for name in ["seam.obj", "concave 1.obj", "two.stl", "binary.stl"]:
    survives_damage(name)

# What clhost writes
written = {
    "positions": rng.normal(size=(5, 3)).astype("f4"),
    "triangles": np.array([[0, 1, 2], [2, 3, 4], [4, 1, 0]], "u4"),
    "normals": np.eye(3, dtype="f4")[[0, 1, 2, 0, 1]],
    "uvs": (rng.integers(0, 64, (5, 2)) / 64).astype("f4"),
    "colors": np.concatenate([linear(rng.integers(0, 256, (5, 3)) / 255), np.ones((5, 1))], 1).astype("f4"),
    "faces/part": np.array([0, 1, 1], "u4"),
    "flow": rng.normal(size=(5, 3)).astype("f4"),
    "age": np.arange(5, dtype="i2"),
}
np.savez("written.npz", **written)
lua("""local made = cl.load("written.npz", { type = "mesh" })
    made.part_names = { "a\\nf 1 1 1", "höhe" }
    cl.save("made", made, { format = { "obj", "ply", "stl", "glb" } })
    cl.save("made points", { positions = made.positions }, { format = { "obj", "ply", "glb" } })
    cl.save("made empty", { positions = cl.buffer("float3", 0), triangles = cl.buffer("uint3", 0) }, { format = { "obj", "ply", "stl", "glb" } })""")


def is_as_written(names):
    def judge(mesh):
        for name in names:
            near(mesh[name][mesh["triangles"]], written[name][written["triangles"]], 3e-5 if name == "colors" else 0)

    return judge


usual = ["positions", "normals", "uvs", "colors"]
for kind, names in {
    "obj": usual,
    "ply": [*usual, "flow", "age"],
    "glb": [*usual, "flow", "age"],
    "stl": usual[:1],
}.items():
    loads(f"made.{kind}", is_as_written(names))
    loads(f"made empty.{kind}", has(positions=np.zeros((0, 3)), triangles=np.zeros((0, 3))))
    if kind != "stl":
        loads(f"made.{kind}", has(parts=["a\nf 1 1 1" if kind == "glb" else "a f 1 1 1", "höhe", "höhe"]))
        loads(f"made points.{kind}", has(positions=written["positions"], triangles=None))


def other_readers_would_agree():
    """By the formats' own layouts, since a reader and a writer can share a mistake."""
    corners = written["positions"][written["triangles"]]
    stl = np.frombuffer(Path("made.stl").read_bytes(), [("vectors", "<f4", (4, 3)), ("spare", "<u2")], offset=84)[
        "vectors"
    ]
    facing = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    near(stl, np.concatenate([(facing / np.linalg.norm(facing, axis=1, keepdims=True))[:, None], corners], 1))
    lines = [line.split() for line in Path("made.obj").read_text("utf-8").splitlines()]
    near(np.array([line[1:] for line in lines if line[0] == "vt"], "f4"), [0, 1] + written["uvs"] * [1, -1])
    assert [line for line in lines if line[0] == "f"][1] == ["f", "3/3/3", "4/4/4", "5/5/5"]
    header, body = Path("made.ply").read_bytes().split(b"end_header\n")
    names = [line.split()[-1].decode() for line in header.splitlines() if line.startswith(b"property")]
    assert " ".join(names) == "x y z nx ny nz s t red green blue alpha age flow_x flow_y flow_z vertex_indices part", (
        names
    )
    vertices = np.frombuffer(body, [("floats", "<f4", 8), ("color", "u1", 4), ("age", "<i2"), ("flow", "<f4", 3)], 5)
    near(vertices["floats"][:, 7], 1 - written["uvs"][:, 1])
    near(linear(vertices["color"] / 255), written["colors"])


then("the written files", other_readers_would_agree)
finish()
