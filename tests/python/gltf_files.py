"""glTF and GLB files, put together here by the specification."""

import base64
import json
import struct
from pathlib import Path

import numpy as np
from mesh_peer import has, loads

from peer import finish, is_refused, survives_damage

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
POINTS, LINES, STRIP, FAN = 0, 1, 5, 6


class File:
    def __init__(self):
        self.json, self.bytes = {"asset": {"version": "2.0"}}, b""

    def add(self, kind, **item):
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def view(self, array, **others):
        start, self.bytes = len(self.bytes), self.bytes + array.tobytes() + bytes(-array.nbytes % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=array.nbytes, **others)

    def accessor(self, array, is_stored=True, **others):
        kind = "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}"
        others |= {"bufferView": self.view(array)} if is_stored else {}
        return self.add("accessors", componentType=COMPONENTS[array.dtype.name], type=kind, count=len(array), **others)

    def square(self, indices="u2", **attributes):
        """A primitive."""
        attributes = {name: self.accessor(array) for name, array in ({"POSITION": SQUARE} | attributes).items()}
        return {"attributes": attributes, "indices": self.accessor(HALVES.astype(indices).ravel())}

    def mesh(self, *primitives, **others):
        return self.add("meshes", primitives=list(primitives), **others)

    def text(self, **buffer):
        return json.dumps(self.json | {"buffers": [{"byteLength": len(self.bytes), **buffer}]}).encode()

    def save(self, name, uri=None):
        if name.lower().endswith(".gltf"):
            contents = self.text(
                uri=uri or "data:application/octet-stream;base64," + base64.b64encode(self.bytes).decode()
            )
        else:
            text = self.text() + b" " * (-len(self.text()) % 4)
            chunks = (
                struct.pack("<I4s", len(text), b"JSON")
                + text
                + struct.pack("<I4s", len(self.bytes), b"BIN")
                + self.bytes
            )
            contents = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
        Path(name).write_bytes(contents)
        return name


def square(indices="u2"):
    file = File()
    file.add("scenes", nodes=[file.add("nodes", mesh=file.mesh(file.square(indices), name="Square"))])
    return file


is_the_square = has(positions=SQUARE, triangles=HALVES, parts=["Square"] * 2, normals=None)
for name, indices in [("bytes.glb", "u1"), ("UPPER.GLB", "u4"), ("inline.GLTF", "u2"), ("by its start.vrm", "u2")]:
    loads(square(indices).save(name), is_the_square)
Path("side files").mkdir()
Path("side files/höhe 1.bin").write_bytes(square().bytes)
for index, uri in enumerate(["side%20files/h%C3%B6he%201.bin", "side files\\höhe 1.bin"]):
    loads(square().save(f"side {index}.gltf", uri), is_the_square)
Path("marked.gltf").write_bytes(b"\xef\xbb\xbf" + Path("inline.GLTF").read_bytes())
loads("marked.gltf", is_the_square)

file = square()
file.json |= {"scenes": [{"name": "empty"}, *file.json["scenes"]], "scene": 1, "materials": [7], "animations": "odd"}
loads(file.save("other scenes.glb"), is_the_square)
for lacking in (["scenes"], ["scenes", "nodes"]):
    file = square()
    file.json = {key: value for key, value in file.json.items() if key not in lacking}
    loads(file.save(f"no {lacking[-1]}.glb"), is_the_square)


def accessors():
    """Interleaved, normalised and quantised; sparse over stored values, and over zeros."""
    file = File()
    rows = np.zeros(4, [("at", "<i2", 4), ("normal", "i1", 4), ("uv", "<u2", 2), ("color", "u1", 4)])
    rows["at"][:, :3], rows["normal"], rows["uv"], rows["color"] = 300 * SQUARE, [-128, 127, 0, 9], [65535, 13107], 51
    view, attributes = file.view(rows, byteStride=20), {}
    for name, field, lanes in [
        ("POSITION", "at", 3),
        ("NORMAL", "normal", 3),
        ("TEXCOORD_1", "uv", 2),
        ("COLOR_0", "color", 3),
    ]:
        place = {"bufferView": view, "byteOffset": rows.dtype.fields[field][1], "normalized": field != "at"}
        attributes[name] = file.accessor(rows[field][:, :lanes], False, **place)

    def sparse(values):
        indices = {"bufferView": file.view(np.array([1, 3], "u1")), "componentType": COMPONENTS["uint8"]}
        return {"count": 2, "indices": indices, "values": {"bufferView": file.view(values)}}

    file.json["accessors"][0]["sparse"] = sparse(np.array([[-1, -2, -3], [4, 5, 6]], "i2"))
    attributes["_WETNESS"] = file.accessor(np.zeros(4, "f4"), False, sparse=sparse(np.array([0.5, 2], "f4")))
    file.mesh({"attributes": attributes, "mode": FAN})
    positions = [[0, 0, 0], [-1, -2, -3], [300, 300, 0], [4, 5, 6]]
    others = {"normals": [[-1, 1, 0]] * 4, "uvs2": [[1, 0.2]] * 4, "colors": [[0.2, 0.2, 0.2, 1]] * 4}
    loads(
        file.save("accessors.glb"),
        has(positions=positions, triangles=[[1, 2, 0], [2, 3, 0]], wetness=[0, 0.5, 0, 2], **others),
    )
    file.bytes = file.bytes.replace(b"\x01\x03\0\0", b"\x01\x04\0\0")
    is_refused(file.save("sparse.glb"), "it has a sparse value at 4, and 4 elements")


def modes():
    file = File()
    shared = {"attributes": file.square()["attributes"]}
    strip = file.accessor(np.array([1, 2, 0, 3, 3, 0, 0, 1, 2], "u2"))
    file.mesh(shared | {"mode": STRIP, "indices": strip}, shared, shared | {"mode": LINES})
    triangles = [[1, 2, 0], [2, 3, 0], [0, 1, 2], [0, 1, 2]]
    loads(
        file.save("modes.glb"), has(positions=SQUARE, triangles=triangles), warns="lines and loose points are left out"
    )
    file.json["meshes"] = [{"primitives": [shared | {"mode": POINTS}]}]
    loads(file.save("points.glb"), has(positions=SQUARE, triangles=None))


def nodes():
    """One slanted square, three times: under two transforms, mirrored, and skinned."""
    file, slanted = File(), SQUARE + SQUARE[:, :1] * np.array([0, 0, 1], "f4")
    normals, tangents = (
        np.tile(np.array(it, "f4"), (4, 1)) for it in ([-(0.5**0.5), 0, 0.5**0.5], [0.5**0.5, 0, 0.5**0.5, 1])
    )
    mesh = file.mesh(file.square(POSITION=slanted, NORMAL=normals, TANGENT=tangents))
    matrix = np.array([[1, 2, 0, 5], [0, 1, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1]])
    inner = file.add(
        "nodes", mesh=mesh, name="inner", translation=[1, 0, 0], rotation=[0, 0, 0.5**0.5, 0.5**0.5], scale=[2, 1, 1]
    )
    outer = file.add("nodes", children=[inner], matrix=matrix.T.ravel().tolist())
    mirrored = file.add("nodes", mesh=mesh, name="mirrored", scale=[-1, 1, 1])
    skinned = file.add("nodes", mesh=mesh, name="skinned", skin=0, scale=[9, 9, 9])
    file.add("nodes", mesh=mesh, name="in no scene")
    file.add("scenes", nodes=[outer, mirrored, skinned])
    whole = matrix @ np.array([[0, -1, 0, 1], [2, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    positions = np.concatenate([slanted @ whole[:3, :3].T + whole[:3, 3], slanted * [-1, 1, 1], slanted])

    def judge(got):
        has(positions=positions, parts=["inner"] * 2 + ["mirrored"] * 2 + ["skinned"] * 2)(got)
        a, b, c = np.moveaxis(got["positions"][got["triangles"]], 1, 0)
        facing = np.cross(b - a, c - a)
        has(corner_normals=np.repeat((facing / np.linalg.norm(facing, axis=1, keepdims=True))[:, None], 3, 1))(got)
        assert got["normals"][4, 2] > 0, "a mirror turns the front to the back"
        along = positions[1::4] - positions[::4]
        expected = np.column_stack([along / np.linalg.norm(along, axis=1, keepdims=True), [1, -1, 1]])
        has(tangents=np.repeat(expected, 4, 0))(got)

    loads(file.save("nodes.glb"), judge)
    loads("nodes.glb", has(positions=positions[4:8], parts=["mirrored"] * 2), "part = 'mirrored'")


def instances():
    file = square()
    shifts = file.accessor(np.array([[5, 0, 0], [0, 7, 0]], "f4"))
    file.json["nodes"][0] |= {
        "scale": [2, 2, 2],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": shifts}}},
    }
    loads(file.save("instances.glb"), has(positions=2 * np.concatenate([SQUARE + [5, 0, 0], SQUARE + [0, 7, 0]])))
    many = file.accessor(np.zeros((100000, 3), "f4"))
    file.json["nodes"][0]["extensions"]["EXT_mesh_gpu_instancing"]["attributes"]["TRANSLATION"] = many
    file.json["meshes"][0]["primitives"] = [{"attributes": {"POSITION": many}}]
    is_refused(file.save("vast.glb"), "its scene comes to 10000000000 vertices")


def parts_that_differ():
    file = File()
    rich = {"NORMAL": np.tile(np.array([0, 1, 0], "f4"), (4, 1)), "TEXCOORD_0": SQUARE[:, :2], "COLOR_0": SQUARE}
    file.mesh(file.square(), file.square(**rich, TANGENT=np.ones((4, 4), "f4")))
    colors = np.concatenate([np.ones((4, 4)), np.column_stack([SQUARE, np.ones(4)])])
    judge = has(normals=[[0, 0, 1]] * 4 + [[0, 1, 0]] * 4, colors=colors, tangents=None)
    loads(file.save("differ.glb"), judge, warns="some of its parts have no UVs")


for case in [accessors, modes, nodes, instances, parts_that_differ]:
    case()

for index, (place, value, cause) in enumerate([
    (["accessors", 0, "count"], 2**40, "accessor 0: it says 1099511627776 elements, and its buffer view has room for 4"),
    (["accessors", 0], {"componentType": 5126, "type": "VEC3", "count": 2**31}, "more than the file has bytes"),
    (["accessors", 0, "count"], 3, "a triangle has the vertex 3, and there are 3"),
    (["accessors", 0, "byteOffset"], 2**63, "has room for 0"),
    (["accessors", 0, "type"], "VEC2", "its positions have 2 lanes"),
    (["accessors", 0, "componentType"], 5124, "its type is not one of glTF's"),
    (["bufferViews", 1, "byteLength"], 4000, "buffer view 1 ends past the 60 bytes"),
    (["meshes", 0, "primitives", 0, "attributes", "POSITION"], 9, "mesh 0: there is no accessor 9"),
    (["nodes", 0, "children"], [0], "node 0 is inside itself"),
    (["nodes", 0, "mesh"], 3, "there is no mesh 3"),
    (["extensionsRequired"], ["KHR_draco_mesh_compression"], "compressed with Draco"),
    (["extensionsRequired"], ["EXT_meshopt_compression"], "compressed with meshopt"),
    (["asset", "version"], "1.0", "it is not glTF 2"),
]):  # fmt: skip
    file = square()
    inner = file.json
    for step in place[:-1]:
        inner = inner[step]
    inner[place[-1]] = value
    is_refused(file.save(f"wrong {index}.glb"), cause)
is_refused(square().save("lost.gltf", "lost.bin"), "buffer 0: lost.bin")
is_refused(square().save("remote.gltf", "file:///models/a.bin"), "is not a path from the file's own folder")
Path("cut.glb").write_bytes(Path("bytes.glb").read_bytes()[:-8])
is_refused("cut.glb", "cut short")
for name in ["accessors.glb", "nodes.glb", "inline.GLTF"]:
    survives_damage(name)
finish()
