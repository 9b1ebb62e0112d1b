"""Builds the Python wheel: maturin packs the module, and the `clhost` program is then added to it.

This is pip's build backend, and also a command: build_wheel.py FOLDER [--target TRIPLE] [--profile PROFILE]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import notices

ROOT = Path(__file__).resolve().parents[1]


class UnsupportedOperation(Exception):
    """Tells a frontend to build the wheel straight from the checkout."""


def build_program(options: list[str]) -> Path:
    messages = notices.output(
        notices.CARGO, "build", "--bin", "clhost", "--message-format", "json-render-diagnostics", *options
    )
    (program,) = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))
    return Path(program)


def build(folder: Path, profile: str, target: str | None = None, is_for_others: bool = False) -> Path:
    """Gives the wheel. One for other machines has a portable tag, and the licences of all that is in it."""
    options = ["--locked", "--profile", profile, *(["--target", target] if target else [])]
    program = build_program(options)
    # An environment that has not been activated is not on the PATH.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MATURIN_NO_MISSING_BUILD_BACKEND_WARNING": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        built, unpacked, packed = (Path(scratch, name) for name in ["built", "unpacked", "packed"])
        tag = [] if is_for_others or sys.platform != "linux" else ["--compatibility", "linux"]
        maturin = [shutil.which("maturin", path=path) or "maturin", "build", "--interpreter", sys.executable]
        subprocess.run(
            [*maturin, "--out", built, "--compression-level", "1", *tag, *options], env=environment, check=True
        )

        wheel = [sys.executable, "-m", "wheel"]
        subprocess.run([*wheel, "unpack", "--dest", unpacked, *built.iterdir()], check=True)
        (tree,) = unpacked.iterdir()
        shutil.copy(program, tree / "clhost_command")
        if is_for_others:
            triple = target or notices.output("rustc", "--print", "host-tuple").strip()
            notices.write(triple, "clhost-python", next(tree.glob("*.dist-info")) / "licenses")
        packed.mkdir()
        subprocess.run([*wheel, "pack", "--dest-dir", packed, tree], check=True)
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(next(packed.iterdir()), folder))


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    """For pip, where `--config-settings profile=dev` makes a debug build."""
    return build(Path(wheel_directory), (config_settings or {}).get("profile", "release")).name


def build_sdist(sdist_directory: str, config_settings: Mapping[str, str] | None = None) -> str:
    raise UnsupportedOperation("clhost has no source distribution; install it from a checkout or a git URL")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--target")
    parser.add_argument("--profile", default="release")
    arguments = parser.parse_args()
    os.chdir(ROOT)
    print(build(arguments.folder, arguments.profile, arguments.target, is_for_others=True))
