"""Rewrites models, and has ONNX Runtime judge the results."""

import json

import numpy as np
import onnx
import onnx.parser

from support.runtime import compute, make_inputs
from support.tool import run, with_header


def as_model(source):
    return onnx.parser.parse_model(with_header(source)) if isinstance(source, str) else source


def attempt(source, folder, *flags, verifies=False):
    """Gives the rewritten model, or None if it is refused, and the command's report.

    Unless a test asks for verification, there is none, since it would mend what a pass gets wrong.
    """
    flags = flags if verifies or "--verify" in flags else (*flags, "--no-verify")
    (path := folder / "in.onnx").write_bytes(as_model(source).SerializeToString())
    (out := folder / "out.onnx").unlink(missing_ok=True)
    done = run("rewrite", path, "-o", out, "--json", *flags, code=(0, 1))
    assert out.exists() == (done.returncode == 0)
    return onnx.load(out) if out.exists() else None, json.loads(done.stdout)


def rewritten(source, folder, *flags):
    model, report = attempt(source, folder, *flags)
    assert model is not None, report
    return model


def refusal(source, folder, *flags):
    return attempt(source, folder, *flags)[1]["refusal"]["message"]


def operators(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def expect_equal(found, expected, tolerance=1e-4, context=""):
    assert list(found) == list(expected), context
    for name, value in expected.items():
        if isinstance(value, np.ndarray):
            assert (found[name].dtype, found[name].shape) == (value.dtype, value.shape), (name, context)
            if value.dtype.kind == "f":
                scale = np.abs(value[np.abs(value) < np.finfo(value.dtype).max]).max(initial=1)
                # The runtime masks with the lowest float, where an operator's definition has an infinity.
                pair = [np.nan_to_num(each, nan=np.nan) for each in (found[name], value)]
                np.testing.assert_allclose(*pair, tolerance, tolerance * scale, err_msg=f"{name} {context}")
            else:
                np.testing.assert_array_equal(found[name], value, err_msg=f"{name} {context}")


def expect_same(source, result, *all_sizes, tolerance=1e-4):
    model = as_model(source)
    for sizes in all_sizes or [{}]:
        inputs = make_inputs(model, sizes)
        expect_equal(compute(result, inputs), compute(model, inputs), tolerance, onnx.printer.to_text(result)[-3000:])
