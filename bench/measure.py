"""Time and memory of commands, and of a server over pipes."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from models import EXECUTABLE, FOLDER, ROOT


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def in_turn(*measures: Callable[[], Cost], runs: int = 5) -> list[Cost]:
    """The median of each. They take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[measure() for measure in measures] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*rounds)]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def process(*arguments: object, output: Path = Path(os.devnull)) -> Cost:
    # A child starts with its parent's peak, so a small shell that forks stands between, and reports the child's.
    start = time.perf_counter()
    with output.open("wb") as sink:
        done = subprocess.run(["time", "-f", "%M", *map(str, arguments)], stdout=sink, stderr=subprocess.PIPE)
    assert done.returncode == 0, done.stderr
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024)


def command(*arguments: object) -> Cost:
    return process(EXECUTABLE, *arguments)


def peer(work: str, model: Path, python: str = sys.executable) -> Cost:
    report = model.with_suffix(".seconds")
    megabytes = process(python, ROOT / "bench/peers.py", work, model, output=report).megabytes
    return Cost(float(report.read_text().split()[-1]), megabytes)


class Server:
    """A server with one document."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [EXECUTABLE, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"XDG_STATE_HOME": str(FOLDER)}
        )
        self.version = 0
        self.uri = ""
        symbols = {"documentSymbol": {"hierarchicalDocumentSymbolSupport": True}}
        self.call("initialize", {"capabilities": {"textDocument": symbols}})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        body = json.dumps(message, ensure_ascii=False).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, is_wanted: Callable[[bytes], bool]) -> bytes:
        """Decoding a large answer is the client's time and not the server's, so it is left to who needs it."""
        assert self.process.stdout
        while True:
            size = int(self.process.stdout.readline().split(b":")[1])
            body: bytes = self.process.stdout.read(size + 2)[2:]
            if is_wanted(body):
                return body

    def call(self, method: str, params: dict[str, Any]) -> bytes:
        self.send({"id": 1, "method": method, "params": params})
        body = self.receive(lambda each: b'"id":1,' in each[:200])
        assert not body.startswith(b'{"error"'), body
        return body

    def ask(self, method: str, **params: Any) -> bytes:
        return self.call(method, {"textDocument": {"uri": self.uri}, **params})

    def open(self, uri: str, text: str) -> None:
        self.uri = uri
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": uri, "text": text}}})

    def open_view(self, model: Path) -> None:
        view = json.loads(self.call("onnx/view", {"uri": model.as_uri()}))["result"]
        self.open(view["uri"], view["text"])

    def edit(self, line: int, column: int, removed: int, text: str) -> None:
        self.version += 1
        span = {"start": {"line": line, "character": column}, "end": {"line": line, "character": column + removed}}
        item = {"uri": self.uri, "version": self.version}
        changes = [{"range": span, "text": text}]
        self.send({"method": "textDocument/didChange", "params": {"textDocument": item, "contentChanges": changes}})

    def diagnostics(self) -> None:
        self.receive(lambda each: each.endswith(b'"version":%d}}' % self.version))

    def megabytes(self, field: str = "VmHWM") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024
