"""The models that tables are made from and compared on, each with inputs."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from targets.oracles import Arrays

ROOT = Path(__file__).parents[2]
EXECUTABLE = os.environ.get("ONNX_LSP", str(ROOT / "build/bin/onnx-lsp"))
BACKEND = Path(onnx.__file__).parent / "backend/test/data"


@dataclass
class Case:
    name: str
    model: Any
    inputs: Arrays
    expected: Arrays


def fed_inputs(model: Any) -> list[Any]:
    stored = {each.name for each in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in stored]


def recorded(folder: Path, kind: str, values: list[Any]) -> Arrays:
    files = {each.name: folder / f"test_data_set_0/{kind}_{at}.pb" for at, each in enumerate(values)}
    return {
        each.name: numpy_helper.to_array(onnx.load_tensor(files[each.name]))
        for each in values
        if each.type.HasField("tensor_type") and files[each.name].exists()
    }


def backend_cases(step: int = 1) -> Iterator[Case]:
    """ONNX's backend tests, without the full-size networks that have no inputs."""
    for path in sorted(BACKEND.glob("*/*/model.onnx"))[::step]:
        model, folder = onnx.load(path), path.parent
        inputs = recorded(folder, "input", fed_inputs(model))
        yield Case(folder.name, model, inputs, recorded(folder, "output", list(model.graph.output)))


def case_of(path: Path) -> Case:
    """The inputs are those that `onnx-lsp run` makes up."""
    model = onnx.load(path)
    with tempfile.TemporaryDirectory() as folder:
        names = [each.name for each in fed_inputs(model)]
        arrays = {}
        for name in names:
            subprocess.run([EXECUTABLE, "run", path, name, "--save", folder], capture_output=True)
            (file,) = Path(folder).glob("*.npy")
            arrays[name] = np.load(file)
            file.unlink()
    return Case(path.stem, model, arrays, {})


def corpus_cases(step: int = 1) -> Iterator[Case]:
    return map(case_of, sorted((ROOT / "tests/corpus").glob("*.onnx"))[::step])


def dtype_of(array: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(array.dtype))
