"""Under Wine and QEMU, a command gives the bytes that it gives on Linux x64."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.models import CORPUS, name_of
from support.systems import IS_EMULATED
from support.tool import EXECUTABLE

pytestmark = pytest.mark.skipif(not IS_EMULATED, reason="this system is the one that the others are compared with")


def results_of(executable, model, folder):
    folder.mkdir()
    shutil.copy(model, folder / "m.onnx")
    commands = [
        "inspect m.onnx --json",
        "convert m.onnx",
        "convert m.onnx -o m.onnxtxt",
        "convert m.onnxtxt -o back.onnx",
        "rewrite m.onnx --simplify --no-verify -o simple.onnx",
    ]
    printed = {each: subprocess.check_output([executable, *each.split()], cwd=folder) for each in commands}
    return printed | {file.name: file.read_bytes() for file in folder.iterdir()}


def take_floats(model):
    """Takes the float weights out of a model, and gives them."""
    attributes = [each.t for node in model.graph.node for each in node.attribute]
    tensors = [each for each in [*model.graph.initializer, *attributes] if each.data_type == onnx.TensorProto.FLOAT]
    arrays = [numpy_helper.to_array(each) for each in tensors]
    for each in tensors:
        each.ClearField("raw_data")
        each.ClearField("float_data")
    return arrays


@pytest.mark.parametrize("model", CORPUS, ids=name_of)
def test_inspect_convert_and_simplify_give_the_same_bytes(model, tmp_path):
    ours = results_of(EXECUTABLE, model, tmp_path / "ours")
    theirs = results_of(Path(os.environ["ONNX_LSP_REFERENCE"]), model, tmp_path / "theirs")
    simple, reference = (onnx.load_from_string(each.pop("simple.onnx")) for each in (ours, theirs))
    assert [name for name in theirs if ours[name] != theirs[name]] == []
    # The runtime folds constants, and its kernels round differently on each processor.
    for found, expected in zip(take_floats(simple), take_floats(reference), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
    assert simple == reference
