"""Models that were exported at batch 1, once their input's batch is given a name."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.runtime import compute, make_inputs
from support.tool import HEADER, ROOT, faults, inspect

BATCH = 3
# The problem that each model must have, and the operator of the first node that breaks it.
BREAKS = {
    "bert_dynamo": ("swallowed-batch", "Reshape"),
    "detector_script": ("pinned-dimension", "Reshape"),
    "encoder_script": ("pinned-dimension", "Reshape"),
    "flat_script": ("swallowed-batch", "Reshape"),
    "lstm_dynamo": ("swallowed-batch", "Squeeze"),
    "shufflenet_script": ("pinned-dimension", "Reshape"),
    "vit_dynamo": ("pinned-dimension", "Reshape"),
}


def with_named_batch(name):
    model = onnx.load(ROOT / f"tests/static/{name}.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    for position, node in enumerate(model.graph.node):
        node.name = f"n{position}"
    return model


def node_problems(model):
    """Each problem that is at a node, with that node."""
    nodes = {node.name: node for node in model.graph.node}
    found = [each for each in faults(model) if each["code"] in ("pinned-dimension", "swallowed-batch")]
    return [(each, nodes[re.search(r"'(n\d+)'", each["message"])[1]]) for each in found]


def keeps_samples_apart(model, last):
    """Whether the result of the node `last`, at a larger batch, is its results for each sample along some axis."""
    part = onnx.ModelProto.FromString(model.SerializeToString())
    del part.graph.node[list(model.graph.node).index(last) + 1 :]
    del part.graph.value_info[:], part.graph.output[:]
    part.graph.output.add(name=last.output[0])
    samples = make_inputs(part, {"batch": BATCH})["x"]
    singles = [compute(part, {"x": sample[None]})[last.output[0]] for sample in samples]
    try:
        whole = compute(part, {"x": samples})[last.output[0]]
    except Exception:
        return False
    axes = [axis for axis, size in enumerate(singles[0].shape) if size == 1]
    joined = [np.concatenate(singles, axis) for axis in axes]
    return any(each.shape == whole.shape and np.allclose(each, whole, atol=1e-4) for each in joined)


@pytest.mark.parametrize("name", BREAKS)
def test_the_first_problem_is_at_the_node_that_breaks_the_model(name):
    assert faults(ROOT / f"tests/static/{name}.onnx") == []
    model = with_named_batch(name)
    problem, node = node_problems(model)[0]
    assert (problem["code"], node.op_type) == BREAKS[name]
    before = next(each for each in model.graph.node if node.input[0] in each.output)
    assert keeps_samples_apart(model, before) and not keeps_samples_apart(model, node)


def follow_advice(model, problem, node):
    """Gives a Reshape the target that the problem names, or one with -1 in place of its first size."""
    named = re.search(r"reshape to (\[.*\])", problem["message"])
    target = json.loads(named[1]) if named else [-1, *inspect(model)[node.input[1]]["value"][1:]]
    node.input[1] = f"target_of_{node.name}"
    model.graph.initializer.append(numpy_helper.from_array(np.array(target, np.int64), node.input[1]))


@pytest.mark.parametrize("name", ["detector_script", "flat_script", "shufflenet_script"])
def test_following_the_advice_ends_in_a_model_that_is_right(name):
    model = with_named_batch(name)
    for _ in model.graph.node:
        if not (problems := node_problems(model)):
            break
        follow_advice(model, *problems[0])
    assert [each["code"] for each in faults(model)] == ["fixed-dimension"]
    assert inspect(model)["y"]["shape"][0] == "batch"
    assert keeps_samples_apart(model, model.graph.node[-1])


def test_no_fix_declares_what_follows_a_swallowed_batch(client):
    document = client.open(
        HEADER
        + """g (float[batch, 5] x) => (float[1, 5] y)
        <int64[2] to = {1, -1}, float[1, 5] a, float[1, 5] b, float[1, 5] flat> {
        a = Relu (x)  b = Neg (a)  flat = Reshape (b, to)  y = Softmax (flat) }"""
    )
    where = document.range(0, len(document.text))
    fixes = document.request("codeAction", range=where, context={"diagnostics": [], "only": ["quickfix"]})
    edits = [edit["newText"] for fix in fixes for edit in fix["edit"]["changes"][document.uri]]
    assert edits and all(re.fullmatch(r"float\[batch, ?5\]", each) for each in edits)
    [everything] = [fix for fix in fixes if "all 2" in fix["title"]]
    document.apply(everything["edit"]["changes"][document.uri])
    assert [each["code"] for each in document.diagnostics()] == ["swallowed-batch"]


def test_a_traced_shape_is_not_believed_past_a_squeeze_without_axes():
    assert inspect("g (float[batch, 1, 5] x) => (float[5] y) { y = Squeeze (x) }")["y"]["shape"] is None


@pytest.mark.parametrize(
    ("shape", "target", "is_swallowed"),
    [
        ("batch, 7, 16", [1, 7, -1, 4], True),
        ("batch, 7, 16", [7, -1], True),
        ("6, batch, 16", [6, 1, -1], True),
        ("6, batch, 16", [6, 4, -1], True),
        ("?, 2, 5", [1, -1], True),
        ("batch, 7, 16", [-1, 16], False),
        ("batch, 7, 16", [0, -1], False),
        ("batch, 7, 16", [-1, 1, 16], False),
        ("batch, 7, 16", [-1], False),
        ("6, batch, 16", [6, -1, 4], False),
        ("boxes, 4", [1, -1, 4], False),
        ("seq", [1, -1], False),
        ("1, seq, 16", [1, -1], False),
        ("1, seq, 16", [1, 1, -1], False),
        ("pairs, 16", [2, -1, 16], False),
    ],
)
def test_which_targets_swallow_the_batch(shape, target, is_swallowed):
    text = f"g (float[{shape}] x) => (y) {{ to = Constant <value_ints = {target}> ()  y = Reshape (x, to) }}"
    assert [each["code"] for each in faults(text)] == ["swallowed-batch"] * is_swallowed


@pytest.mark.parametrize(("shape", "node"), [("N, 1", "Reshape (x, to)"), ("N, 3, 5", "Flatten <axis = 0> (x)")])
@pytest.mark.parametrize("is_traced", [False, True])
def test_a_row_of_samples_is_a_fault_only_in_a_model_that_was_traced(shape, node, is_traced):
    output = f"float[1, {1 if 'Reshape' in node else 15}] y" if is_traced else "y"
    text = f"g (float[{shape}] x) => ({output}) <int64[2] to = {{1, -1}}> {{ h = {node}  y = Softmax (h) }}"
    assert [each["code"] for each in faults(text)] == ["swallowed-batch"] * is_traced


@pytest.mark.parametrize(("result", "codes"), [("Reshape (centred, size)", []), ("Neg (centred)", ["swallowed-batch"])])
def test_a_batch_that_is_folded_and_restored_is_no_fault(result, codes):
    text = f"""g (float[N, 4, 8, 8] x) => (y) <int64[4] to = {{1, -1, 8, 8}}, int64[2] axes = {{2, 3}}> {{
        size = Shape (x)  folded = Reshape (x, to)  mean = ReduceMean (folded, axes)  centred = Sub (folded, mean)
        y = {result} }}"""
    assert [each["code"] for each in faults(text)] == codes


def test_a_swallowed_batch_does_not_hide_a_declaration_that_never_held():
    text = "g (float[N, 3] x) => (float[2, 7, 7] y) <int64[2] to = {1, -1}> { h = Reshape (x, to)  y = Relu (h) }"
    assert {each["code"] for each in faults(text)} == {"swallowed-batch", "declared-shape"}
