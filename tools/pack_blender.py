"""Zips the Blender add-on with a wheel: pack_blender.py WHEEL FOLDER

The files are in a folder within the zip, which suits both an extension and an old-style add-on.
"""

import json
import sys
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "integrations/blender/clhost_blender"
MANIFEST = "blender_manifest.toml"


def blender_platform(tag: str) -> str:
    system = "windows" if tag.startswith("win") else "macos" if tag.startswith("macosx") else "linux"
    return f"{system}-{'arm64' if tag.endswith(('arm64', 'aarch64')) else 'x64'}"


def pack(wheel: Path, folder: Path) -> Path:
    _, version, _, _, tag = wheel.stem.split("-")
    platform = blender_platform(tag)
    added = {"version": version, "platforms": [platform], "wheels": [f"./wheels/{wheel.name}"]}
    manifest = (SOURCE / MANIFEST).read_text("utf-8").split("\n", 1)[1]
    manifest += "".join(f"{key} = {json.dumps(value)}\n" for key, value in added.items())
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{SOURCE.name}-{version}-{platform}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{SOURCE.name}/{MANIFEST}", manifest)
        archive.write(wheel, f"{SOURCE.name}/wheels/{wheel.name}", zipfile.ZIP_STORED)
        for source in sorted(SOURCE.glob("*.py")):
            archive.write(source, f"{SOURCE.name}/{source.name}")
    return path


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), Path(sys.argv[2])))
