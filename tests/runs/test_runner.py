"""The runner's process, as it ends in every way, and runs through the language server."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.client import Client
from support.models import POINTCLOUD
from support.processes import ENDLESS, eventually, has_ended, runner_in, runners_in
from support.systems import SYSTEM
from support.tool import EXECUTABLE, PROGRAM, ROOT, run, with_header

NORM = (ROOT / "examples/norm.onnxtxt").read_text()


def start_endless(tmp_path, environment, *arguments):
    (path := tmp_path / "endless.onnxtxt").write_text(ENDLESS)
    process = subprocess.Popen([EXECUTABLE, "run", path, "--json", *arguments], stdout=subprocess.PIPE, env=environment)
    return process, runner_in(environment)


@pytest.mark.parametrize(
    ("cause", "words"), [(signal.SIGKILL, "was killed"), (signal.SIGABRT, "crashed with an abort")]
)
def test_a_runner_that_dies_is_a_failure(tmp_path, scratch, cause, words):
    process, runner = start_endless(tmp_path, scratch)
    resource.prlimit(runner, resource.RLIMIT_CORE, (0, 0))
    os.kill(runner, cause)
    assert words in json.load(process.stdout)["failure"]["message"] and process.wait() == 1


def test_an_endless_loop_is_stopped_at_the_limit(tmp_path, scratch):
    process, runner = start_endless(tmp_path, scratch, "--time-limit", "3")
    failure = json.load(process.stdout)["failure"]
    assert "limit of 3 seconds" in failure["message"] and failure["op"] in ("Loop", None)
    assert "--time-limit raises" in failure["message"] and process.wait() == 1
    eventually(lambda: has_ended(runner))


@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGKILL])
def test_the_runner_ends_with_the_command(tmp_path, scratch, cause):
    process, runner = start_endless(tmp_path, scratch)
    process.send_signal(cause)
    # The run would stop by itself after a minute.
    process.wait(30)
    eventually(lambda: has_ended(runner))


def test_one_runner_serves_a_whole_rewrite(tmp_path, scratch):
    command = [EXECUTABLE, "rewrite", POINTCLOUD, "--simplify", "--float16", "--verify", "-o", tmp_path / "o.onnx"]
    process, seen = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=scratch), set()
    while process.poll() is None:
        seen.update(runners_in(scratch))
        time.sleep(0.002)
    assert process.returncode == 0 and len(seen) == 1


@pytest.mark.optimised
def test_a_run_out_of_memory_names_its_node(scratch):
    text = with_header(
        "g (float[1] x) => (y) <int64[2] to = {100000, 100000}> { a = Expand (x, to) y = ReduceSum (a) }"
    )
    done = run(
        "run",
        "-",
        stdin=text,
        env=scratch,
        code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2),
    )
    assert "At node 0 (Expand): ONNX Runtime ran out of memory" in done.stdout.decode()


def test_a_missing_library_or_provider_is_named(tmp_path, scratch):
    assert (
        "cannot load ONNX Runtime"
        in run("run", POINTCLOUD, "--runtime", tmp_path / "none.so", env=scratch, code=2).stderr
    )
    assert "no provider 'Abacus'; it has" in run("run", POINTCLOUD, "--provider", "Abacus", env=scratch, code=2).stderr
    own = next(PROGRAM.parents[1].glob("lib/onnx-lsp/*"))
    run("run", POINTCLOUD, "--runtime", own, "--provider", "CPUExecutionProvider", env=scratch)


@pytest.mark.parametrize("spell", [str, str.lower, str.upper, lambda name: f"{name}executionprovider"])
def test_each_provider_that_is_listed_is_taken(spell):
    listed = run("run", POINTCLOUD, "--provider", "Abacus", code=2).stderr.split("it has ")[1].strip().split(", ")
    for name in listed:
        # The makers' library, which the packages have, lists providers whose device this machine may lack.
        may_lack = SYSTEM is not None and name != "CPU"
        done = run("run", POINTCLOUD, "--provider", spell(name), code=(0, 2) if may_lack else 0)
        assert done.returncode == 0 or "cannot be used" in done.stderr


def command(document, name="onnx.run", **options):
    return {"command": name, "arguments": [document.params(**options)]}


def execute(document, name="onnx.run", **options):
    """Gives a command's result, and the diagnostics that follow it."""
    document.diagnostics()
    del document.published
    return document.client.request(
        "workspace/executeCommand", command(document, name, **options)
    ), document.diagnostics(3)


def hints(document):
    return [
        each["label"]
        for each in document.request("inlayHint", range=document.range(0, len(document.text)))
        if "⟨" in each["label"]
    ]


def test_an_unsaved_text_runs_and_an_edit_makes_the_results_stale(client):
    document = client.open(NORM)
    assert "Last run" not in document.hover("squ|are =")
    assert [each["command"]["command"] for each in document.request("codeLens")][:-1] == ["onnx.run"]
    result, (overflow,) = execute(document, inputs=["x=[[1, 2, 300, 400]]"])
    assert (overflow["code"], document.slice(overflow["range"])) == ("non-finite", "Mul") and result[
        "range"
    ] == overflow["range"]
    assert "min 1, max 4, mean 2.5, 2 infinite" in document.hover(
        "squ|are ="
    ) and "= [1, 4, inf, inf]" in document.hover("squ|are =")
    assert hints(document)[0] == " ⟨1 … 4, 2 inf⟩"

    start = document.cursor("|square =")
    document.edit((start, start, "extra = Neg (x)\n"))
    (stale,) = document.diagnostics(3)
    assert stale["message"].startswith("stale") and document.slice(stale["range"]) == "Mul"
    assert "stale" in document.hover("squ|are =") and hints(document)[0] == " ⟨stale: 1 … 4, 2 inf⟩"
    assert execute(document, "onnx.forgetRun") == (None, []) and hints(document) == []


def test_a_failure_and_a_difference_are_diagnostics(client, tmp_path):
    document = client.open(with_header("g (float[n] x) => (y) <int64 k = {2}> { a = Neg (x) y = Gather (a, k) }"))
    _, (failure,) = execute(document, dimensions={"n": 1})
    assert (failure["code"], document.slice(failure["range"])) == ("run-failed", "Gather")
    (other := tmp_path / "other.onnxtxt").write_text(document.text.replace("Neg", "Abs"))
    result, (difference,) = execute(document, against=other.as_uri())
    assert (difference["code"], document.slice(difference["range"])) == ("run-difference", "Neg") and result["hasFault"]
    picture = client.request("onnx/graph", document.params(tint="error"))
    assert picture["tints"] == ["added", "error", "nan"]
    assert picture["legend"] == {"title": "Relative error", "most": "error 2"}
    assert {box["title"]: box["heat"] for box in picture["boxes"]} == {"x": 0, "Neg": 1, "Gather": 1, "y": 0}


def test_both_views_of_a_binary_show_its_run(client):
    view, compact = client.view(POINTCLOUD), client.view(POINTCLOUD, compact=True)
    result, _ = execute(view, profile=True)
    assert "Slowest nodes" in result["markdown"] and client.request("onnx/graph", view.params())["tint"] == "time"
    assert "█" in view.hover('"/Tile_ou|tput_0"') and hints(compact) and "stale" not in "".join(hints(compact))
    view.close()
    compact.close()


def test_the_server_answers_during_a_run_which_can_be_cancelled(scratch):
    client = Client(env=scratch).initialize()
    document = client.open(ENDLESS)
    asked = client.ask("workspace/executeCommand", command(document) | {"workDoneToken": "run"})
    runner = runner_in(scratch)
    assert client.wait_for(lambda each: each.get("method") == "$/progress")["params"]["token"] == "run"
    document.edit((0, 0, " "))
    assert "FLOAT [2]" in document.hover("|y = Loop")
    assert "onnxruntime." not in Path(f"/proc/{client.process.pid}/maps").read_text()
    client.notify("$/cancelRequest", {"id": asked})
    assert client.reply(asked)["error"]["code"] == -32800
    eventually(lambda: has_ended(runner))
    client.ask("workspace/executeCommand", command(document))
    runner = runner_in(scratch)
    client.stop()
    eventually(lambda: has_ended(runner))
