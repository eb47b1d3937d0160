"""A save never attaches wrong weights, and never harms the original."""

import ctypes
import os
import resource
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.client import Client
from support.tool import EXECUTABLE, HEADER, run


def make_model(path, size=16, seed=0, **options):
    text = f"g (float[n, {size}] x) => (float[n, {size}] y) {{ [one] h = MatMul (x, a) [two] y = MatMul (h, b) }}"
    model = onnx.parser.parse_model(HEADER + text)
    for name in "ab":
        array = np.random.default_rng([seed, ord(name)]).random((size, size), np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    model.graph.node[0].doc_string = "kept"
    onnx.save(model, path, **options)
    return onnx.load(path)


def weights(model):
    return {
        each.name: each.raw_data for each in (model if hasattr(model, "graph") else onnx.load(model)).graph.initializer
    }


def without_a(text):
    lines = [line for line in text.splitlines() if " a = " not in line and "[one]" not in line]
    return "\n".join(lines).replace("(h, b)", "(x, b)")


class Session:
    def __init__(self, client, path):
        self.client, self.path = client, path
        opened = client.request("onnx/text", {"uri": path.as_uri()})
        self.uri, self.text = opened["uri"], opened["text"]

    def params(self, text, target=None):
        return {"uri": (target or self.path).as_uri(), "textDocument": {"uri": self.uri}, "text": text}

    def save(self, text, target=None):
        return self.client.request("onnx/save", self.params(text, target))["warnings"]

    def refusal(self, text):
        before = self.path.read_bytes()
        message = self.client.error("onnx/save", self.params(text))["message"]
        assert self.path.read_bytes() == before
        return message


@pytest.fixture
def path(tmp_path):
    make_model(tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_save_twice_undo_and_restart(client, path):
    original = onnx.load(path)
    session = Session(client, path)
    assert session.save(session.text.replace("[one]", "[a_much_longer_name]")) == []
    assert weights(path) == weights(original) and onnx.load(path).graph.node[0].doc_string == "kept"
    session.save(without_a(session.text))
    assert weights(path) == {"b": weights(original)["b"]}

    session.client = restarted = Client().initialize()
    document = restarted.open(session.text, session.uri)
    assert document.diagnostics() == [] and "NaN 0, zero 0, of 256" in document.hover("x, |a")
    restarted.request("onnx/save", {"uri": path.as_uri(), **document.params()})
    restarted.stop()
    assert onnx.load(path) == original


def test_undo_past_a_reload(client, path):
    original = onnx.load(path)
    first = Session(client, path)
    first.save(without_a(first.text))
    second = Session(client, path)
    second.save(second.text.replace("[two]", "[last]"))
    first.save(first.text)
    assert onnx.load(path) == original


def test_exchanged_weights_stay_right(client, path):
    original = weights(path)
    session = Session(client, path)
    a, b = (line.split(" = ")[1].rstrip(",") for line in session.text.splitlines() if '"embedded"' in line)
    session.save(session.text.replace(a, "@").replace(b, a).replace("@", b))
    assert weights(path) == {"a": original["b"], "b": original["a"]}
    session.save(session.text)
    assert weights(path) == original


@pytest.mark.parametrize("has_saved", [False, True])
@pytest.mark.parametrize("change", [{"seed": 1}, {"size": 17}])
def test_a_base_that_someone_else_wrote_is_refused(client, path, change, has_saved):
    session = Session(client, path)
    if has_saved:
        session.save(session.text.replace("[one]", "[first]"))
    make_model(path, **change)
    assert "has changed since this text was made" in session.refusal(session.text)


def test_the_command_saves_over_its_base_and_another_text_is_then_stale(path):
    original = onnx.load(path)
    mine, theirs = path.with_name("mine.onnxtxt"), path.with_name("theirs.onnxtxt")
    for text in (mine, theirs):
        run("convert", path, "-o", text)
    whole = mine.read_text()
    mine.write_text(without_a(whole))
    run("convert", mine, "-o", path)
    assert "has changed" in run("convert", theirs, "-o", path, code=2).stderr
    assert "[base-changed]" in run("check", theirs).stderr
    mine.write_text(whole)
    run("convert", mine, "-o", path)
    assert onnx.load(path) == original
    assert "would be lost" in run("convert", mine, "--to", "text", "-o", path, code=2).stderr


def test_a_syntax_error_refuses_and_another_error_warns(client, path):
    session = Session(client, path)
    assert "has a syntax error" in session.refusal(session.text.replace("(h, b)", "(h, b"))
    (warning,) = session.save(session.text.replace("(h, b)", "(h, c)"))
    assert "1 error" in warning and "'c' is not defined" in warning
    assert onnx.load(path).graph.node[1].input[1] == "c"


def test_permissions_and_links_are_kept(client, path):
    path.chmod(0o640)
    (link := path.with_name("link.onnx")).symlink_to(path.name)
    session = Session(client, link)
    session.save(session.text.replace("[one]", "[first]"))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert onnx.load(path).graph.node[0].name == "first"


def test_external_data_stays_external_and_is_copied_along(client, tmp_path):
    original = make_model(path := tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    session = Session(client, path)
    (tmp_path / "other").mkdir()
    for target in (path, tmp_path / "other/n.onnx"):
        assert session.save(session.text.replace("[one]", "[first]"), target) == []
        assert target.stat().st_size < 1000 and weights(target) == weights(original)


@pytest.mark.optimised
def test_past_2_gb_the_weights_go_to_external_data(tmp_path):
    original = make_model(path := tmp_path / "m.onnx", size=2048)
    text = run("convert", path, "--to", "text").stdout.decode()
    line = next(line for line in text.splitlines(True) if " a = " in line)
    text = text.replace(line, line + "".join(line.replace(" a = ", f" a{at} = ") for at in range(128)))
    assert "'m.onnx.data'" in run("convert", "-", "-o", path, stdin=text).stderr
    last = onnx.load(path, load_external_data=False).graph.initializer[-1]
    onnx.external_data_helper.load_external_data_for_tensor(last, str(tmp_path))
    path.with_name("m.onnx.data").unlink()
    assert last.raw_data == weights(original)["b"] and path.stat().st_size < 100_000


class TestFailures:
    @pytest.fixture
    def files(self, tmp_path):
        make_model(path := tmp_path / "m.onnx", size=1536)
        run("convert", path, "-o", text := tmp_path / "m.onnxtxt")
        text.write_text(text.read_text().replace("[one]", "[first]"))
        return path, text, path.read_bytes()

    @pytest.mark.optimised
    def test_a_kill_at_any_point_leaves_a_whole_model(self, files):
        path, text, before = files
        start = time.perf_counter()
        run("convert", text, "-o", new := path.with_name("new.onnx"))
        duration, after, outcomes = time.perf_counter() - start, new.read_bytes(), set()
        for step in range(25):
            path.write_bytes(before)
            process = subprocess.Popen([EXECUTABLE, "convert", text, "-o", path])
            time.sleep(duration * step / 16)
            process.send_signal(signal.SIGKILL)
            process.wait()
            outcomes.add({before: "old", after: "new"}.get(path.read_bytes(), "damaged"))
            run("convert", text, "-o", new)
            assert new.read_bytes() == after
        assert "old" in outcomes and "damaged" not in outcomes

    def check_refused(self, files, prepare, cause):
        path, text, before = files
        assert cause in run("convert", text, "-o", path, code=2, preexec_fn=prepare).stderr
        assert path.read_bytes() == before and set(path.parent.iterdir()) == {path, text}

    @pytest.mark.optimised
    @pytest.mark.parametrize("room", [0, 100, 10_000_000])
    def test_a_full_disk(self, files, room):
        """A limit on the size of files fails a write part way, as a full disk does, and needs no mount."""
        self.check_refused(files, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)), "cannot write")
        assert "No space left" in run("convert", files[1], "--to", "onnx", "-o", "/dev/full", code=2).stderr

    def test_a_read_only_folder(self, files):
        def obey_permissions():
            drop_from_bounding_set, override_permissions = 24, 1
            if os.geteuid() == 0:
                ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)

        files[0].parent.chmod(0o555)
        try:
            self.check_refused(files, obey_permissions, "Permission denied")
        finally:
            files[0].parent.chmod(0o755)

    def test_progress_and_cancelling(self, client, files):
        path, _, before = files
        session = Session(client, path)
        edited = session.text.replace("[one]", "[first]")
        asked = client.ask("onnx/save", session.params(edited))
        client.notify("$/cancelRequest", {"id": asked})
        # The answer is true even if the save was too quick to stop.
        assert ("error" in client.reply(asked)) == (path.read_bytes() == before)

        client.request("onnx/save", {**session.params(edited), "workDoneToken": "save"})
        steps = [each["params"]["value"] for each in client.unread if each.get("params", {}).get("token") == "save"]
        assert (steps[0]["kind"], steps[-1]["kind"]) == ("begin", "end") and steps[-2]["percentage"] > 90


def test_stale_external_data_beside_a_text_is_not_taken(tmp_path):
    for folder, seed in (("model", 0), ("text", 1)):
        (tmp_path / folder).mkdir()
        make_model(tmp_path / folder / "m.onnx", seed=seed, save_as_external_data=True, location="w.bin")
    run("convert", tmp_path / "model/m.onnx", "-o", text := tmp_path / "text/m.onnxtxt")
    run("convert", text, "-o", tmp_path / "new.onnx")
    assert weights(tmp_path / "new.onnx") == weights(tmp_path / "model/m.onnx")
    assert len({run("convert", tmp_path / folder / "m.onnx", "--brief").stdout for folder in ("model", "text")}) == 2


def test_nothing_but_a_whole_binary_replaces_a_file_of_weights(path):
    run("convert", path, "-o", text := path.with_suffix(".onnxtxt"))
    text.write_text(text.read_text().split("\n", 1)[1])
    make_model(external := path.with_name("e.onnx"), save_as_external_data=True, location="w.bin")
    for arguments in (
        ["convert", text, "--to", "text", "-o", path],
        ["extract", text, "--outputs", "h", "-o", path],
        ["convert", external, "-o", path.with_name("w.bin")],
    ):
        assert "would be lost" in run(*arguments, code=2).stderr


def test_diff_refuses_a_text_whose_weights_were_replaced(path):
    run("convert", path, "-o", text := path.with_suffix(".onnxtxt"))
    make_model(path, seed=1)
    for pair in ((path, text), (text, path)):
        assert "has changed" in run("diff", *pair, code=2).stderr
