"""`join` gives what its parts give in turn in ONNX Runtime."""

import itertools
import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.models import CORPUS
from support.rewriting import as_model, expect_equal
from support.runtime import compute, make_inputs, session
from support.tool import inspect, run, with_header

DOUBLE = "g (float[n, 4] x) => (float[n, 4] y) <float two = {2}> { t = Mul (x, two)  y = Relu (t) }"
SPLIT = "g (float[n, 4] x) => (float[n, 4] a, float[n, 4] b) { a = Neg (x)  b = Exp (x) }"
MINUS = "g (float[m, 4] p, float[m, 4] q) => (float[m, 4] y) { y = Sub (p, q) }"
X = np.arange(8, dtype=np.float32).reshape(2, 4) - 3


def files_of(folder, parts, header=with_header):
    paths = [folder / f"{name}.onnxtxt" for name in "abcd"[: len(parts)]]
    for path, text in zip(paths, parts):
        path.write_text(header(text))
    return paths


def join(folder, paths, *flags):
    report = json.loads(run("join", *paths, "-o", folder / "out.onnx", "--json", *flags).stdout)
    assert report["verified"], report
    run("check", folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def joined(folder, parts, *flags):
    model = join(folder, files_of(folder, parts), *flags)
    onnx.checker.check_model(model, full_check=True)
    return model


def refused(folder, parts, *flags, code=1):
    done = run("join", *files_of(folder, parts), "-o", folder / "out.onnx", *flags, code=code)
    assert not (folder / "out.onnx").exists()
    return done.stderr


def test_a_model_joins_itself_and_keeps_the_names_of_its_interface(tmp_path):
    model = joined(tmp_path, [DOUBLE] * 3)
    expect_equal(compute(model, {"x": X}), {"y": np.maximum(8 * X, 0)})
    modules = json.loads(run("summary", tmp_path / "out.onnx", "--json").stdout)["modules"]
    assert [each["path"] for each in modules] == ["a", "b", "c"]


def test_two_ways_to_fit_need_a_connection(tmp_path):
    assert "more than one way" in (printed := refused(tmp_path, [SPLIT, MINUS])) and "--connect" in printed
    model = joined(tmp_path, [SPLIT, MINUS], "--connect", "b=p", "--connect", "a/a=b/q")
    expect_equal(compute(model, {"x": X}), {"y": np.exp(X) + X})


def test_names_connect_and_what_is_left_stays_in_the_interface(tmp_path):
    model = joined(tmp_path, [SPLIT, "g (float[m, 4] q, float[m, 4] b) => (float[m, 4] y) { y = Sub (b, q) }"])
    expect_equal(compute(model, {"x": X, "q": X}), {"y": np.exp(X) - X, "a": -X})
    assert inspect(tmp_path / "out.onnx")["q"]["shape"] == ["n", 4]


def test_a_connection_that_names_nothing_is_an_error(tmp_path):
    assert "no part has an output 'z'" in refused(tmp_path, [DOUBLE, DOUBLE], "--connect", "z=x", code=2)


@pytest.mark.parametrize("taken", ["int64[m, 4]", "float[m, 5]", "float[m]"])
def test_a_mismatch_shows_both_types(tmp_path, taken):
    printed = refused(tmp_path, [DOUBLE, f"g ({taken} p) => (y) {{ y = Neg (p) }}"])
    assert "the output 'y' of a is FLOAT [n, 4], and cannot feed the input 'p' of b, which is " in printed


def test_symbols_flow_across_the_seam_and_those_that_only_share_a_name_are_told_apart(tmp_path):
    first = "g (float[n, 4] x) => (float[?, 4] y) { y = Concat <axis = 0> (x, x) }"
    second = "g (float[m, 4] y, float[n, 4] more) => (float[?, 4] z) { z = Concat <axis = 0> (y, more) }"
    model = joined(tmp_path, [first, second])
    assert model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "2*n + n_2"
    assert compute(model, {"x": X, "more": X[:1]})["z"].shape == (5, 4)


def test_a_size_that_the_next_part_fixes_is_fixed_in_the_inputs_or_is_a_mismatch(tmp_path):
    first = "g (float[n, 4] x) => (float[?, 4] y) { y = Concat <axis = 0> (x, x) }"
    assert "FLOAT [2*n, 4], and cannot feed" in refused(tmp_path, [first, DOUBLE.replace("[n", "[5")])
    joined(tmp_path, [first, DOUBLE.replace("[n", "[6")])
    assert inspect(tmp_path / "out.onnx")["x"]["shape"] == [3, 4]


def test_other_opsets_and_ir_versions_are_settled(tmp_path):
    old = """<ir_version: 3, opset_import: ["" : 9]> g (float[n, 4] x, float[4] w) => (float[n, 1, 4] y)
      <float[4] w = {1, 2, 3, 4}> { a = Add (x, w)  y = Unsqueeze <axes = [1]> (a) }"""
    model = joined(tmp_path, [old, "g (float[m, 1, 4] p) => (float[m, 1, 4] q) { q = Gelu (p) }"])
    assert (model.opset_import[0].version, [each.name for each in model.graph.input]) == (21, ["x"])


def test_functions_of_one_name_stay_apart(tmp_path):
    part = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]> g (float[n, 4] x) => (float[n, 4] y) {{
      y = local.F (x) }} <domain: "local", opset_import: ["" : 21]> F (a) => (b) {{ b = {} (a) }}"""
    expect_equal(compute(joined(tmp_path, [part.format("Neg"), part.format("Exp")]), {"x": X}), {"y": np.exp(-X)})


def test_a_subgraph_reads_the_seam_and_its_names_clash_with_nothing(tmp_path):
    branch = """g (float[n, 4] p, bool c) => (float[n, 4] y) { y = If (c) <
      then_branch = g1 () => (float[n, 4] t) { t = Neg (p) },
      else_branch = g2 () => (float[n, 4] x) { x = Abs (p) }> }"""
    model = joined(tmp_path, [DOUBLE, branch])
    expect_equal(compute(model, {"x": X, "c": np.array(True)}), {"y": -np.maximum(2 * X, 0)})


def test_an_input_that_a_part_only_passes_on_keeps_its_name_as_an_output(tmp_path):
    model = joined(tmp_path, [DOUBLE, "g (float[n, 4] p) => (float[n, 4] p, float[n, 4] q) { q = Neg (p) }"])
    expect_equal(compute(model, {"x": X}), {"p": np.maximum(2 * X, 0), "q": -np.maximum(2 * X, 0)})


@pytest.mark.parametrize("lines", ["g (float[n, 4] p) => (q) { q = Softmax (p) }", "q = Softmax (p)"])
def test_a_part_may_be_a_few_lines_without_a_header(tmp_path, lines):
    paths = files_of(tmp_path, [with_header(DOUBLE), lines], str)
    assert np.allclose(compute(join(tmp_path, paths), {"x": X})["q"].sum(axis=1), 1)


def layer(folder, weight, **saving):
    folder.mkdir()
    model = as_model("g (float[n, 32] x) => (float[n, 32] y) { y = MatMul (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    helper.set_model_props(model, {"license": folder.name})
    onnx.save(model, folder / "model.onnx", **saving)
    return folder / "model.onnx"


def test_weights_come_from_several_folders_and_no_part_is_replaced(tmp_path):
    weights = np.random.default_rng(0).random((4, 32, 32), np.float32)
    external = {"save_as_external_data": True, "location": "weights"}
    paths = [layer(tmp_path / str(at), each, **(external if at < 2 else {})) for at, each in enumerate(weights)]
    run("convert", paths[3], "-o", text := tmp_path / "last.onnxtxt")
    parts, x = [*paths[:3], text], np.ones((1, 32), np.float32)
    model = join(tmp_path, parts)
    assert (tmp_path / "out.onnx.data").exists() and len(model.metadata_props) == 4
    run("join", *parts, "-o", tmp_path / "out.onnxtxt")
    run("convert", tmp_path / "out.onnxtxt", "-o", tmp_path / "again.onnx")
    for result in ("out.onnx", "again.onnx"):
        assert np.allclose(session(tmp_path / result, True).run(None, {"x": x})[0], np.linalg.multi_dot([x, *weights]))
    for needed in (paths[1], paths[3], tmp_path / "0/weights"):
        assert "would be lost" in run("join", *parts, "-o", needed, code=2).stderr


def type_of(value):
    return value.type.tensor_type.elem_type, len(value.type.tensor_type.shape.dim)


def in_turn(first, second):
    """Gives the first's inputs, and what the second makes of its first output, if it runs on that at any size."""
    for seq in (3, 27):
        inputs = make_inputs(first, {"batch": 2, "seq": seq, "past": 2, "num_points": 27, "height": 8, "width": 8})
        try:
            return inputs, compute(second, {second.graph.input[0].name: next(iter(compute(first, inputs).values()))})
        except Exception:
            continue
    return None


@pytest.mark.optimised
def test_any_two_corpus_models_whose_types_fit_join(tmp_path):
    models, count = {path: onnx.load(path) for path in CORPUS}, 0
    for (a, first), (b, second) in itertools.product(models.items(), repeat=2):
        if type_of(first.graph.output[0]) != type_of(second.graph.input[0]) or not (ran := in_turn(first, second)):
            continue
        found = session(join(tmp_path, [a, b]), True).run(None, ran[0])
        expect_equal(dict(zip(ran[1], found)), ran[1], context=(a, b))
        count += 1
    assert count > 10
