"""The statistics of a run, its first NaN, its failures and its profile, with ONNX Runtime in Python as the oracle."""

import re

import numpy as np
import onnx
import pytest
from support.models import BACKEND, CORPUS, POINTCLOUD, batches, name_of, recorded
from support.runtime import compute, compute_all, type_of
from support.tool import ROOT, ran, run, with_header

NORM = ROOT / "examples/norm.onnxtxt"
LOCAL = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]>\n'


def expect_statistics(found, array, tolerance=1e-4):
    assert [found["dtype"], tuple(found["shape"])] == type_of(array), found
    if array.dtype == object:
        return
    numbers = array.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    assert (found["nan"], found["inf"]) == (np.isnan(numbers).sum(), np.isinf(numbers).sum()), found
    expected = [finite.min(), finite.max(), finite.mean()] if finite.size else [None] * 3
    scale = np.abs(finite).max(initial=0)
    assert [found["min"], found["max"], found["mean"]] == pytest.approx(expected, abs=tolerance * scale), found


def saved_inputs(model, folder):
    files = {each.name: folder / (re.sub(r"[^\w.-]", "_", each.name) + ".npy") for each in model.graph.input}
    return {name: np.load(file) for name, file in files.items() if file.exists()}


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_the_corpus_runs_with_no_flags_and_every_value_is_the_runtime_s(path, tmp_path):
    found, model = ran(path, "--save", tmp_path), onnx.load(path)
    assert [found[key] for key in ("failure", "first_non_finite", "wrong_shapes")] == [None, None, []]
    for name, array in compute_all(model, saved_inputs(model, tmp_path)).items():
        if isinstance(array, np.ndarray):
            # Python's run keeps float between the nodes of a float16 model.
            expect_statistics(found["values"][name], array, 0.02 if "fp16" in path.stem else 1e-4)


@pytest.mark.parametrize("paths", batches(BACKEND[::24], 4))
def test_a_probe_changes_nothing_that_the_runtime_can_run(paths):
    for path in paths:
        model = onnx.load(path)
        inputs = recorded(path, "input", model.graph.input)
        try:
            outputs = compute(model, inputs)
        except Exception:
            assert run("run", path, "--inputs", path.parent, code=None).returncode in (0, 1, 2)
            continue
        if len(inputs) < max(len(model.graph.input), 1) or any(
            node.op_type.startswith(("Random", "Bernoulli", "Dropout")) for node in model.graph.node
        ):
            continue
        found = ran(path, "--inputs", path.parent)
        assert found["failure"] is None, path
        for name, array in outputs.items():
            if name in found["values"]:
                expect_statistics(found["values"][name], array, 0.01)


def test_float16_is_rounded_between_nodes_and_the_overflow_is_found():
    found = ran(NORM, "--input", "x=[[1, 2, 300, 400]]")
    first = found["first_non_finite"]
    assert [first[key] for key in ("name", "scope", "node", "op")] == ["square", "", 0, "Mul"]
    assert "an infinity: 2 of the 4 elements" in first["message"] and "max 400" in first["message"]
    assert found["values"]["y"]["max"] == 0


@pytest.mark.parametrize(
    ("nodes", "first", "code"),
    [
        ("a = Neg (x) b = Sqrt (a) y = Relu (b)", "b", (0, 1)),
        ("a = Neg (x) b = Sqrt (a) y = Neg (b)", "b", 1),
        ("a = Sub (x, x) b = Div (x, a) y = Mul (b, a)", "b", 1),
        ("a = Add (x, mask) y = Softmax (a)", None, 0),
        ("a = Add (x, mask) y = Sub (a, a)", "y", 1),
        ("k = Greater (mask, x) a = Where (k, x, mask) y = Softmax (a)", None, 0),
        ("y = Add (x, spoiled)", "spoiled", 1),
    ],
)
def test_the_first_non_finite_value(nodes, first, code):
    text = with_header(
        f"g (float[2] x) => (y) <float[2] mask = {{0, -inf}}, float[2] spoiled = {{1, nan}}> {{ {nodes} }}"
    )
    assert (ran(text)["first_non_finite"] or {}).get("name") == first
    run("run", "-", stdin=text, code=code)


@pytest.mark.parametrize(
    ("x", "nodes", "made"),
    [
        ("[[1, 1], [1, -inf]]", "a = Mul (x, big) y = Exp (a)", "an infinity: 3 of"),
        ("[[1, 0], [0, -inf]]", "a = Mul (x, big) y = Exp (a)", "an infinity: 1 of"),
        ("[[1, -inf], [1, 1]]", "a = Mul (x, big) y = Mul (a, big)", "an infinity: 3 of"),
        ("[[nan, 1], [-1, 1]]", "y = Sqrt (x)", "a NaN: 1 of"),
        ("[[nan, 1], [0, 1]]", "y = Reciprocal (x)", "an infinity: 1 of"),
        ("[[1, 1], [1, inf]]", "a = Mul (x, big) y = MatMul (a, huge)", "an infinity: 2 of"),
        ("[[1, 1], [1, inf]]", "a = Mul (x, big) y = Gemm <transB = 1> (huge, a)", "an infinity: 2 of"),
        ("[[3e38, 3e38], [1, inf]]", "y = ReduceSum <keepdims = 0> (x, last)", "an infinity: 1 of"),
        ("[[nan, 1], [-inf, -inf]]", "y = Softmax (x)", "a NaN: 2 of"),
        ("[[1, -inf], [1, 1]]", "a = Transpose (x) b = MatMul (a, huge) y = ReduceSum (b, last)", None),
        (
            "[[1, -inf], [1, 1]]",
            "a = ReduceMin (x, last) b = Add (a, x) c = Neg (b) y = Concat <axis = 0> (c, b)",
            None,
        ),
        ("[[1, nan], [1, 1]]", "a = Softmax <axis = 0> (x) b = CumSum (a, last) y = MatMul (b, b)", None),
    ],
)
def test_one_element_that_is_not_finite_hides_no_other(x, nodes, made):
    stored = "float big = {1e30}, float[2, 2] huge = {1e30, 1e30, 1e30, 1e30}, int64[1] last = {-1}"
    first = ran(f"g (float[2, 2] x) => (y) <{stored}> {{ {nodes} }}", "--input", f"x={x}")["first_non_finite"]
    assert (first["name"], made in first["message"]) == ("y", True) if made else first["name"] == "x"


def test_a_mask_in_a_constant_is_no_fault():
    found = ran("""g (float[2] x) => (y) { m = Constant <value = float[2] {0, -inf}> ()
      a = Add (x, m) y = Softmax (a) }""")
    assert found["first_non_finite"] is None and found["values"]["m"]["inf"] == 1


def test_values_in_subgraphs_and_functions_have_their_totals():
    found = ran(
        LOCAL
        + """g (float[2] x) => (y) <int64 n = {3}, bool go = {1}> {
          a = Loop (n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
            d = Identity (c) w = own.Twice (v) }>
          y = If (go) <then_branch = t () => (float[2] p) { q = Neg (a) p = Log (q) },
                       else_branch = e () => (float[2] r) { r = Abs (a) }> }
        <domain: "own", opset_import: ["" : 21]> Twice (u) => (z) { z = Add (u, u) }""",
        "--input",
        "x=[1, 2]",
    )
    values = found["values"]
    for name in ("0.body:w", "own.Twice:z"):
        assert [values[name][key] for key in ("times", "min", "max", "mean")] == [3, 2, 16, 7]
    assert values["0.body:i"]["max"] == 2 and "1.else_branch:r" not in values
    assert [found["first_non_finite"][key] for key in ("name", "scope", "node")] == ["p", "1.then_branch", 1]


def test_a_resize_to_computed_sizes_runs():
    assert ran('g (float[n, 2, 3, 3] x) => (y) { s = Shape (x) y = Resize (x, "", "", s) }')["failure"] is None


def test_a_failure_lands_on_its_node_with_the_real_shapes():
    text = "g (float[n] x) => (y) <int64[2] to = {2, 3}> { a = Neg (x) [fold] y = Reshape (a, to) }"
    found = ran(text, "--dim", "n=5")
    assert [found["failure"][key] for key in ("node", "op")] == [1, "Reshape"] and "a" in found["values"]
    message = found["failure"]["message"]
    assert "cannot be reshaped" in message and "'a' FLOAT [5]; 'to' INT64 [2] (= [2, 3])" in message
    assert "onnx_lsp" not in message and ".h:" not in message
    run("run", "-", "--dim", "n=5", stdin=with_header(text), code=1)


def test_a_shape_that_the_run_contradicts_is_reported():
    found = ran(
        "g (float[4] x) => (y) <float[1, 3] at> { at = NonZero (x) y = Neg (at) }".replace("float[1, 3]", "int64[1, 3]")
    )
    assert all("ran as INT64 [1, 4]" in each["message"] for each in found["wrong_shapes"])
    assert found["values"]["y"]["shape"] == [1, 4]


def test_save_writes_the_chosen_values(tmp_path):
    text = 'g (float[2] x) => (y) { "../a" = Neg (x) b = Cast <to = 16> ("../a") y = Abs ("../a") }'
    assert list(ran(text, "../a", "b", "--input", "x=[1, 2]", "--save", tmp_path / "out")["values"]) == ["../a", "b"]
    assert {each.name: np.load(each).tolist() for each in tmp_path.rglob("*.npy")} == {
        "_.._a.npy": [-1, -2],
        "b.npy": [-1, -2],
    }


def test_weights_are_found_wherever_they_are(tmp_path):
    expected = ran(POINTCLOUD)["values"]
    onnx.save(onnx.load(POINTCLOUD), outside := tmp_path / "m.onnx", save_as_external_data=True, size_threshold=90)
    run("convert", ROOT / "tests/corpus/bert_script.onnx", "-o", text := tmp_path / "bert.onnxtxt")
    assert ran(outside)["values"] == expected
    assert ran(text)["values"] == ran(ROOT / "tests/corpus/bert_script.onnx")["values"]
    brief = run("convert", text, "--brief").stdout
    assert "leaves out the data" in run("run", "-", stdin=brief, code=2).stderr


def test_external_data_outside_the_folder_is_not_read(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(8))
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in/m.onnxtxt").write_text(
        with_header('g () => (y) <float[2] w = ["location": "../secret"]> { y = Neg (w) }')
    )
    assert "outside the model's folder" in run("run", path, code=2).stderr


@pytest.mark.parametrize("level", ["none", "all"])
def test_a_profile_has_nodes_operators_and_modules(level):
    profile = ran(POINTCLOUD, "--profile", "--optimization", level, "--dim", "num_points=1024")["profile"]
    assert profile["optimization"] == level and profile["seconds"] > 0
    assert {each["name"]: each["macs"] for each in profile["modules"]}["enc.0"] == 24_576
    assert "Probe" not in {each["name"] for each in profile["operators"]}
    if level == "none":
        assert {each["name"]: each["macs"] for each in profile["operators"]}["Conv"] == 75_328
        assert sum(each["seconds"] for each in profile["nodes"]) == pytest.approx(
            sum(each["seconds"] for each in profile["operators"])
        )
    assert re.search(
        rf"Optimization +{level}", run("run", POINTCLOUD, "--profile", "--optimization", level).stdout.decode()
    )


def test_a_model_s_names_stay_text():
    model = onnx.parser.parse_model(with_header("g (float[1] x) => (y) { a = Neg (x) y = Log (a) }"))
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = model.graph.node[1].name = "a\x1b[2J\nb"
    assert b"\x1b" not in run("run", "-", stdin=model.SerializeToString(), code=1).stdout


@pytest.mark.parametrize(("dtype", "ends"), [("int4", (-8, 7)), ("uint4", (0, 15)), ("float8e4m3fn", (-20, 320))])
def test_values_of_eight_bits_or_fewer_are_seen(dtype, ends):
    number = onnx.TensorProto.DataType.Value(dtype.upper())
    text = f"""g (float[3] x) => (y) <float s = {{1}}, {dtype} z = {{0}}> {{
      q = QuantizeLinear <output_dtype = {number}> (x, s, z)  y = DequantizeLinear (q, s, z) }}"""
    seen = ran(text, "--input", "x=[-20, 1, 320]")["values"]["q"]
    assert (seen["dtype"], seen["shape"], (seen["min"], seen["max"])) == (dtype.upper(), [3], ends)
