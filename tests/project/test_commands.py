"""The command-line contract, and files that are not what they should be."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.limits import capped
from support.models import CORPUS, POINTCLOUD, name_of, structure
from support.tool import EXECUTABLE, HEADER, ROOT, faults, inspect, run, tool

CONTROL_FLOW = ROOT / "examples/control_flow.onnxtxt"


def weights(model):
    return {each.name: numpy_helper.to_array(each).tobytes() for each in model.graph.initializer}


def test_inspect_gives_the_contract_s_fields():
    values = inspect("""g (float[batch, n] x) => (y) <int64[1] one = {1}> {
        s = Shape (x)
        [cut] t = Slice (s, one, s)
        c = ConstantOfShape (s)
        k = Constant <value_float = 2.0> ()
        y = Mul (c, k)
    }""")
    expected = {
        "name": "s", "scope": "", "kind": "result", "dtype": "INT64", "shape": [2], "value": ["batch", "n"],
        "producer": {"node": 0, "name": "", "op": "Shape", "output": 0},
        "uses": [{"node": 1, "input": 0}, {"node": 1, "input": 2}, {"node": 2, "input": 0}],
        "created": 0, "first_used": 1, "last_used": 2, "is_shape": True, "device": "cpu",
    }  # fmt: skip
    assert {key: values["s"][key] for key in expected} == expected
    assert [values[name]["kind"] for name in ("x", "one", "k", "y")] == ["input", "initializer", "result", "output"]
    assert [values[name]["is_shape"] for name in ("t", "c", "one")] == [True, False, False]
    assert (values["x"]["created"], values["y"]["last_used"], values["c"]["device"]) == (-1, 5, None)


def test_inspect_options():
    assert inspect(POINTCLOUD, "57", "--dim", "batch=0", "--dim", "num_points=90")["57"]["shape"] == [0, 3, 640]
    assert inspect(POINTCLOUD, "--constant-as-initializer")["onnx::Tile_48"]["kind"] == "initializer"
    assert "they have batch, num_points" in run("inspect", POINTCLOUD, "--dim", "b=1", code=2).stderr
    assert "did you mean 'scaled'" in run("inspect", CONTROL_FLOW, "scaeld", code=2).stderr


def test_a_use_in_a_subgraph_is_its_node_s():
    scaled = inspect(CONTROL_FLOW)["scaled"]
    assert [use["node"] for use in scaled["uses"]] == [1, 1] and scaled["last_used"] == 1


def test_check_prints_the_place_and_the_line(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(HEADER + "g (float[n] x) => (y) {\n\ty = Rleu (x)\n}")
    assert run("check", path, POINTCLOUD, code=1).stderr.splitlines() == [
        f"{path}:3:6: error: the default domain has no operator 'Rleu'; did you mean 'Relu'? [unknown-operator]",
        "    3 |   y = Rleu (x)",
        "      |       ^^^^",
    ]


def test_check_names_the_node_in_a_binary():
    model = onnx.load(POINTCLOUD)
    model.graph.node[15].input[0] = "\x1b[2Jgone"
    assert [each["message"] for each in faults(model)] == ["node 15 '/Slice': '\\x1b[2Jgone' is not defined"]


@pytest.mark.parametrize("path", CORPUS, ids=name_of)
def test_a_binary_is_copied_byte_for_byte(path):
    assert run("convert", path, "--to", "onnx").stdout == path.read_bytes()


@pytest.mark.parametrize(("suffix", "format"), [("textproto", "textproto"), ("json", "json")])
def test_textproto_and_json(tmp_path, suffix, format):
    run("convert", POINTCLOUD, "-o", path := tmp_path / f"m.{suffix}")
    assert onnx.load(path, format) == onnx.load(POINTCLOUD)
    onnx.save(onnx.load(POINTCLOUD), path, format)
    assert run("convert", "-", "--to", "onnx", stdin=path.read_bytes()).stdout == POINTCLOUD.read_bytes()


def test_text_becomes_the_binary_that_upstream_makes():
    ours = onnx.load_from_string(run("convert", CONTROL_FLOW, "--to", "onnx").stdout)
    onnx.checker.check_model(ours, full_check=True)
    assert onnx.printer.to_text(ours) == onnx.printer.to_text(onnx.parser.parse_model(CONTROL_FLOW.read_text()))


def test_a_display_dump_becomes_a_binary_or_names_what_it_lacks(tmp_path):
    run("convert", ROOT / "tests/samples/control_flow.onnxir", "-o", path := tmp_path / "m.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert structure(onnx.load(path).graph) == structure(onnx.parser.parse_model(CONTROL_FLOW.read_text()).graph)
    before = path.read_bytes()
    error = run("convert", ROOT / "tests/samples/unet_in_a_log.onnxir", "-o", path, code=2).stderr
    assert "leaves out the data of 4 tensors: 'a.weight', 'b.weight', 'up.weight', 'out.weight'" in error
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


class TestWeightReferences:
    @pytest.fixture
    def files(self, tmp_path):
        base, text = tmp_path / "m.onnx", tmp_path / "text/m.onnxtxt"
        text.parent.mkdir()
        shutil.copy(ROOT / "tests/corpus/resnet_script.onnx", base)
        run("convert", base, "-o", text)
        return base, text, weights(onnx.load(base))

    def back(self, text, *options, **expected):
        return onnx.load_from_string(run("convert", text, "--to", "onnx", *options, **expected).stdout)

    def test_they_keep_weights_out_of_the_text(self, files):
        base, text, original = files
        assert text.stat().st_size < base.stat().st_size / 2
        assert weights(self.back(text)) == original

    def test_they_survive_a_rename(self, files):
        _, text, original = files
        name = max(original, key=lambda each: len(original[each]))
        text.write_text(text.read_text().replace(f'"{name}"', "renamed"))
        assert weights(self.back(text))["renamed"] == original[name]

    def test_a_moved_base_is_named(self, files):
        base, text, original = files
        moved = base.rename(base.with_name("moved.onnx"))
        assert "--base" in run("convert", text, "--to", "onnx", code=2).stderr
        assert weights(self.back(text, "--base", moved)) == original

    def test_a_changed_base_is_refused(self, files):
        base, text, original = files
        data = bytearray(base.read_bytes())
        data[data.index(max(original.values(), key=len)) + 700] ^= 1
        base.write_bytes(data)
        assert "has changed" in run("convert", text, "-o", base.with_name("new.onnx"), code=2).stderr
        assert not base.with_name("new.onnx").exists()

    def test_inline_weights_stand_alone(self, files):
        base, text, original = files
        run("convert", base, "-o", text, "--inline-weights")
        base.unlink()
        assert weights(self.back(text)) == weights(onnx.parser.parse_model(text.read_text())) == original


class TestExternalData:
    @pytest.fixture
    def path(self, tmp_path):
        model = onnx.parser.parse_model(HEADER + "g (float[2, 300] x) => (y) { s = Add (x, w)  y = Reshape (s, to) }")
        model.graph.initializer.extend(
            [numpy_helper.from_array(np.ones(300, np.float32), "w"), numpy_helper.from_array(np.array([6, -1]), "to")]
        )
        (tmp_path / "in").mkdir()
        onnx.save(model, tmp_path / "in/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
        return tmp_path / "in/m.onnx"

    def test_small_tensors_are_read_from_it(self, path):
        assert faults(path) == [] and inspect(path)["y"]["shape"] == [6, 100]

    def test_it_is_copied_along(self, path, tmp_path):
        run("convert", path, "-o", tmp_path / "m.onnx")
        assert weights(onnx.load(tmp_path / "m.onnx")) == weights(onnx.load(path))

    def test_without_it_the_graph_still_opens(self, path):
        path.with_name("m.data").unlink()
        assert [each["message"] for each in faults(path)] == ["'w': the external data file 'm.data' is missing"]
        assert inspect(path)["s"]["shape"] == [2, 300]

    def test_too_short(self, path):
        path.with_name("m.data").write_bytes(b"1234")
        assert "too short" in faults(path)[0]["message"]

    def set_length(self, path, length):
        model = onnx.load(path, load_external_data=False)
        entries = model.graph.initializer[0].external_data
        entries.remove(next(each for each in entries if each.key == "length"))
        if length is not None:
            entries.add(key="length", value=str(length))
        onnx.save(model, path)

    @pytest.mark.parametrize("length", [600, 1208])
    def test_a_length_that_does_not_fit_is_not_read(self, client, path, length):
        self.set_length(path, length)
        assert [each["code"] for each in faults(path)] == ["tensor-data"]
        assert "needs 1200" in run("convert", path, "--inline-weights", "--to", "onnx", code=2).stderr
        assert "needs 1200" in run("diff", path, path, code=2).stderr
        assert "needs 1200" in client.view(path).hover('%"|w"')

    @pytest.mark.parametrize("length", [None, 0])
    def test_with_no_length_a_longer_file_is_read_as_the_runtime_does_and_warned_of(self, path, length):
        original = weights(onnx.load(path))
        self.set_length(path, length)
        (fault,) = faults(path)
        assert fault["severity"] == "warning" and "1216 bytes" in fault["message"]
        assert "1216 bytes" in run("convert", path, "--inline-weights", "-o", whole := path.with_name("w.onnx")).stderr
        assert weights(onnx.load(whole)) == original

    def test_a_link_out_of_the_folder_is_not_followed(self, path, tmp_path):
        path.with_name("m.data").symlink_to(path.with_name("m.data").rename(tmp_path / "m.data"))
        assert "outside the model's folder" in faults(path)[0]["message"]
        assert "outside" in run("convert", path, "--to", "text", "--inline-weights", code=2).stderr

    @pytest.mark.parametrize("location", ["../m.data", "{}/m.data", "a/../../m.data"])
    def test_a_path_out_of_the_folder_is_not_read(self, path, tmp_path, location):
        shutil.copy(path.with_name("m.data"), tmp_path)
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[1].external_data[0].value = location.format(tmp_path)
        onnx.save(model, path)
        assert "outside the model's folder" in faults(path)[0]["message"]
        assert inspect(path)["to"]["value"] is None

    def test_a_hugging_face_cache_opens(self, path, tmp_path):
        (snapshot := tmp_path / "snapshots/0abc/onnx").mkdir(parents=True)
        path.parent.rename(tmp_path / "blobs")
        for name in ("m.onnx", "m.data"):
            (snapshot / name).symlink_to(f"../../../blobs/{name}")
        assert faults(snapshot / "m.onnx") == []


NOT_MODELS = {
    "truncated": POINTCLOUD.read_bytes()[:3000],
    "corrupt": POINTCLOUD.read_bytes()[:30] + b"\xff" * 40 + POINTCLOUD.read_bytes()[70:],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4811\n",
    "empty": b"",
    "HTML page": b"\n<!DOCTYPE html>\n<html><body>404</body></html>",
    "zip archive": b"PK\x03\x04\x00\x00",
    "UTF-16": CONTROL_FLOW.read_text().encode("utf-16"),
    "Entry not found": b"Entry not found",
    "not an ONNX model": helper.make_tensor("t", 1, [1], [1]).SerializeToString(),
}


@pytest.mark.parametrize("cause", NOT_MODELS)
def test_what_is_not_a_model_is_named(client, tmp_path, cause):
    (path := tmp_path / "m.onnx").write_bytes(NOT_MODELS[cause])
    for command in ("check", "inspect", "convert"):
        assert cause in run(command, path, code=2).stderr.removeprefix(str(path))
    assert cause in json.loads(run("check", path, "--json", code=2).stdout)["diagnostics"][0]["message"]
    view = client.view(path)
    assert cause in view.text and cause in view.diagnostics()[0]["message"]


def test_usage_errors_exit_2(tmp_path):
    assert "No such file" in run("check", tmp_path / "none.onnx", code=2).stderr
    assert "folder" in run("check", tmp_path, code=2).stderr
    run(code=2)
    run("convert", POINTCLOUD, "--to", "pdf", code=2)
    assert run("--version").stdout.startswith(b"onnx-lsp ")


def test_the_manual_s_commands_run(tmp_path):
    shutil.copy(ROOT / "examples/pointcloud.onnx", tmp_path / "model.onnx")
    script = (ROOT / "docs/cli.md").read_text().split("```sh")[1].split("```")[0]
    path = os.pathsep.join([os.path.dirname(EXECUTABLE), os.path.dirname(tool("dot")), os.environ["PATH"]])
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert "Tile" in [node.op_type for node in onnx.load(tmp_path / "part.onnx").graph.node]


LLAMA = ROOT / "tests/corpus/llama_dynamo.onnx"


@pytest.mark.parametrize("query", ["q_proj", "layers.0.self_attn.q_proj", "layers.0/self_attn/q_proj"])
def test_a_name_that_is_no_value_lists_the_values_of_its_module(query):
    for command in (["inspect", LLAMA], ["graph", LLAMA, "--around"], ["extract", LLAMA, "-o", "-", "--outputs"]):
        assert "\n  linear = MatMul in " in run(*command, query, code=2).stderr


def test_a_near_miss_of_a_module_or_a_command_is_named():
    assert "'model/model/layers.0'?" in run("graph", LLAMA, "--open", "layers.0", code=2).stderr
    assert "did you mean 'check'?" in run("chek", LLAMA, code=2).stderr
    assert "they are check, inspect" in run(LLAMA, code=2).stderr


@pytest.mark.parametrize("command", ["inspect", "summary", "graph", "convert", "fmt"])
def test_only_check_takes_a_python_file(command, tmp_path):
    (path := tmp_path / "m.py").write_text('a = parse_graph("""\ng (float x) => (y) { y = Neg (x) }\n""")\nb = f(a)\n')
    assert "only `check` reads" in run(command, path, code=2).stderr


def test_a_stale_declaration_in_a_binary_says_why_the_excerpt_differs():
    assert "the view shows the inferred type" in run("check", ROOT / "tests/corpus/lstm_dynamo.onnx").stderr


def test_a_pinned_reshape_points_at_its_constant():
    [fault] = faults("g (float[n, 2, 3] x) => (y)\n<int64[2] to = {1, 6}> {\ny = Reshape (x, to) }")
    assert fault["code"] == "pinned-dimension" and [each["line"] for each in fault["related"]] == [3]


@pytest.mark.parametrize(
    "words", ["--outputs scaled {} -o -", "-o - --outputs scaled {}", "--outputs scaled --inputs x {} -o -"]
)
def test_a_list_of_values_does_not_take_the_file(words):
    part = run("extract", *[each.format(CONTROL_FLOW) for each in words.split()]).stdout
    assert [each.name for each in onnx.load_from_string(part).graph.output] == ["scaled"]
    assert "name the model" in run("extract", "--outputs", "scaled", "-o", "-", code=2).stderr


@pytest.mark.parametrize(("command", "name"), [("fmt", "big.onnxtxt"), ("check", "big.py")])
def test_a_text_over_the_limit_is_refused_unread(tmp_path, command, name):
    with open(tmp_path / name, "w") as file:
        file.write("# words\n" * 1000)
        file.truncate(2**30 + 1)
    assert "over the limit" in capped(command, tmp_path / name, megabytes=300, code=2).stderr


@pytest.mark.parametrize("name", ["p2o.DynamicDimension.0", "lambda", "min", "batch size", "it's"])
def test_every_formula_has_python_beside_it(name):
    text = (
        HEADER
        + f"""g (float["{name}", k] x) => (y) <float[4, 3] w = ..., int64[2] to = {{-1, 4}}, float four = {{4}}> {{
        c = Concat <axis = 0> (x, x) d = Concat <axis = 1> (c, c) r = Reshape (d, to) y = MatMul (r, w)
        s = Shape (x) f = Cast <to = 1> (s) q = Div (f, four) }}"""
    )
    found, summary = (json.loads(run(each, "-", "--json", stdin=text).stdout) for each in ("inspect", "summary"))
    values = {each["name"]: each for each in found["values"]}

    def value(result, formula):
        return eval(result["formulas"][formula], {"sizes": {name: 5, "k": 7}})

    assert values["x"]["shape"] == [name, "k"]
    assert [value(found, each) for each in values["d"]["shape"]] == [10, 14]
    assert value(found, values["y"]["bytes"]) == value(summary, summary["macs"]) == 35 * 3 * 4
    assert [value(found, each) for each in values["q"]["value"]] == [1.25, 1.75]
    assert value(summary, summary["peak_bytes"]) > 4 * 2 * 140
