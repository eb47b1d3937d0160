"""Scores our shapes and the peers' on tests/corpus, with declared shapes stripped. Prints a Markdown table."""

import contextlib
import io
import json
import logging
import subprocess
import sys
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tools"))
from score_shapes import Inferred, score  # noqa: E402


def declared(model: Any) -> Inferred:
    found: Inferred = {}
    for value in [*model.graph.value_info, *model.graph.output, *model.graph.input]:
        tensor = value.type.tensor_type
        dims = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in tensor.shape.dim]
        found[value.name] = {
            "dtype": onnx.TensorProto.DataType.Name(tensor.elem_type) if tensor.elem_type else None,
            "shape": dims if tensor.HasField("shape") else None,
        }
    return found


def ours(path: Path) -> Inferred:
    done = subprocess.run([ROOT / "build/bin/onnx-lsp", "inspect", path, "--json"], capture_output=True, check=True)
    return {value["name"]: value for value in json.loads(done.stdout)["values"] if value["scope"] == ""}


def upstream(path: Path) -> Inferred:
    return declared(onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True))


def runtime(path: Path) -> Inferred:
    """Its public function throws away what it has when it gives up, so this takes the same steps and keeps it."""
    inference = SymbolicShapeInference(2**31 - 1, auto_merge=True, guess_output_rank=False, verbose=0)
    inference._preprocess(onnx.load(path))
    with contextlib.suppress(Exception):
        # With auto-merge it may ask for another round for ever.
        for _ in range(10):
            if inference.run_:
                inference._infer_impl()
        inference._update_output_from_vi()
    return declared(inference.out_mp_)


def main() -> None:
    logging.disable()
    print("| tool | exact | wrong |\n|---|---|---|")
    for name, infer in {
        "onnx-lsp": ours,
        "`onnx.shape_inference`, with data propagation": upstream,
        "ONNX Runtime's `symbolic_shape_infer`, with auto-merge": runtime,
    }.items():
        with contextlib.redirect_stdout(io.StringIO()):
            counts = score(infer, ROOT / "tests/corpus")
        print(f"| {name} | {counts['exact'] / counts.total():.1%} | {counts['wrong']} |")


if __name__ == "__main__":
    main()
