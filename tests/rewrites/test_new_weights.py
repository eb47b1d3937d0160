"""A large weight that a rewrite makes waits on the disk, and reaches every kind of result whole."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from support.saving import EditorText
from support.tool import HEADER, run

SIDE = 160
IMAGE = np.random.default_rng(1).normal(size=(1, SIDE, 2, 2)).astype(np.float32)


@pytest.fixture(params=["embedded", "external"])
def original(request, tmp_path):
    model = onnx.parser.parse_model(
        HEADER
        + f"""g (float[1, {SIDE}, 2, 2] x) => (float[1, {SIDE}, 2, 2] y) {{
          c = Conv (x, w)
          y = BatchNormalization (c, scale, shift, mean, variance) }}"""
    )
    random = np.random.default_rng(0)
    weights = {"w": random.normal(0, 0.1, (SIDE, SIDE, 1, 1))}
    weights |= {name: random.uniform(0.5, 1.5, SIDE) for name in ("scale", "shift", "mean", "variance")}
    model.graph.initializer.extend(numpy_helper.from_array(each.astype("f"), name) for name, each in weights.items())
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=request.param == "external", location="m.data")
    return tmp_path / "m.onnx"


def output_of(path):
    return onnxruntime.InferenceSession(path).run(None, {"x": IMAGE})[0]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("out.onnx", []),
        ("m.onnx", []),
        ("out.onnx", ["--external-data"]),
        ("out.onnx", ["--float16"]),
        ("out.onnxtxt", []),
        ("out.onnxtxt", ["--float16"]),
        ("out.json", []),
    ],
)
def test_a_folded_weight_is_written(original, tmp_path, name, flags):
    expected = output_of(original)
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = run("rewrite", original, "--simplify", "--verify", *flags, "-o", tmp_path / name, env=environment)
    assert b"affine: steps folded" in done.stdout and not list(scratch.iterdir())
    run("convert", tmp_path / name, "-o", tmp_path / "last.onnx")
    np.testing.assert_allclose(output_of(tmp_path / "last.onnx"), expected, atol=0.02 if "--float16" in flags else 1e-4)


def test_new_weights_go_where_the_old_ones_were(original, tmp_path):
    run("rewrite", original, "--simplify", "--no-verify", "-o", tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").exists() == (tmp_path / "m.data").exists()


def test_an_editor_s_text_gets_the_numbers(client, original):
    expected = output_of(original)
    editor = EditorText(client, original)
    document = client.open(editor.text, editor.uri)
    editor.save(client.request("onnx/rewrite", document.params(simplify=True))["after"])
    assert len(onnx.load(original).graph.node) == 1
    np.testing.assert_allclose(output_of(original), expected, atol=1e-4)
