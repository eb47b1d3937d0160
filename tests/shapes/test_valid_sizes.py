"""The sizes that a model is said to need, against those at which ONNX Runtime runs it."""

import itertools
import json

import numpy as np
import onnx
import onnx.parser
import pytest
from score_shapes import evaluate
from support.models import CORPUS, POINTCLOUD, name_of
from support.runtime import make_inputs, session
from support.tool import ROOT, requires, run, with_header

POOL = "MaxPool <kernel_shape = [2], strides = [2]>"
HALVE = "Conv <kernel_shape = [3], pads = [1, 1], strides = [2]>"
TABLE = f"float[6, 1] table = {{{', '.join('1' * 6)}}}, int64 zero = {{0}}, int64 one = {{1}}"
KERNEL = "float[1, 1, 3] w = {1, 1, 1}, float[3] twice = {1, 1, 2}"

# Each case has a signature, the nodes, and what is required.
CASES = {
    "a window": (f"(float[1, 1, n] x) => (y) <{KERNEL}>", "a = Conv (x, w) y = Conv (a, w)", ["n >= 5"]),
    "a fixed size": ("(float[n] x) => (y) <int64[2] to = {2, 3}>", "y = Reshape (x, to)", ["n == 6"]),
    "a broadcast": ("(float[n] x) => (y) <float[3] k = {1, 2, 3}>", "y = Add (x, k)", ["n in (1, 3)"]),
    "a wildcard": ("(float[n, 2] x) => (y) <int64[2] to = {-1, 8}>", "y = Reshape (x, to)", ["n % 4 == 0"]),
    "blocks": ("(float[1, 1, h, w] x) => (y)", "y = SpaceToDepth <blocksize = 2> (x)", ["h % 2 == 0", "w % 2 == 0"]),
    "the top k": ("(float[n] x) => (y, i) <int64[1] k = {4}>", "y, i = TopK (x, k)", ["n >= 4"]),
    "an index": ("(float[n] x) => (y) <int64 k = {-3}>", "y = Gather (x, k)", ["n >= 3"]),
    "a mirror": ("(float[n] x) => (y) <int64[2] k = {3, 0}>", 'y = Pad <mode = "reflect"> (x, k)', ["n >= 4"]),
    "a pool that is wider than its input": ("(float[1, 1, n] x) => (y)", f"a = {POOL} (x) y = {POOL} (a)", []),
    "a skip": (
        f"(float[1, 1, n] x) => (y) <{KERNEL}>",
        f"""a = {POOL} (x) b = {POOL} (a) c = Resize (b, "", twice) d = Concat <axis = 1> (a, c)
            e = Resize (d, "", twice) y = Concat <axis = 1> (x, e)""",
        ["n % 4 == 0"],
    ),
    "a pyramid": (
        f"(float[1, 1, n] x) => (y) <{KERNEL}>",
        f"""a = {HALVE} (x, w) b = {HALVE} (a, w) c = {HALVE} (b, w) d = Resize (c, "", twice) y = Add (b, d)""",
        ["n % 8 in (0, 5, 6, 7) or n <= 4"],
    ),
    "positions": (
        f"(float[seq] x) => (y) <{TABLE}>",
        "n = Size (x) at = Range (zero, n, one) y = Gather (table, at)",
        ["seq <= 6"],
    ),
    "positions after a past": (
        f"(float[past] p, float[seq] x) => (y) <{TABLE}>",
        "m = Size (p) n = Size (x) at = Range (zero, n, one) later = Add (at, m) y = Gather (table, later)",
        ["past + seq <= 6"],
    ),
    "two inputs": ("(float[n, 1] a, float[m, 1] b) => (y)", "y = Concat <axis = 1> (a, b)", ["m == n"]),
    "an input that may be empty": (
        "(float[1, n] x) => (y, i) <int64[1] one = {1}, int64[1] end = {9223372036854775807}>",
        "rest = Slice (x, one, end, one) both = Concat <axis = 0> (rest, x) y, i = TopK (both, one)",
        ["n == 1"],
    ),
    "a product": ("(float[n, m] x) => (y) <int64[2] to = {-1, 6}>", "y = Reshape (x, to)", ["m*n % 6 == 0"]),
    "a branch": (
        "(float[n] x) => (y) <int64 six = {6}, int64[2] to = {2, 3}>",
        """n = Size (x) fits = Equal (n, six)
           y = If (fits) <then_branch = t () => (float[] a) { r = Reshape (x, to) a = ReduceSum <keepdims = 0> (r) },
                          else_branch = e () => (float[] b) { b = ReduceSum <keepdims = 0> (x) }>""",
        [],
    ),
}


def runs_at(running, inputs):
    try:
        running.run(None, inputs)
    except Exception:
        return False
    return True


@pytest.mark.parametrize("case", CASES)
def test_the_requirements_are_exactly_the_runtime_s(case):
    signature, nodes, expected = CASES[case]
    model = onnx.parser.parse_model(with_header(f"g {signature} {{ {nodes} }}"))
    assert requires(model) == expected
    running = session(model)
    names = sorted({dim.dim_param for each in model.graph.input for dim in each.type.tensor_type.shape.dim} - {""})
    for numbers in itertools.product(range(1, 34 if len(names) == 1 else 9), repeat=len(names)):
        sizes = dict(zip(names, numbers))
        assert runs_at(running, make_inputs(model, sizes)) == all(eval(each, sizes.copy()) for each in expected), sizes


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_the_corpus_fails_only_where_it_is_said_to(path):
    model, running, conditions = onnx.load(path), session(path), requires(path)
    traced = json.loads(path.with_suffix(".truth.json").read_text())["inputs"]
    base = {
        dim.dim_param: size
        for each in model.graph.input
        for dim, size in zip(each.type.tensor_type.shape.dim, traced[each.name][0])
        if dim.dim_param.isidentifier()
    }
    for name, size in itertools.product(base, (1, 2, 3, 8, 9, 64, 65)):
        sizes = base | {name: size}
        inputs = make_inputs(model, sizes)
        if "seqlens_k" in inputs:
            total = inputs["input_ids"].shape[1] + inputs["past_key"].shape[2]
            inputs["seqlens_k"] = np.full_like(inputs["seqlens_k"], total - 1)
        assert runs_at(running, inputs) == all(evaluate(each, sizes) for each in conditions), (sizes, conditions)


def test_what_a_run_may_leave_out_requires_nothing():
    assert requires("g (float[n] x) => (y) <int64[1] to = {6}> { dead = Reshape (x, to) y = Neg (x) }") == []
    stale = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[n, 2] x) => (y) <float[1, 2] traced> {
      traced = own.Thing (x) y = Concat <axis = 1> (x, traced) }"""
    assert requires(stale) == []
    assert requires("g (float[a, 3] x, int64[b] labels) => (y) { y = SoftmaxCrossEntropyLoss (x, labels) }") == []


def test_json_names_the_nodes_and_gives_python():
    text = with_header('g (float["p.0"] x) => (y) <int64[2] to = {-1, 4}> { a = Neg (x) [fold] y = Reshape (a, to) }')
    found = json.loads(run("summary", "-", "--json", stdin=text).stdout)
    assert found["required_by"] == [[{"node": 1, "name": "fold", "op": "Reshape", "scope": ""}]]
    python = found["formulas"][found["requires"][0]]
    assert [eval(python, {"sizes": {"p.0": size}}) for size in (4, 6)] == [True, False]


def test_people_see_them_in_the_summary_and_on_hover(client):
    assert "num_points >= 9" in run("summary", POINTCLOUD).stdout.decode()
    for compact in (False, True):
        view = client.view(ROOT / "tests/corpus/bert_script.onnx", compact=compact)
        for place in ("input_i|ds", "[batch, s|eq]" if compact else "[batch,s|eq]"):
            assert "**Runs only where**\n- `seq <= 64`, for [node " in view.hover(place)
        assert "Runs only where" not in view.hover("[bat|ch,")
        view.close()
    document = client.open(with_header("g (float[n, 3] x) => (y) <int64[1] to = {6}> { y = Reshape (x, to) }"))
    assert "axis 0 of `x`" in document.hover("[n|, 3]") and "`n == 2`" in document.hover("[n|, 3]")
