"""Finds and watches the processes that run a model."""

import contextlib
import time
from pathlib import Path

import pytest

from support.tool import with_header

ENDLESS = with_header("""g (float[2] x) => (y) <bool go = {1}> {
  y = Loop ("", go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
    d = Identity (c) w = Neg (v) }> }""")


def eventually(check):
    for _ in range(1200):
        if found := check():
            return found
        time.sleep(0.05)
    pytest.fail("it did not happen")


def runners_in(environment):
    """Those that have loaded ONNX Runtime, known by their temporary folder, since under Wine none is a child."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_ours = f"={environment['TMPDIR']}\0".encode() in (process / "environ").read_bytes()
            if is_ours and "onnxruntime." in (process / "maps").read_text():
                found.append(int(process.name))
    return found


def runner_in(environment):
    return eventually(lambda: runners_in(environment))[0]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True
