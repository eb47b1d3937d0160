"""The benchmark's models: one transformer export, repeated. They are made once, in build/bench."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXECUTABLE = ROOT / "build/bin/onnx-lsp"
FOLDER = ROOT / "build/bench"
COPIES = {2_000: 3, 20_000: 34, 200_000: 340}


def binary(nodes: int, weight_mb: int = 0) -> Path:
    path = FOLDER / f"{nodes}-{weight_mb}.onnx"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        unit = ROOT / "tests/corpus/llama_script.onnx"
        arguments = map(str, [ROOT / "tools/stack_model.py", unit, COPIES[nodes], path, weight_mb])
        subprocess.run([sys.executable, *arguments], check=True)
    return path


def text(nodes: int, suffix: str = ".onnxtxt") -> Path:
    path = binary(nodes).with_suffix(suffix)
    if not path.exists():
        subprocess.run([EXECUTABLE, "convert", binary(nodes), "-o", path], check=True)
    return path


def one_line(nodes: int) -> Path:
    path = FOLDER / f"{nodes}-line.onnxir"
    if not path.exists():
        path.write_text(" ".join(text(nodes, ".onnxir").read_text().split()))
    return path


def external(nodes: int) -> Path:
    """With 10 GB of external data, in a sparse file."""
    path = FOLDER / f"{nodes}-external.onnx"
    if not path.exists():
        size, count = 64 << 20, 160
        with (FOLDER / "weights.data").open("wb") as data:
            data.truncate(size * count)
        reference = '["location": "weights.data", "offset": "{}", "length": "{}"]'
        weights = "".join(f"float[4096, 4096] far{at} = {reference.format(at * size, size)},\n" for at in range(count))
        edited = text(nodes).read_text().replace(") <\n", ") <\n" + weights, 1)
        subprocess.run([EXECUTABLE, "convert", "-", "-o", path], input=edited.encode(), cwd=FOLDER, check=True)
    return path
