"""`--anonymize` leaves no name, path or weight of the original, and a model that runs as it did."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.models import CORPUS, name_of
from support.networks import stumps
from support.rewriting import as_model
from support.runtime import compute, make_inputs
from support.tool import run

SIZES = {"batch": 1, "seq": 5, "past": 3, "num_points": 27, "height": 16, "width": 16}
SECRETS = """<ir_version: 10, opset_import: ["" : 21, "secret.domain" : 1, "secret.unused" : 1], domain: "secret",
  producer_name: "secret", producer_version: "secret", doc_string: "/secret", metadata_props: ["secret" : "secret"]>
secret_graph (float[secret_n, 2] secret_x, bool secret_c) => (float[secret_n, 2] secret_y, string[2] secret_words)
  <string[2] secret_labels = {"secret cat", "secret dog"}> {
  [secret_node] secret_a = secret.domain.SecretCall <secret_gain = 0.5> (secret_x)
  secret_y = If (secret_c) <
    then_branch = secret_then () => (float[secret_n, 2] secret_t) { secret_t = Neg (secret_a) },
    else_branch = secret_else () => (float[secret_n, 2] secret_e) {
      secret_k = Constant <value = float[2] secret_tensor = {0.1234567, 0.7654321}> ()
      secret_e = Mul (secret_a, secret_k) }>
  secret_more = Constant <value_string = "secret"> ()
  secret_words = StringConcat (secret_labels, secret_more)
}
<domain: "secret.domain", opset_import: ["" : 21], doc_string: "secret">
SecretCall <secret_gain> (secret_p) => (secret_q) { secret_q = LeakyRelu <alpha: float = @secret_gain> (secret_p) }"""


def strings_in(message):
    """Gives all of a model's text, but for the names that an operator's schema has."""
    for field, value in message.ListFields():
        for each in value if hasattr(value, "extend") else [value]:
            if field.message_type:
                yield from strings_in(each)
            elif isinstance(each, str) and field.full_name.split(".", 1)[1] not in (
                "NodeProto.op_type",
                "NodeProto.domain",
                "OperatorSetIdProto.domain",
                "AttributeProto.name",
            ):
                yield each


def weights_of(model):
    constants = [node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"]
    return [numpy_helper.to_array(each) for each in (*model.graph.initializer, *constants) if each.dims]


def runs_of(data, length=16):
    return {data[at : at + length] for at in range(len(data) - length + 1)}


def at_same_sizes(hidden, model, inputs):
    return {new.name: inputs[old.name] for new, old in zip(hidden.graph.input, model.graph.input)}


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_nothing_of_an_export_is_left_but_its_nodes(tmp_path, path):
    model, out = onnx.load(path), tmp_path / "out.onnx"
    assert b"The result runs" in run("rewrite", path, "-o", out, "--anonymize").stdout
    hidden, data = onnx.load(out), out.read_bytes()
    assert set(strings_in(model)) & set(strings_in(hidden)) <= {"", "g"}
    assert all(re.fullmatch(r"(in|out|v|w)\d+|g|(d\d+|min|max|[ 0-9*/%+(),-])*", each) for each in strings_in(hidden))
    present = runs_of(data)
    for old, new in zip(weights_of(model), weights_of(hidden), strict=True):
        if old.dtype.kind == "f" or old.itemsize == 1:
            # A run of one or two different bytes, such as of zeros, says nothing.
            assert old.size <= 8 or not {each for each in runs_of(old.tobytes()) & present if len(set(each)) > 3}
        if old.dtype.kind == "f" and old.size > 500 and np.ptp(old) > 0:
            assert old.min() <= new.min() <= new.max() <= old.max() and 0.5 < new.std() / old.std() < 2
    # The made-up lengths of this decoder's cache fit one token alone.
    inputs = make_inputs(model, SIZES | ({"seq": 1} if path.stem == "gqa_decoder" else {}))
    for old, new in zip(
        compute(model, inputs).values(), compute(hidden, at_same_sizes(hidden, model, inputs)).values()
    ):
        assert old.shape == new.shape and np.isfinite(new).all() and not np.allclose(old, new)


@pytest.mark.parametrize("command", [("rewrite",), ("extract", "--outputs", "secret_y,secret_words")])
@pytest.mark.parametrize("name", ["out.onnx", "out.onnxtxt"])
def test_no_name_is_left_in_any_part_of_a_model(tmp_path, command, name):
    model = as_model(SECRETS)
    model.graph.input[0].type.denotation = model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "secret"
    # The last bytes are a field that ONNX does not have.
    (path := tmp_path / "secret.onnx").write_bytes(model.SerializeToString() + b"\xa2\x06\x06secret")
    run(command[0], path, "-o", tmp_path / name, "--anonymize", *command[1:])
    data = (tmp_path / name).read_bytes()
    assert b"secret" not in data.lower() and b"1234567" not in data and np.float32(0.1234567).tobytes() not in data
    run("run", tmp_path / name)


def test_external_weights_are_not_referred_to_and_the_original_is_never_replaced(tmp_path):
    onnx.save(
        onnx.load(CORPUS[0]), path := tmp_path / "secret.onnx", save_as_external_data=True, location="secret.data"
    )
    run("rewrite", path, "-o", tmp_path / "out.onnxtxt", "--anonymize", "--no-verify")
    assert not re.search("secret|location|" + tmp_path.name, (tmp_path / "out.onnxtxt").read_text())
    assert "would be lost" in run("rewrite", path, "-o", path, "--anonymize", code=2).stderr


def test_the_thresholds_of_trees_are_weights_too(tmp_path):
    model = stumps(40)
    (values,) = (each for each in model.graph.node[0].attribute if each.name == "nodes_values")
    values.floats[:] = np.random.default_rng(0).random(len(values.floats))
    onnx.save(model, tmp_path / "in.onnx")
    run("rewrite", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--anonymize")
    (hidden,) = (
        each for each in onnx.load(tmp_path / "out.onnx").graph.node[0].attribute if each.name == "nodes_values"
    )
    assert len(hidden.floats) == 120 and not set(hidden.floats) & set(values.floats)


def test_large_numbers_arguments_and_lone_floats_are_hidden_and_masks_and_modes_stay(tmp_path):
    source = """<ir_version: 10, opset_import: ["" : 21, "local" : 1, "ai.onnx.ml" : 3]> g (float[3] x) => (y, s, t)
      <float[3] prices = {85432.5, 412345.5, -98765.25}, float[3] mask = {0, -1e9, -inf}> {
      gain = Constant <value_float = 0.73123455> ()
      all = Sum (x, prices, mask, gain)
      scaled = ai.onnx.ml.Scaler <offset = [5.843, 3.057, 3.758], scale = [1.0, 1.0, 1.0]> (all)
      y, s, t = local.F <word = "secret", how = "tanh"> (scaled) }
    <domain: "local", opset_import: ["" : 21]> F <word, how, other: string = "secret"> (a) => (b, c, d) {
      b = Gelu <approximate: string = @how> (a)
      c = Constant <value_string: string = @word> ()
      d = Constant <value_string: string = @other> () }"""
    run("rewrite", "-", "-o", tmp_path / "out.onnxtxt", "--anonymize", stdin=source)
    text = (tmp_path / "out.onnxtxt").read_text()
    assert not re.findall(r"85432|412345|98765|7312345|5\.843\b|secret", text)
    assert '"tanh"' in text and "-1e+09, -inf" in text.replace("-1000000000.0", "-1e+09")
