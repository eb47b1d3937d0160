import difflib
import json
import random
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.models import CORPUS, name_of
from support.tool import EXECUTABLE, HEADER, ROOT, run

RESNET = ROOT / "tests/corpus/resnet_script.onnx"


def scrambled(model):
    """With every inner name renumbered, and the nodes in another order that is still topological."""
    generator = random.Random(0)
    graph = model.graph
    inner = [name for node in graph.node for name in node.output if name] + [each.name for each in graph.initializer]
    inner = [name for name in inner if name not in {each.name for each in [*graph.input, *graph.output]}]
    results = [name for name in inner if name not in {each.name for each in graph.initializer}]
    names = {name: f"t{at}" for at, name in enumerate(inner)} | dict(
        zip(results, generator.sample(results, len(results)))
    )
    depths = {}
    for position, node in enumerate(graph.node):
        node.name = f"n{position}"
        node.input[:], node.output[:] = ([names.get(name, name) for name in each] for each in (node.input, node.output))
        depth = max([depths.get(name, 0) for name in node.input], default=0) + generator.random() + 0.1
        depths |= dict.fromkeys([node.name, *node.output], depth)
    for each in [*graph.initializer, *graph.value_info]:
        each.name = names.get(each.name, each.name)
    graph.node.sort(key=lambda node: depths[node.name])
    return model


def listed(done):
    """The lines that follow the overview."""
    return done.stdout.decode().partition("\n\n")[2].splitlines()


def differences(before, after, folder):
    onnx.save(after, path := folder / "after.onnx")
    return listed(run("diff", before, path, code=(0, 1)))


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_names_and_order_are_no_difference(path, tmp_path):
    assert differences(path, scrambled(onnx.load(path)), tmp_path) == []


@pytest.mark.parametrize("path", [each for each in CORPUS if "script" in each.name], ids=name_of)
def test_one_change_among_renumbered_names_is_one_change(path, tmp_path):
    model = onnx.load(path)
    node = [each for each in model.graph.node if each.op_type in ("Conv", "MatMul", "LSTM")][0]
    model.graph.node.insert(list(model.graph.node).index(node), onnx.helper.make_node("Neg", [node.input[0]], ["new"]))
    node.input[0] = "new"
    added, rewired = sorted(differences(path, scrambled(model), tmp_path))
    assert added.startswith("+ node") and added.endswith("(Neg)")
    assert f"({node.op_type}): input 0: " in rewired


def test_weights_have_their_largest_difference(tmp_path):
    model = onnx.load(RESNET)
    tensor = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    array = numpy_helper.to_array(tensor).copy()
    array.flat[[3, -1]] += [0.25, -0.5]
    tensor.raw_data = array.tobytes()
    (line,) = differences(RESNET, model, tmp_path)
    assert line == f"~ initializer '{tensor.name}': 2 of {array.size} elements differ, largest absolute difference 0.5"
    (found,) = json.loads(run("diff", RESNET, tmp_path / "after.onnx", "--json", code=1).stdout)["differences"]
    assert found["largest_difference"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("[1, 4] x", "[batch, 4] x", ["~ input 'x': float[1, 4] → float[batch, 4]"]),
        ("axis = 1", "axis = 0", ["~ node 1 (Softmax): axis: 1 → 0"]),
        ("Relu", "Tanh", ["~ node 0 (Tanh): Relu → Tanh"]),
        (": 21", ": 22", ["~ opset '': 21 → 22"]),
        ("Sub (b, x)", "Sub (x, b)", ["~ node 2 (Sub): input 0: 'b' → 'x'", "~ node 2 (Sub): input 1: 'x' → 'b'"]),
        ("a = Relu (x) b = Softmax <axis = 1> (a)", "b = Softmax <axis = 1> (x)",
         ["- node 0 (Relu)", "~ node 0 (Softmax): input 0: 'a' → 'x'"]),
    ],
)  # fmt: skip
def test_each_kind_of_change(tmp_path, old, new, lines):
    text = HEADER + "g (float[1, 4] x) => (float[] y) { a = Relu (x) b = Softmax <axis = 1> (a) y = Sub (b, x) }"
    (path := tmp_path / "a.onnxtxt").write_text(text)
    assert listed(run("diff", path, "-", stdin=text.replace(old, new), code=1)) == lines


def test_a_change_in_a_subgraph_or_a_function_names_its_scope():
    path = ROOT / "examples/control_flow.onnxtxt"
    text = path.read_text().replace("float {6}", "float {8}").replace("Mul (input", "Div (input")
    assert sorted(listed(run("diff", path, "-", stdin=text, code=1))) == [
        "~ node 0 (Constant) in 1.else_branch: value: 6.0 → 8.0, largest absolute difference 2",
        "~ node 1 (Div) in local.Scale: Mul → Div",
    ]


def test_an_editor_s_two_texts_are_aligned(client, tmp_path):
    onnx.save(scrambled(onnx.load(RESNET)), path := tmp_path / "after.onnx")
    before = client.request("onnx/text", {"uri": RESNET.as_uri(), "brief": True})["text"]
    assert client.request("onnx/text", {"uri": path.as_uri(), "brief": True, "like": RESNET.as_uri()})["text"] == before


def test_git_shows_a_changed_model_as_text(tmp_path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "diff.onnx.textconv", f"{EXECUTABLE} convert --brief")
    (tmp_path / ".gitattributes").write_text("*.onnx diff=onnx\n")
    onnx.save(model := onnx.load(RESNET), tmp_path / "m.onnx")
    git("add", ".")
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Sigmoid"
    onnx.save(model, tmp_path / "m.onnx")
    removed, added = (line for line in git("diff").splitlines() if line[:2] in ("- ", "+ "))
    assert "= Relu" in removed and "= Sigmoid" in added


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("{0.5, -1, 2e-3, 0}", "{0.5, -1, 2e-3, -0.0}", "initializer 'bias.0'"),
        ("(float[batch, 4] added)", "(int64[batch, 4] added)", "'added' in 1.then_branch: FLOAT [batch, 4] → INT64"),
        ("2e-3, 0}", "2e-3, 0}, int64[9] scaled", "'scaled': none → INT64 [9]"),
        ("2e-3, 0}", "2e-3, 0}, float[unk__3, 4] scaled", None),
        ("Scale <factor>", "Scale <factor, more>", "attribute 'more'"),
    ],
)
def test_small_differences_are_not_missed(old, new, found):
    path = ROOT / "examples/control_flow.onnxtxt"
    lines = run("diff", path, "-", stdin=path.read_text().replace(old, new), code=int(bool(found))).stdout.decode()
    assert found in lines if found else lines == ""


@pytest.mark.parametrize(
    "dtypes", [("float32", "float16"), ("float16", "float64"), ("int8", "float32"), ("int64", "int32")]
)
@pytest.mark.parametrize("size", [3, 300_001])
def test_a_changed_dtype_has_its_largest_difference(tmp_path, dtypes, size):
    array = np.random.default_rng(0).uniform(-100, 100, size)
    arrays = [array.astype(dtypes[0]), array.astype(dtypes[1])]
    arrays[1][-1] += 2
    for name, each in zip("ab", arrays):
        model = onnx.parser.parse_model(HEADER + "g () => (y) { y = Cast <to = 1> (w) }")
        model.graph.initializer.append(numpy_helper.from_array(each, "w"))
        onnx.save(model, tmp_path / f"{name}.onnx")
    (change,) = json.loads(run("diff", tmp_path / "a.onnx", tmp_path / "b.onnx", "--json", code=1).stdout)[
        "differences"
    ]
    assert change["largest_difference"] == np.abs(arrays[0].astype(float) - arrays[1].astype(float)).max()


def test_external_weights_are_no_change_when_a_revision_comes_without_them(client, tmp_path):
    onnx.save(onnx.load(RESNET), new := tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    (tmp_path / "revision").mkdir()
    (old := tmp_path / "revision/m.onnx").write_bytes(new.read_bytes())
    before, after = (run("convert", each, "--brief").stdout.decode().splitlines() for each in (old, new))
    assert after[:-1] == before and "'w.bin' has the checksum" in after[-1]

    def text(path, **more):
        return client.request("onnx/text", {"uri": path.as_uri(), "brief": True, **more})["text"]

    assert text(old, externalData=False) == text(new, externalData=False) != text(new)


def test_an_overview_comes_first():
    done = run("diff", ROOT / "tests/corpus/bert_script.onnx", ROOT / "tests/corpus/bert_int8.onnx", code=1)
    overview = " ".join(done.stdout.decode().partition("\n\n")[0].split())
    assert overview.startswith(f"{len(listed(done))} differences: 3 nodes changed, 12 nodes removed, ")
    assert "MatMul 16 → 4" in overview and overview.endswith("Weight bytes: 83,736 → 22,179")


def sides(client, old, new, **more):
    """Each model is a path, or the `uri` and `text` of a document."""
    old, new = (each if isinstance(each, dict) else {"uri": each.as_uri()} for each in (old, new))
    return [
        client.request("onnx/compare", each | more)["text"].split("\n")
        for each in ({"model": old}, {"model": new, "like": old})
    ]


def test_a_comparison_marks_only_the_lines_that_changed(client, tmp_path):
    old, new = tmp_path / "old.onnxtxt", tmp_path / "new.onnxtxt"
    start = HEADER + "g (float[2] x) => (float[2] y)"
    old.write_text(f"{start} <float[2] a, float[2] b> {{ a = Relu (x) b = Neg (a) y = Abs (b) }}")
    new.write_text(f"{start} <float[3] b> {{ t = Exp (x) a = Add (t, x) b = Neg (a) y = Abs (b) }}")
    before, after = sides(client, old, new)
    added = [line.strip() for line in after if line not in before and not line.startswith("g (") and line != "> {"]
    assert added == ["float[3] b", "t = Exp (x)", "a = Add (t, x)"]


DERIVED = [
    pytest.param(*(ROOT / f"tests/corpus/{name}.onnx" for name in names), id="-".join(names))
    for pair in [
        ("bert_script", "bert_int8"),
        ("bert_script", "bert_fused"),
        ("bert_fused", "bert_int8"),
        ("llama_script", "llama_fused"),
        ("llama_dynamo", "llama_int4"),
    ]
    for names in (pair, pair[::-1])
]


def kept_and_changed(old, new):
    """The tools that made these models keep the names of nodes and values, which so tell what they changed."""
    graphs = [onnx.load(each).graph for each in (old, new)]
    was, now = (
        {node.name: (node.op_type, list(node.input), list(node.output)) for node in each.node} for each in graphs
    )
    kept = {name for name in was if was[name] == now.get(name)}
    # A constant is known by its contents, so another name for one is no change.
    constants = {each.name for graph in graphs for each in graph.initializer}
    constants |= {node.output[0] for graph in graphs for node in graph.node if node.op_type == "Constant"}

    def wiring(op, inputs, outputs):
        return op, [name for name in inputs if name not in constants], outputs

    return kept, {name for name in was.keys() & now.keys() if wiring(*was[name]) != wiring(*now[name])}


@pytest.mark.parametrize(("old", "new"), DERIVED)
def test_the_nodes_that_a_tool_changed_are_reported_and_no_others(old, new):
    kept, changed = kept_and_changed(old, new)
    found = json.loads(run("diff", old, new, "--json", code=1).stdout)["differences"]
    reported = {each["subject"].split("'")[1] for each in found if each["kind"] == "node" and "'" in each["subject"]}
    assert (reported & kept, changed - reported) == (set(), set())


@pytest.mark.parametrize(("old", "new"), DERIVED)
def test_the_editor_marks_the_nodes_that_a_tool_changed_and_no_others(client, old, new):
    kept, changed = kept_and_changed(old, new)
    before, after = sides(client, old, new)
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    same = [line for block in blocks for line in before[block.a : block.a + block.size]]
    unmarked = {found[1] for line in same if (found := re.match(r' *\["?(.*?)"?] ', line))}
    assert (kept - unmarked, changed & unmarked) == (set(), set())


def test_a_replacement_stands_beside_what_it_replaces(client):
    old, new = ROOT / "tests/corpus/bert_script.onnx", ROOT / "tests/corpus/bert_int8.onnx"
    lines = listed(run("diff", old, new, code=1))
    for at, line in enumerate(lines):
        if found := re.match(r"- (?:node \d+|initializer) '(.*)'", line):
            assert any(each.startswith("+") and found[1] in each for each in lines[at + 1 : at + 3]), line
    before, after = sides(client, old, new)
    for kind, i, j, k, m in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        for name in re.findall(r'\["(\S+)"] \S+ = MatMul ', "\n".join(before[i:j])) if kind != "equal" else []:
            assert any(name + "_quant" in each for each in after[k:m]), name


@pytest.mark.parametrize(
    ("nodes", "lines"),
    [
        ("a = Relu (x) t = Neg (a) b = Abs (t) y = Softmax (b)",
         ["~ node 1 (Neg): output 0: 'b' → 't'", "+ node 2 (Abs)"]),
        ("a = Relu (x) b = Neg (a) y = Softmax <axis = -1> (b)", []),
        ("a = Relu (x) b = Neg (a) y = Softmax <axis = 0> (b)", ["~ node 2 (Softmax): axis: none → 0"]),
    ],
)  # fmt: skip
def test_a_node_is_changed_only_if_its_own_line_is(tmp_path, nodes, lines):
    start = HEADER + "g (float[2, 2] x) => (y)"
    (path := tmp_path / "a.onnxtxt").write_text(start + "{ a = Relu (x) b = Neg (a) y = Softmax (b) }")
    assert listed(run("diff", path, "-", stdin=f"{start} {{ {nodes} }}", code=int(bool(lines)))) == lines


@pytest.mark.parametrize(
    ("change", "words", "code"),
    [
        (lambda model: model.metadata_props.add(key="date", value="today"), "the model's properties", 1),
        (lambda model: setattr(model, "producer_version", "9"), "the producer", 1),
        (lambda model: setattr(model.graph.node[3], "doc_string", "a trace"), "doc strings", 0),
        (lambda model: model.graph.node[3].metadata_props.add(key="a", value="b"), "the properties of nodes", 0),
        (scrambled, "the names of nodes, the names of inner values", 0),
    ],
)
def test_models_that_differ_only_in_metadata_say_so(client, tmp_path, change, words, code):
    change(model := onnx.load(RESNET))
    onnx.save(model, path := tmp_path / "after.onnx")
    note = f"The models differ only in metadata: {words}."
    assert run("diff", RESNET, path, code=code).stdout.decode().splitlines()[0] == note
    assert json.loads(run("diff", RESNET, path, "--json", code=code).stdout)["only_metadata"] == note
    assert " ".join(line[2:] for line in sides(client, RESNET, path)[1] if line.startswith("#")) == note

    weight = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    weight.raw_data = bytes(len(weight.raw_data))
    onnx.save(model, path)
    assert b"only in metadata" not in run("diff", RESNET, path, code=1).stdout
    assert sides(client, RESNET, path)[1][0] == "<"


def test_weights_that_were_not_read_are_not_called_the_same(client, tmp_path):
    onnx.save(onnx.load(RESNET), path := tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    assert sides(client, path, path)[1][:2] == ["# The models compute the same.", "<"]
    assert "not compared" in " ".join(sides(client, path, path, externalData=False)[1][:4]).replace(" # ", " ")


@pytest.mark.parametrize("is_external", [False, True])
def test_unsaved_edits_are_compared(client, tmp_path, is_external):
    onnx.save(onnx.load(RESNET), path := tmp_path / "m.onnx", save_as_external_data=is_external, location="w.bin")
    document = client.request("onnx/text", {"uri": path.as_uri()})
    assert sides(client, path, document)[1][0] == "# The models compute the same."
    document["text"] = document["text"].replace("= Relu", "= Selu", 1)
    for before, after in (sides(client, path, document), sides(client, document, path)[::-1]):
        ((old, new),) = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
        assert old.replace("= Relu", "= Selu") == new


def test_taking_another_output_of_a_node_is_a_difference(tmp_path):
    for name, outputs in (("mean", "t, m"), ("deviation", 't, "", m')):
        graph = f"g (float[2, 4] x, float[4] s) => (y) {{ {outputs} = LayerNormalization (x, s) y = Add (t, m) }}"
        (tmp_path / f"{name}.onnxtxt").write_text(HEADER + graph)
    done = run("diff", tmp_path / "mean.onnxtxt", tmp_path / "deviation.onnxtxt", code=1)
    assert "output 1: 'm' → none" in done.stdout.decode()
