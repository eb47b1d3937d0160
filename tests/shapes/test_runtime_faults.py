"""Faults in nodes of ONNX Runtime's own operators."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support.oracles import runtime_rejects
from support.tool import faults

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1, "com.microsoft.nchwc" : 1, "acme" : 1]>\n'


def faults_of(operator):
    return faults(f"{HEADER} g (float[2,4] x) => (float[2,4] y) {{ y = {operator} (x) }}")


@pytest.mark.parametrize(
    ("operator", "meant"),
    [
        ("com.microsoft.MatMulNbits", "MatMulNBits"),
        ("com.microsoft.GroupQueryAtention", "GroupQueryAttention"),
        ("com.microsoft.nchwc.ReorderInptu", "ReorderInput"),
    ],
)
def test_a_misspelt_operator_gets_a_warning_with_a_suggestion(operator, meant):
    [found] = faults_of(operator)
    assert (found["code"], found["severity"]) == ("unknown-operator", "warning")
    assert found["message"].endswith(f"did you mean '{meant}'?")


@pytest.mark.parametrize("operator", ["com.microsoft.AllReduce", "com.microsoft.ReorderInptu", "acme.MatMulNbits"])
def test_an_operator_that_is_near_no_other_of_its_domain_may_be_a_newer_runtimes(operator):
    assert faults_of(operator) == []


def matmul_n_bits(**changes):
    """Gives a model and its input. A change is an attribute's value, or an input's shape with an optional dtype."""
    attributes = {"K": 96, "N": 6, "block_size": 32, "bits": 4}
    attributes |= {name: changes.pop(name) for name in set(attributes) & set(changes)}
    dtypes = {"a": "float32", "b": "uint8", "scales": "float32", "zeros": "uint8", "groups": "int32", "bias": "float32"}
    arrays = {}
    for name, given in ({"a": [2, attributes["K"]], "b": [6, 3, 16], "scales": [18]} | changes).items():
        arrays[name] = np.zeros(*(given if isinstance(given, tuple) else (given, dtypes[name])))
    names = [name if name in arrays else "" for name in dtypes]
    a = arrays.pop("a")
    graph = helper.make_graph(
        [helper.make_node("MatMulNBits", names, ["y"], domain="com.microsoft", **attributes)],
        "g",
        [helper.make_tensor_value_info("a", helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), {"a": a}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, None),
        ({"K": 70}, None),
        ({"b": [288]}, None),
        ({"b": [6, 4, 16]}, None),
        ({"scales": [6, 3], "zeros": [6, 2], "bias": [6]}, None),
        ({"zeros": ([18], "float32")}, None),
        ({"K": 70, "groups": [70]}, None),
        ({"K": 70, "groups": [96]}, None),
        ({"K": 64, "a": [2, 96]}, "'K' is 64, and must be the last size of 'a' [2, 96]"),
        ({"K": 64}, "needs [6, 2] or [12] there, for K = 64, N = 6, block_size = 32 and bits = 4"),
        ({"N": 5}, "needs [5, 3] or [15] there"),
        ({"block_size": 16}, "needs [6, 6] or [36] there"),
        ({"block_size": 48}, "must be a power of 2"),
        ({"block_size": 8}, "at least 16"),
        ({"bits": 3}, "must be 2, 4 or 8"),
        ({"scales": [3, 6]}, "'scales' [3, 6] does not fit"),
        ({"scales": [6, 3, 1]}, "'scales' [6, 3, 1] does not fit"),
        ({"zeros": [18]}, "needs [6, 2] or [12] there"),
        ({"zeros": ([12], "float32")}, "needs [6, 3] or [18] there"),
        ({"groups": [64]}, "'groups' [64] does not fit"),
        ({"bias": [5]}, "'bias' [5] does not fit"),
    ],
    ids=str,
)
def test_matmul_n_bits_is_at_fault_where_the_runtime_refuses_it(changes, message):
    model, inputs = matmul_n_bits(**changes)
    assert runtime_rejects(model, inputs) is (message is not None)
    found = faults(model)
    assert [each["severity"] for each in found] == (["error"] if message else [])
    assert all(message in each["message"] for each in found)


def test_matmul_n_bits_needs_a_weight_that_has_all_of_its_bytes():
    # The runtime is not asked, since it would read past the end of the weight.
    [found] = faults(matmul_n_bits(bits=8)[0])
    assert "'b' [6, 3, 16] is too small; MatMulNBits needs [6, 3, 32] there" in found["message"]
