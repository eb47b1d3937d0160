"""ONNX Runtime's own operators, against what the runtime computes or infers."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import runtime_schemas
from onnxruntime.capi import _pybind_state as runtime_core
from score_shapes import judge
from support.runtime import SIZES, compute, expect_exact, make_inputs, session, type_of
from support.runtime_nodes import DOCUMENTED, INFERRED, RUN, SIZED_BY_DATA, WITHOUT_RULE
from support.runtime_nodes.attention import IN_PLACE
from support.runtime_nodes.default_domain import RETIRED
from support.runtime_nodes.forms import CONSTANTS, cases
from support.runtime_nodes.generation import COUNTS, TOKENIZERS
from support.runtime_nodes.layouts import NCHWC, NHWC
from support.runtime_nodes.tensors import COMPILED
from support.tool import faults, inspect, run

ALL = (
    RUN + IN_PLACE + SIZED_BY_DATA + INFERRED + WITHOUT_RULE + COMPILED + TOKENIZERS + [case for case, _ in DOCUMENTED]
)


def header(opset):
    return f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "{NCHWC}" : 1, "{NHWC}" : 21]>\n'


def make_model(case):
    """The outputs of the model are those of its last node."""
    model = onnx.parser.parse_model(f"{header(case.opset)} g ({case.inputs}) => () <{CONSTANTS}> {{ {case.body} }}")
    for name in filter(None, model.graph.node[-1].output):
        output = model.graph.output.add(name=name)
        if case.operator.endswith("MultiHeadAttention") and name == "qk":
            # No input decides the dtype of this output, so the runtime needs it declared.
            output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def each_of(group):
    """Runs a test on each case, named by its operator and its place among that operator's cases."""
    names = [case.operator for case in group]
    return pytest.mark.parametrize(
        "case", group, ids=[f"{name}-{names[:at].count(name)}" for at, name in enumerate(names)]
    )


def inferred_by_runtime(case, sizes):
    """Gives the dtype and shape of each output. The model is loaded and not initialised, so it needs no kernel."""
    model = make_model(case)
    for value in model.graph.input:
        for dim in getattr(value.type, value.type.WhichOneof("value")).shape.dim:
            dim.dim_value = eval(dim.dim_param, {}, dict(sizes)) if dim.dim_param else dim.dim_value
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    loaded = runtime_core.InferenceSession(options, model.SerializeToString(), False, False)
    return {each.name: [each.type.removeprefix("tensor(")[:-1].upper(), each.shape] for each in loaded.outputs_meta}


def expect_as_inferred(case, allowed):
    model = make_model(case)
    assert faults(model) == []
    values = inspect(model)
    for sizes in SIZES:
        for name, truth in inferred_by_runtime(case, sizes).items():
            assert judge(values[name], truth, [sizes]) in allowed, (name, values[name]["type"], truth, sizes)


@each_of(RUN)
def test_the_outputs_are_those_of_a_run(case):
    expect_exact(make_model(case))


@each_of(IN_PLACE)
def test_with_caches_that_are_written_in_place_the_outputs_are_those_of_a_run(case):
    model = make_model(case)
    assert faults(model) == []
    values, running = inspect(model), session(model)
    for sizes in SIZES:
        arrays = make_inputs(model, sizes)
        inputs = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
        binding = running.io_binding()
        for name, value in inputs.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_output("y")
        for name in ("pk", "pv"):
            binding.bind_ortvalue_output(name, inputs[f"old_{name}"])
        running.run_with_iobinding(binding)
        for name, array in zip(("y", "pk", "pv"), binding.copy_outputs_to_cpu(), strict=True):
            assert judge(values[name], type_of(array), [sizes]) == "exact"


@each_of(SIZED_BY_DATA)
def test_a_size_that_the_data_decides_is_a_new_symbol(case):
    model = make_model(case)
    assert faults(model) == []
    values = inspect(model)
    for sizes in SIZES:
        outputs = compute(model, make_inputs(model, sizes))
        [(symbol, size)] = [pair for pair in zip(values["y"]["shape"], outputs["y"].shape) if isinstance(pair[0], str)]
        assert symbol not in sizes
        for name, array in outputs.items():
            assert judge(values[name], type_of(array), [sizes | {symbol: size}]) == "exact"


DILATED = 'y = @ <kernel_shape = [2, 2], dilations = [2, 1], strides = [2, 2], auto_pad = "SAME_UPPER"> (x)'


@each_of(
    cases("MaxPool", ('float[b,32,"s + 4",p] x', DILATED), domain=NCHWC)
    + cases("NhwcMaxPool", ('uint8[b,"s + 4",p,2] x', DILATED))
)
def test_a_dilated_pool_that_the_runtime_pads_in_its_own_way_is_not_guessed_at(case):
    model = make_model(case)
    value = inspect(model)["y"]
    assert value["shape"].count(None) == 1
    for sizes in SIZES:
        assert judge(value, type_of(compute(model, make_inputs(model, sizes))["y"]), [sizes]) == "unknown"


@each_of(INFERRED)
def test_with_no_cpu_kernel_the_outputs_are_those_that_the_runtime_infers(case):
    expect_as_inferred(case, ["exact"])


@pytest.mark.parametrize(("case", "outputs"), DOCUMENTED, ids=[case.operator for case, _ in DOCUMENTED])
def test_with_no_cpu_kernel_and_no_inference_the_outputs_are_as_documented(case, outputs):
    model = make_model(case)
    assert faults(model) == []
    values = inspect(model)
    assert {name: values[name]["type"] for name in outputs} == outputs


@each_of(RETIRED)
def test_an_operator_that_the_runtime_has_retired_is_accepted(case):
    assert faults(make_model(case)) == []


@each_of(WITHOUT_RULE)
def test_an_operator_with_no_rule_is_accepted_and_not_guessed_at(case):
    expect_as_inferred(case, ["exact", "unknown"])


@each_of(COMPILED)
def test_a_compiled_part_gives_what_the_model_declares(case):
    model = make_model(case)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.UINT8, ["b", 3]))
    assert faults(model) == []
    assert inspect(model)["y"]["type"] == "UINT8 [b, 3]"


@pytest.mark.parametrize(
    ("operator", "inputs", "macs"),
    [
        (f"{NCHWC}.Conv", "float[1,16,5,5] x, float[32,16,3,3] w", 32 * 3 * 3 * 16 * 9),
        (f"{NHWC}.ConvTranspose", "float[1,5,5,4] x, float[4,6,3,3] w", 5 * 5 * 4 * 6 * 9),
        ("com.microsoft.CausalConvWithState", "float[2,6,5] x, float[6,1,4] w", 2 * 6 * 5 * 4),
        ("com.microsoft.GemmFastGelu", "float[2,3,4] x, float[4,5] w", 2 * 3 * 4 * 5),
        ("com.microsoft.CDist", "float[3,4] x, float[5,4] w", 3 * 4 * 5),
        ("com.microsoft.EPContext", "float[3,4] x, float[5,4] w", None),
    ],
)
def test_the_macs_are_counted_or_said_to_be_unknown(operator, inputs, macs):
    outputs = "y, state" if "State" in operator else "y"
    text = f"{header(21)} g ({inputs}) => (y) {{ {outputs} = {operator} (x, w) }}"
    assert json.loads(run("summary", "-", "--json", stdin=text).stdout)["macs"] == macs


def with_text(model, sizes):
    return {name: np.full(array.shape, "one two three", object) for name, array in make_inputs(model, sizes).items()}


@each_of(TOKENIZERS)
def test_a_tokenizer_adds_an_axis_whose_size_is_a_new_symbol(case):
    model = make_model(case)
    assert faults(model) == []
    value = inspect(model)["y"]
    assert value["shape"] is not None
    for sizes in SIZES:
        tokens = compute(model, with_text(model, sizes))["y"]
        assert judge(value, type_of(tokens), [sizes]) == "unknown"
        assert judge(value, type_of(tokens), [sizes | {value["shape"][-1]: tokens.shape[-1]}]) == "exact"


def test_the_counts_of_tokens_have_an_exact_shape():
    case = TOKENIZERS[0]
    model = make_model(case._replace(body=f"{case.body}  counts = {COUNTS} (y)"))
    assert faults(model) == []
    value = inspect(model)["counts"]
    for sizes in SIZES:
        assert judge(value, type_of(compute(model, with_text(model, sizes))["counts"]), [sizes]) == "exact"


@pytest.mark.optimised
def test_the_table_of_signatures_is_what_the_runtime_has():
    assert runtime_schemas.TABLE.read_text() == runtime_schemas.table(), "run tools/runtime_schemas.py"


def test_every_operator_of_the_runtime_has_a_case():
    assert set(runtime_schemas.own_schemas()) == {(case.domain, case.operator) for case in ALL}


def test_every_operator_of_the_runtimes_domains_is_offered(client):
    document = client.open(header(21) + "g (float[2] x) => (y) { y = Relu (x) }")
    labels = {each["label"] for each in document.request("completion", "= |Relu")["items"]}
    offered = {label for label in labels if label.startswith("com.")}
    assert offered == {f"{domain}.{name}" for domain, name in runtime_schemas.own_schemas() if domain}


def test_the_cases_use_every_output_that_has_a_rule():
    schemas = runtime_schemas.own_schemas()
    unused = {}
    for case in ALL:
        key = case.domain, case.operator
        declared = [each.name for each in schemas[key][0].outputs]
        used = {parameter for parameter, name in zip(declared, make_model(case).graph.node[-1].output) if name}
        unused[key] = unused.get(key, set(declared)) - used
    assert {f"{domain}.{operator}": names for (domain, operator), names in unused.items() if names} == {
        "com.microsoft.Sampling": {"filtered_logits"},
        "com.microsoft.WhisperBeamSearch": {"cross_qk"},
        f"{NHWC}.BatchNormalization": {"running_mean", "running_var"},
        f"{NHWC}.MaxPool": {"Indices"},
    }
