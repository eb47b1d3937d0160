"""What only Windows has: drives, backslashes, shares, a console, named pipes, and files that cannot be replaced."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import onnx
import pytest
from support.client import Client
from support.models import POINTCLOUD
from support.processes import ENDLESS, eventually, has_ended, runner_in
from support.saving import EditorText, make_model, weights, without_a
from support.systems import IS_WINDOWS
from support.tool import EXECUTABLE, HEADER, PROGRAM, ROOT, run

pytestmark = pytest.mark.skipif(not IS_WINDOWS, reason="it is about Windows")


def on_drive(path, letter="Z"):
    return f"{letter}:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder, tools = tmp_path_factory.mktemp("host"), Path(os.environ["ONNX_LSP_RELEASE_TOOLS"])
    command = [
        tools / "bin/zig",
        "cc",
        "-target",
        "x86_64-windows-gnu",
        "-O2",
        Path(__file__).with_name("windows_host.c"),
    ]
    cache = {f"ZIG_{kind}_CACHE_DIR": str(tools.parent / "zig") for kind in ("GLOBAL", "LOCAL")}
    for options in (["-o", folder / "host.exe"], ["-shared", "-o", folder / "host.dll"]):
        subprocess.run([*command, "-s", *options], check=True, env=os.environ | cache)
    return folder / "host.exe"


@pytest.fixture
def path(tmp_path):
    make_model(tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("spell", [on_drive, lambda path: on_drive(path, "z"), lambda path: "\\\\?\\" + on_drive(path)])
@pytest.mark.parametrize("folder", ["with space", "модель 模型 🙂", "/".join(["long" * 12] * 6)], ids=range(3))
def test_a_model_is_edited_run_and_rewritten_at_any_path(tmp_path, spell, folder):
    (place := tmp_path / folder).mkdir(parents=True)
    model, text, result = (place / name for name in ("é.onnx", "é.onnxtxt", "out é.onnx"))
    # ONNX Runtime asks for the full name of a data file, which Wine cannot give past 260 characters.
    onnx.save(
        onnx.load(POINTCLOUD), model, save_as_external_data=len(str(model)) < 260, location="é.data", size_threshold=256
    )
    run("convert", spell(model), "-o", spell(text))
    assert "\\" not in text.read_text().splitlines()[0]
    text.write_text(text.read_text().replace("num_points", "points"))
    run("convert", spell(text), "-o", spell(model))
    assert "The model ran" in run("run", spell(model), "--save", spell(place / "arrays")).stdout.decode()
    run("rewrite", spell(model), "-o", spell(result), "--simplify", "--verify")
    assert weights(model) == weights(POINTCLOUD) and b"points" in result.read_bytes()
    assert run("check", spell(place)).stderr.startswith("3 files: 0 errors")


def test_another_letter_case_is_the_same_file(path):
    run("convert", on_drive(path), "-o", on_drive(text := path.with_suffix(".onnxtxt")))
    whole, original = text.read_text(), onnx.load(path)
    for content, spell in ((without_a(whole), str.upper), (whole, str.lower)):
        text.write_text(content)
        run("convert", spell(on_drive(text)), "-o", spell(on_drive(path)))
    assert onnx.load(path) == original and {each.name for each in path.parent.iterdir()} == {path.name, text.name}


@pytest.mark.parametrize("drive", ["z%3A", "Z:", "z:"])
def test_an_editor_spells_the_drive_in_any_way(client, path, drive):
    opened = client.request("onnx/text", {"uri": f"file:///{drive}{path}"})
    text = opened["text"].replace("[one]", "[first]")
    client.request("onnx/save", {"uri": f"file:///{drive.swapcase()}{path}", "text": text})
    assert onnx.load(path).graph.node[0].name == "first"


def test_crlf_is_read_and_kept(path):
    run("convert", path, "-o", text := path.with_suffix(".onnxtxt"))
    assert b"\r" not in text.read_bytes() + run("convert", path).stdout
    text.write_bytes(with_crlf := text.read_bytes().replace(b"\n", b"\r\n"))
    run("fmt", text)
    assert text.read_bytes() == with_crlf
    assert run("convert", text, "--to", "onnx").stdout == path.read_bytes()


def test_nul_takes_any_output(path):
    run("convert", path, "--to", "text", "-o", "NUL", cwd=path.parent)
    assert list(path.parent.iterdir()) == [path]


def test_a_console_shows_any_name(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(HEADER + 'g (float[2] "вход") => (y) { y = Relu ("вход") z = Neg ("нет") }')
    ours, console = pty.openpty()
    command = [EXECUTABLE, "inspect", "m.onnxtxt", "вход"]
    process = subprocess.Popen(command, cwd=tmp_path, stdin=console, stdout=console, stderr=console)
    os.close(console)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            shown += os.read(ours, 4096)
    process.wait()
    words = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", " ", shown.decode())
    assert re.search(r"вход: +FLOAT", words) and "'нет'" in words


def test_a_model_that_another_program_has_open_is_left_whole(host, path):
    run("convert", path, "-o", text := path.with_suffix(".onnxtxt"))
    text.write_text(text.read_text().replace("[one]", "[first]"))
    before = path.read_bytes()
    with subprocess.Popen(["wine", host, "hold", path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        assert "another program has it open" in run("convert", text, "-o", path, code=2).stderr
        assert path.read_bytes() == before and set(path.parent.iterdir()) == {path, text}
    run("convert", text, "-o", path)
    assert onnx.load(path).graph.node[0].name == "first"


def test_a_model_that_is_open_in_an_editor_can_be_replaced(client, path):
    view, opened = client.view(path), EditorText(client, path)
    assert "of 256" in client.open(opened.text, opened.uri).hover("x, |a") and view.diagnostics() == []
    run("convert", POINTCLOUD, "-o", path)
    assert path.read_bytes() == POINTCLOUD.read_bytes() and list(path.parent.iterdir()) == [path]


def test_a_text_reaches_a_share_only_from_that_computer_or_on_request(tmp_path):
    """Wine takes a folder of its own for each share."""
    (share := Path(os.environ["WINEPREFIX"], "dosdevices/unc/server.invalid/models")).mkdir(parents=True, exist_ok=True)
    make_model(share / "m.onnx")
    model = r"\\server.invalid\models\m.onnx"
    run("convert", model, "-o", text := tmp_path / "m.onnxtxt")
    text.write_text(re.sub(r'"[^"]*/m\.onnx"', '"//server.invalid/models/m.onnx"', text.read_text()))
    assert "on another computer" in run("convert", text, "--to", "onnx", code=2).stderr
    assert run("convert", text, "--to", "onnx", "--base", model).stdout == (share / "m.onnx").read_bytes()
    (share / "texts").mkdir(exist_ok=True)
    shutil.copy(text, share / "texts")
    run("convert", r"\\server.invalid\models\texts\m.onnxtxt", "--to", "onnx")
    client = Client().initialize()
    opened = client.request("onnx/text", {"uri": "file://server.invalid/models/m.onnx"})
    assert "of 256" in client.open(opened["text"], opened["uri"]).hover("x, |a")
    client.stop()


def test_a_text_names_a_model_on_another_drive(tmp_path):
    (drive := tmp_path / "drive").mkdir()
    Path(os.environ["WINEPREFIX"], "dosdevices/m:").symlink_to(drive)
    make_model(drive / "m.onnx")
    run("convert", "M:\\m.onnx", "-o", on_drive(text := tmp_path / "m.onnxtxt"))
    assert run("convert", text, "--to", "onnx").stdout == (drive / "m.onnx").read_bytes()


def test_ctrl_c_ends_a_run_and_leaves_nothing(tmp_path, scratch):
    (path := tmp_path / "endless.onnxtxt").write_text(ENDLESS)
    process = subprocess.Popen([EXECUTABLE, "run", path], env=scratch)
    runner = runner_in(scratch)
    assert os.listdir(scratch["TMPDIR"])
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0x3A  # That is the last byte of STATUS_CONTROL_C_EXIT.
    eventually(lambda: has_ended(runner))


def test_a_crash_of_the_runtime_is_named(host):
    done = run("run", POINTCLOUD, "--runtime", host.with_suffix(".dll"), "--json", code=1)
    assert "crashed with an access violation" in json.loads(done.stdout)["failure"]["message"]


def test_a_reader_that_leaves_early_is_no_fault():
    model = ROOT / "tests/corpus/llama_dynamo.onnx"
    with subprocess.Popen([EXECUTABLE, "convert", model], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0


def test_the_server_talks_on_a_named_pipe(host):
    done = subprocess.run(["wine", host, "pipe", on_drive(PROGRAM)], capture_output=True, timeout=120)
    assert (done.stdout, done.returncode) == (b"Content-Length:", 1)


def test_the_server_ends_with_its_client(host):
    with subprocess.Popen(["wine", host, "client", on_drive(PROGRAM)], stdin=subprocess.PIPE) as process:
        assert process.wait(120) == 1
