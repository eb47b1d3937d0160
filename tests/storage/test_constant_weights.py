"""Weights in Constant nodes are weights to every feature, as those in initializers are."""

import json

import onnx
import pytest
from onnx import helper, numpy_helper
from support.models import CORPUS, name_of
from support.tool import ROOT, run

RESNET = ROOT / "tests/corpus/resnet_script.onnx"


def in_constants(path):
    model = onnx.load(path)
    moved = [each for each in model.graph.initializer if each.data_type == onnx.TensorProto.FLOAT and each.dims]
    nodes = [helper.make_node("Constant", [], [each.name], value=each) for each in moved] + list(model.graph.node)
    for each in moved:
        model.graph.initializer.remove(each)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def result(command, *models, code=0):
    return json.loads(run(command, *models, "--json", code=code).stdout)


@pytest.mark.parametrize("path", CORPUS[::3], ids=name_of)
def test_the_summary_and_the_diff_are_the_same_wherever_weights_are(path, tmp_path):
    onnx.save(in_constants(path), moved := tmp_path / "m.onnx")
    before, after = result("summary", path), result("summary", moved)
    for key in ("parameters", "weight_bytes", "macs", "peak_bytes"):
        assert after[key] == before[key], key
    assert after["parameters"] > 0 and result("diff", path, moved)["differences"] == []


def test_a_changed_weight_is_named_in_the_diff_the_hover_and_the_graph(client, tmp_path):
    onnx.save(model := in_constants(RESNET), before := tmp_path / "before.onnx")
    tensor = model.graph.node[0].attribute[0].t
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) + 1, tensor.name))
    onnx.save(model, after := tmp_path / "after.onnx")
    for old in (before, RESNET):
        (change,) = result("diff", old, after, code=1)["differences"]
        assert (change["kind"], change["subject"]) == ("initializer", f"'{tensor.name}'")
        assert change["largest_difference"] == pytest.approx(1)
    hover = client.view(after).hover(f'%"|{tensor.name}"')
    assert "**Weight**" in hover and "mean" in hover and "created at" not in hover
    assert f"weight FLOAT {list(tensor.dims)}" in run("graph", after, "--all", "--details").stdout.decode()
