"""Comparing a run with another model's, or with expected values."""

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper
from support.models import CORPUS, name_of
from support.tool import ROOT, ran, run, with_header

CHAIN = "g (float[4] x) => (float[4] y) { a = Neg (x) b = Exp (a) c = Sin (b) y = Mul (c, c) }"


def stored_floats(graph):
    """Lists the float weights of a graph with the names of their values, be they initializers or Constant nodes."""
    tensors = [(each.name, each) for each in graph.initializer]
    tensors += [(node.output[0], node.attribute[0].t) for node in graph.node if node.op_type == "Constant"]
    return [
        (name, each)
        for name, each in tensors
        if each.data_type in (each.FLOAT, each.FLOAT16) and np.prod(each.dims) > 4
    ]


def reads(node):
    return {*node.input, *(name for each in node.attribute for inner in each.g.node for name in reads(inner))}


def consumers(graph, name):
    """Gives the positions of the nodes that read a weight, directly or once it has been passed through constants."""
    weights, constants, found = {name}, {each.name for each in graph.initializer} | {""}, set()
    for position, node in enumerate(graph.node):
        if not weights.isdisjoint(reads(node)):
            found.add(position)
            if reads(node) <= constants:
                weights.update(node.output)
        if reads(node) <= constants:
            constants.update(node.output)
    return found


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_a_spoiled_weight_is_found_at_its_consumer(path, tmp_path):
    random = np.random.default_rng(0)
    changed = 0
    for _ in range(6):
        model = onnx.load(path)
        weights = stored_floats(model.graph)
        name, tensor = weights[random.integers(len(weights))]
        array = numpy_helper.to_array(tensor)
        spoiled = array + (random.normal(size=array.shape) * (array.std() + 0.1)).astype(array.dtype)
        tensor.CopyFrom(numpy_helper.from_array(spoiled, tensor.name))
        onnx.save(model, tmp_path / "spoiled.onnx")
        found = ran(tmp_path / "spoiled.onnx", "--against", path)
        if any(found["values"][each.name]["differs"] for each in model.graph.output):
            changed += 1
            first = found["first_difference"]
            position = int(first["scope"].split(".")[0]) if first["scope"] else first["node"]
            assert position in consumers(model.graph, name), (name, first)
    assert changed > 0


def other(folder, text):
    (path := folder / "other.onnxtxt").write_text(with_header(text))
    return path


def test_equal_models_agree(tmp_path):
    assert (
        "The outputs agree"
        in run("run", "-", "--against", other(tmp_path, CHAIN), stdin=with_header(CHAIN)).stdout.decode()
    )


def test_values_are_paired_by_structure_where_their_names_differ(tmp_path):
    renamed = "g (float[4] i) => (float[4] o) { b = Neg (i) a = Exp (b) r = Cos (a) o = Mul (r, r) }"
    found = ran(CHAIN, "--against", other(tmp_path, renamed))
    assert [found["values"][name]["largest_difference"] for name in "ab"] == [0, 0]
    assert found["first_difference"]["name"] in ("c", "y") and found["values"]["y"]["differs"]
    run("run", "-", "--against", tmp_path / "other.onnxtxt", stdin=with_header(CHAIN), code=1)
    run("run", "-", "--against", tmp_path / "other.onnxtxt", "--atol", "2", stdin=with_header(CHAIN))


def test_the_node_that_adds_the_most_error_comes_first(tmp_path):
    text = "g (float[4] x) => (y) <float j = {J}, float k = {K}> { a = Mul (x, j) b = Neg (a) y = Mul (b, k) }"
    found = ran(
        text.replace("J", "1.01").replace("K", "2"),
        "--against",
        other(tmp_path, text.replace("J", "1").replace("K", "1")),
    )
    assert found["first_difference"]["name"] == "a" and "Its weight 'j' differs" in found["first_difference"]["message"]
    assert [(each["name"], round(each["relative_error"], 2)) for each in found["added_errors"]] == [
        ("y", 1.01),
        ("a", 0.01),
    ]


def test_quantised_values_are_compared_as_what_they_stand_for(tmp_path):
    quantised = """g (float[4] x) => (float[4] y) <float s = {0.01}, uint8 z = {128}> {
      n = Neg (x) a_quantized = QuantizeLinear (n, s, z) d = DequantizeLinear (a_quantized, s, z) y = Exp (d) }"""
    found = ran(quantised, "--against", other(tmp_path, "g (float[4] x) => (float[4] y) { a = Neg (x) y = Exp (a) }"))
    assert 0 < found["values"]["a_quantized"]["largest_difference"] <= 0.005
    corpus = ROOT / "tests/corpus"
    found = ran(corpus / "bert_int8.onnx", "--against", corpus / "bert_script.onnx")
    assert 0 < max(each["relative_error"] or 0 for each in found["values"].values()) < 0.2


def test_expected_values_come_from_a_npz(tmp_path):
    x = np.float32([0, 1, 2, 3])
    np.savez(path := tmp_path / "all.npz", x=x, b=np.exp(-x), c=np.cos(x), y=np.sin(np.exp(-x)) ** 2, loss=x)
    found = ran(CHAIN, "--input", "x=[0,1,2,3]", "--against", path)
    assert found["first_difference"]["name"] == "c" and "'loss'" in found["notes"][0]
    assert [found["values"][name]["differs"] for name in "abcy"] == [None, False, True, False]
    np.savez(path, np.zeros(5, np.float32))
    assert "where FLOAT [5] is expected" in ran(CHAIN, "--against", path)["first_difference"]["message"]
    np.savez(path, logits=x)
    assert "such as the output 'y'" in run("run", "-", "--against", path, stdin=with_header(CHAIN), code=2).stderr


def test_inputs_go_by_name_first_and_integers_must_be_equal(tmp_path):
    swapped = other(tmp_path, "g (int64 q, int64 a) => (y) { y = Sub (a, q) }")
    given = ["--input", "a=30000", "--input", "b=1", "--against", swapped]
    assert ran("g (int64 a, int64 b) => (y) { y = Sub (a, b) }", *given)["first_difference"] is None
    assert ran("g (int64 a, int64 b) => (y) { y = Add (a, b) }", *given)["values"]["y"]["differs"]


def test_integers_are_compared_exactly(tmp_path):
    text, given = "g (int64 a) => (y) { y = Identity (a) }", ["--input", f"a={2**53 + 1}", "--against"]
    rounded = other(tmp_path, "g (int64 a) => (y) { d = Cast <to = 11> (a) y = Cast <to = 7> (d) }")
    assert ran(text, *given, rounded)["values"]["y"]["largest_difference"] == 1
    for expected, differs in ((np.uint64(2**53 + 1), False), (np.int64(2**53), True)):
        np.savez(path := tmp_path / "expected.npz", y=expected)
        assert ran(text, *given, path)["values"]["y"]["differs"] == differs


def test_strings_are_compared(tmp_path):
    text = "g (string[2] a) => (y) { y = StringConcat (a, a) }"
    np.savez(path := tmp_path / "all.npz", a=["", "é 語😀"], y=["", "é 語😀" * 2])
    assert ran(text, "--inputs", path, "--against", path)["values"]["y"]["differs"] is False
    plain = other(tmp_path, "g (string[2] a) => (y) { y = Identity (a) }")
    message = ran(text, "--input", "a=['', 'é']", "--against", plain)["first_difference"]["message"]
    assert "its element 1 is 'éé', where 'é' is expected" in message


def test_outputs_that_cannot_be_compared_do_not_agree(tmp_path):
    text = with_header("g (float[2] x) => (y) { y = SequenceConstruct (x) }")
    assert (
        b"no value could be compared"
        in run("run", "-", "--against", other(tmp_path, text), stdin=text, code=1).stdout.lower()
    )


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_relu_that_the_quantiser_folded_adds_no_error(tmp_path, form):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        left = iter([{"pixel_values": np.random.default_rng(0).random((4, 3, 32, 32), np.float32)}])

        def get_next(self):
            return next(self.left, None)

    plain, quantised = tmp_path / "plain.onnx", tmp_path / "quantised.onnx"
    run("rewrite", ROOT / "tests/corpus/resnet_script.onnx", "-o", plain, "--simplify")
    dtype = quantization.QuantType.QUInt8
    quantization.quantize_static(plain, quantised, Samples(), quantization.QuantFormat[form], activation_type=dtype)
    for model, against in ((quantised, plain), (plain, quantised)):
        assert 0 < ran(model, "--against", against)["added_errors"][0]["relative_error"] < 0.1
