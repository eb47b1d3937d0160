"""Simplifying folds products and sums with constants into the layers beside them."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.agreement import agreeing, with_opset
from support.rewriting import attempt, operators

# Each has the shapes of its input, weight and bias, the channels of its result, and its attributes.
LAYERS = {
    "Conv": ("Conv", (2, 4, 5, 5), (6, 4, 3, 3), (6,), (6, 1, 1), {}),
    "padded Conv": ("Conv", (2, 4, 5, 5), (6, 4, 3, 3), None, (6, 1, 1), {"pads": [1, 1, 1, 1]}),
    "same Conv": ("Conv", (2, 4, 5, 5), (6, 4, 3, 3), (6,), (6, 1, 1), {"auto_pad": "SAME_UPPER"}),
    "grouped Conv": ("Conv", (2, 4, 5), (6, 2, 2), (6,), (6, 1), {"group": 2}),
    "ConvTranspose": ("ConvTranspose", (2, 4, 3, 3), (4, 3, 2, 2), (6,), (6, 1, 1), {"group": 2, "strides": [2, 2]}),
    "Gemm": ("Gemm", (4, 4), (4, 6), (6,), (6,), {"alpha": 0.5, "beta": 2.0}),
    "turned Gemm": ("Gemm", (4, 4), (6, 4), (1, 6), (6,), {"transA": 1, "transB": 1}),
    "Gemm with a bias by rows": ("Gemm", (4, 4), (4, 6), (4, 1), (6,), {}),
    "MatMul": ("MatMul", (4, 4, 4), (4, 6), None, (6,), {}),
}


class Chain:
    def __init__(self, shape):
        self.graph, self.last = onnx.GraphProto(name="chain"), "x"
        self.graph.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape))
        self.generator = np.random.default_rng(0)

    def add(self, op, *shapes, is_first=True, **attributes):
        names = [f"w{len(self.graph.initializer) + at}" for at in range(len(shapes))]
        for name, shape in zip(names, shapes):
            self.graph.initializer.append(
                numpy_helper.from_array(np.float32(self.generator.uniform(0.5, 2, shape)), name)
            )
        inputs = [self.last, *names] if is_first else [*names, self.last]
        self.last = f"v{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [self.last], **attributes))
        return self

    def model(self):
        self.graph.output.add(name=self.last)
        return helper.make_model(self.graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def add_layer(chain, kind):
    op, _, weight, bias, _, attributes = LAYERS[kind]
    return chain.add(op, weight, *([bias] if bias else []), **attributes)


@pytest.mark.parametrize("kind", sorted(LAYERS.keys() - {"Gemm with a bias by rows"}))
def test_steps_after_a_layer_go_into_its_weights(tmp_path, kind):
    op, shape, _, _, channels, _ = LAYERS[kind]
    chain = add_layer(Chain(shape), kind).add("Mul", channels).add("Sub", (), is_first=False).add("Div", channels)
    if op != "MatMul":
        chain.add("BatchNormalization", *[(6,)] * 4)
    assert operators(agreeing(chain.model(), tmp_path, "--simplify")) == [op] + ["Add"] * (op == "MatMul")


@pytest.mark.parametrize(("kind", "left"), [("Conv", []), ("padded Conv", ["Add"]), ("ConvTranspose", ["Add"])])
def test_a_shift_stays_ahead_of_a_layer_that_pads(tmp_path, kind, left):
    model = add_layer(Chain(LAYERS[kind][1]).add("Mul", (4, 1, 1)).add("Add", (1,)), kind).model()
    assert operators(agreeing(model, tmp_path, "--simplify")) == [*left, LAYERS[kind][0]]


@pytest.mark.parametrize("kind", LAYERS)
def test_random_steps_around_a_layer_keep_what_it_computes(tmp_path, kind):
    chance = random.Random(0)
    _, shape, _, _, channels, _ = LAYERS[kind]
    joined = onnx.GraphProto(name="chains")
    for number in range(30):
        chain = Chain(shape)
        for side, own in enumerate([(4, *channels[1:]), channels]):
            for _ in range(chance.randrange(4)):
                operand = chance.choice([(), (1,), own, own, (1, *own), (*own, 1), (1,) * 5])
                chain.add(chance.choice(["Add", "Sub", "Mul", "Div"]), operand, is_first=chance.random() < 0.8)
            if side == 0:
                add_layer(chain, kind)
        model = chain.model()
        try:
            onnx.shape_inference.infer_shapes(model, strict_mode=True)
        except onnx.shape_inference.InferenceError:
            continue
        joined.MergeFrom(onnx.compose.add_prefix_graph(model.graph, f"{number}/"))
    model.graph.CopyFrom(joined)
    assert len(operators(agreeing(model, tmp_path, "--simplify", tolerance=1e-3))) < len(joined.node)


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Add (x, huge) y = Sub (a, huge)",
        "a = Mul (x, third) b = Mul (a, three) y = Floor (b)",
        "a = Mul (x, third) b = Mul (a, three) y = Add (a, b)",
    ],
    ids=["rounding", "floor", "shared"],
)
def test_steps_that_matter_one_by_one_stay(tmp_path, nodes):
    numbers = "float huge = {12582912}, float third = {0.33333334}, float three = {3}"
    text = f"g (float[n] x) => (y) <{numbers}> {{ {nodes} }}"
    assert len(operators(agreeing(text, tmp_path, "--simplify"))) == nodes.count("=")


def test_an_input_is_centred_before_it_is_summed(tmp_path):
    text = """g (float[n, 2] x) => (y) <float mean = {499}, float gain = {1e4}, float[2, 2] w = {0.3, 0.7, -0.9, 0.1}> {
      a = Sub (x, mean) b = Mul (a, gain) y = Gemm (b, w) }"""
    agreeing(text, tmp_path, "--simplify", runs=[{"x": [[499.0001, 498.9998]]}])


def test_a_large_weight_that_is_shared_is_not_copied(tmp_path):
    chain = Chain((1, 128)).add("MatMul", (128, 128)).add("Mul", ())
    chain.graph.node.append(helper.make_node("MatMul", ["x", "w0"], ["other"]))
    chain.graph.output.add(name="other")
    assert len(agreeing(chain.model(), tmp_path, "--simplify").graph.initializer) == 2


def test_constant_sequences_are_folded_and_constant_nodes_become_initializers(tmp_path):
    text = """g (float[n, 2] x) => (y) <float[2, 1] a = {1, 2}, float[2, 1] b = {3, 4}> {
      s = SequenceConstruct (a, b) w = ConcatFromSequence <axis = 1> (s) m = MatMul (x, w)
      k = Constant <value = float[2] {1, 2}> () y = Max (m, k) }"""
    assert [each.op_type for each in agreeing(text, tmp_path, "--simplify").graph.node] == ["MatMul", "Max"]


def test_weights_that_are_inputs_are_folded_only_once_they_are_frozen(tmp_path):
    text = with_opset(
        11,
        """g (float[n, 2] x, float[2, 2] w = {1, 2, 3, 4}, float[2] k = {2, 3}) => (y) {
          m = MatMul (x, w) y = Mul (m, k) }""",
        6,
    )
    result, report = attempt(text, tmp_path, "--simplify")
    assert operators(result) == ["MatMul", "Mul"] and "--freeze-defaults" in report["notes"][0]
    result, report = attempt(text, tmp_path, "--simplify", "--freeze-defaults", verifies=True)
    assert operators(result) == ["MatMul"] and [each.name for each in result.graph.input] == ["x"]
    assert report["verified"] and not report["notes"]
