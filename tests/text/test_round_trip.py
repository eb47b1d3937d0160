"""Binary to text to binary loses nothing, with edits or without."""

import os
import random
import re
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.models import BACKEND, CORPUS, batches, name_of
from support.random_protos import Filler, all_fields
from support.runtime import compute, make_inputs
from support.tool import HEADER, ROOT, run


def through_text(path, folder, edit=lambda text: text, *options):
    text, new = folder / "model.onnxtxt", folder / "new.onnx"
    run("convert", path, "-o", text, *options)
    text.write_bytes(edit(text.read_bytes().decode()).encode())
    run("convert", text, "-o", new)
    return onnx.load(new, load_external_data=False)


@pytest.mark.parametrize("paths", batches(BACKEND + CORPUS))
def test_every_real_model_comes_back_equal(client, paths, tmp_path):
    def survives(path):
        text = client.request("onnx/text", {"uri": path.as_uri()})["text"]
        client.request("onnx/save", {"uri": (tmp_path / "new.onnx").as_uri(), "text": text})
        return onnx.load(tmp_path / "new.onnx").SerializeToString() == onnx.load(path).SerializeToString()

    assert [name_of(path) for path in paths if not survives(path)] == []


@pytest.mark.optimised
def test_random_protos_come_back_equal(tmp_path):
    filled = set()
    for seed in range(int(os.environ.get("ONNX_LSP_PROTOS", "150"))):
        filler = Filler(random.Random(seed))
        onnx.save(model := filler.model(), path := tmp_path / "random.onnx")
        back = through_text(path, tmp_path)
        assert str(back) == str(model), seed
        assert back.SerializeToString() == model.SerializeToString(), seed
        filled |= filler.filled
    assert all_fields() - filled == set()


def test_a_text_with_its_weights_keeps_every_bit_with_no_base(tmp_path):
    bits = np.array([0x7FC01234, 0xFF800001, 0x80000000, 1] * 200, np.uint32)
    graph = helper.make_graph([], "g", [], [], [numpy_helper.from_array(bits.view(np.float32), "w")])
    onnx.save(helper.make_model(graph), path := tmp_path / "m.onnx")
    back = through_text(path, tmp_path, lambda text: (path.unlink(), text)[1], "--inline-weights")
    assert back.graph.initializer[0].SerializeToString().count(bits.tobytes()) == 1


@pytest.mark.parametrize(
    "save", [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: "a log line\n" + text]
)
def test_a_text_keeps_its_base_however_it_is_saved(tmp_path, save):
    path = ROOT / "tests/corpus/unet_dynamo.onnx"
    assert through_text(path, tmp_path, save) == onnx.load(path)


def test_what_text_cannot_say_survives_renames_and_reordering(tmp_path):
    model = onnx.load(ROOT / "tests/corpus/unet_dynamo.onnx")
    weight, result = model.graph.initializer[0], model.graph.node[0].output[0]
    weight.doc_string = "the first weight"
    model.graph.quantization_annotation.add(tensor_name=result).quant_parameter_tensor_names.add(value=weight.name)
    model.training_info.add().update_binding.add(key=weight.name)
    onnx.save(model, path := tmp_path / "m.onnx")

    def edit(text):
        head, body = text.replace(f'"{weight.name}"', "first").split(" {\n")
        for position, node in enumerate(model.graph.node):
            for old, new in ((node.name, f"n{position}"), (node.output[0], f"v{position}")):
                head, body = (
                    re.sub(rf"(?<![\w.]){re.escape(old)}(?![\w.])(?! = [\[\"\d])", new, part) for part in (head, body)
                )
        return head + " {\n" + "\n".join(body.splitlines()[-2::-1]) + "\n}\n"

    back = through_text(path, tmp_path, edit)
    assert [node.name for node in back.graph.node] == [f"n{at}" for at in reversed(range(len(model.graph.node)))]
    assert [list(node.metadata_props) for node in back.graph.node[::-1]] == [
        list(node.metadata_props) for node in model.graph.node
    ]
    assert (back.graph.initializer[0].name, back.graph.initializer[0].doc_string) == ("first", "the first weight")
    annotation = back.graph.quantization_annotation[0]
    assert (annotation.tensor_name, annotation.quant_parameter_tensor_names[0].value) == ("v0", "first")
    assert back.training_info[0].update_binding[0].key == "first"


W = np.random.default_rng(0).standard_normal((16, 16)).astype(np.float32)
X = np.random.default_rng(1).standard_normal((3, 16)).astype(np.float32)
EDITS = {
    "rename": ({"hidden": "other", " w ": " weight ", " w)": " weight)"}, 1, lambda x: [np.maximum(x @ W, 0)]),
    "dynamic batch": ({"[1, 16]": "[batch, 16]"}, 3, lambda x: [np.maximum(x @ W, 0)]),
    "insert": ({"y = Relu (hidden)": "n = Neg (hidden)\ny = Relu (n)"}, 1, lambda x: [np.maximum(-x @ W, 0)]),
    "remove": ({"  y = Relu (hidden)\n": "", "hidden": "y"}, 1, lambda x: [x @ W]),
    "expose": ({" y)": " y, float[1, 16] hidden)"}, 1, lambda x: [np.maximum(x @ W, 0), x @ W]),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_model_computes_what_it_should(tmp_path, name):
    replacements, rows, expected = EDITS[name]
    model = onnx.parser.parse_model(
        HEADER + "g (float[1, 16] x) => (float[1, 16] y) { hidden = MatMul (x, w) y = Relu (hidden) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    onnx.save(model, path := tmp_path / "m.onnx")

    def edit(text):
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        return text

    computed = compute(through_text(path, tmp_path, edit), {"x": X[:rows]})
    np.testing.assert_allclose(list(computed.values()), expected(X[:rows]), atol=1e-5)


@pytest.mark.parametrize("name", ["unet_dynamo", "pointcloud_script", "resnet_script", "bert_fused"])
def test_an_extracted_part_computes_what_it_did_in_the_whole(tmp_path, name):
    model = onnx.load(path := ROOT / f"tests/corpus/{name}.onnx")
    results = [node.output[0] for node in model.graph.node if node.op_type in ("Conv", "MatMul", "Relu", "Attention")]
    first, last = results[1], results[-2]
    run("extract", path, "--inputs", first, "--outputs", last, "-o", tmp_path / "part.onnx")
    part = onnx.load(tmp_path / "part.onnx")
    if "fused" not in name:
        onnx.checker.check_model(part, full_check=True)
    assert 0 < len(part.graph.node) < len(model.graph.node) and part.graph.input[0].name == first

    symbols = {dim.dim_param for value in model.graph.input for dim in value.type.tensor_type.shape.dim}
    values = make_inputs(model, {symbol: 2 if symbol == "batch" else 32 for symbol in symbols})
    model.graph.output.extend([onnx.ValueInfoProto(name=first), onnx.ValueInfoProto(name=last)])
    values |= compute(model, values)
    np.testing.assert_allclose(
        compute(part, {each.name: values[each.name] for each in part.graph.input})[last], values[last], atol=1e-5
    )


def test_an_extracted_part_has_the_functions_that_it_needs(tmp_path):
    def part(*arguments):
        run("extract", ROOT / "examples/control_flow.onnxtxt", *arguments, "-o", tmp_path / "part.onnx")
        onnx.checker.check_model(model := onnx.load(tmp_path / "part.onnx"), full_check=True)
        return [each.name for each in model.graph.input], len(model.functions), len(model.graph.initializer)

    assert part("--outputs", "chosen") == (["x", "flag"], 1, 1)
    assert part("--inputs", "chosen", "--outputs", "y") == (["chosen", "x", "steps"], 0, 0)
    error = run(
        "extract", ROOT / "examples/control_flow.onnxtxt", "--outputs", "chosn", "-o", tmp_path / "x.onnx", code=2
    )
    assert "did you mean 'chosen'" in error.stderr


def test_a_selection_is_extracted(client, tmp_path):
    shutil.copy(ROOT / "tests/corpus/resnet_script.onnx", path := tmp_path / "m.onnx")
    view = client.view(path)
    begin = view.text.index("::Relu")
    where = view.range(begin, view.text.index("::Conv", begin))
    client.request("onnx/extract", {**view.params(range=where), "uri": (tmp_path / "part.onnx").as_uri()})
    onnx.checker.check_model(part := onnx.load(tmp_path / "part.onnx"), full_check=True)
    # The Conv's bias is behind an Identity that comes before the selection.
    operators = [node.op_type for node in part.graph.node]
    assert (operators[:2], operators[-1]) == (["Identity", "Relu"], "Conv")
    assert (len(part.graph.input), len(part.graph.output)) == (1, 2)
    assert (
        "would be lost" in client.error("onnx/extract", {**view.params(range=where), "uri": path.as_uri()})["message"]
    )


WEIGHED = """<ir_version: 10, opset_import: ["" : 21]>
g (float[1, 2] x) => (float[1, 2] y) <int8[2, 2] q = {1, 2, 3, 4}, float scale = {0.5}, float16[2] h = {1.0, 2.0}> {
  stored = DequantizeLinear (q, scale)
  turned = Transpose (stored)
  w = Identity (turned)
  bias = Cast <to = 1> (h)
  noise = RandomUniformLike (bias)
  a = Relu (x)
  b = MatMul (a, w)
  later = Identity (bias)
  c = Sum (b, bias, noise)
  y = Add (c, later)
}"""


def test_a_selection_takes_its_weights_along_however_they_are_stored(client, tmp_path):
    def part(first, last):
        document = client.open(WEIGHED)
        where = document.range(WEIGHED.index(first), WEIGHED.index(last) + 1)
        client.request("onnx/extract", {**document.params(range=where), "uri": (tmp_path / "part.onnx").as_uri()})
        onnx.checker.check_model(model := onnx.load(tmp_path / "part.onnx"), full_check=True)
        return model

    model = part("b = MatMul", "c = Sum")
    assert [each.name for each in model.graph.input] == ["a", "noise"]
    computed = compute(model, {"a": np.ones((1, 2), np.float32), "noise": np.zeros(2, np.float32)})
    assert {name: value.tolist() for name, value in computed.items()} == {"c": [[2.5, 5.5]]}
    assert compute(part("turned =", "turned ="), {})["turned"].tolist() == [[0.5, 1.5], [1, 2]]


def test_text_of_the_first_release_still_opens():
    """These files are never made again: users have texts like them."""
    stored = ROOT / "tests/stored"
    assert run("convert", stored / "format1.onnxtxt", "--to", "onnx").stdout == (stored / "format1.onnx").read_bytes()
