"""Tree ensembles and vocabularies, which keep their bulk in list attributes."""

import json

import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper
from support.networks import stumps
from support.runtime import session
from support.tool import faults, inspect, run


@pytest.fixture
def forest(tmp_path):
    onnx.save(stumps(2000), tmp_path / "forest.onnx")
    return tmp_path / "forest.onnx"


def printed(*arguments, **options):
    return run(*arguments, **options).stdout.decode()


def test_views_have_a_short_form_with_statistics(forest, client):
    session(forest)
    display = printed("convert", forest)
    assert "nodes_values=LongList<FLOAT,[6000]>(first=(0.5, 0.0, 0.0), min=0, max=0.5, mean=0.16675)" in display
    assert "nodes_modes=LongList<STRING,[6000]>(first=('BRANCH_LEQ', 'LEAF', 'LEAF'), distinct=2)" in display
    compact = printed("convert", forest, "--to", "compact")
    assert "# 2,000 trees, 2,000 splits, 4,000 leaves, 3 classes" in compact
    assert "nodes_treeids = i64[6000], min=0, max=1999, mean=999.5" in compact
    assert max(len(display), len(compact)) < 2500
    view = client.view(forest)
    assert "It holds 2,000 trees" in view.hover("::Tree|Ensemble") and "mean=999.5" in view.hover("nodes_tree|ids")
    assert "2,000 trees" in printed("graph", forest)


@pytest.mark.parametrize("flags", [[], ["--brief"]], ids=["display", "brief"])
def test_a_short_form_reads_back_and_is_never_saved_as_the_list(forest, tmp_path, flags):
    text = printed("convert", forest, *flags)
    assert len(text) < 2500 and faults(text) == [] and inspect(text)["scores"]["shape"] == ["n", 3]
    for each in (text, printed("convert", "-", "--to", "text", stdin=text)):
        assert "leaves out the data" in run("convert", "-", "-o", tmp_path / "lost.onnx", stdin=each, code=2).stderr


@pytest.mark.parametrize("flags", [[], ["--brief"]], ids=["display", "brief"])
@pytest.mark.parametrize("is_default", [False, True], ids=["given", "default"])
def test_a_function_s_attribute_has_a_short_form_too(tmp_path, flags, is_default):
    table = f"table: floats = [{', '.join(['0.5'] * 2000)}]"
    source = f"""<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[2000] x) => (float[2000] y) {{
      y = own.Shift {"" if is_default else f"<{table}>"} (x) }}
      <domain: "own", opset_import: ["" : 21]> Shift <{table if is_default else "table"}> (a) => (b) {{
      k = Constant <value_floats: floats = @table> () b = Add (a, k) }}"""
    run("convert", "-", "-o", model := tmp_path / "model.onnx", stdin=source)
    text = printed("convert", model, *flags)
    assert len(text) < 2500 and faults(text) == []
    assert "table" not in printed("diff", model, "-", stdin=text, code=(0, 1))
    assert "leaves out the data" in run("convert", "-", "-o", tmp_path / "lost.onnx", stdin=text, code=2).stderr


def test_the_display_dialect_has_whole_lists_on_request(forest, tmp_path):
    run("convert", "-", "-o", tmp_path / "back.onnx", stdin=printed("convert", forest, "--inline-weights"))
    run("diff", forest, tmp_path / "back.onnx")


def test_text_wraps_and_keeps_every_element(forest, tmp_path):
    model = stumps(2000, float("nan"))
    model.graph.initializer.append(helper.make_tensor("words", TensorProto.STRING, [300], [b"a, b"] * 300))
    onnx.save(model, forest)
    run("convert", forest, "--inline-weights", "-o", text := tmp_path / "forest.onnxtxt")
    assert max(map(len, text.read_text().splitlines()[1:])) <= 120
    run("fmt", "--check", text)
    assert onnx.parser.parse_model(text.read_text()).graph.node[0].SerializeToString().count(b"LEAF") == 4000
    run("convert", text, "-o", tmp_path / "back.onnx")
    assert onnx.load(tmp_path / "back.onnx").SerializeToString() == model.SerializeToString()


def test_diff_counts_and_locates(forest, tmp_path):
    onnx.save(stumps(2000, 0.75), other := tmp_path / "other.onnx")
    onnx.save(stumps(2000, 0.5), forest)
    assert "nodes_values: 1 of 6000 elements differs, at index 5000: 0.5 → 0.75" in printed(
        "diff", forest, other, code=1
    )
    assert json.loads(printed("diff", forest, other, "--json", code=1))["differences"][0]["largest_difference"] == 0.25
    old, new = (set(printed("convert", each, "--brief").split(", ")) for each in (forest, other))
    assert [each.split()[0] for each in new - old] == ["nodes_values"]
    onnx.save(stumps(2001), other)
    assert "nodes_modes: 6000 → 6003 elements; the first 6000 are the same" in printed("diff", forest, other, code=1)


def test_the_summary_counts_them(forest):
    found = json.loads(printed("summary", forest, "--json"))
    assert found["weight_bytes_by_dtype"] == {"FLOAT": 4 * 10_000, "INT64": 8 * 42_000, "STRING": 2000 * 18 + 10}
    assert found["weight_bytes"] == sum(found["weight_bytes_by_dtype"].values())
    assert "2,000 trees, 2,000 splits, 4,000 leaves, 3 classes" in printed("summary", forest)
    words = ", ".join(f'"w{at}"' for at in range(1500))
    text = f"""<ir_version: 10, opset_import: ["ai.onnx.ml" : 3]> g (map(string, float) x) => (y) {{
      y = ai.onnx.ml.DictVectorizer <string_vocabulary = [{words}]> (x) }}"""
    assert "1,500 words" in printed("summary", "-", stdin=text)
