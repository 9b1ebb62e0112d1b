"""Recorded cases, from a test framework."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from . import _native
from ._host import Host
from ._options import Callbacks, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack


def check_case(
    path: str | os.PathLike[str], *, evidence: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> None:
    """Replays a case that `clhost test --update` has recorded, and raises `AssertionError` if an output differs.

    The data that differs, and pictures of the differences, are written into the folder `evidence`.
    """
    __tracebackhide__ = True
    case, callbacks = _native.Case(path), Callbacks()
    frames: list[_native.Output] = []
    native = case.host({**callbacks.native_options(options), "on_sequence": callbacks.guarded(frames.append)})
    host = Host.__new__(Host)
    host._adopt(case.script, native, callbacks)
    with host:
        host.run()
        failures = case.check(native.outputs()[0] + frames, evidence)
    if failures:
        raise AssertionError("\n".join([f"{os.fspath(path)} is not as it was recorded:", *failures]))
