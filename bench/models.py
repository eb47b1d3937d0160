"""The benchmark's models: one transformer export, repeated. They are made once, in build/bench."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

ROOT = Path(__file__).parents[1]
EXECUTABLE = Path(os.environ.get("ONNX_LSP", ROOT / "build/bin/onnx-lsp")).absolute()
FOLDER = ROOT / "build/bench"
UNIT = ROOT / "tests/corpus/llama_script.onnx"
COPIES = {2_000: 3, 20_000: 34, 200_000: 340}


def binary(nodes: int, weight_mb: int = 0) -> Path:
    path = FOLDER / f"{nodes}-{weight_mb}.onnx"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        arguments = map(str, [ROOT / "tools/stack_model.py", UNIT, COPIES[nodes], path, weight_mb])
        subprocess.run([sys.executable, *arguments], check=True)
    return path


def text(nodes: int, suffix: str = ".onnxtxt") -> Path:
    path = binary(nodes).with_suffix(suffix)
    if not path.exists():
        subprocess.run([EXECUTABLE, "convert", binary(nodes), "-o", path], check=True)
    return path


def unlike(nodes: int) -> Path:
    """A text, beside its binary, whose copies each have inputs and symbols of their own, so no two are alike."""
    path = FOLDER / f"{nodes}-unlike.onnxtxt"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        model = onnx.load(UNIT)
        graph = onnx.GraphProto(name="unlike")
        for index in range(COPIES[nodes]):
            copy = compose.add_prefix_graph(model.graph, f"/block.{index}")
            for value in [*copy.input, *copy.output]:
                for dim in value.type.tensor_type.shape.dim:
                    if dim.dim_param:
                        dim.dim_param += f"_{index}"
            graph.MergeFrom(copy)
        model.graph.CopyFrom(graph)
        onnx.save(model, path.with_suffix(".onnx"))
        subprocess.run([EXECUTABLE, "convert", path.with_suffix(".onnx"), "-o", path], check=True)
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
        model = onnx.load(binary(nodes))
        for at in range(count):
            tensor = model.graph.initializer.add(name=f"far{at}", data_type=onnx.TensorProto.FLOAT, dims=[4096, 4096])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights.data", "offset": at * size, "length": size}.items():
                tensor.external_data.add(key=key, value=str(value))
        path.write_bytes(model.SerializeToString())
    return path


def layers() -> Path:
    """A chain of 64 MatMuls whose random weights take 1 GB in all."""
    path, count = FOLDER / "layers.onnx", 64
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        random, side = np.random.default_rng(0), math.isqrt((1 << 28) // count)
        nodes = [helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"x{at + 1}"]) for at in range(count)]
        ends = [[helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, [1, side])] for at in (0, count)]
        graph = helper.make_graph(nodes, "layers", ends[0], ends[1])
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
        for at in range(count):
            array = random.standard_normal((side, side), np.float32) / np.float32(math.sqrt(side))
            model.graph.initializer.append(numpy_helper.from_array(array, f"w{at}"))
        onnx.save(model, path)
    return path


def tables() -> Path:
    """An embedding and a MatMul with 1 GB of random weights each, as external data."""
    path, tokens, width = FOLDER / "tables.onnx", 1 << 16, 1 << 12
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
            g (int64[n] ids) => (float[n, ?] y) { x = Gather (table, ids) y = MatMul (x, head) }""")
        random = np.random.default_rng(0)
        for name, shape in {"table": (tokens, width), "head": (width, tokens)}.items():
            random.standard_normal(shape, np.float32).tofile(FOLDER / f"{name}.data")
            tensor = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=f"{name}.data")
        path.write_bytes(model.SerializeToString())
    return path


def wide() -> Path:
    """A residual network of 120 values of 25 MB each, which is 3 GB in all."""
    path = FOLDER / "wide.onnx"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        random = np.random.default_rng(0)
        nodes, weights = [], []
        for at in range(40):
            weights.append(numpy_helper.from_array(random.normal(0, 0.02, (16, 16, 3, 3)).astype(np.float32), f"w{at}"))
            nodes += [
                helper.make_node("Conv", [f"x{at}", f"w{at}"], [f"c{at}"], pads=[1] * 4),
                helper.make_node("Add", [f"x{at}", f"c{at}"], [f"a{at}"]),
                helper.make_node("Relu", [f"a{at}"], [f"x{at + 1}"]),
            ]
        ends = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 16, 640, 640])] for name in ("x0", "x40")
        ]
        graph = helper.make_graph(nodes, "wide", ends[0], ends[1], weights)
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path
