"""Runs OpenCL pipelines written in Lua, with NumPy arrays going in and out.

`run` runs a script once. A `Host` keeps one running in your program's loop, and reloads it as it is edited:

    outputs = clhost.run("terrain.lua", params={"seed": 7})

    with clhost.Host("fluid.lua", watch=True) as host:
        while True:
            for notice in host.tick(1 / 60):
                ...
            picture = host.outputs.get("picture")
"""

from ._host import Host, run
from ._inputs import File, Numbers, Pixels, Preset
from ._native import VERSION as _VERSION
from ._native import devices as _devices
from ._options import Options
from ._outputs import Outputs
from ._records import Device, Diagnostic, Error, InputInfo, Location, Notice, OutputInfo, Param, Schema, State
from ._testing import check_case

__version__: str = _VERSION

__all__ = [
    "Device",
    "Diagnostic",
    "Error",
    "File",
    "Host",
    "InputInfo",
    "Location",
    "Notice",
    "Numbers",
    "Options",
    "OutputInfo",
    "Outputs",
    "Param",
    "Pixels",
    "Preset",
    "Schema",
    "State",
    "check_case",
    "devices",
    "run",
]


def devices() -> list[Device]:
    """Every OpenCL device. This loads the drivers into your process. With none, the error says what to install."""
    return _devices()
