"""Has clhost load meshes for the scripts beside this one, and hands each over as NumPy's arrays."""

import json
from pathlib import Path

import numpy as np

from peer import lua, then, warning_check

_loads = []


def loads(name, judge, options="", warns=None):
    """The file must load with that warning or none, and `judge` gets its members by their paths."""
    archive = f"mesh{len(_loads)}"
    _loads.append(archive)
    lua(f"""print "load {warning_check(name, warns)}"
        do
          local ok, mesh = pcall(cl.load, [[{name}]], {{ {options} }})
          cl.save("{archive}.json", {{ error = not ok and mesh.message or nil, names = ok and mesh.part_names or {{}} }})
          if ok then cl.save("{archive}.npz", mesh) end
        end""")

    def check():
        said = json.loads(Path(f"{archive}.json").read_text("utf-8"))
        assert "error" not in said, said["error"]
        with np.load(f"{archive}.npz") as members:
            arrays = {path: members[path] for path in members if path != "clhost.json"}
        judge(arrays | {"part_names": said["names"]})

    then(f"{name} {options}", check)


def near(got, expected, within=1e-6):
    assert np.shape(got) == np.shape(expected), f"{np.shape(got)} is not {np.shape(expected)}"
    np.testing.assert_allclose(got, expected, rtol=0, atol=within)


def has(**expected):
    """A judge of some members. `corners` is the positions by triangle, and `parts` each triangle's part's name."""

    def judge(mesh):
        for name, values in expected.items():
            if values is None:
                assert name not in mesh, f"it has {name}"
            elif name == "parts":
                assert [mesh["part_names"][part] for part in mesh["faces/part"]] == values, mesh["part_names"]
            elif name == "corners":
                near(mesh["positions"][mesh["triangles"]], values)
            elif name.startswith("corner_"):
                near(mesh[name.removeprefix("corner_")][mesh["triangles"]], values)
            else:
                near(mesh[name.replace("__", "/")], values)

    return judge


def linear(srgb):
    srgb = np.asarray(srgb, float)
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
