"""`check` and `diff` as a repository's gate: folders, a project's settings, fixes, and reports for code hosts."""

import json
import os
import re
import shutil
from urllib.parse import unquote

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from support.limits import obey_permissions
from support.systems import SEPARATOR
from support.tool import HEADER, ROOT, run

SOUND = HEADER + "g (float[n, 4] x) => (float[n, 4] y) {\n  y = Relu (x)\n}\n"
BROKEN = SOUND.replace("Relu", "Rleu")
WARNED = (ROOT / "examples/classifier.onnxtxt").read_text()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def listed(*arguments, **options):
    found = json.loads(run("check", "--json", *arguments, code=(0, 1), **options).stdout)["diagnostics"]
    return [(each["file"].replace(SEPARATOR, "/"), each["code"]) for each in found]


def test_a_folder_is_checked_in_order_without_what_is_not_the_project_s(tmp_path):
    names = [f"deep/er/{at:02}.onnxtxt" for at in range(12)]
    left_out = [".git/m.onnxtxt", "node_modules/m.onnxtxt", "env/m.onnxtxt", "old/m.onnxtxt", "notes.json"]
    write(tmp_path, dict.fromkeys(names + left_out, BROKEN) | {"env/pyvenv.cfg": "", "sound.onnxtxt": SOUND})
    write(tmp_path, {"onnx-lsp.json": {"exclude": ["old/"]}})
    assert listed(".", cwd=tmp_path) == [(name, "unknown-operator") for name in names]
    assert run("check", tmp_path, code=1).stderr.endswith("13 files: 12 errors, 0 warnings\n")
    assert listed("old/m.onnxtxt", cwd=tmp_path) != []


def test_a_folder_without_models_does_not_pass(tmp_path):
    assert "holds no .onnx" in run("check", tmp_path, code=2).stderr


def test_an_unreadable_file_hides_no_other(tmp_path):
    write(tmp_path, {"a.onnx": "", "b.onnxtxt": BROKEN})
    assert re.findall(r"\[([a-z-]+)\]\n", run("check", tmp_path, code=2).stderr) == ["unreadable", "unknown-operator"]


@pytest.mark.parametrize("flags", [[], ["--fix"]])
def test_a_pipe_in_a_folder_is_not_waited_for(tmp_path, flags):
    onnx.save(onnx.parser.parse_model(SOUND), tmp_path / "m.onnx")
    for name in ("pipe.onnx", "m.onnxtxt"):
        os.mkfifo(tmp_path / name)
    (tmp_path / "link.onnx").symlink_to("pipe.onnx")
    assert run("check", tmp_path, *flags).stderr == "1 file: 0 errors, 0 warnings\n"
    write(tmp_path, {"onnx-lsp.json": {"operators": ["m.onnxtxt"]}})
    assert "not a regular file" in run("check", tmp_path, *flags, code=2).stderr


def test_an_unreadable_folder_is_named_and_hides_no_other(tmp_path):
    write(tmp_path, {"closed/m.onnxtxt": SOUND, "open/m.onnxtxt": BROKEN})
    (tmp_path / "closed").chmod(0)
    said = run("check", ".", cwd=tmp_path, code=2, preexec_fn=obey_permissions).stderr
    (tmp_path / "closed").chmod(0o755)
    assert "cannot read the folder 'closed': Permission denied [unreadable]" in said and "[unknown-operator]" in said


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ('{"$schema": "https://example.com/schema.json", "ignore": ["unknown-operator"]}', 0),
        ('{"ignore": ["unknown-operator",],}', 0),
        ('{"ignore": ["unknown-operator", /* ] " */ ], // it\'s the last, }\r\n}', 0),
        ('{"exclude": ["\\",]", "a,]",],}', 1),
        ('{"ignore": [,]}', 2),
        ('{"ignore": ["unknown-operator",,]}', 2),
    ],
)
def test_the_project_s_file_may_be_written_as_an_editor_s_settings_are(tmp_path, settings, code):
    write(tmp_path, {"onnx-lsp.json": settings, "m.onnxtxt": BROKEN, "a,]/m.onnx": ""})
    run("check", "." if "exclude" in settings else "m.onnxtxt", cwd=tmp_path, code=code)


def test_strict_ignore_and_dim_decide_the_exit_code():
    def check(*flags, code):
        return run("check", "-", *flags, stdin=WARNED, code=code).stderr

    check(code=0)
    check("--strict", code=1)
    assert check("--strict", "--ignore", "pinned-dimension", code=0) == ""
    assert "did you mean 'pinned-dimension'" in check("--ignore", "pinned-dimensoin", code=2)
    check("--strict", "--dim", "batch=1", code=0)
    check("--dim", "batch=2", code=1)
    assert "no model's inputs have the dimension 'bacth'" in check("--dim", "bacth=2", code=2)


@pytest.mark.parametrize(
    ("settings", "model", "code"),
    [
        ({}, WARNED, 0),
        ({"strict": True}, WARNED, 1),
        ({"strict": True, "ignore": ["pinned-dimension"]}, WARNED, 0),
        ({"dimensions": {"batch": 2, "other": 3}}, WARNED, 1),
        ({"target": "onnxruntime"}, SOUND.replace("float", "int16"), 1),
        ({"weights": True}, HEADER + "g (float[2] x) => (y) <float[2] w = {nan, 1}> { y = Add (x, w) }", 1),
        ('\ufeff// Our gate.\r\n{\r\n\t"strict": true\r\n}\r\n', WARNED, 1),
    ],
    ids=["none", "strict", "ignore", "dimensions", "target", "weights", "as saved"],
)
def test_the_project_s_file_stands_for_flags(tmp_path, settings, model, code):
    write(tmp_path, {"onnx-lsp.json": settings, "models/m.onnxtxt": model})
    run("check", "m.onnxtxt", cwd=tmp_path / "models", code=code)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"stirct": True}, "did you mean 'strict'"),
        ({"strict": "yes"}, '"strict" must be true or false'),
        ({"runtime": "./lib.so"}, "there is no setting 'runtime'"),
        ('{\n"strict": true,\n,}', "line 3"),
        ({"operators": ["gone.onnxtxt"]}, "gone.onnxtxt cannot be used"),
    ],
)
def test_a_faulty_project_stops_the_gate_and_warns_the_editor(client, tmp_path, settings, words):
    write(tmp_path, {"onnx-lsp.json": settings, "m.onnxtxt": SOUND})
    assert words in run("check", tmp_path, code=2).stderr
    (warning,) = client.open(SOUND, (tmp_path / "m.onnxtxt").as_uri()).diagnostics()
    assert warning["code"] == "project-settings" and words in warning["message"]


def test_the_editor_follows_the_project_s_file(fresh, tmp_path):
    document = fresh.initialize().open(WARNED, (tmp_path / "m.onnxtxt").as_uri())
    assert len(document.diagnostics()) == 1
    write(tmp_path, {"onnx-lsp.json": {"ignore": ["pinned-dimension"]}})
    change = {"uri": (tmp_path / "onnx-lsp.json").as_uri(), "type": 1}
    fresh.notify("workspace/didChangeWatchedFiles", {"changes": [change]})
    del document.published
    assert document.diagnostics() == []


MENDABLE = (
    HEADER
    + """g (float[n, 40] x) => (float[1, n, 40, 1] y) <float[7] stale> {
  # Out of order.
  [twice] stale = Neg (first)
  [twice] first = Add (x, bias)
  outer = Unsqueeze <axes = [0]> (stale)
  y = Unsqueeze <axes = [3]> (outer)
  unused = Relu (x)
}
"""
).replace("<float[7] stale>", f"<float[7] stale, float[40] bias = {{{', '.join(['1'] * 40)}}}>")


@pytest.mark.parametrize("name", ["m.onnxtxt", "m.onnx"])
def test_fix_mends_what_needs_no_guess_and_keeps_the_rest(tmp_path, name):
    path = tmp_path / name
    path.write_text(MENDABLE) if name.endswith("txt") else run("convert", "-", "-o", path, stdin=MENDABLE)
    assert "fixed: Sort the nodes" in run("check", path, "--fix").stderr
    fixed = path.read_bytes()
    assert b"unused" in fixed and (b"# Out of order." in fixed or name == "m.onnx")
    session = onnxruntime.InferenceSession(run("convert", path, "--to", "onnx").stdout)
    assert (session.run(None, {"x": np.ones((2, 40), np.float32)})[0] == np.full((1, 2, 40, 1), -2)).all()
    assert run("check", path, "--fix").stderr == "" and path.read_bytes() == fixed


@pytest.mark.parametrize("is_external", [False, True])
def test_fix_keeps_a_binary_s_weights_and_metadata(tmp_path, is_external):
    model = onnx.load(ROOT / "tests/corpus/llama_dynamo.onnx")
    model.graph.node[1].name = model.graph.node[0].name
    onnx.save(model, path := tmp_path / "m.onnx", save_as_external_data=is_external)
    before = onnx.load(path)
    run("check", path, "--fix")
    after = onnx.load(path)
    assert after != before
    after.graph.node[1].name = before.graph.node[1].name
    assert after == before


@pytest.mark.parametrize("argument", [".", "m.onnx"])
def test_fix_leaves_a_binary_that_a_text_needs(tmp_path, argument):
    model = onnx.load(ROOT / "tests/corpus/llama_dynamo.onnx")
    model.graph.node[1].name = model.graph.node[0].name
    onnx.save(model, path := tmp_path / "m.onnx")
    run("convert", path, "-o", text := tmp_path / "m.onnxtxt")
    assert "a text takes its weights" in run("check", tmp_path / argument, "--fix", code=1).stderr
    assert onnx.load(path) == model
    run("convert", text, "-o", tmp_path / "out.onnx")


def test_fix_keeps_a_byte_order_mark_and_leaves_a_log(tmp_path):
    log = "".join(f"[rank0]: {line}" for line in MENDABLE.splitlines(True))
    write(tmp_path, {"m.onnxtxt": "\ufeff" + MENDABLE, "log.onnxtxt": log})
    said = run("check", tmp_path, "--fix", code=1).stderr
    assert "fixed: Sort the nodes" in said and "it is a log" in said
    assert (tmp_path / "m.onnxtxt").read_text().startswith("\ufeff") and (tmp_path / "log.onnxtxt").read_text() == log


def test_fix_does_not_widen_uint32(tmp_path):
    text = HEADER + "g (uint32[4] x) => (uint32[1] y) { y = ReduceMax (x) }"
    write(tmp_path, {"m.onnxtxt": text})
    assert "target-kernel" in run("check", tmp_path, "--fix", "--target", "onnxruntime", code=1).stderr
    assert (tmp_path / "m.onnxtxt").read_text() == text


@pytest.mark.parametrize("text", [BROKEN, SOUND.replace("float[n, 4] y", "float[n, 5] y")], ids=["name", "output"])
def test_fix_does_not_guess(tmp_path, text):
    write(tmp_path, {"m.onnxtxt": text})
    run("check", tmp_path, "--fix", code=1)
    assert (tmp_path / "m.onnxtxt").read_text() == text


HOSTILE = "x\n::add-mask::a %0A ##[error]b [c](https://example.com) {0}"
ODD_FILE = "a,b: 100%\n::warning::.onnxtxt"


def hostile_folder(folder):
    model = onnx.parser.parse_model(SOUND)
    model.graph.node[0].input[0] = HOSTILE
    onnx.save(model, folder / "binary.onnx")
    write(folder, {ODD_FILE: BROKEN, "empty.onnx": "", "warned.onnxtxt": WARNED})


def test_github_gets_one_command_for_each_fault_whatever_the_names(tmp_path):
    hostile_folder(tmp_path)
    done = run("check", ".", "--format", "github", cwd=tmp_path, code=2)
    commands = [re.fullmatch(r"::(\w+) ([^:]*)::(.*)", line).groups() for line in done.stdout.decode().splitlines()]
    places = [dict(each.split("=") for each in place.split(",")) for _, place, _ in commands]
    assert [level for level, _, _ in commands] == ["error", "error", "error", "warning"]
    assert [unquote(place["file"]) for place in places] == [ODD_FILE, "binary.onnx", "empty.onnx", "warned.onnxtxt"]
    assert [place.get("line") for place in places] == ["3", None, None, "14"]
    assert "a %0A ##" in unquote(commands[1][2])
    assert done.stderr == "4 files: 3 errors, 1 warning\n"


def test_sarif_has_no_link_or_placeholder_of_a_model_s_making(tmp_path):
    hostile_folder(tmp_path)
    log = json.loads(run("check", tmp_path, "--format", "sarif", cwd=tmp_path, code=2).stdout)
    (only,) = log["runs"]
    places = [each["locations"][0]["physicalLocation"] for each in only["results"]]
    uris = [place["artifactLocation"]["uri"] for place in places]
    assert list(map(unquote, uris)) == [ODD_FILE, "binary.onnx", "empty.onnx", "warned.onnxtxt"]
    assert all(re.fullmatch(r"[\w.%]+", uri) for uri in uris)
    assert [place["region"]["startLine"] for place in places] == [3, 1, 1, 14]
    assert "[c] (https://example.com) {{0}}" in only["results"][1]["message"]["text"]
    assert {each["ruleId"] for each in only["results"]} == {each["id"] for each in only["tool"]["driver"]["rules"]}


def test_sarif_has_all_that_github_requires(tmp_path):
    model = onnx.parser.parse_model(SOUND.replace("y = Relu (x)", "a = Rleu (x) y = Rleu (a)"))
    onnx.save(model, tmp_path / "m.onnx")
    log = json.loads(run("check", "m.onnx", "--format", "sarif", cwd=tmp_path, code=1).stdout)
    assert log["$schema"].endswith("sarif-2.1.0.json")
    (rule,), results = log["runs"][0]["tool"]["driver"]["rules"], log["runs"][0]["results"]
    assert all(0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help"))
    region = dict.fromkeys(["startLine", "startColumn", "endLine", "endColumn"], 1)
    assert [each["locations"][0]["physicalLocation"]["region"] for each in results] == [region] * 2
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in results}) == 2


def test_diff_forgives_floats_within_the_tolerance_and_never_integers(tmp_path):
    shutil.copy(ROOT / "examples/pointcloud.onnx", old := tmp_path / "old.onnx")
    model = onnx.load(old)
    weight = model.graph.initializer[0]
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) + np.float32(1e-4), weight.name))
    onnx.save(model, new := tmp_path / "new.onnx")
    run("diff", old, new, code=1)
    run("diff", old, new, "--atol", "1e-5", code=1)
    run("diff", old, new, "--atol", "1e-3", code=0)
    picks = HEADER + "g (float[4] x) => (y) <int64 at = {%d}> { y = Gather (x, at) }"
    write(tmp_path, {"onnx-lsp.json": {"atol": 2}, "a.onnxtxt": picks % 0, "b.onnxtxt": picks % 1})
    run("diff", old, new, code=0)
    run("diff", tmp_path / "a.onnxtxt", tmp_path / "b.onnxtxt", code=1)


def graph(inputs, outputs="y", nodes="y = Relu (x)", defaults=""):
    return f"{HEADER}g ({inputs}) => ({outputs}) <{defaults}> {{ {nodes} }}"


TWO = "y = Relu (x) z = Neg (x)"


@pytest.mark.parametrize(
    ("old", "new", "harm"),
    [
        (graph("float[n] x"), graph("float[n] x", nodes="y = Tanh (x)"), None),
        (graph("float[n] x"), graph("float[batch] x"), None),
        (graph("float[1] x"), graph("float[n] x"), None),
        (graph("float[n] x"), graph("float[n] x", "y, z", TWO), None),
        (graph("float[n] x"), graph("float[n] x, float k", defaults="float k = {1}"), None),
        (graph("float[n] x"), graph("float[1] x"), "no longer takes"),
        (graph("float[3072] x"), graph("float[3073] x"), "no longer takes"),
        (graph("float[n] x"), graph("float[3072] x"), "no longer takes"),
        (graph("float[n, m] x"), graph("float[n, n] x"), "no longer takes"),
        (graph("float[n] x"), graph("float[n, 1] x"), "rank"),
        (graph("float[n] x"), graph("double[n] x"), "type"),
        (graph("float[n] x"), graph("float[n] x, float k"), "no caller feeds it"),
        (graph("float[n] x, float k"), graph("float[n] x"), "a caller feeds it"),
        (graph("float[n] x, float k", defaults="float k = {1}"), graph("float[n] x, float k"), "default"),
        (graph("float[n] x", "y, z", TWO), graph("float[n] x"), "a caller may read it"),
        (graph("float[n] x", "y, z", TWO), graph("float[n] x", "z, y", TWO), "by position"),
        (graph("float[n] x"), graph("float[n] x", nodes="y = Concat <axis = 0> (x, x)"), "another size"),
    ],
    ids=lambda each: "" if each and "\n" in each else str(each),
)
def test_interface_only_fails_on_what_would_break_a_caller(tmp_path, old, new, harm):
    write(tmp_path, {"old.onnxtxt": old, "new.onnxtxt": new})
    done = run("diff", "old.onnxtxt", "new.onnxtxt", "--interface-only", "--json", cwd=tmp_path, code=int(bool(harm)))
    harms = [each["breaks"] for each in json.loads(done.stdout)["differences"] if each["breaks"]]
    assert harm in harms[0] if harm else harms == []
