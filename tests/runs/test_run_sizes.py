"""The sizes of made-up inputs, where they are tied together or are many."""

import itertools

import numpy as np
import onnx
import pytest
from score_shapes import evaluate
from support.runtime import compute
from support.tool import ran, requires, with_header

# The ways in which exported decoders apply a mask to the scores, which have one column for each key.
MASKINGS = {
    "added": "wide = Unsqueeze (m, one) y = Add (scores, wide)",
    "sliced": "cut = Slice (m, zero, length, one) wide = Unsqueeze (cut, one) y = Add (scores, wide)",
    "gathered": """end = Squeeze (length) at = Range (start, end, step) rows = Shape <end = 1> (m)
      offset = Sub (rows, one) places = Add (at, offset) clipped = Min (places, at) flat = Reshape (m, all)
      picked = GatherElements (flat, clipped) y = Add (scores, picked)""",
}


def decoder(total, masking, names=("input_ids", "attention_mask", "past_key")):
    ids, mask, past = names
    return f"""g (int64[batch, seq] {ids}, int64[batch, "{total}"] {mask}, float[batch, past, 2] {past}) => (y)
      <float[3, 2] table = {{1, 2, 3, 4, 5, 6}}, int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] all = {{-1}},
       int64 start = {{0}}, int64 step = {{1}}> {{
      new = Gather (table, {ids}) keys = Concat <axis = 1> ({past}, new) turned = Transpose <perm = [0, 2, 1]> (keys)
      scores = MatMul (new, turned) length = Shape <start = 2> (scores) m = Cast <to = 1> ({mask})
      {MASKINGS[masking]} }}"""


def lengths(found, names=("input_ids", "attention_mask", "past_key")):
    assert found["failure"] is None and found["wrong_shapes"] == []
    return [found["values"][name]["shape"][1] for name in names]


@pytest.mark.parametrize("masking", ["added", "sliced"])
def test_the_mask_s_length_is_required(masking):
    model = onnx.parser.parse_model(with_header(decoder("total", masking)))
    conditions = requires(model)
    for seq, total, past in itertools.product((1, 2), range(1, 6), (1, 2)):
        inputs = {"input_ids": np.ones((1, seq), np.int64), "attention_mask": np.ones((1, total), np.int64)}
        try:
            runs = bool(compute(model, inputs | {"past_key": np.ones((1, past, 2), np.float32)}))
        except Exception:
            runs = False
        sizes = {"batch": 1, "seq": seq, "total": total, "past": past}
        assert runs == all(evaluate(each, sizes) for each in conditions), (sizes, conditions)


@pytest.mark.parametrize("masking", MASKINGS)
@pytest.mark.parametrize(
    ("total", "arguments", "expected"),
    [
        ("total", [], [32, 64, 32]),
        ("total", ["--dim", "past=5000", "--dim", "seq=3"], [3, 5003, 5000]),
        ("past + seq", [], [32, 64, 32]),
        ("past + 1", [], [1, 33, 32]),
        ("past + 1", ["--dim", "seq=8"], [8, 40, 32]),
        ("past + 1", ["--input", "input_ids=[[1, 2]]", "--input", "attention_mask=[[1, 1, 1, 1, 1]]"], [2, 5, 3]),
        (
            "past + 1",
            ["--shape", "input_ids=1,2", "--shape", "attention_mask=1,5", "--shape", "past_key=1,3,2"],
            [2, 5, 3],
        ),
    ],
)
def test_the_mask_covers_the_cache_and_the_new_tokens(masking, total, arguments, expected):
    found = ran(decoder(total, masking), *arguments)
    assert lengths(found) == expected
    assert any("though it is declared as" in each for each in found["notes"]) == (
        total == "past + 1" and bool(arguments)
    )


@pytest.mark.parametrize("masking", ["added", "sliced"])
def test_the_shapes_alone_tell_a_mask_s_length(masking):
    assert lengths(ran(decoder("c", masking, "uvw")), "uvw") == [32, 64, 32]
    seq, total, past = lengths(ran(decoder("c", masking, "uvw"), "--dim", "c=9"), "uvw")
    assert total == 9 >= seq + past and min(seq, past) > 1


@pytest.mark.parametrize(
    "text",
    [
        "g (float[N, a, b, c, d, e, f, h] x) => (y) { y = Softmax (x) }",
        f"g (float[{', '.join('?' * 30)}] x) => (y) {{ y = Neg (x) }}",
        "g (float[N, a, a, a, a, a, a] x) => (y) { y = Neg (x) }",
        """g (float[1, a, b, c] u, float[1, d, e, f] v) => (y) <int64[3] last = {4, 5, 6}, int64[3] first = {1, 2, 3}> {
          p = Unsqueeze (u, last) q = Unsqueeze (v, first) y = Mul (p, q) }""",
    ],
)
def test_many_dynamic_axes_get_sizes_that_fit(text):
    found = ran(text)
    assert found["failure"] is None and np.prod(found["values"]["y"]["shape"]) <= 32**4


def test_many_unnamed_sizes_are_made_to_agree():
    inputs = ", ".join(f"float[2, ?] x{at}" for at in range(60))
    nodes = " ".join(f"c{at} = Concat <axis = 1> (x{at}, new) y{at} = Add (c{at}, whole)" for at in range(60))
    outputs = ", ".join(f"y{at}" for at in range(60))
    found = ran(f"g ({inputs}, float[2, ?] new, float[2, ?] whole) => ({outputs}) {{ {nodes} }}")
    assert found["failure"] is None and found["values"]["whole"]["shape"] == [2, 64]


def test_an_input_without_a_rank_gets_one_that_fits():
    found = ran("g (float[] x) => (y) <float[1, 3, 1, 1] w = {1, 2, 3}> { y = Conv (x, w) }")
    assert found["values"]["y"]["shape"] == [1, 1, 32, 32] and "declares no rank" in found["notes"][0]


def test_an_input_of_four_bits_is_made_up():
    found = ran("g (uint4[3, 5] x) => (y) <float s = {2}> { y = DequantizeLinear (x, s) }")
    assert 0 <= found["values"]["y"]["min"] < found["values"]["y"]["max"] <= 30
