"""A merge into a new export keeps every edit, takes the new weights, and says when the two do not fit."""

import random
import re

import onnx
import pytest
from onnx import numpy_helper
from support.client import Client
from support.saving import EditorText
from support.tool import HEADER

MODEL = """g (float[1, 3] x) => (float[1, 3] y) <float[3] scale = {1, 2, 3}, float[3] bias = {0, 0, 0}> {
  [c] shift = Constant <value = float[3] {4, 5, 6}> ()
  [m] scaled = Mul (x, scale)
  [a] moved = Add (scaled, shift)
  [s] soft = Softmax <axis = 1> (moved)
  [b] y = Add (soft, bias)
}"""
RETRAINED = {"1, 2, 3": "7, 8, 9", "0, 0, 0": "1, 1, 1", "4, 5, 6": "6, 5, 4"}


def changed(text, changes):
    for old, new in changes.items():
        assert re.search(old, text), old
        text = re.sub(old, new, text)
    return text


def layers(*weights):
    """A chain whose values are numbered, as PyTorch's are."""
    nodes = [f"m{at + 1} = Mul (r{at}, {each})\nr{at + 1} = Relu (m{at + 1})\n" for at, each in enumerate(weights)]
    stored = ", ".join(f"float[1] {each} = {{{ord(each)}}}" for each in weights)
    return f"g (float[1] r0) => (float[1] y) <{stored}> {{ {''.join(nodes)} y = Neg (r{len(weights)}) }}"


class Session:
    def __init__(self, client, path, model=MODEL):
        self.path, self.model = path, model
        self.export({})
        self.editor = EditorText(client, path)
        self.text = self.editor.text

    def export(self, changes):
        onnx.save(onnx.parser.parse_model(HEADER + changed(self.model, changes)), self.path)

    def edit(self, changes, saves=False):
        self.text = changed(self.text, changes)
        if saves:
            self.editor.save(self.text)

    def merge(self, **options):
        return self.editor.client.request("onnx/merge", {"uri": self.path.as_uri(), "text": self.text, **options})

    def merge_and_save(self, **options):
        merged = self.merge(**options)
        assert (merged["conflicts"], merged["errors"]) == (0, []), merged["text"]
        self.text = merged["text"]
        assert self.editor.save(self.text) == []
        return onnx.load(self.path).graph


@pytest.fixture
def window(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    client = Client().initialize()
    yield client
    client.stop()


@pytest.fixture
def session(window, tmp_path):
    return Session(window, tmp_path / "m.onnx")


def tensors(graph):
    stored = [(each.name, each) for each in graph.initializer]
    stored += [(node.output[0], node.attribute[0].t) for node in graph.node if node.op_type == "Constant"]
    return {name: numpy_helper.to_array(tensor).tolist() for name, tensor in stored}


def side(text, which):
    return re.sub(r"(?s)<{7}[^\n]*\n(.*?)={7}\n(.*?)>{7}[^\n]*\n", lambda found: found[which], text)


def test_a_saved_rename_is_carried_over_unless_the_user_declines(session):
    session.edit({r"\bx\b": "image", r"\[s\]": "# why\n  [s]"}, saves=True)
    session.edit({"Softmax": "LogSoftmax"})
    session.export(RETRAINED)
    declined = session.merge(unsavedOnly=True)
    assert declined["lacksSavedEdits"] and "image" not in declined["text"] and "LogSoftmax" in declined["text"]
    graph = session.merge_and_save()
    assert graph.input[0].name == "image" and graph.node[3].op_type == "LogSoftmax" and "# why" in session.text
    assert tensors(graph) == {"scale": [7, 8, 9], "bias": [1, 1, 1], "shift": [6, 5, 4]}

    session.export({"1, 2, 3": "3, 2, 1"})
    graph = session.merge_and_save()
    assert graph.input[0].name == "image" and graph.node[3].op_type == "LogSoftmax"
    assert tensors(graph)["scale"] == [3, 2, 1]


def test_a_saved_edit_that_was_undone_stays_undone_in_a_model_that_has_it(session):
    original = session.text
    session.edit({"Softmax": "LogSoftmax", r"\{1\.0": "{5.0"}, saves=True)
    session.text = original
    session.export({"Softmax": "LogSoftmax", "1, 2, 3": "5, 2, 3", "0, 0, 0": "1, 1, 1"})
    assert not session.merge()["lacksSavedEdits"]
    graph = session.merge_and_save()
    assert graph.node[3].op_type == "Softmax" and tensors(graph)["scale"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({r"\bscale\b": "gain", r"\bshift\b": "offset"}, {"gain": [7, 8, 9], "bias": [1, 1, 1], "offset": [6, 5, 4]}),
        ({r",\n.* bias = .*": "", r"Add \(soft, bias": "Neg (soft"}, {"scale": [7, 8, 9], "shift": [6, 5, 4]}),
        (
            {r"(.* scale = .*),\n(.* bias = .*)": r"\2,\n\1"},
            {"bias": [1, 1, 1], "scale": [7, 8, 9], "shift": [6, 5, 4]},
        ),
        (
            {r"( bias = .*)": r"\1,\n  float[3] mine = {0.0, 0.0, 0.0}"},
            {"scale": [7, 8, 9], "bias": [1, 1, 1], "mine": [0, 0, 0], "shift": [6, 5, 4]},
        ),
    ],
    ids=["renamed", "deleted", "moved", "added"],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_new_weights_alone_are_no_conflict(session, edit, expected, end):
    session.edit(edit)
    session.text = session.text.replace("\n", end)
    session.export(RETRAINED)
    assert list(tensors(session.merge_and_save()).items()) == list(expected.items())


def test_both_may_add_a_last_initializer(session):
    session.edit({r"( bias = .*)": r"\1,\n  float mine = {1.0}"})
    session.export({r"0\}>": "0}, float theirs = {2}>"})
    assert list(tensors(session.merge_and_save())) == ["scale", "bias", "mine", "theirs", "shift"]


def test_two_parts_of_one_node_or_signature_merge(session):
    session.edit({r"\bx\b": "image", r"\bmoved\b": "shifted"})
    session.export({"axis = 1": "axis = -1", r"\[1, 3\]": "[batch, 3]", "Mul": "Div"})
    session.merge_and_save()
    for piece in ("float[batch, 3] image", "Div (image, scale)", "Softmax <axis = -1> (shifted)"):
        assert piece in session.text


def test_either_side_of_a_conflict_has_the_new_weights(session):
    session.edit({r"\[c\]": "[mine]"})
    session.export({r"\[c\]": "[theirs]", **RETRAINED})
    merged = session.merge()
    assert merged["conflicts"] == 1
    for which, name in ((1, "mine"), (2, "theirs")):
        graph = onnx.parser.parse_model(side(merged["text"], which)).graph
        assert graph.node[0].name == name and tensors(graph)["shift"] == [6, 5, 4]


def test_the_rows_of_a_tensor_are_never_mixed(window, tmp_path):
    numbers = ", ".join(map(str, range(120)))
    session = Session(window, tmp_path / "m.onnx", f"g () => (y) <float[120] w = {{{numbers}}}> {{ y = Neg (w) }}")
    session.edit({r"\{0\.0": "{-1.0"})
    session.export({"119": "-2"})
    merged = session.merge()
    assert merged["conflicts"] == 1
    ends = [tensors(onnx.parser.parse_model(side(merged["text"], which)).graph)["w"][::119] for which in (1, 2)]
    assert ends == [[-1, 119], [0, -2]]


def test_an_edit_of_a_node_that_the_export_dropped_or_replaced_is_a_conflict(session):
    session.edit({"axis = 1": "axis = 0"})
    for export in (
        {r".*Softmax.*\n": "", r"Add \(soft": "Add (moved"},
        {r"\[s\] soft = .*": "[p] soft = PRelu (scaled, scale)"},
    ):
        session.export(export)
        assert session.merge()["conflicts"] == 1


def test_a_merge_with_a_new_error_says_so_and_one_with_the_model_s_own_does_not(session):
    session.edit({r"\bx\b": "image"})
    session.export({r"\[b\] y = Add \(soft": "[r] both = Add (soft, x) [b] y = Add (both"})
    merged = session.merge()
    (error,) = merged["errors"]
    assert merged["conflicts"] == 0 and "'x'" in error["message"]
    assert "(soft, x)" in merged["text"].splitlines()[error["range"]["start"]["line"]]
    session.export({"Softmax": "Sofmax"})
    assert session.merge()["errors"] == []


@pytest.mark.parametrize("seed", range(20))
def test_changes_to_different_parts_all_arrive(window, tmp_path, seed):
    """Each side changes some operators and factors of a chain, and the user also renames values."""
    rng, count = random.Random(seed), 12

    def chain(ops, factors, names):
        weights = ", ".join(f"float k{at} = {{{factor}.0}}" for at, factor in enumerate(factors))
        nodes = " ".join(f"[n{at}] {names[at + 1]} = {op} ({names[at]}, k{at})" for at, op in enumerate(ops))
        return f"g (float[2] {names[0]}) => (float[2] {names[-1]}) <{weights}> {{ {nodes} }}"

    ops, factors, names = ["Add"] * count, [1] * count, [f"v{at}" for at in range(count + 1)]
    session = Session(window, tmp_path / "m.onnx", chain(ops, factors, names))
    ours, theirs = (places := rng.sample(range(count), 8))[:4], places[4:]
    for at in theirs:
        ops[at], factors[at] = "Mul", at + 2
    session.model = chain(ops, factors, names)
    for at in ours:
        ops[at], factors[at] = "Sub", -at - 1
        edits = {rf"Add( \(\w+, k{at}\))": r"Sub\1", rf"k{at} = \{{1": f"k{at} = {{{-at - 1}"}
        session.edit(edits, saves=rng.random() < 0.3)
    for at in rng.sample(range(count + 1), 4):
        session.edit({rf"\bv{at}\b": f"renamed{at}"}, saves=rng.random() < 0.3)
        names[at] = f"renamed{at}"
    session.export({})
    graph, expected = session.merge_and_save(), onnx.parser.parse_model(HEADER + chain(ops, factors, names)).graph
    assert onnx.printer.to_text(graph) == onnx.printer.to_text(expected)


@pytest.mark.parametrize(
    "edit",
    [{r"Relu \(m2": "Tanh (m2"}, {r"  y = Neg \(r2": "  seen = Abs (m2)\n  y = Neg (r2"}, {r"  r1 = Relu.*\n": ""}],
)
def test_an_edit_is_a_conflict_where_an_added_layer_takes_its_names(client, tmp_path, edit):
    session = Session(client, tmp_path / "m.onnx", layers("a", "b"))
    session.edit(edit)
    session.model = layers("c", "a", "b")
    session.export({})
    merged = session.merge()
    assert merged["conflicts"] > 0 and "gives these names to other nodes" in merged["text"]


def test_an_edit_is_no_conflict_where_a_layer_is_added_after_it(client, tmp_path):
    session = Session(client, tmp_path / "m.onnx", layers("a", "b"))
    session.edit({r"Relu \(m2": "Tanh (m2"})
    session.model = layers("a", "b", "c")
    session.export({})
    merged = session.merge()
    assert merged["conflicts"] == 0 and "r2 = Tanh (m2)" in merged["text"]


@pytest.mark.parametrize(
    ("edit", "taken"),
    [
        ({r"\bb2\b": "gain"}, "gain = {2"),
        ({r"\bb1\b": "gain"}, "gain = {1"),
        ({r".* b1 = .*\n": "", r"Add \(x, b1\)": "Relu (x)", r"\bb2\b": "gain"}, None),
        ({r"\bb1\b": "b0", r"\bb2\b": "b1"}, None),
    ],
)
def test_a_renamed_tensor_never_takes_the_weights_of_one_that_was_equal_to_it(client, tmp_path, edit, taken):
    model = "g (float[1] x) => (float[1] y) <float[1] b1 = {0}, float[1] b2 = {0}> { h = Add (x, b1) y = Mul (h, b2) }"
    session = Session(client, tmp_path / "m.onnx", model)
    session.edit(edit)
    session.export({r"b1 = \{0": "b1 = {1", r"b2 = \{0": "b2 = {2"})
    merged = session.merge()
    assert (merged["conflicts"] == 0 and taken in merged["text"]) if taken else merged["conflicts"] > 0
