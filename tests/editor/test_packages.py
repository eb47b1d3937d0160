"""The archive that `./dev package` writes, unpacked elsewhere, with real editors."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import time

import onnx
import pytest
from support.client import Client
from support.models import POINTCLOUD
from support.tool import ROOT, run, tool

pytestmark = pytest.mark.optimised


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    archives = list((ROOT / "dist").glob("onnx-lsp-*-linux-x64.tar.gz"))
    assert archives, "run ./dev package first"
    with tarfile.open(archives[0]) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("unpacked here"), filter="data")
    return next(folder.iterdir())


def test_it_answers_a_hover_with_an_empty_environment(installed):
    client = Client(executable=installed / "bin/onnx-lsp", env={}).initialize()
    assert "[batch, 8, 8*(num_points // 9)]" in client.view(POINTCLOUD).hover('"/Tile_ou|tput_0"')
    with open(f"/proc/{client.process.pid}/maps") as maps:
        loaded = {line.split(maxsplit=5)[5].strip() for line in maps if ".so" in line}
    client.stop()
    outside = {os.path.basename(path) for path in loaded if not path.startswith(str(installed))}
    assert {re.split(r"[.-]", name)[0] for name in outside} <= {"ld", "libc", "libm", "libdl", "libpthread", "librt"}


def test_it_runs_a_model_with_its_own_runtime(installed, tmp_path):
    (moved := tmp_path / "bin").mkdir()
    (moved / "onnx-lsp").symlink_to(installed / "bin/onnx-lsp")
    done = subprocess.run(
        [moved / "onnx-lsp", "run", POINTCLOUD],
        env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": tmp_path / "log"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "The model ran" in done.stdout
    loaded = re.findall(r"calling init: (.*)", "".join(each.read_text() for each in tmp_path.glob("log.*")))
    assert str(installed / "lib/onnx-lsp/libonnxruntime.so") in loaded
    outside = {os.path.basename(path) for path in loaded if not path.startswith(str(installed))}
    assert {re.split(r"[.-]", name)[0] for name in outside} <= {"ld", "libc", "libm", "libdl", "libpthread", "librt"}
    assert (installed / "licenses/onnxruntime/ThirdPartyNotices.txt").exists()


def test_it_needs_no_glibc_after_2_28_and_has_its_licences(installed):
    files = [installed / "bin/onnx-lsp", *(installed / "lib").rglob("*.so*")]
    assert max(int(minor) for file in files for minor in re.findall(rb"\0GLIBC_2\.(\d+)", file.read_bytes())) <= 28
    for name in (
        "libonnx",
        "libprotobuf",
        "libabseil",
        "libtree-sitter",
        "asio",
        "nlohmann_json",
        "fmt",
        "onnxruntime",
        "libzip",
        "reproc",
    ):
        assert len(list((installed / "licenses" / name).iterdir())) > 1, name


NEOVIM_SCRIPT = """
local found = {}
local function ask(method)
  return vim.lsp.buf_request_sync(0, method, vim.lsp.util.make_position_params(0, "utf-16"), 20000)[1].result
end
vim.fn.search([[Conv .*("\\zs/Tile_output_0]])
found.hover = ask("textDocument/hover").contents.value
local use = vim.fn.line(".")
vim.lsp.buf.definition()
vim.wait(20000, function() return vim.fn.line(".") ~= use end)
found.line = vim.fn.getline(".")
found.colours = vim.treesitter.query.get("onnxtxt", "highlights") ~= nil and vim.b.ts_highlight
for _, change in ipairs({ "%s/num_points/points/g", "%s/batch/rows/g" }) do
  vim.cmd(change)
  vim.cmd.write()
end
found.modified = vim.bo.modified
vim.fn.writefile({ vim.json.encode(found) }, "found.json")
"""


def test_neovim_opens_hovers_jumps_edits_and_saves(installed, tmp_path):
    shutil.copy(POINTCLOUD, path := tmp_path / "m.onnx")
    (tmp_path / "script.lua").write_text(NEOVIM_SCRIPT)
    plugin = f"lua vim.opt.runtimepath:append([[{installed}/share/onnx-lsp/nvim]])"
    command = [tool("nvim"), "--headless", "--clean", "--cmd", plugin, path, "-c", "luafile script.lua", "-c", "qa!"]
    done = subprocess.run(command, cwd=tmp_path, env={"HOME": tmp_path}, capture_output=True, text=True, timeout=120)
    assert (tmp_path / "found.json").exists(), done.stderr
    found = json.loads((tmp_path / "found.json").read_text())
    assert "[batch, 8, 8*(num_points // 9)]" in found["hover"] and "= Tile" in found["line"]
    assert found["colours"] and not found["modified"]
    saved = onnx.load(path).graph
    assert {"rows", "points"} <= {dim.dim_param for dim in saved.input[0].type.tensor_type.shape.dim}
    assert saved.initializer == onnx.load(POINTCLOUD).graph.initializer


def test_helix_shows_a_hover(installed, tmp_path):
    shutil.copytree(installed / "share/onnx-lsp/helix", tmp_path / ".config/helix")
    environment = {"HOME": tmp_path, "PATH": f"{installed}/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}

    def tmux(*arguments):
        command = [tool("tmux"), "-S", "socket", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    tmux("new-session", "-d", "-x", "140", "-y", "40", tool("hx"), f"{ROOT}/examples/control_flow.onnxtxt:6:12")
    try:
        for _ in range(60):
            time.sleep(0.5)
            if "scaled: FLOAT [batch, 4]" in (screen := tmux("capture-pane", "-p")):
                return
            tmux("send-keys", "Space", "k")
        pytest.fail(screen)
    finally:
        tmux("kill-server")


def test_a_binary_opened_as_text_gets_one_message(client):
    for text in (POINTCLOUD.read_bytes().decode(errors="replace"), "^H^Rpytorch^Z \ufffd\n" * 50):
        (message,) = client.open(text, "file:///models/m.onnx").diagnostics(4)
        assert "onnx-lsp convert" in message["message"]
        client.unread.clear()


def test_the_workflow_passes_actionlint():
    subprocess.run([tool("actionlint"), *(ROOT / ".github/workflows").iterdir()], check=True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("su", ["summary"]), ("convert --in", ["--inline-weights"]), ("convert --to t", ["text", "textproto"])],
)
def test_bash_completes(typed, offered):
    words = ["onnx-lsp", *typed.split()]
    script = run("completions", "bash").stdout.decode()
    script += f'COMP_WORDS=({" ".join(words)}); COMP_CWORD={len(words) - 1}; _onnx_lsp; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == offered
