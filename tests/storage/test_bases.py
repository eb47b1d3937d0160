"""A text knows its base by content, never replaces a change that it has not seen, and keeps its edits."""

import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.client import Client
from support.saving import EditorText, make_model, weights, without_a
from support.tool import run


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "models").mkdir()
    make_model(tmp_path / "models/m.onnx")
    return tmp_path / "models/m.onnx"


@pytest.fixture
def windows(path):
    both = [Client().initialize(), Client().initialize()]
    yield both
    for each in both:
        each.stop()


def make_text(path):
    run("convert", path, "-o", text := path.with_suffix(".onnxtxt"))
    return text


def save(text, content, path, code=0):
    text.write_text(content)
    return run("convert", text, "-o", path, code=code).stderr


def records():
    return Path(os.environ["XDG_STATE_HOME"], "onnx-lsp/saved")


def set_age(file, days):
    os.utime(file, (time.time() - days * 86400,) * 2)


def names(path):
    return [node.name for node in onnx.load(path).graph.node]


def change_one_element(model, name):
    tensor = next(each for each in model.graph.initializer if each.name == name)
    array = numpy_helper.to_array(tensor).copy()
    array.flat[array.size // 2] += 1
    tensor.CopyFrom(numpy_helper.from_array(array, name))


@pytest.mark.parametrize("is_close", [False, True])
def test_a_fresh_text_of_an_older_checkpoint_saves(path, is_close):
    older = make_model(checkpoint := path.with_name("older.onnx"), seed=0 if is_close else 1)
    change_one_element(older, "b")
    onnx.save(older, checkpoint)
    set_age(checkpoint, 3)
    run("convert", text := make_text(path), "-o", path)
    stale = text.read_text()
    checkpoint.rename(path)
    assert "has changed" in save(text, stale, path, code=2)
    save(text, make_text(path).read_text().replace("[one]", "[first]"), path)
    assert weights(path) == weights(older) and names(path) == ["first", "two"]


def test_a_base_that_is_put_back_is_known_whatever_its_time(path):
    original, text = path.read_bytes(), make_text(path)
    whole = text.read_text()
    a, b = re.findall(r'\["location.*"embedded".*\]', whole)
    save(text, whole.replace(a, "@").replace(b, a).replace("@", b), path)
    path.write_bytes(original)
    set_age(path, 3)
    save(text, whole, path)
    assert path.read_bytes() == original


def test_a_change_to_a_weight_that_the_text_dropped_is_not_replaced(path):
    text = make_text(path)
    whole = text.read_text()
    a, b = re.findall(r'\["location.*"embedded".*\]', whole)
    save(text, whole.replace(a, b), path)
    change_one_element(theirs := onnx.load(path), "a")
    onnx.save(theirs, path)
    assert "has changed" in save(text, whole, path, code=2)
    assert onnx.load(path) == theirs


def test_a_save_keeps_the_old_record_that_it_needs_and_prunes_others(path):
    original, text = onnx.load(path), make_text(path)
    whole = text.read_text()
    save(text, without_a(whole), path)
    (unrelated := records() / "0123456789abcdef").mkdir()
    for each in records().rglob("*"):
        set_age(each, 31)
    save(text, without_a(whole).replace("[two]", "[last]"), path)
    save(text, whole, path)
    assert onnx.load(path) == original and not unrelated.exists()


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_text_that_moves_with_its_model_still_saves(path, move):
    original, text = onnx.load(path), make_text(path)
    whole = text.read_text()
    save(text, without_a(whole), path)
    move(path.parent, moved := path.parent.with_name("elsewhere"))
    save(moved / text.name, whole, moved / path.name)
    assert onnx.load(moved / path.name) == original


def checksum(data, folder):
    """Brief text gives the checksum of a file of external data, whatever the file holds."""
    make_model(folder / "sum.onnx", save_as_external_data=True, location="sum.bin")
    (folder / "sum.bin").write_bytes(data)
    return re.search(r"checksum (\w+)", run("convert", folder / "sum.onnx", "--brief").stdout.decode())[1]


def test_a_record_that_is_named_after_paths_is_still_found(path, tmp_path):
    """Release 0.1 kept the same files, in a folder that was named so."""
    original, text = onnx.load(path), make_text(path)
    whole = text.read_text()
    save(text, without_a(whole), path)
    for each in list(records().iterdir()):
        each.rename(records() / checksum(f"{path}\0{text}".encode(), tmp_path)) if each.is_dir() else each.unlink()
    save(text, whole.replace("[one]", "[first]"), path)
    moved = path.parent.rename(tmp_path / "elsewhere")
    save(moved / text.name, whole, moved / path.name)
    assert onnx.load(moved / path.name) == original


def test_a_text_with_its_own_weights_says_that_it_replaces_a_change(path):
    run("convert", path, "--inline-weights", "-o", text := path.with_suffix(".onnxtxt"))
    make_model(path, size=17)
    assert "is now replaced" in run("convert", text, "-o", path).stderr


@pytest.mark.parametrize(
    "command", [["check"], ["inspect"], ["summary"], ["graph"], ["extract", "--outputs", "h", "-o"]]
)
def test_every_command_takes_the_base(path, command):
    text, moved = make_text(path), path.rename(path.with_name("moved.onnx"))
    output = [path.with_name("part.onnx")] if "-o" in command else []
    assert run(*command, *output, text, "--base", moved).stderr == ""
    assert run("diff", moved, text, "--base", moved).stdout == b""


def merged(opened, text, path=None):
    result = opened.client.request("onnx/merge", {"uri": (path or opened.path).as_uri(), "text": text})
    opened.uri, opened.path = result["uri"], path or opened.path
    return result["text"], result["conflicts"]


@pytest.mark.parametrize("is_under_own_name", [False, True], ids=["VS Code", "Neovim"])
def test_two_windows_do_not_lose_a_save(windows, path, is_under_own_name):
    first, second = (EditorText(each, path) for each in windows)
    if is_under_own_name:
        first.uri = second.uri = path.as_uri()
    first.save(first.text.replace("[one]", "[first]"))
    edited = second.text.replace("[two]", "[second]")
    error = second.client.error("onnx/save", second.params(edited))
    assert error["data"] == {"cause": "baseChanged", "uri": path.as_uri()} and "--base" not in error["message"]
    text, conflicts = merged(second, edited)
    assert conflicts == 0 and second.save(text) == [] and names(path) == ["first", "second"]
    assert "has changed" in first.refusal(first.text)


def test_of_two_saves_at_once_only_one_lands(windows, path):
    for _ in range(10):
        make_model(path)
        texts = [EditorText(each, path) for each in windows]
        names_given = [f"by_{os.urandom(4).hex()}" for _ in texts]
        asked = [
            each.client.ask("onnx/save", each.params(each.text.replace("[one]", f"[{name}]")))
            for each, name in zip(texts, names_given)
        ]
        landed = [name for each, id, name in zip(windows, asked, names_given) if "error" not in each.reply(id)]
        assert landed == names(path)[:1]


@pytest.mark.parametrize("has_saved", [False, True])
def test_edits_are_merged_into_a_new_export_which_gives_all_the_weights(windows, path, has_saved):
    def export(seed):
        model = make_model(path, seed=seed)
        model.graph.initializer.append(numpy_helper.from_array(np.full(3, seed, np.float32), "small"))
        onnx.save(model, path)
        return weights(model)

    export(0)
    opened = EditorText(windows[0], path)
    text = opened.text
    if has_saved:
        opened.save(text := text.replace("[two]", "[saved]"))
    new = export(1)
    text, conflicts = merged(opened, text.replace(" a = ", " renamed = ").replace("(x, a)", "(x, renamed)"))
    assert conflicts == 0 and opened.save(text) == []
    assert weights(path) == {"renamed": new["a"], "b": new["b"], "small": new["small"]}
    assert names(path) == ["one", "saved" if has_saved else "two"]


def test_a_line_that_both_changed_is_marked_and_does_not_save(windows, path):
    first, second = (EditorText(each, path) for each in windows)
    first.save(first.text.replace("[one]", "[first]"))
    text, conflicts = merged(second, second.text.replace("[one]", "[second]"))
    assert conflicts == 1 and re.search(r"<{7}.*\n.*\[second\].*\n={7}\n.*\[first\].*\n>{7}", text)
    assert "syntax error" in second.refusal(text)


@pytest.mark.parametrize("has_saved", [False, True])
def test_edits_follow_a_renamed_model(windows, path, has_saved):
    original, opened = weights(path), EditorText(windows[0], path)
    if has_saved:
        opened.save(without_a(opened.text))
    edited = opened.text.replace("[one]", "# mine\n[first]")
    moved = path.rename(path.with_name("new name.onnx"))
    assert opened.client.error("onnx/save", opened.params(edited))["data"]["cause"] == "baseMissing"
    text, conflicts = merged(opened, edited, moved)
    assert conflicts == 0 and "# mine" in text and opened.save(text) == []
    assert weights(moved) == original and names(moved) == ["first", "two"] and not path.exists()


def with_weight_typed_out(text, number):
    return re.sub(r'( a = )\["location.*\]', r"\1{" + ", ".join([f"{number}.0"] * 256) + "}", text)


def test_two_windows_that_edit_one_weight_do_not_lose_a_save(windows, path):
    first, second = (EditorText(each, path) for each in windows)
    first.save(with_weight_typed_out(first.text, 1))
    assert "has changed" in second.refusal(with_weight_typed_out(second.text, 2))
    assert first.save(with_weight_typed_out(first.text, 3)) == []


def test_a_change_to_a_weight_that_the_edits_delete_is_refused_and_then_merged(windows, path):
    opened = EditorText(windows[0], path)
    change_one_element(theirs := onnx.load(path), "a")
    onnx.save(theirs, path)
    assert "has changed" in opened.refusal(without_a(opened.text))
    text, conflicts = merged(opened, without_a(opened.text) + "\n")
    assert conflicts == 0 and opened.save(text) == [] and set(weights(path)) == {"b"}


def test_two_names_of_one_model_in_one_window_do_not_lose_a_save(windows, path):
    (link := path.with_name("latest.onnx")).symlink_to(path.name)
    first, second = EditorText(windows[0], path), EditorText(windows[0], link)
    first.save(first.text.replace("[one]", "[first]"))
    assert "has changed" in second.refusal(second.text.replace("[two]", "[second]"))


def test_a_second_save_from_standard_input_says_what_it_replaces(path):
    text = run("convert", path, "--to", "text").stdout.decode()
    assert run("convert", "-", "-o", path, stdin=text.replace("[one]", "[first]")).stderr == ""
    assert "replaces an earlier save" in run("convert", "-", "-o", path, stdin=text).stderr


def test_a_file_that_is_copied_from_an_editor_after_a_save_still_converts(windows, path):
    original, opened = onnx.load(path), EditorText(windows[0], path)
    opened.save(without_a(opened.text))
    assert save(copy := path.with_name("copy.onnxtxt"), opened.text, other := path.with_name("other.onnx")) == ""
    assert onnx.load(other) == original
    assert "replaces an earlier save" in save(copy, opened.text.replace("[one]", "[first]"), path)
    assert "has changed" in opened.refusal(opened.text)


def test_a_merge_never_points_a_weight_at_another_s_bytes(windows, path):
    external = {"save_as_external_data": True, "location": "w.bin"}
    model = make_model(path, **external)
    opened = EditorText(windows[0], path)
    line = next(line for line in opened.text.splitlines(True) if " a = " in line)
    model.graph.initializer[0].name = model.graph.node[0].input[1] = "renumbered"
    path.with_name("w.bin").unlink()
    onnx.save(model, path, **external)
    text, conflicts = merged(opened, opened.text.replace("> {", "," + line.replace(" a = ", " mine = ")[:-2] + "\n> {"))
    assert conflicts == 1 and 'mine = ["omitted"' in text


def test_a_model_without_inner_weights_that_has_moved_is_asked_for_or_found_as_the_target(windows, path):
    make_model(path, size=2)
    opened = EditorText(windows[0], path)
    moved = path.rename(path.with_name("n.onnx"))
    assert opened.client.error("onnx/save", opened.params(opened.text))["data"]["cause"] == "baseMissing"
    assert opened.save(opened.text.replace("[one]", "[first]"), moved) == [] and not path.exists()
    assert onnx.load(moved).graph.node[0].doc_string == "kept"
