"""In ONNX text, an integer in a narrow float tensor is its bits, and any other number is rounded to the type."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.tool import HEADER, faults, run

DTYPES = [
    "float16",
    "bfloat16",
    "float8e4m3fn",
    "float8e4m3fnuz",
    "float8e5m2",
    "float8e5m2fnuz",
    "float4e2m1",
    "float8e8m0",
]


def model_of(dtype, elements, count=None):
    return HEADER + f"g () => (w) <{dtype}[{count or len(elements)}] w = {{{', '.join(map(str, elements))}}}> {{}}"


def stored(dtype, elements):
    binary = run("convert", "-", "--to", "onnx", stdin=model_of(dtype, elements)).stdout
    return numpy_helper.to_array(onnx.load_from_string(binary).graph.initializer[0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_numbers_round_as_numpy_s_types_do(dtype):
    kind = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, dtype.upper()))
    with np.errstate(invalid="ignore"):
        exact = np.arange(2 ** ml_dtypes.finfo(kind).bits).astype(f"u{kind.itemsize}").view(kind).astype(np.float64)
    exact = np.unique(exact[np.isfinite(exact)])
    if dtype == "float8e8m0":
        # Its ties have no even mantissa to go to, and libraries differ on them.
        numbers = np.concatenate([exact, exact[1:-1] * 1.25, exact[1:-1] * 1.75])
    else:
        numbers = np.concatenate([exact[:-1] + np.diff(exact) * part for part in (0, 0.25, 0.5, 0.75)] + [exact[-1:]])
    numbers = numbers[:: len(numbers) // 2000 * 2 + 1]
    found = stored(dtype, [repr(float(each)) for each in numbers])
    np.testing.assert_array_equal(found.astype(np.float64), numbers.astype(kind).astype(np.float64))


@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_a_number_just_beside_a_tie_is_rounded_once(dtype, step):
    """As float32, each would be the tie itself."""
    numbers = [1 + step / 2 + 2**-40, 1 + 3 * step / 2 - 2**-40]
    assert stored(dtype, numbers).astype(np.float64).tolist() == [1 + step] * 2


def test_an_integer_is_still_bits():
    upstream = onnx.parser.parse_model(model_of("float16", [2, 15360])).graph.initializer[0]
    assert stored("float16", [2, 15360]).tobytes() == numpy_helper.to_array(upstream).tobytes() == b"\2\0\0\x3c"
    assert stored("float16", [15360, 0.5, 0, "-inf"]).tolist() == [1, 0.5, 0, -np.inf]
    assert stored("float16", ["nan"]).tobytes() == np.float16("nan").tobytes()


@pytest.mark.parametrize(
    ("dtype", "elements", "message"),
    [
        ("float16", [0.5, 1], "write 1.0"),
        ("float16", [0.5, -2000], "write -2000.0"),
        ("float8e5m2", [0.5, 64], "write 64.0"),
        ("float16", [65520.0], "outside the range of FLOAT16"),
        ("float8e4m3fn", ["inf"], "outside the range"),
        ("float4e2m1", ["nan"], "outside the range"),
        ("float8e8m0", [-1.0], "outside the range"),
    ],
)
def test_a_number_that_would_be_stored_as_another_is_refused(dtype, elements, message):
    [fault] = faults(model_of(dtype, elements))
    assert fault["code"] == "syntax" and message in fault["message"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (model_of("float16", [2]), [" = 1.1920929e-07"]),
        (model_of("bfloat16", [16256, 49152]), [" = 1.0, -2.0"]),
        (model_of("float16", [0.001]), [" = 0.0010004044"]),
        (model_of("float16", [0.5]), []),
        (model_of("float", [2]), []),
        (model_of("float4e2m1", [0x72], count=2), [" = 1.0, 6.0"]),
        (model_of("int4", [0xF1], count=2), [" = 1, -1"]),
        (model_of("float8e5m2", [60] * 9), [" = " + "1.0, " * 8 + "…"]),
        (HEADER + "g (float16 a = {15360}) => (float16 a) {}", [" = 1.0"]),
        (HEADER + "g () => (float16 c) { c = Constant <value = float16 {16384}> () }", [" = 2.0"]),
        ('<domain: "l"> F <t: tensor = float16 {16384}> (a) => (a) {}', [" = 2.0"]),
    ],
)
def test_an_inlay_hint_has_the_numbers(client, text, labels):
    document = client.open(text)
    hints = document.request("inlayHint", range=document.range(0, len(text)))
    assert [each["label"] for each in hints] == labels
    assert all(
        document.slice({"start": {"line": 0, "character": 0}, "end": each["position"]})[-1] == "}" for each in hints
    )
