"""A save never attaches wrong weights, and never harms the original."""

import fcntl
import os
import resource
import signal
import subprocess
import time

import onnx
import pytest
from support.client import Client
from support.limits import obey_permissions
from support.saving import EditorText, make_model, weights, without_a
from support.tool import EXECUTABLE, HEADER, faults, run


@pytest.fixture
def path(tmp_path):
    make_model(tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_save_twice_undo_and_restart(client, path):
    original = onnx.load(path)
    opened = EditorText(client, path)
    assert opened.save(opened.text.replace("[one]", "[a_much_longer_name]")) == []
    assert weights(path) == weights(original) and onnx.load(path).graph.node[0].doc_string == "kept"
    opened.save(without_a(opened.text))
    assert weights(path) == {"b": weights(original)["b"]}

    opened.client = restarted = Client().initialize()
    document = restarted.open(opened.text, opened.uri)
    assert document.diagnostics() == [] and "NaN 0, zero 0, of 256" in document.hover("x, |a")
    restarted.request("onnx/save", {"uri": path.as_uri(), **document.params()})
    restarted.stop()
    assert onnx.load(path) == original


def test_undo_past_a_reload(client, path):
    original = onnx.load(path)
    first = EditorText(client, path)
    first.save(without_a(first.text))
    second = EditorText(client, path)
    second.save(second.text.replace("[two]", "[last]"))
    first.save(first.text)
    assert onnx.load(path) == original


def test_exchanged_weights_stay_right(client, path):
    original = weights(path)
    opened = EditorText(client, path)
    a, b = (line.split(" = ")[1].rstrip(",") for line in opened.text.splitlines() if '"embedded"' in line)
    opened.save(opened.text.replace(a, "@").replace(b, a).replace("@", b))
    assert weights(path) == {"a": original["b"], "b": original["a"]}
    opened.save(opened.text)
    assert weights(path) == original


@pytest.mark.parametrize("has_saved", [False, True])
@pytest.mark.parametrize("change", [{"seed": 1}, {"size": 17}])
def test_a_base_that_someone_else_wrote_is_refused(client, path, change, has_saved):
    opened = EditorText(client, path)
    if has_saved:
        opened.save(opened.text.replace("[one]", "[first]"))
    make_model(path, **change)
    assert "has changed since this text was made" in opened.refusal(opened.text)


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
    opened = EditorText(client, path)
    assert "has a syntax error" in opened.refusal(opened.text.replace("(h, b)", "(h, b"))
    (warning,) = opened.save(opened.text.replace("(h, b)", "(h, c)"))
    assert "1 error" in warning and "'c' is not defined" in warning
    assert onnx.load(path).graph.node[1].input[1] == "c"


def test_permissions_and_links_are_kept(client, path):
    path.chmod(0o640)
    (link := path.with_name("link.onnx")).symlink_to(path.name)
    opened = EditorText(client, link)
    opened.save(opened.text.replace("[one]", "[first]"))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert onnx.load(path).graph.node[0].name == "first"


def test_external_data_stays_external_and_is_copied_along(client, tmp_path):
    original = make_model(path := tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    opened = EditorText(client, path)
    (tmp_path / "other").mkdir()
    for target in (path, tmp_path / "other/n.onnx"):
        assert opened.save(opened.text.replace("[one]", "[first]"), target) == []
        assert target.stat().st_size < 1000 and weights(target) == weights(original)


@pytest.mark.optimised
def test_past_2_gb_the_weights_go_to_external_data(tmp_path):
    original = make_model(path := tmp_path / "m.onnx", size=2048)
    text = run("convert", path, "--to", "text").stdout.decode()
    line = next(line for line in text.splitlines(True) if " a = " in line)
    text = text.replace(line, line + "".join(line.replace(" a = ", f" a{at} = ") for at in range(128)))
    text = text.replace(line, f"int64[128] sizes = {{{', '.join(['16'] * 128)}}},\n{line}")
    text = text.replace("[one]", "parts = SplitToSequence <axis = 1> (x, sizes) [one]")
    assert "'m.onnx.data'" in run("convert", "-", "-o", path, stdin=text).stderr
    sizes, *_, last = onnx.load(path, load_external_data=False).graph.initializer
    assert sizes.name == "sizes" and not sizes.external_data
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

    @pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    def test_an_interrupted_save_leaves_no_draft(self, files, ending):
        """The folder's lock holds the save up, with its draft written, until the signal has come."""
        path, text, before = files
        folder = os.open(path.parent, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        command = [EXECUTABLE, "convert", text, "-o", path]
        process = subprocess.Popen(command, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
        while len(list(path.parent.iterdir())) == 2:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(ending)
        assert process.wait(60) == -ending
        os.close(folder)
        assert path.read_bytes() == before and set(path.parent.iterdir()) == {path, text}

    def test_a_server_that_exits_during_a_save_leaves_no_draft(self, fresh, files):
        path, text, before = files
        folder = os.open(path.parent, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        opened = EditorText(fresh.initialize(), path)
        fresh.ask("onnx/save", opened.params(opened.text))
        while len(list(path.parent.iterdir())) == 2:
            assert fresh.process.poll() is None
            time.sleep(0.01)
        fresh.notify("exit")
        fresh.process.wait(60)
        os.close(folder)
        assert path.read_bytes() == before and set(path.parent.iterdir()) == {path, text}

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
        files[0].parent.chmod(0o555)
        try:
            self.check_refused(files, obey_permissions, "Permission denied")
        finally:
            files[0].parent.chmod(0o755)

    def test_progress_and_cancelling(self, client, files):
        path, _, before = files
        opened = EditorText(client, path)
        edited = opened.text.replace("[one]", "[first]")
        asked = client.ask("onnx/save", opened.params(edited))
        client.notify("$/cancelRequest", {"id": asked})
        # The answer is true even if the save was too quick to stop.
        assert ("error" in client.reply(asked)) == (path.read_bytes() == before)

        client.request("onnx/save", {**opened.params(edited), "workDoneToken": "save"})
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


def test_saves_that_are_sent_without_waiting_land_in_order(client, path):
    """The first save of each pair has a long text to analyse. Set ONNX_LSP_EVERYWHERE for 5,000 pairs."""
    opened = EditorText(client, path)
    document = client.open(opened.text, opened.uri)
    slow = "".join(f"n{at} = Relu (x) " for at in range(300))
    for pair in range(5000 if "ONNX_LSP_EVERYWHERE" in os.environ else 60):
        document.edit((0, len(document.text), opened.text.replace("[one]", slow + "[older]")))
        first = client.ask("onnx/save", {"uri": path.as_uri(), **document.params()})
        newer = opened.text.replace("[one]", f"[newer_{pair}]")
        if pair % 2:
            document.edit((0, len(document.text), newer))
        second = client.ask(
            "onnx/save", {"uri": path.as_uri(), "text": newer, **(document.params() if pair % 2 else {})}
        )
        assert "error" not in client.reply(first) and "error" not in client.reply(second)
        assert onnx.load(path).graph.node[0].name == f"newer_{pair}"
        client.unread.clear()
    document.close()


@pytest.mark.parametrize("name", ["deep.onnx", "deep.json", "deep.textproto"])
def test_only_what_can_be_read_back_is_written(tmp_path, name):
    outcomes = set()
    for depth in (10, 22, 23, 24, 30, 31, 32, 40):
        body = "y0 = Relu (x)"
        for at in range(1, depth + 1):
            other = f"e{at} () => (float[2] z{at}) {{ z{at} = Neg (x) }}"
            body = (
                f"y{at} = If (c) <then_branch = t{at} () => (float[2] y{at - 1}) {{ {body} }}, else_branch = {other}>"
            )
        text = HEADER + f"g (bool c, float[2] x) => (float[2] y{depth}) {{ {body} }}"
        done = run("convert", "-", "-o", target := tmp_path / f"{depth}_{name}", stdin=text, code=(0, 2))
        outcomes.add(done.returncode)
        if done.returncode == 0:
            run("check", target)
        else:
            assert "nest too deeply" in done.stderr and not target.exists()
    assert outcomes == {0, 2}


def test_text_under_a_binary_s_name_is_warned_of(client, path):
    misnamed = path.with_name("text.onnx")
    assert "no runtime reads" in run("convert", path, "--to", "text", "-o", misnamed).stderr
    assert [each["code"] for each in faults(misnamed)] == ["not-binary"]
    for document in (client.view(misnamed), client.open(misnamed.read_text(), misnamed.as_uri())):
        assert [each["code"] for each in document.diagnostics()] == ["not-binary"]
    # Neovim shows a real binary as text under its own name.
    assert client.open(EditorText(client, path).text, path.as_uri()).diagnostics() == []


@pytest.mark.parametrize("options", [{}, {"save_as_external_data": True, "location": "w.bin"}])
def test_brief_text_does_not_replace_a_model(tmp_path, options):
    make_model(path := tmp_path / "m.onnx", **options)
    before = path.read_bytes()
    run("convert", path, "--brief", "-o", brief := tmp_path / "brief.onnxtxt")
    assert "leaves out the data of 2 tensors" in run("convert", brief, "-o", path, code=2).stderr
    assert path.read_bytes() == before
