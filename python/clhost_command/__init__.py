"""The `clhost` program, which is both the command and the worker of an isolated host.

It is a package of its own so that the command starts without importing NumPy.
"""

import os
import signal
import subprocess
import sys


def path() -> str:
    """Where the program is."""
    program = os.path.join(os.path.dirname(__file__), "clhost.exe" if sys.platform == "win32" else "clhost")
    # Blender, for one, unpacks a wheel without its files' permissions.
    if not os.access(program, os.X_OK):
        os.chmod(program, 0o755)
    return program


def main() -> None:
    """Runs the program with this process's arguments."""
    if sys.platform == "win32":
        # Windows has no exec. Ctrl-C reaches both processes, and is the program's to act on.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([path(), *sys.argv[1:]]))
    os.execv(path(), ["clhost", *sys.argv[1:]])
