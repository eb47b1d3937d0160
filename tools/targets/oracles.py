"""Asks the real targets about a model. Each lives in a process of its own, since a model may crash it.

`./dev targets` and `./dev test` install them, and name their folders in the environment.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

HERE = Path(__file__).parent
VERSIONS = {"webgpu": "1.31.1", "cpu": "1.31.1", "openvino": "2026.4", "opencv": "5.0"}
SECONDS_ALLOWED = 60
Arrays = dict[str, Any]


@dataclass
class Answer:
    # Why the target does not take the model, or empty.
    refusal: str = ""
    # The operators of the nodes that touch data, and that a provider leaves to the CPU.
    on_cpu: list[str] = field(default_factory=list)
    outputs: Arrays = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        return "refused" if self.refusal else "cpu" if self.on_cpu else "taken"


def start(name: str, log: Any) -> subprocess.Popen[str]:
    environment = dict(os.environ)
    command: list[object]
    if name == "openvino":
        library = min(Path(environment["ONNX_LSP_OPENVINO"], "lib").glob("libopenvino_c.so*"))
        command = [sys.executable, HERE / "workers.py", name, library]
    elif name == "opencv":
        command = [Path(environment["ONNX_LSP_OPENCV"], "bin/python"), HERE / "workers.py", name]
    else:
        # Debian's Chromium brings a Vulkan device that needs no GPU.
        folder = "/usr/lib/chromium"
        environment |= {"VK_ICD_FILENAMES": f"{folder}/vk_swiftshader_icd.json", "LD_LIBRARY_PATH": folder}
        command = ["node", HERE / "webgpu.mjs", name, environment["ONNX_LSP_WEBGPU"]]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        list(map(str, command)), stdin=pipe, stdout=pipe, stderr=log, env=environment, text=True, errors="replace"
    )


def data_nodes(graph: Any, data: set[str]) -> set[str]:
    """Names the nodes that read the elements of an input, at any remove, and not only its shape."""
    data = data | {each.name for each in graph.input} - {each.name for each in graph.initializer}
    found: set[str] = set()
    for node in graph.node:
        inner = [name for each in node.attribute if each.HasField("g") for name in data_nodes(each.g, data)]
        if inner or (node.op_type not in ("Shape", "Size") and data.intersection(node.input)):
            data |= set(node.output)
            found |= {f"{node.op_type} ({node.name})", *inner}
    return found


def left_to_cpu(log: str, placed: Path) -> list[str]:
    """Reads the placements that ONNX Runtime logs."""
    listed: list[str] = []
    is_cpu = False
    for line in re.findall(r"VerifyEachNodeIsAssignedToAnEp\] +(.*)", log):
        if "placed on" in line:
            is_cpu = "[CPU" in line
        elif is_cpu:
            listed.append(line)
    are_all = "All nodes placed on [CPU" in log
    if not listed and not are_all:
        return []
    data = data_nodes(onnx.load(placed, load_external_data=False).graph, set())
    return sorted(each.split()[0] for each in (data if are_all else listed) if each in data)


class Oracle:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(tempfile.mkdtemp())
        self.log = (self.folder / "log").open("a+", errors="replace")
        self.process = start(name, self.log)

    def __enter__(self) -> "Oracle":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        self.log.close()
        shutil.rmtree(self.folder)

    def talk(self, request: object) -> str:
        assert self.process.stdin and self.process.stdout
        (timer := threading.Timer(SECONDS_ALLOWED, self.process.kill)).start()
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = next((line[7:] for line in self.process.stdout if line.startswith("answer ")), None)
        timer.cancel()
        if answer is not None:
            return str(json.loads(answer))
        self.process.communicate()
        self.process = start(self.name, self.log)
        return "it crashed"

    def describe(self, arrays: Arrays, stem: str) -> list[dict[str, Any]]:
        return [
            {"name": name, "dtype": each.dtype.name, "shape": each.shape, "file": str(self.folder / f"{stem}{at}")}
            for at, (name, each) in enumerate(arrays.items())
        ]

    def ask(self, model: Any, inputs: Arrays, expected: Arrays | None = None) -> Answer:
        """With `expected`, the answer has the flat outputs of those names and dtypes."""
        (path := self.folder / "model.onnx").write_bytes(model.SerializeToString())
        given, wanted = self.describe(inputs, "input"), self.describe(expected or {}, "output")
        for each in given if expected or self.name == "opencv" else []:
            Path(each["file"]).write_bytes(inputs[each["name"]].tobytes())
        self.log.truncate(0)
        names = [each.name for each in model.graph.output]
        if refusal := self.talk({"model": str(path), "inputs": given, "names": names, "outputs": wanted or None}):
            return Answer(refusal)
        self.log.seek(0)
        on_cpu = left_to_cpu(self.log.read(), path.with_suffix(".onnx.placed")) if self.name == "webgpu" else []
        outputs = {each["name"]: np.fromfile(each["file"], (expected or {})[each["name"]].dtype) for each in wanted}
        return Answer("", on_cpu, outputs)
