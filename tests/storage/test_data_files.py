"""No command loses a file of weights, copies bytes that its result does not use, or leaves a stale file."""

import json
import os
import resource
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.saving import EditorText, make_model, weights, without_a
from support.tool import ROOT, run

SIZE = 64
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 32768\n"


def external_model(path, location=None, seed=0):
    return make_model(path, SIZE, seed, save_as_external_data=True, location=location or f"{path.name}.data")


@pytest.fixture
def path(tmp_path):
    external_model(tmp_path / "a.onnx")
    return tmp_path / "a.onnx"


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}


def halved(model):
    return {each.name: numpy_helper.to_array(each).astype(np.float16).tobytes() for each in model.graph.initializer}


def locations(path):
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {entry.value for each in tensors for entry in each.external_data if entry.key == "location"}


def new_weight(folder, number):
    np.save(folder / "w.npy", array := np.full((SIZE, SIZE), number, np.float32))
    return f"--weight=a={folder / 'w.npy'}", array.tobytes()


@pytest.mark.parametrize("source", ["a.onnx", "a.onnxtxt", "bare.onnxtxt", "a.json"])
@pytest.mark.parametrize(
    "command",
    [
        "rewrite --float16",
        "rewrite --embed-data",
        "convert --inline-weights --to onnx",
        "convert --to compact",
        "extract --outputs x",
    ],
)
def test_the_input_s_data_file_is_no_output(path, source, command):
    folder = path.parent
    run("convert", path, "-o", text := folder / "a.onnxtxt")
    run("convert", path, "-o", folder / "a.json")
    (folder / "bare.onnxtxt").write_text(text.read_text().split("\n", 1)[1])
    (folder / "link.onnx").symlink_to("a.onnx.data")
    before = contents(folder)
    for output in ["a.onnx.data"] + ["link.onnx"] * ("compact" not in command):
        assert "would be lost" in run(*command.split(), "-o", output, source, cwd=folder, code=2).stderr
    assert contents(folder) == before


def test_the_editor_writes_over_no_data_file(client, path):
    (link := path.with_name("link.onnx")).symlink_to("a.onnx.data")
    opened, before = EditorText(client, path), contents(path.parent)
    assert "would be lost" in client.error("onnx/save", opened.params(opened.text, link))["message"]
    asked = client.view(path).params(uri=link.as_uri(), embedData=True)
    assert "would be lost" in client.error("onnx/rewrite", asked)["message"]
    assert contents(path.parent) == before


def test_another_model_s_data_file_is_no_output(path):
    make_model(other := path.with_name("other.onnx"))
    assert "weights of 'a.onnx'" in run("rewrite", other, "-o", f"{path}.data", code=2).stderr


def test_a_text_replaces_no_binary_that_it_borrows_a_weight_from(tmp_path):
    for seed, name in enumerate("mn"):
        make_model(tmp_path / f"{name}.onnx", seed=seed)
    ours, theirs = (run("convert", f"{name}.onnx", "--to", "text", cwd=tmp_path).stdout.decode() for name in "mn")
    own, borrowed = (next(line for line in each.splitlines() if " a = " in line) for each in (ours, theirs))
    (tmp_path / "m.onnxtxt").write_text(ours.replace(own, borrowed))
    assert "would be lost" in run("convert", "m.onnxtxt", "-o", "n.onnx", cwd=tmp_path, code=2).stderr


def test_saved_arrays_replace_no_data_file(tmp_path):
    original = external_model(path := tmp_path / "m.onnx", "a.npy")
    assert "could be lost" in run("inspect", path, "--save", tmp_path, code=2).stderr
    assert weights(path) == weights(original)


@pytest.mark.parametrize("folder", [".", "other"])
def test_a_result_holds_only_the_weights_that_it_uses(path, tmp_path, folder):
    original, (flag, new) = weights(path), new_weight(tmp_path, 2)
    (tmp_path / folder).mkdir(exist_ok=True)
    run("extract", path, "--outputs", "h", "-o", part := tmp_path / folder / "part.onnx")
    run("rewrite", path, flag, "-o", replaced := tmp_path / folder / "replaced.onnx")
    run("rewrite", path, "--float16", "-o", half := tmp_path / folder / "half.onnx")
    found = contents(tmp_path / folder)
    assert found["part.onnx.data"] == original["a"] == weights(part)["a"]
    assert found["replaced.onnx.data"] == new + original["b"] == b"".join(weights(replaced).values())
    assert weights(half) == halved(onnx.load(path)) and found["half.onnx.data"] == b"".join(weights(half).values())
    assert weights(path) == original


def test_tied_weights_stay_tied(path):
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[1].value = model.graph.initializer[1].external_data[1].value
    onnx.save(model, path)
    run("convert", path, "-o", copy := path.with_name("b.onnx"))
    assert weights(copy) == weights(path) and contents(path.parent)["b.onnx.data"] == weights(path)["b"]


@pytest.mark.parametrize("output", ["a.onnx", "b.onnx"])
def test_a_repeated_command_leaves_one_current_data_file(path, tmp_path_factory, output):
    others = contents(path.parent).keys() - {output, f"{output}.data"}
    for number in (1, 2, 3):
        flag, new = new_weight(tmp_path_factory.mktemp("weights"), number)
        run("rewrite", path, flag, "--external-data", "-o", result := path.with_name(output))
        assert contents(path.parent).keys() == others | {output, f"{output}.data"}
        assert weights(result)["a"] == new
    run("rewrite", path, "--embed-data", "-o", result)
    assert contents(path.parent).keys() == others | {output}


def test_a_data_file_that_no_model_names_is_replaced(path):
    path.with_name("b.onnx.data").write_text("stale")
    run("convert", path, "-o", result := path.with_name("b.onnx"))
    assert locations(result) == {"b.onnx.data"} and weights(result) == weights(path)


def test_in_place_a_data_file_keeps_its_name_and_is_written_only_if_it_changes(tmp_path):
    original = external_model(path := tmp_path / "model.onnx", "model.onnx_data")
    node = (tmp_path / "model.onnx_data").stat().st_ino
    run("rewrite", path, "--simplify", "-o", path)
    assert (tmp_path / "model.onnx_data").stat().st_ino == node
    run("rewrite", path, "--float16", "-o", path)
    assert contents(tmp_path).keys() == {"model.onnx", "model.onnx_data"} and weights(path) == halved(original)


@pytest.mark.parametrize(
    "make_user",
    [
        lambda path: shutil.copy(path, path.with_name("copy.onnx")),
        lambda path: shutil.copy(path, path.with_name("a.onnx.old")),
        lambda path: os.link(path, path.with_name("linked.onnx")),
        lambda path: run("convert", path, "-o", path.with_name("a.json")),
    ],
)
def test_a_data_file_that_another_model_needs_is_kept(path, make_user):
    make_user(path)
    original, data = onnx.load(path), path.with_name("a.onnx.data").read_bytes()
    assert "'a.onnx.data' is still needed" in run("rewrite", path, "--float16", "-o", path).stderr
    assert weights(path) == halved(original)
    run("rewrite", path, "--embed-data", "-o", path)
    assert path.with_name("a.onnx.data").read_bytes() == data and not path.with_name("a.onnx.2.data").exists()


def test_the_input_may_have_the_output_s_data_file(path):
    original, renamed = onnx.load(path), path.rename(path.with_name("original.onnx"))
    for _ in range(2):
        run("rewrite", renamed, "--float16", "-o", path)
        assert contents(path.parent).keys() == {"original.onnx", "a.onnx", "a.onnx.data", "a.onnx.2.data"}
        assert weights(renamed) == weights(original) and weights(path) == halved(original)


def test_a_link_in_the_place_of_the_data_file_is_not_written_through(path, tmp_path_factory):
    (precious := tmp_path_factory.mktemp("elsewhere") / "precious").write_text("kept")
    path.with_name("b.onnx.data").symlink_to(precious)
    run("convert", path, "-o", result := path.with_name("b.onnx"))
    assert precious.read_text() == "kept" and weights(result) == weights(path)


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("flags", ["--float16", "--external-data", "--float16 --external-data"])
def test_a_text_that_is_rewritten_over_its_base_still_means_what_it_did(tmp_path, is_external, flags):
    path = tmp_path / "m.onnx"
    original = external_model(path) if is_external else make_model(path, SIZE)
    run("convert", path, "-o", text := tmp_path / "m.onnxtxt")
    run("rewrite", text, *flags.split(), "-o", path)
    first = contents(tmp_path)
    run("rewrite", text, *flags.split(), "-o", path)
    assert contents(tmp_path) == first
    assert weights(path) == (halved if "--float16" in flags else weights)(original)
    run("convert", text, "-o", path)
    assert weights(path) == weights(original)


def test_an_editor_s_save_leaves_the_data_file_for_an_undo(client, path):
    before, opened = contents(path.parent), EditorText(client, path)
    opened.save(without_a(opened.text))
    opened.save(opened.text)
    assert contents(path.parent) == before


@pytest.mark.optimised
@pytest.mark.parametrize("output", ["a.onnx", "b.onnx"])
@pytest.mark.parametrize("room", [5_000, 50_000])
def test_a_failure_leaves_the_old_pair_whole(path, output, room):
    """The new data file fits in the larger room, and the model with its long doc string does not."""
    model = onnx.load(path, load_external_data=False)
    model.doc_string = "long" * 20_000
    onnx.save(model, path)
    external_model(path.with_name("b.onnx"), seed=1)
    flag, _ = new_weight(path.parent, 2)
    before = contents(path.parent)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "cannot write" in run("rewrite", path, flag, "-o", path.with_name(output), code=2, preexec_fn=limit).stderr
    assert contents(path.parent) == before


@pytest.mark.parametrize("spoil", [lambda data: data.unlink(), lambda data: data.write_text(POINTER)])
def test_weights_that_are_not_at_hand_are_an_error(path, spoil):
    spoil(path.with_name("a.onnx.data"))
    before = contents(path.parent)
    assert "warning" in run("check", path).stderr
    for flags in (["--target", "onnxruntime"], ["--weights"]):
        (fault,) = json.loads(run("check", path, "--json", *flags, code=1).stdout)["diagnostics"]
        assert (fault["code"], fault["severity"]) == ("external-data", "error") and "Git LFS" in fault["message"]
    for command in (["rewrite"], ["rewrite", "--embed-data"], ["convert"]):
        for output in ("a.onnx", "b.onnx"):
            assert "Git LFS" in run(*command, path, "-o", path.with_name(output), code=2).stderr
    assert contents(path.parent) == before


def test_a_model_that_is_a_pointer_is_named_so(tmp_path):
    make_model(path := tmp_path / "m.onnx")
    run("convert", path, "-o", text := tmp_path / "m.onnxtxt")
    path.write_text(POINTER)
    for source in (path, text):
        assert "Git LFS" in run("check", source, "--weights", code=(1, 2)).stderr
        assert "Git LFS" in run("rewrite", source, "-o", tmp_path / "out.onnx", code=2).stderr


def test_a_text_is_saved_in_its_own_folder_without_its_data(client, path):
    path.with_name("a.onnx.data").unlink()
    opened = EditorText(client, path)
    assert opened.save(opened.text.replace("[one]", "[first]")) == ["the external data file 'a.onnx.data' is missing"]
    assert locations(path) == {"a.onnx.data"}


@pytest.mark.parametrize("name", ["part.onnx", "part.onnxtxt"])
def test_an_extract_has_no_trace_of_its_author_s_machine(tmp_path, name):
    model = onnx.parser.parse_model((ROOT / "examples/control_flow.onnxtxt").read_text())
    model.graph.initializer.append(numpy_helper.from_array(np.ones(200, np.float32), "large"))
    model.graph.output.append(helper.make_tensor_value_info("large", onnx.TensorProto.FLOAT, [200]))
    model.graph.initializer[-1].external_data.add(key="basepath", value="/home/secret")

    def annotate(message):
        for field, value in message.ListFields():
            for each in (value if hasattr(value, "append") else [value]) if field.message_type else []:
                annotate(each)
        if hasattr(message, "doc_string"):
            message.doc_string = "/home/secret/train.py(12): forward"
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="pkg.torch.onnx.stack_trace", value='File "/home/secret/train.py"')

    annotate(model)
    model.metadata_props.add(key="model_license", value="MIT")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    run("extract", "m.onnx", "--outputs", *(each.name for each in model.graph.output), "-o", name, cwd=tmp_path)
    binary = run("convert", tmp_path / name, "--to", "onnx").stdout
    part = onnx.load_from_string(binary)
    assert b"secret" not in binary and part.functions and [each.value for each in part.metadata_props] == ["MIT"]


def test_a_binary_that_is_mended_first_is_rewritten_in_place_as_any_other(path):
    original, model = onnx.load(path), onnx.load(path, load_external_data=False)
    model.graph.node[1].name = model.graph.node[0].name
    onnx.save(model, path)
    run("rewrite", path, "--float16", "-o", path)
    assert contents(path.parent).keys() == {"a.onnx", "a.onnx.data"} and weights(path) == halved(original)


def test_a_link_into_another_folder_is_not_parted_from_its_data(path):
    (folder := path.parent / "latest").mkdir()
    (link := folder / "m.onnx").symlink_to(path.parent / "v1.onnx")
    run("rewrite", path, "-o", path.parent / "v1.onnx")
    before = contents(path.parent)
    assert "a link into another folder" in run("rewrite", path, "-o", link, "--float16", code=2).stderr
    assert contents(path.parent) == before and list(folder.iterdir()) == [link]


def test_a_new_data_file_is_as_private_as_its_model(tmp_path):
    make_model(path := tmp_path / "m.onnx", SIZE, 0)
    path.chmod(0o600)
    run("rewrite", path, "-o", path, "--external-data")
    assert (tmp_path / "m.onnx.data").stat().st_mode & 0o777 == 0o600


def test_a_text_that_is_extracted_to_another_folder_finds_its_weights_and_no_doc_strings(path):
    model = onnx.load(path, load_external_data=False)
    model.graph.node[0].doc_string = "secret"
    onnx.save(model, path)
    (folder := path.parent / "part").mkdir()
    run("extract", path, "--outputs", model.graph.output[0].name, "-o", folder / "p.onnxtxt")
    run("convert", folder / "p.onnxtxt", "-o", part := folder / "p.onnx")
    assert b"secret" not in part.read_bytes() and weights(part) == weights(path)
