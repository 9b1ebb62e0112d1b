"""The frames a second that reach a client of `--preview`, and the time from its change of a param to the new pixels.

The client does what the page does, but draws nothing. It needs only the clhost binary and Python's standard library.
"""

import argparse
import base64
import json
import os
import random
import socket
import statistics
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

SIDE = 512
SECONDS = 5
CHANGES = 100

# Every picture starts with the frame's index and the param that it was made with, as two ints.
SCRIPT = """
local kind, frames, side = ...
local paint = cl.source([[
  kernel void paint(global int *words, int index, int level) {
    int i = get_global_id(0);
    words[i] = i == 0 ? index : i == 1 ? level : i * index + level;
  }
]]).paint
local level = cl.param("level", 0, { live = frames == "live" })
local picture = cl.buffer(kind, { tonumber(side), tonumber(side) })
local function draw(index, value)
  paint(picture.bytes // 4, picture:as "int", index, value)
  cl.output("picture", picture)
end
if frames == "live" then
  cl.on_frame(function(frame) draw(frame.index, frame.params.level) end)
else
  draw(0, level)
end
"""


class Picture(NamedTuple):
    revision: int
    frame: int
    level: int


class Client:
    """As much of a WebSocket client as this server needs."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.socket = socket.create_connection((parts.hostname, parts.port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(
            f"GET {parts.path}socket HTTP/1.1\r\nHost: {parts.netloc}\r\nOrigin: http://{parts.netloc}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode()
        )
        status = self.stream.readline()
        if b" 101 " not in status:
            raise SystemExit(f"the preview answered {status!r}")
        while self.stream.readline().strip():
            pass

    def send(self, message: object) -> None:
        text = json.dumps(message).encode()
        assert len(text) < 126, "longer frames have another head"
        # A mask of zeros leaves the text as it is.
        self.socket.sendall(bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text)

    def next_picture(self, after: int) -> Picture:
        self.send({"order": {"index": 0, "after": after}})
        while True:
            head = self.stream.read(2)
            if len(head) < 2 or head[0] not in (0x81, 0x82):
                raise SystemExit("the preview has closed the connection")
            size = head[1] if head[1] < 126 else int.from_bytes(self.stream.read(2 if head[1] == 126 else 8), "big")
            body = self.stream.read(size)
            if head[0] == 0x82:
                start = 4 + int.from_bytes(body[:4], "little")
                header = json.loads(body[4:start])
                assert len(body) - start == SIDE * SIDE * header["output"]["stride"]
                return Picture(header["revision"], *struct.unpack_from("<ii", body, start))
            if error := json.loads(body).get("error"):
                raise SystemExit(error)


@contextmanager
def preview(clhost: Path, device: str, kind: str, frames: str, fps: int) -> Iterator[tuple[Client, Picture]]:
    """A client of a script that has warmed up, and the last picture that it got."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "main.lua"
        script.write_text(SCRIPT)
        command = [str(clhost), str(script), "--preview", "--no-open", "--fps", str(fps)]
        command += [*(["--device", device] if device else []), "--", kind, frames, str(SIDE)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as host:
            assert host.stdin and host.stderr
            try:
                said = ""
                for line in host.stderr:
                    said += line
                    if line.startswith(("started in", "error")):
                        break
                if "started in" not in said:
                    raise SystemExit(said + "the script did not start")
                threading.Thread(target=host.stderr.read, daemon=True).start()
                client = Client(said.split("preview at ")[1].split()[0])
                picture = client.next_picture(0)
                for _ in range(30 if frames == "live" else 0):
                    picture = client.next_picture(picture.revision)
                yield client, picture
            finally:
                if host.poll() is None:
                    host.stdin.write("q")
                    host.stdin.flush()
                host.wait()


def rates(client: Client, first: Picture, pause: float) -> str:
    """Counts the pictures that arrive, and reads the script's own rate off their indices."""
    last, count, start = first, 0, time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        time.sleep(pause)
        before, last = last, client.next_picture(last.revision)
        assert last.frame > before.frame
        count += 1
    seconds = time.perf_counter() - start
    return f"{count / seconds:.1f} | {(last.frame - first.frame) / seconds:.1f}"


def delays(client: Client, picture: Picture) -> str:
    times = []
    for level in range(1, CHANGES + 1):
        # So that changes fall anywhere between two frames.
        time.sleep(0.02 + random.random() / 60)
        start = time.perf_counter()
        client.send({"do": "set", "name": "level", "text": str(level)})
        while picture.level != level:
            picture = client.next_picture(picture.revision)
        times.append(1e3 * (time.perf_counter() - start))
    return f"{statistics.median(times):.1f} | {statistics.quantiles(times, n=20)[-1]:.1f} | {max(times):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    options = parser.parse_args()
    clhost, device = options.clhost.resolve(), options.device

    print(f"| {SIDE} x {SIDE}, frames a second | Reach the client | The script runs |\n|---|---|---|")
    for title, kind, fps, pause in [
        ("`uchar4`", "uchar4", 60, 0.0),
        ("`float4`", "float4", 60, 0.0),
        ("`uchar4`, `--fps 0`", "uchar4", 0, 0.0),
        ("`uchar4`, a client that takes 200 ms a frame", "uchar4", 60, 0.2),
    ]:
        with preview(clhost, device, kind, "live", fps) as (client, picture):
            print(f"| {title} | {rates(client, picture, pause)} |", flush=True)

    print(
        "\n| From a change to its pixels, the pipeline's time included, ms | Median | 95% | Worst |\n|---|---|---|---|"
    )
    for title, frames in [
        ("A live param, at 60 frames a second", "live"),
        ("A param that runs the script again", "none"),
    ]:
        with preview(clhost, device, "uchar4", frames, 60) as (client, picture):
            print(f"| {title} | {delays(client, picture)} |", flush=True)


if __name__ == "__main__":
    main()
