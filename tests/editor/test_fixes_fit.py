"""A quick fix makes a model that works: its fault goes, and no new one comes. Run with -s for the counts."""

import copy
import functools
import os
import random
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.models import BACKEND, CORPUS, name_of, recorded
from support.mutations import MUTATIONS
from support.oracles import runtime_rejects
from support.runtime import compute, make_inputs
from support.tool import ROOT, run


def model(inputs, outputs, *nodes, opset=21):
    body = "".join(f"  {node}\n" for node in nodes)
    return f'<ir_version: 10, opset_import: ["" : {opset}]>\ng ({inputs}) => ({outputs}) {{\n{body}}}\n'


def fixes(document, fault):
    found = document.request("codeAction", range=fault["range"], context={"diagnostics": [], "only": ["quickfix"]})
    return [each for each in found if each.get("diagnostics") == [fault]]


def fixed(document, fix):
    """A new document with the fix applied."""
    other = document.client.open(document.text)
    other.apply(fix["edit"]["changes"][document.uri])
    return other


def binary(document):
    return onnx.load_from_string(run("convert", "-", "--to", "onnx", stdin=document.text).stdout)


IMAGE = "float[1, 2, 8, 6] x"
# A faulty text, and the titles of its fixes in their order.
OFFERS = [
    (model("int64[2] mask, float[2] x", "float[2] y", "y = Mul (mask, x)"), ["Cast 'mask' to FLOAT"]),
    (
        model("int64[2] mask, float[2] x", "int64[1] s", "y = Mul (mask, x)", "s = Shape (y)"),
        ["Cast 'mask' to FLOAT", "Cast 'x' to INT64, which drops fractions"],
    ),
    (
        model("float16[2] h, float[2] x", "bool[2] y", "y = Less (h, x)"),
        ["Cast 'h' to FLOAT", "Cast 'x' to FLOAT16, which rounds"],
    ),
    (
        model("int32[2] i, int64[2] j", "bool[2] y", "y = Equal (i, j)"),
        ["Cast 'i' to INT64", "Cast 'j' to INT32, which may overflow"],
    ),
    (model("float16[2] h, float[2] x", "float16[2] y", "y = Add (h, x)"), ["Cast 'x' to FLOAT16, which rounds"]),
    (model("bool[2] b, float[2] x", "float[2] y", "y = Mul (b, x)"), ["Cast 'b' to FLOAT"]),
    (
        model("int64[2] i, int64[2] j, float[2] x", "float[6] y", "y = Concat <axis = 0> (i, j, x)"),
        ["Cast 'i' and 'j' to FLOAT"],
    ),
    (model("int64[2] i", "double[2] y", "y = Sqrt (i)"), ["Cast 'i' to DOUBLE"]),
    (model("float[2] x, uint8[1] i", "float[1] y", "y = Gather (x, i)"), ["Cast 'i' to INT64"]),
    (model("string[2] s, float[2] x", "float[2] y", "y = Add (s, x)"), []),
    (model("float16[2] x", "float16[2] y", "y = Clip <max = 6.0> (x)"), ["Pass 'max' as an input"]),
    (model("double[2] x", "double[2] y", "y = Clip <min = 0.1> (x)"), ["Pass 'min' as an input"]),
    (model("int32[2] x", "int32[2] y", "y = Clip <min = 2.0> (x)"), ["Pass 'min' as an input"]),
    (model("int32[2] x", "int32[2] y", "y = Clip <min = 0.5> (x)"), []),
    (model("float[2] x", "float[2] y", "y = Clip <min = 0.5> (x)", opset=11), ["Pass 'min' as an input"]),
    (model("float[2] x", "float[4] y", "y = Pad <pads = [1, 1]> (x)", opset=11), ["Pass 'pads' as an input"]),
    (model("float[3] x", "float[2] y", "y, i = TopK <k = 2> (x)", opset=10), ["Pass 'k' as an input"]),
    (model("float16[2] x", "float16[2] y", "y = Dropout <ratio = 0.5> (x)"), ["Pass 'ratio' as an input"]),
    (model("float[2, 3] a, float[2, 4] b", "float[] y", "y = Concat (a, b)"), ["Add the attribute 'axis' as 1"]),
    (model("float[2, 3] a", "float[2, 6] y", "y = Concat (a, a)"), ["Add the attribute 'axis' as 1"]),
    (
        model("float[2, 3] a", "float[] y", "y = Concat (a, a)"),
        ["Add the attribute 'axis' as 0", "Add the attribute 'axis' as 1"],
    ),
    (model("float[2, 3] a, float[4, 5] b", "float[] y", "y = Concat (a, b)"), []),
    (model("float[2] x", "int64[2] y", "y = Cast (x)"), ["Add the attribute 'to' as INT64"]),
    (
        model("float[2] x, int64[2] i", "int64[2] y", "c = Cast (x)", "y = Add (c, i)"),
        ["Add the attribute 'to' as INT64"],
    ),
    (model(IMAGE, "float[1, 2, 6, 5] y", "y = MaxPool (x)"), ["Add the attribute 'kernel_shape' as [3, 2]"]),
    (model(IMAGE, "float[] y", "y = MaxPool <strides = [2, 2]> (x)"), ["Add the attribute 'kernel_shape' as [2, 2]"]),
    (
        model(IMAGE, "float[] y", "y = MaxPool <pads = [2, 2, 2, 2]> (x)"),
        ["Add the attribute 'kernel_shape' as [3, 3]"],
    ),
    (model("float[] x", "float[] y", "y = MaxPool (x)"), []),
    (model("float[1, 9, 2, 2] x", "float[] y", "y = DepthToSpace (x)"), ["Add the attribute 'blocksize' as 3"]),
    (model("", "float[2, 3] y", "y = RandomNormal ()"), ["Add the attribute 'shape' as [2, 3]"]),
    (model("float[2] x", "float[2] y", "y = Einsum (x)"), []),
    (model("float[2] x", "float[2] y", "y = Softmax <axes = [0]> (x)"), []),
    (
        model("float[2] x", "float[2] y", "[n] a = Neg (x)", "[n_2] b = Neg (a)", "[n] y = Neg (b)"),
        ["Rename this node to 'n_3'"],
    ),
    (
        model("float[2] x", "float[1, 2] y", "y = Unsqueeze <axes = [0]> (x)").replace('"" : 21', '"my" : 1'),
        ["Import version 12 of the default domain"],
    ),
]


@pytest.mark.parametrize("dialect", ["text", "display"])
@pytest.mark.parametrize(
    ("text", "titles"), OFFERS, ids=lambda case: case.split("\n")[2].strip() if "\n" in case else ""
)
def test_the_fixes_that_are_offered_make_a_model_that_runs(client, text, titles, dialect):
    document = client.open(run("convert", "-", "--to", dialect, stdin=text).stdout.decode())
    [fault] = document.diagnostics()
    offered = fixes(document, fault)
    assert [each["title"].replace("(", "[").replace(")", "]") for each in offered] == titles
    for fix in offered:
        assert (after := fixed(document, fix)).diagnostics() == []
        mended = binary(after)
        assert compute(mended, make_inputs(mended, {}))


@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        (model("int64[2] m, float[2] x", "y", "y = Mul (m, x)"), {"m": [1, 0], "x": [0.5, 0.25]}, [0.5, 0]),
        (model("float16[2] x", "y", "y = Clip <min = 0.5, max = 6.0> (x)"), {"x": [0, 9]}, [0.5, 6]),
        (model("double[1] x", "y", "y = Pad <pads = [1, 0], value = 1.5> (x)", opset=11), {"x": [2]}, [1.5, 2]),
        (
            model("int64[1] m, float[1] x", "y", "a = Mul (m, x)", "y = Add (a, m)"),
            {"m": [1], "x": [0.5]},
            [1.5],
        ),
    ],
)
def test_the_first_fixes_compute_what_was_meant(client, text, inputs, expected):
    document = client.open(text)
    while faults := document.diagnostics():
        document = fixed(document, fixes(document, faults[0])[0])
    mended = binary(document)
    arrays = {name: np.array(inputs[name], like.dtype) for name, like in make_inputs(mended, {}).items()}
    assert compute(mended, arrays)["y"].tolist() == expected


def test_one_fix_renames_every_duplicate(client):
    document = client.open(
        model("float x", "float y", '["a b"] a = Neg (x)', '["a b"] b = Neg (a)', '["a b"] y = Neg (b)')
    )
    _, every = fixes(document, document.diagnostics()[0])
    assert [node.name for node in binary(fixed(document, every)).graph.node] == ["a b", "a b_2", "a b_3"]


@pytest.mark.parametrize("step", [1, -1], ids=["from the top", "from the bottom"])
def test_many_faults_are_mended_one_by_one(client, step):
    document = client.open((ROOT / "tests/faulty/many_faults.onnxtxt").read_text())
    for _ in range(20):
        faults = sorted(
            document.diagnostics(),
            key=lambda fault: tuple(fault["range"]["start"][key] for key in ("line", "character")),
        )
        if not faults:
            break
        document = fixed(document, next(fix for fault in faults[::step] for fix in fixes(document, fault)))
    assert "kernel_shape = [1, 1]" in document.text and document.diagnostics() == []
    mended = binary(document)
    assert compute(mended, make_inputs(mended, {"n": 2}))["score"].shape == (2, 3)


MUTANTS = int(os.environ.get("ONNX_LSP_MUTANTS", "440"))
NODE_TESTS = [path for path in BACKEND if "/node/" in str(path) and path.stat().st_size < 5_000]
EXPORTS = [path for path in CORPUS if name_of(path) in ("lstm_script", "pointcloud_script", "resnet_script")]


def other_dtype(model, node, generator):
    if node.domain or not node.input or not node.input[at := generator.randrange(len(node.input))]:
        return False
    to = generator.choice([TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT32, TensorProto.INT64])
    cast = helper.make_node("Cast", [node.input[at]], ["mutant"], to=to)
    node.input[at] = "mutant"
    model.graph.node.insert(list(model.graph.node).index(node), cast)


def without_required_attribute(model, node, generator):
    if node.domain or not onnx.defs.has(node.op_type, model.opset_import[0].version):
        return False
    declared = onnx.defs.get_schema(node.op_type, model.opset_import[0].version).attributes
    required = [each for each in node.attribute if declared[each.name].required]
    return node.attribute.remove(generator.choice(required)) if required else False


def input_as_attribute(model, node, generator):
    """The node is written as it was at an older opset."""
    names = {"Clip": "min", "Split": "split", "Pad": "pads", "Dropout": "ratio", "Unsqueeze": "axes", "Squeeze": "axes"}
    name = "axes" if node.op_type.startswith("Reduce") else names.get(node.op_type)
    known = {each.output[0]: each.attribute[0].t for each in model.graph.node if each.op_type == "Constant"}
    known |= {each.name: each for each in model.graph.initializer}
    if not name or len(node.input) < 2 or not known.get(node.input[1], TensorProto()).raw_data:
        return False
    value = numpy_helper.to_array(known[node.input[1]])
    node.attribute.append(helper.make_attribute(name, value.tolist() if value.ndim else float(value)))
    node.input[1] = ""


OWN_MUTATIONS = [other_dtype, without_required_attribute, input_as_attribute]


@functools.cache
def valid_model(path):
    """The model's inputs but the first hold their recorded values, as the constants of an export do."""
    model = onnx.load(path)
    model.ir_version = max(model.ir_version, 4)
    inputs = recorded(path, "input", model.graph.input)
    for value in list(model.graph.input)[1:]:
        if value.name in inputs and inputs[value.name].size < 10:
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(value.name), value.name))
            model.graph.input.remove(value)
    for position, node in enumerate(model.graph.node):
        node.name = f"n{position}"
    return model, inputs


def make_mutant(seed):
    """Every other mutant has one of the faults whose fixes choose a value."""
    generator = random.Random(seed)
    kinds = OWN_MUTATIONS if seed % 2 else MUTATIONS
    mutate = kinds[seed // 2 % len(kinds)]
    for _ in range(100):
        path = generator.choice(generator.choice([NODE_TESTS] * 4 + [EXPORTS]))
        mutant = copy.deepcopy(valid_model(path)[0])
        if mutate(mutant if seed % 2 else mutant.graph, generator.choice(mutant.graph.node), generator) is not False:
            break
    return path, mutant, mutate.__name__


def codes(document, least=2):
    return Counter(each["code"] for each in document.diagnostics(least))


TYPE_FAULTS = {"type-mismatch", "declared-type", "branch-mismatch"}
# These mutations put in a tensor of any shape, so a mutant may have a fault of shape behind its fault of type.
RESHAPING = {"wrong_type", "wrong_shape", "other_operator"}
# These faults have fixes that should give back a model that runs. An unknown domain, say, never runs.
CURABLE = {"missing-attribute", "attribute-is-input", "type-mismatch", "duplicate-node-name", "use-before-definition"}


@pytest.mark.optimised
@pytest.mark.parametrize("dialect", ["text", "display"])
def test_every_fix_of_a_mutant_takes_its_fault_and_brings_none(client, dialect):
    seeds = range(MUTANTS) if dialect == "text" else range(MUTANTS, MUTANTS * 3 // 2)
    applied, ran, wrong = Counter(), 0, []
    for seed in seeds:
        path, mutant, mutation = make_mutant(seed)
        options = ["--to", dialect] + ["--inline-weights"] * (dialect == "text")
        document = client.open(run("convert", "-", *options, stdin=mutant.SerializeToString()).stdout.decode())
        for code, fix in [(each["code"], one) for each in document.diagnostics(4)[:4] for one in fixes(document, each)]:
            after = fixed(document, fix)
            label = f"seed {seed}, {mutation} in {name_of(path)}: {fix['title']}"
            applied[code] += 1
            new = set(codes(after) - codes(document))
            if code == "type-mismatch" and mutation in RESHAPING:
                new &= TYPE_FAULTS
            if new or codes(after, 4)[code] >= codes(document, 4)[code]:
                wrong.append(f"{label}: {[each['message'] for each in after.diagnostics()[:2]]}")
            elif dialect == "text" and code in CURABLE and mutation not in RESHAPING and not codes(after):
                original, inputs = valid_model(path)
                if inputs and runtime_rejects(original, inputs) is False:
                    ran += 1
                    wrong += [f"{label}: it does not run"] * bool(runtime_rejects(binary(after), inputs))
            after.close()
        document.close()
    print(f"{applied.total()} fixes, of which {ran} were run: {dict(applied)}", *wrong, sep="\n")
    assert wrong == []
    assert min(applied[code] for code in CURABLE - {"use-before-definition"}) >= len(seeds) // 100
