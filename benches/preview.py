"""The frames a second that reach a client of `--preview`, the time from its change of a param to the new pixels, and
what large outputs cost the script with a page and without, and what rewind costs.

The client does what the page does, but draws nothing. It needs only the clhost binary and Python's standard library.
"""

import argparse
import array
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
from typing import Any, NamedTuple
from urllib.parse import urlsplit

SIDE = 512
SECONDS = 4
CHANGES = 100
FLUID = Path(__file__).resolve().parents[1] / "scripts/fluid.lua"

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

# Each element is its own index plus its frame's, modulo 2^24 so that a float holds it exactly.
LARGE_SCRIPT = """
local names, shape = ...
local paint = cl.source([[
  kernel void paint(global float *out, int index) { out[get_global_id(0)] = (get_global_id(0) + index) & 0xffffff; }
]]).paint
local outputs, started, first = {}, nil, 0
for name in names:gmatch "%a" do outputs[name] = cl.buffer("float", load("return " .. shape)()) end
cl.on_frame(function(frame)
  for name, output in pairs(outputs) do
    paint(#output, output, frame.index)
    cl.output(name, output)
  end
  if started and cl.now() - started >= 1 then
    assert(outputs.a:get(#outputs.a - 1) == (#outputs.a - 1 + frame.index) & 0xffffff, "the output is wrong")
    print((frame.index - first) / (cl.now() - started))
    started = nil
  end
  if not started then started, first = cl.now(), frame.index end
end)
"""
LARGE_SECONDS = 2
# The room for a picture in a page of 1920 x 1080.
ROOM = 960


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
        self.news: dict[str, Any] = {}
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
        length = bytes([0x80 | len(text)]) if len(text) < 126 else b"\xfe" + len(text).to_bytes(2, "big")
        # A mask of zeros leaves the text as it is.
        self.socket.sendall(b"\x81" + length + bytes(4) + text)

    def next_picture(self, after: int) -> Picture:
        self.send({"order": {"index": 0, "after": after}})
        header, elements = self.receive()
        assert len(elements) == SIDE * SIDE * header["output"]["stride"]
        return Picture(header["revision"], *struct.unpack_from("<ii", elements))

    def receive(self) -> tuple[dict[str, Any], memoryview]:
        """The header and the elements of the next output."""
        while True:
            head = self.stream.read(2)
            if len(head) < 2 or head[0] not in (0x81, 0x82):
                raise SystemExit("the preview has closed the connection")
            size = head[1] if head[1] < 126 else int.from_bytes(self.stream.read(2 if head[1] == 126 else 8), "big")
            body = self.stream.read(size)
            if head[0] == 0x82:
                start = 4 + int.from_bytes(body[:4], "little")
                header = json.loads(body[4:start])
                if "failure" in header:
                    raise SystemExit(header["failure"])
                return header, memoryview(body)[start:]
            self.news |= json.loads(body)
            if error := self.news.get("error"):
                raise SystemExit(error)


@contextmanager
def live(clhost: Path, device: str, source: str | Path, options: list[str]) -> Iterator[tuple[str, Iterator[str]]]:
    """What clhost said until a live script had started, and the lines that the script prints."""
    with tempfile.TemporaryDirectory() as folder:
        script = source if isinstance(source, Path) else Path(folder) / "main.lua"
        if isinstance(source, str):
            script.write_text(source)
        command = [str(clhost), str(script), *(["--device", device] if device else []), *options]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as host:
            assert host.stdin and host.stdout and host.stderr
            try:
                said = ""
                for line in host.stderr:
                    said += line
                    if line.startswith(("started in", "error")):
                        break
                if "started in" not in said:
                    raise SystemExit(said + "the script did not start")
                threading.Thread(target=stop_on_error, args=[host], daemon=True).start()
                yield said, host.stdout
            finally:
                if host.poll() is None:
                    host.stdin.write("q")
                    host.stdin.flush()
                host.wait()


def stop_on_error(host: "subprocess.Popen[str]") -> None:
    """A script that has failed would leave the benchmark waiting for its next print."""
    for line in host.stderr or []:
        if line.startswith("error"):
            print(line, end="")
            host.terminate()


def connect(said: str) -> Client:
    return Client(said.split("preview at ")[1].split()[0])


@contextmanager
def preview(clhost: Path, device: str, kind: str, frames: str, fps: int) -> Iterator[tuple[Client, Picture]]:
    """A client of a script that has warmed up, and the last picture that it got."""
    options = ["--preview", "--no-open", "--fps", str(fps), "--", kind, frames, str(SIDE)]
    with live(clhost, device, SCRIPT, options) as (said, _):
        client = connect(said)
        picture = client.next_picture(0)
        for _round in range(30 if frames == "live" else 0):
            picture = client.next_picture(picture.revision)
        yield client, picture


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


def check_part(header: dict[str, Any], elements: memoryview) -> None:
    """Compares some rows of a packet, and its statistics, with what LARGE_SCRIPT paints."""
    (width, height), (columns, rows), step = header["plane"], header["size"], header["step"]
    values = elements.cast("f")
    assert len(values) == columns * rows and step * columns >= width and step * rows >= height
    for row in (0, rows // 3, rows - 1):
        start = int(values[0]) + row * step * width
        expected = array.array("f", (value & 0xFFFFFF for value in range(start, start + width, step)))
        assert values[row * columns : (row + 1) * columns] == memoryview(expected), "the picture is wrong"
    if step > 1:
        assert header["statistics"]["channels"] == [[0, 0xFFFFFF, 0]], "the statistics are wrong"


def show(client: Client, side: int, outputs: int) -> str:
    """Orders the first output as a page does that shows all of it, and each output's thumbnail twice a second."""
    most = side // max(side // ROOM, 1)
    view = {"index": 0, "window": [0, 0, side, side], "most": [most, most], "backdrop": True, "statistics": True}
    # The first order builds the kernels.
    client.send({"order": {**view, "after": 0}})
    header, elements = client.receive()
    count, start, renewed, size = 0, time.perf_counter(), 0.0, len(elements)
    while (seconds := time.perf_counter() - start) < LARGE_SECONDS:
        if seconds >= renewed:
            renewed += 0.5
            for index in range(outputs):
                client.send({"order": {"index": index, "after": 0, "thumbnail": True}})
        before = header["revision"]
        client.send({"order": {**view, "after": before}})
        header, elements = client.receive()
        while header["thumbnail"]:
            header, elements = client.receive()
        assert header["revision"] > before
        check_part(header, elements)
        count += 1
    return f"{count / seconds:.0f} | {size / 2**20:.1f}"


def large(clhost: Path, device: str, title: str, names: str, shape: list[int]) -> None:
    arguments = ["--fps", "0", "--", names, "{" + ", ".join(map(str, shape)) + "}"]

    def rate(printed: Iterator[str], seconds: int) -> str:
        """The script's own rate in the last of so many seconds."""
        return f"{[float(next(printed)) for _ in range(seconds)][-1]:.0f}"

    with live(clhost, device, LARGE_SCRIPT, ["--watch", *arguments]) as (_, printed):
        print(f"| {title}, `--watch` | {rate(printed, LARGE_SECONDS)} | | |", flush=True)
    with live(clhost, device, LARGE_SCRIPT, ["--preview", "--no-open", *arguments]) as (said, printed):
        print(f"| {title}, `--preview` with no page | {rate(printed, LARGE_SECONDS)} | | |", flush=True)
        shown = show(connect(said), shape[0], len(names))
        print(f"| {title}, a 1920 x 1080 page | {rate(printed, LARGE_SECONDS)} | {shown} |", flush=True)


def small_rates(clhost: Path, device: str) -> None:
    print(f"| {SIDE} x {SIDE}, frames a second | Reach the client | The script runs |\n|---|---|---|")
    for title, kind, fps, pause in [
        ("`uchar4`", "uchar4", 60, 0.0),
        ("`float4`", "float4", 60, 0.0),
        ("`uchar4`, `--fps 0`", "uchar4", 0, 0.0),
        ("`uchar4`, a client that takes 200 ms a frame", "uchar4", 60, 0.2),
    ]:
        with preview(clhost, device, kind, "live", fps) as (client, picture):
            print(f"| {title} | {rates(client, picture, pause)} |", flush=True)


def changes(clhost: Path, device: str) -> None:
    print("| From a change to its pixels, the pipeline's time included, ms | Median | 95% | Worst |\n|---|---|---|---|")
    for title, frames in [
        ("A live param, at 60 frames a second", "live"),
        ("A param that runs the script again", "none"),
    ]:
        with preview(clhost, device, "uchar4", frames, 60) as (client, picture):
            print(f"| {title} | {delays(client, picture)} |", flush=True)


def large_rates(clhost: Path, device: str) -> None:
    print("| `--fps 0`, frames a second | The script runs | Reach the client | MiB in each |\n|---|---|---|---|")
    large(clhost, device, "Two 4096 x 4096 `float`", "ab", [4096, 4096])
    large(clhost, device, "A 512 x 512 x 512 `float`", "a", [512, 512, 512])


def watch_fluid(client: Client, seconds: float) -> str:
    """Takes pictures for so long. Gives their rate, and the script's own as the page's clock shows it."""
    revision, shown, start = 0, [], time.perf_counter()
    while time.perf_counter() - start < seconds:
        client.send({"order": {"index": 0, "after": revision}})
        revision = client.receive()[0]["revision"]
        shown.append(client.news.get("clock", {}).get("rate") or 0)
    return f"{len(shown) / seconds:.0f} | {statistics.median(shown):.0f} | {min(shown):.0f}"


def rewind_rates(clhost: Path, device: str) -> None:
    print("| `fluid.lua`, frames a second | Reach the client | The script runs | At the least |\n|---|---|---|---|")
    for fps in (60, 0):
        with live(clhost, device, FLUID, ["--preview", "--no-open", "--fps", str(fps)]) as (said, _):
            client = connect(said)
            watch_fluid(client, 2)
            print(f"| `--fps {fps}` | {watch_fluid(client, SECONDS)} |", flush=True)
            client.send({"do": "look", "what": {"keep_history": True}})
            # Long enough at 60 for the history to fill, so that both taking memory and reusing it are timed.
            rate, kept = watch_fluid(client, 2 * SECONDS), client.news["history"]
            print(f"| `--fps {fps}` with rewind, which keeps {kept['size']} | {rate} |", flush=True)
            assert kept["span"][1] > kept["span"][0]


def main() -> None:
    tables = {"small": small_rates, "changes": changes, "large": large_rates, "rewind": rewind_rates}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    parser.add_argument("--only", choices=tables, help="one of the tables")
    options = parser.parse_args()
    for name, table in tables.items():
        if options.only in (None, name):
            table(options.clhost.resolve(), options.device)
            print()


if __name__ == "__main__":
    main()
