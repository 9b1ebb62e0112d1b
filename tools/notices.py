"""Writes the licences of all that is linked into a build for one target: notices.py TARGET FOLDER"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

CARGO = os.environ.get("CARGO", "cargo")
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
MINGW_COPYRIGHT = Path("/usr/share/doc/mingw-w64-common/copyright")


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates(target: str, package: str) -> set[tuple[str, str]]:
    """The name and version of each crate whose code is in the command or in `package`."""
    options = ["-p", "clhost", "-p", package, "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none"]
    return set(re.findall(r"^(\S+) v(\S+)", output(CARGO, "tree", "--locked", *options), re.MULTILINE))


def crate_notice(crate: dict[str, Any], standard_texts: Path) -> str:
    files = sorted(path for path in Path(crate["manifest_path"]).parent.iterdir() if LICENCE_FILE.match(path.name))
    # Some crates name their licence and leave out its text.
    files = files or [standard_texts / f"{crate['license'].split(' OR ')[0]}.txt"]
    heading = [f"{crate['name']} {crate['version']}", f"Licence: {crate['license']}"]
    heading += [f"Author: {author}" for author in crate["authors"]]
    return "\n\n".join(["\n".join(heading), *(path.read_text("utf-8").strip() for path in files)])


def lua_notice(crates: list[dict[str, Any]]) -> str:
    """Lua is compiled from the sources in a build dependency, and its licence is the last comment of its header."""
    (sources,) = (Path(crate["manifest_path"]).parent for crate in crates if crate["name"] == "lua-src")
    (header,) = sources.glob("lua-5.4.*/lua.h")
    (comment,) = re.findall(r"^\* Copyright .*?(?=^\*\*)", header.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return header.parent.name + "\n\n" + re.sub(r"^\* ?", "", comment, flags=re.MULTILINE).strip()


def write(target: str, package: str, folder: Path) -> None:
    crates = json.loads(output(CARGO, "metadata", "--locked", "--format-version", "1"))["packages"]
    rust_docs = Path(output("rustc", "--print", "sysroot").strip()) / "share/doc/rust"
    linked = linked_crates(target, package)
    others = [crate for crate in crates if crate["source"] and (crate["name"], crate["version"]) in linked]
    notices = [lua_notice(crates), *(crate_notice(crate, rust_docs / "licenses") for crate in others)]

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "libraries.txt").write_text("".join(f"{'=' * 80}\n{notice}\n\n" for notice in notices), "utf-8")
    shutil.copy(rust_docs / "COPYRIGHT-library.html", folder / "rust.html")
    if target.endswith("windows-gnu"):
        shutil.copy(MINGW_COPYRIGHT, folder / "mingw-w64.txt")


if __name__ == "__main__":
    write(sys.argv[1], "clhost-capi", Path(sys.argv[2]))
