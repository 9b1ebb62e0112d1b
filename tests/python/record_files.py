"""Records as NumPy's archives, and JSON as Python writes it."""

import json
import zipfile
from pathlib import Path

import numpy as np

from peer import finish, is_refused, loads_as, lua, noise, same, survives_damage, then, upload

members = {
    "positions": noise("f4", 5, 3),
    "faces/corners": noise("u4", 7, 2),
    "height": noise("u2", 6, 5),
    "höhe 高": noise("f2", 9),
    "photo": noise("u1", 4, 6, 4),
}
KINDS = {
    "positions": "float3 5",
    "faces/corners": "uint2 7",
    "height": "ushort 5 6",
    "höhe 高": "half 9",
    "photo": "uchar4 6 4",
}


def has_the_members(name):
    found = np.load(name)
    for member, array in members.items():
        same(found[member], array)


def says(name, expected):
    def check():
        found = json.loads(Path(name).read_text("utf-8"))
        assert found == expected, found

    then(name, check)


lua("""local function kinds(record, prefix, found)
  for name, member in pairs(record) do
    if type(member) == "table" and #member == 0 then kinds(member, prefix .. name .. "/", found)
    elseif type(member) == "userdata" then found[prefix .. name] = member.type .. " " .. table.concat(member.shape, " ")
    else found[prefix .. name] = member end
  end
  return found
end""")
for index, savez in enumerate([np.savez, np.savez_compressed]):
    savez(f"{index}.npz", **members, scale=2.5, unit="m", names=["oak", "pine"])
    plain = {"scale": 2.5, "unit": "m", "names": ["oak", "pine"]}
    lua(f"cl.save('kinds {index}.json', kinds(cl.load '{index}.npz', '', {{}}))")
    says(f"kinds {index}.json", {**KINDS, **plain})
    lua(f"cl.save('again {index}.npz', cl.load '{index}.npz')")
    then(f"again {index}.npz", lambda index=index: has_the_members(f"again {index}.npz"))
    lua(f"cl.save('kinds again {index}.json', kinds(cl.load 'again {index}.npz', '', {{}}))")
    says(f"kinds again {index}.json", {**KINDS, **plain})
    survives_damage(f"{index}.npz")

# NumPy cannot tell these two apart.
narrow = noise("f4", 5, 3)
lua(f"cl.save('alike.npz', {{ grid = {upload('grid', narrow)}, points = {upload('points', narrow, 3)} }})")
lua("cl.save('alike.json', kinds(cl.load 'alike.npz', '', {}))")
says("alike.json", {"grid": "float 3 5", "points": "float3 5"})
then("alike.npz", lambda: same(np.load("alike.npz")["grid"], narrow))
lua(f"cl.save('lone.npz', {upload('lone', narrow)})")
then("lone.npz", lambda: same(np.load("lone.npz")["arr_0"], narrow))

np.savez("one.npz", height=members["height"])
loads_as("one.npz", np.float32(members["height"]), "type = 'float'")
loads_as("0.npz", members["photo"], "member = 'photo'")
is_refused("0.npz", 'choose one with member = "NAME"', "type = 'float'")
is_refused("0.npz", "did you mean 'photo'", "member = 'foto'")
np.savez("objects.npz", things=np.array([{}], object))
is_refused("objects.npz", "member 'things': it holds Python objects")
Path("cut.npz").write_bytes(Path("0.npz").read_bytes()[:-30])
is_refused("cut.npz", "cut short")
stored = Path("one.npz").read_bytes()
at = stored.index(members["height"].tobytes())
Path("changed.npz").write_bytes(stored[:at] + bytes(4) + stored[at + 4 :])
is_refused("changed.npz", "checksum")
for name, file, text, cause in [
    ("book.xlsx", "xl/workbook.xml", "", "a zip archive with no arrays"),
    ("newer.npz", "clhost.json", '{"format": 2}', "format 2, from a newer clhost"),
]:
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr(file, text)
    is_refused(name, cause)

settings = {"name": 'é\n"', "levels": [1, 2.5, {"on": True}], "big": 2**53 + 1}
for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
    Path(f"{encoding}.JSON").write_text(json.dumps(settings, indent=1, ensure_ascii=False), encoding)
    lua(f"cl.save('again {encoding}.json', cl.load '{encoding}.JSON')")
    says(f"again {encoding}.json", settings)
rows = np.arange(12, dtype="f4").reshape(4, 3)
Path("rows.json").write_text(json.dumps(rows.tolist()))
loads_as("rows.json", rows, "type = 'float'")
loads_as("rows.json", rows, "type = 'float3'", lanes=3)
for index, (text, cause) in enumerate(
    [
        ("[1, 2,\n3,]", "line 2"),
        ("[[1, 2], [3]]", "its list 2 has 1 item, and the first has 2"),
        ('[1, "two"]', "element 1"),
        ("[" * 100_000, "it is not JSON"),
    ]
):
    Path(f"wrong {index}.json").write_text(text)
    is_refused(f"wrong {index}.json", cause, "type = 'float'")
finish()
