"""Measures onnx-lsp beside the peers, and prints the table of docs/performance.md.

Usage: run.py [PART ...], where the parts are the functions that the end of this file lists.
"""

import json
import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import kinds
import models
from measure import Cost, Server, command, in_turn, peer, process, timed

NODES = 20_000
AT_CURSOR = ["hover", "definition", "completion", "inlayHint"]
OF_WHOLE = [
    "textDocument/documentSymbol",
    "textDocument/semanticTokens/full",
    "textDocument/foldingRange",
    "onnx/graph",
    "onnx/summary",
]


def row(what: str, ours: str, beside: str, figure: float, target: float | None = None, is_floor: bool = False) -> None:
    verdict = "none"
    if target is not None:
        met = figure >= target if is_floor else figure <= target
        verdict = f"{'≥' if is_floor else '≤'} {target:g}{'' if met else ', **missed**'}"
    print(f"| {what} | {ours} | {beside} | {figure:{'.3g' if figure < 1000 else '.0f'}} | {verdict} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def faster(what: str, ours: float, theirs: float, target: float) -> None:
    row(f"{what}, times as fast", duration(ours), duration(theirs), theirs / ours, target, True)


def share(what: str, ours: float, whole: float, target: float) -> None:
    row(what, duration(ours), duration(whole), ours / whole, target)


def check() -> None:
    model = models.binary(NODES)
    ours, python, symbolic = in_turn(
        partial(command, "check", model), partial(peer, "check", model), partial(peer, "symbolic", model)
    )
    faster("`check` beside Python's load, check and infer", ours.seconds, python.seconds, 6)
    faster("`check` beside `symbolic_shape_infer`", ours.seconds, symbolic.seconds, 10)
    row(
        "memory of `check` over Python's",
        f"{ours.megabytes:.0f} MB",
        f"{python.megabytes:.0f} MB",
        ours.megabytes / python.megabytes,
        0.5,
    )


def compact() -> None:
    model = models.binary(NODES)
    ours, display = in_turn(
        partial(command, "convert", model, "--to", "compact"), partial(command, "convert", model), runs=15
    )
    share("`convert --to compact` over the display view", ours.seconds, display.seconds, 1)

    def open_view(is_compact: bool) -> Cost:
        with Server() as server:
            return Cost(timed(lambda: server.call("onnx/view", {"uri": model.as_uri(), "compact": is_compact})), 0)

    ours, display = in_turn(partial(open_view, True), partial(open_view, False), runs=15)
    share("an editor's compact view over its display view", ours.seconds, display.seconds, 1)


def open_and_hover(model: Path) -> Cost:
    start = time.perf_counter()
    with Server() as server:
        server.open_view(model)
        assert b"contents" in server.ask("textDocument/hover", position={"line": 11, "character": 11})
        return Cost(time.perf_counter() - start, server.megabytes())


def first_hover() -> None:
    for name, model, target in (
        ("first hover", models.binary(NODES), 5),
        ("the same with 1 GB", models.binary(NODES, 1024), 30),
    ):
        ours, theirs = in_turn(partial(open_and_hover, model), partial(peer, "print", model))
        faster(f"{name} beside `onnx_ir`", ours.seconds, theirs.seconds, target)


def weights() -> None:
    for name, model in (("1 GB inline", models.binary(NODES, 1024)), ("10 GB external", models.external(NODES))):
        heavy, light = in_turn(partial(open_and_hover, model), partial(open_and_hover, models.binary(NODES)), runs=15)
        share(f"first hover, {name} over tiny weights", heavy.seconds, light.seconds, 1.2)
        row(
            f"MB more for {name}",
            f"{heavy.megabytes:.0f} MB",
            f"{light.megabytes:.0f} MB",
            heavy.megabytes - light.megabytes,
            20,
        )


class Editing(Server):
    """With a text open, and the places of its Add nodes."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        text = path.read_text()
        self.lines = text.split("\n")
        self.adds = [(number, line.rindex("Add (")) for number, line in enumerate(self.lines) if " = Add (" in line]
        start = time.perf_counter()
        self.open(path.as_uri(), text)
        self.diagnostics()
        self.cold = time.perf_counter() - start

    def wait_for(self, line: int, column: int, length: int, text: str, pause: float) -> float:
        """The time from an edit to its diagnostics, with a typist's pause before it."""
        time.sleep(pause)
        start = time.perf_counter()
        self.edit(line, column, length, text)
        self.diagnostics()
        return time.perf_counter() - start

    def change(self, count: int, word: str = "Sub ", offset: int = 0, length: int = 3) -> float:
        """The median time of an edit to an Add, at an offset from its operator. Each is taken back."""
        times, pause = [], 0.1 if count < 100 else 0
        for step in range(count // 2):
            line, column = self.adds[step * 37 % len(self.adds)]
            column += offset
            times.append(self.wait_for(line, column, length, word, pause))
            self.wait_for(line, column, len(word), self.lines[line][column : column + length], pause)
        return statistics.median(times)

    def type_line(self) -> float:
        """The mean time of a key, as a new node is typed in the middle of the text."""
        line, column = self.adds[len(self.adds) // 2]
        used = self.lines[line][column + len("Add (") :].split(",")[0]
        self.change(2)
        times = [self.wait_for(line, len(self.lines[line]), 0, "\n", 0.05)]
        words = "fresh = Softmax <axis = 0> ("
        # The name of the input comes whole, as it does from completion.
        for at, key in [*enumerate(words), (len(words), used), (len(words + used), ")")]:
            times.append(self.wait_for(line + 1, at, 0, key, 0.05))
        self.wait_for(line + 1, 0, len(words + used) + 1, "", 0)
        self.lines.insert(line + 1, "")
        self.adds = [(number + (number > line), at) for number, at in self.adds]
        return statistics.mean(times)

    def p95(self, method: str) -> float:
        times = []
        for step in range(300):
            line, column = self.adds[(step * 37 + 20) % len(self.adds)]
            screen = {"start": {"line": line, "character": 0}, "end": {"line": line + 50, "character": 0}}
            start = time.perf_counter()
            self.ask(f"textDocument/{method}", position={"line": line, "character": column + 6}, range=screen)
            times.append(time.perf_counter() - start)
        return statistics.quantiles(times, n=20)[-1]


EDITS: dict[str, Callable[[Editing], float]] = {
    "changes an operator": lambda server: server.change(20),
    "changes a type": lambda server: server.change(20, "Equal"),
    "leaves a line half typed": lambda server: server.change(20, "Ad("),
    "is a key of a new line": Editing.type_line,
    "adds a node": lambda server: server.change(20, "Constant <value_int = 1> () added = Add"),
    "misspells an input": lambda server: server.change(20, "q", len("Add (") + 1, 0),
}


def cold_open(path: Path) -> float:
    def open_once() -> float:
        with Editing(path) as server:
            return server.cold

    return statistics.median(open_once() for _ in range(5))


def editing() -> None:
    cold = cold_open(models.unlike(NODES))
    with Editing(models.unlike(NODES)) as server:
        share("an edit over a cold open, where no two layers are alike", server.change(20), cold, 0.1)
    cold = cold_open(models.text(NODES))
    with Editing(models.text(NODES)) as server:
        for method in AT_CURSOR:
            share(f"{method} p95 over a cold open", server.p95(method), cold, 0.01)
        row(
            "KB a node for an open text, at its peak",
            f"{server.megabytes():.0f} MB",
            "",
            server.megabytes() * 1024 / NODES,
            10,
        )
    with Editing(models.text(2_000)) as small, Editing(models.text(200_000)) as large:
        for method in AT_CURSOR:
            share(f"{method} p95, 200,000 nodes over 2,000", large.p95(method), small.p95(method), 2)
        small.change(500)
        early = small.megabytes("VmRSS")
        small.change(5000)
        late = small.megabytes("VmRSS")
        row("memory after 5,000 more edits, at 2,000 nodes", f"{late:.0f} MB", f"{early:.0f} MB", late / early, 1.1)


def scopes() -> None:
    text_by_scope: dict[str, Callable[[int], Path]] = {
        "the main graph": models.text,
        "a function": partial(kinds.text_of, kinds.nested_functions),
        "a branch": partial(kinds.text_of, kinds.in_one_if),
    }
    for name, text in text_by_scope.items():
        cold = cold_open(text(NODES))
        with Editing(text(2_000)) as small, Editing(text(NODES)) as usual, Editing(text(200_000)) as large:
            for what, edit in EDITS.items():
                share(f"an edit in {name} that {what}, over a cold open", edit(usual), cold, 0.03)
                share("the same at 200,000 nodes over 2,000", edit(large), edit(small), 3)
    for name, kind in {"a mixture of experts": kinds.experts, "a tree ensemble's graph": kinds.trees}.items():
        path = kinds.text_of(kind, NODES)
        cold = cold_open(path)
        with Editing(path) as server:
            for what in ("changes an operator", "is a key of a new line"):
                share(f"an edit in {name} that {what}, over a cold open", EDITS[what](server), cold, 0.03)


def texts() -> None:
    text = models.text(NODES)
    for name, each in (("`check` of a text", text), ("the same with its weights in it,", models.whole_text(NODES))):
        ours, python = in_turn(partial(command, "check", each), partial(peer, "parse", each))
        faster(f"{name} beside Python's parse, check and infer", ours.seconds, python.seconds, 1)
    formatting, checking = in_turn(partial(command, "fmt", "--check", text), partial(command, "check", text))
    share("`fmt` over `check`", formatting.seconds, checking.seconds, 2)


def burst(is_asking: bool) -> Cost:
    """100 edits that wait for nothing. Each may have a hover, which is cancelled at the next edit."""
    with Editing(models.text(2_000)) as server:
        line, column = server.adds[0]
        hover = {"textDocument": {"uri": server.uri}, "position": {"line": line, "character": column}}
        start = time.perf_counter()
        for step in range(100):
            server.edit(line, column, 3, "Add" if step % 2 else "Sub")
            if is_asking:
                server.send({"id": 10 + step, "method": "textDocument/hover", "params": hover})
                server.send({"method": "$/cancelRequest", "params": {"id": 10 + step}})
        server.diagnostics()
        return Cost(time.perf_counter() - start, 0)


def worst_typo(valid: str) -> tuple[float, float]:
    """The time to check a text with the costliest of some marks left out, and the time with all of them."""
    path = models.FOLDER / "typo.onnxtxt"

    def check(text: str) -> float:
        path.write_text(text)
        return min(process("sh", "-c", '"$0" check "$1"; [ $? -lt 2 ]', models.EXECUTABLE, path).seconds for _ in "12")

    marks = [at for at, each in enumerate(valid) if each in '"()[]{}<>,=']
    header = valid.index(">")
    firsts = [valid.index(start, header) + 1 for start in (" (", '["', " <") if start in valid[header:]]
    places = [*firsts, *random.Random(0).sample(marks, 8)]
    return max(check(valid[:at] + valid[at + 1 :]) for at in places), check(valid)


def cliffs() -> None:
    asking, plain = in_turn(partial(burst, True), partial(burst, False))
    share("100 edits with cancelled hovers, over the edits alone", asking.seconds, plain.seconds, 3)
    for name, valid in {
        "16,000 strings": kinds.long_list(16_000),
        "4,000 inputs": kinds.many_inputs(4_000),
        "20,000 nodes": models.text(NODES).read_text(),
    }.items():
        share(f"the worst typo in {name}, over the valid text", *worst_typo(valid), 5)
    with Editing(models.text(2_000)) as server:
        before, text = server.megabytes("VmRSS"), models.text(2_000).read_text()
        uris = [f"untitled:{at}" for at in range(200)]
        for uri in uris:
            server.open(uri, text)
            server.diagnostics()
        held = server.megabytes("VmRSS") - before
        for uri in uris:
            server.send({"method": "textDocument/didClose", "params": {"textDocument": {"uri": uri}}})
            server.receive(lambda each: b"publishDiagnostics" in each)
        time.sleep(1)
        kept = server.megabytes("VmRSS") - before
        row("memory kept after closing 200 documents", f"{kept:.0f} MB", f"{held:.0f} MB", kept / held, 0.2)


def scaling() -> None:
    def on(*arguments: Any) -> Callable[[int], Cost]:
        return lambda nodes: command(*(each(nodes) if callable(each) else each for each in arguments))

    def asking(method: str) -> Callable[[int], Cost]:
        return lambda nodes: Cost(timed(lambda: servers[nodes].ask(method)), servers[nodes].megabytes())

    out = models.FOLDER / "out.onnx"
    works = {f"`{name}`": on(name, models.binary) for name in ("check", "inspect", "convert", "summary", "graph")}
    works["`diff`"] = on("diff", models.binary, models.binary)
    works["`extract`"] = on("extract", models.binary, "--outputs", "682", "-o", out)
    works["`convert` of a text"] = on("convert", models.text, "-o", out)
    works["`fmt`"] = on("fmt", "--check", models.text)
    works["`check` of a one-line dump"] = on("check", models.one_line)
    works |= {f"`{method}`": asking(method) for method in OF_WHOLE}
    with Editing(models.text(NODES)) as small, Editing(models.text(200_000)) as large:
        servers = {NODES: small, 200_000: large}
        costs = {}
        for name, work in works.items():
            ten, one = costs[name] = in_turn(partial(work, 200_000), partial(work, NODES))
            share(f"{name}, ten times the nodes", ten.seconds, one.seconds, 12)
    name, (ten, one) = max(costs.items(), key=lambda item: item[1][0].megabytes / item[1][1].megabytes)
    row(
        f"memory of the worst of these, {name}",
        f"{ten.megabytes:.0f} MB",
        f"{one.megabytes:.0f} MB",
        ten.megabytes / one.megabytes,
        12,
    )


def saving() -> None:
    model = Path(shutil.copy(models.binary(NODES, 1024), models.FOLDER / "saved.onnx"))
    copy = model.with_name("copy.onnx")
    with Server() as server:
        opened = json.loads(server.call("onnx/text", {"uri": model.as_uri()}))["result"]
        line, text = next(each for each in enumerate(opened["text"].split("\n")) if " = Add (" in each[1])
        server.open(opened["uri"], opened["text"])
        process("sync")
        ours, theirs, extra = [], [], 0.0
        for word in ("Sub", "Mul", "Add"):
            server.edit(line, text.rindex("Add ("), 3, word)
            server.diagnostics()
            server.forget_peak()
            before = server.megabytes()
            ours.append(timed(lambda: server.ask("onnx/save", uri=model.as_uri())))
            extra = max(extra, server.megabytes() - before)
            theirs.append(process("sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"', model, copy).seconds)
    share("saving an edit to 1 GB, over `cp` and `sync`", statistics.median(ours), statistics.median(theirs), 2)
    row("MB that saving adds", f"{extra:.0f} MB", "", extra, 100)
    model.unlink()
    copy.unlink()


def running() -> None:
    model = models.wide()
    ours, plain, exposed = in_turn(
        partial(command, "run", model), partial(peer, "run", model), partial(peer, "expose", model), runs=3
    )
    # A process's peak is the largest of its own and its children's, so the command's own is added to the runner's.
    megabytes = ours.megabytes + command("check", model).megabytes
    row(
        "memory of `run` over a plain run, with 3 GB of values",
        f"{megabytes:.0f} MB",
        f"{plain.megabytes:.0f} MB",
        megabytes / plain.megabytes,
        2,
    )
    faster("`run` beside exposing the values to NumPy", ours.seconds, exposed.seconds, 1)


def rewriting() -> None:
    """Needs onnxslim, which bench/peers.yml has."""
    model = models.binary(NODES)

    def simplify(path: Path) -> Cost:
        return command("rewrite", path, "--simplify", "--no-verify", "-o", models.FOLDER / "out.onnx")

    ours, runtime = in_turn(partial(simplify, model), partial(peer, "optimize", model), runs=3)
    faster("`rewrite --simplify` beside ONNX Runtime's basic optimiser", ours.seconds, runtime.seconds, 1)
    faster(
        "`rewrite --simplify` beside onnxslim",
        ours.seconds,
        peer("slim", model, os.environ["ONNX_LSP_PEERS"]).seconds,
        10,
    )
    heavy = simplify(models.binary(NODES, 1024))
    row(
        "MB more to simplify with 1 GB of weights",
        f"{heavy.megabytes:.0f} MB",
        f"{ours.megabytes:.0f} MB",
        heavy.megabytes - ours.megabytes,
        100,
    )


def halve(model: Path, *flags: str) -> Cost:
    return command("rewrite", model, "--float16", *flags, "-o", models.FOLDER / "half.onnx")


def halve_with_numpy(model: Path) -> Cost:
    cost = peer("halve", model)
    for each in models.FOLDER.glob("*.half*"):
        each.unlink()
    return cost


def float16() -> None:
    for name, model in {
        "64 embedded weights": models.layers(64, False),
        "one external weight": models.layers(1, True),
    }.items():
        ours, numpy = in_turn(partial(halve, model, "--no-verify"), partial(halve_with_numpy, model), runs=3)
        share(f"`--float16 --no-verify` of 1 GB in {name}, over NumPy and `onnx.save`", ours.seconds, numpy.seconds, 2)
        row("MB for the same", f"{ours.megabytes:.0f} MB", f"{numpy.megabytes:.0f} MB", ours.megabytes, 200)


def verifying() -> None:
    """These rows have no target. The memory is that of the largest process, which is the runner."""
    model = models.layers(64, False)
    verified, plain = in_turn(partial(halve, model), partial(halve, model, "--no-verify"), runs=3)
    seconds, megabytes = verified.seconds - plain.seconds, verified.megabytes - plain.megabytes
    row(
        "seconds that verifying adds to `--float16` of 1 GB",
        duration(verified.seconds),
        duration(plain.seconds),
        seconds,
    )
    row("MB that it adds", f"{verified.megabytes:.0f} MB", f"{plain.megabytes:.0f} MB", megabytes)


def deploying() -> None:
    model = models.binary(NODES, 1024)
    ours, session = in_turn(
        partial(command, "check", model, "--target", "onnxruntime"), partial(peer, "session", model), runs=3
    )
    faster("`check --target` with 1 GB beside creating an unoptimised session", ours.seconds, session.seconds, 5)
    ours, reading = in_turn(partial(command, "check", model, "--weights"), partial(process, "cksum", model))
    share("`check --weights` with 1 GB over `cksum`", ours.seconds, reading.seconds, 3)


def picture() -> None:
    """In real VS Code, so it needs `./dev package` and Chromium."""
    script, small = (
        models.ROOT / "editors/vscode/test/first_picture.mjs",
        models.ROOT / "tests/corpus/llama_dynamo.onnx",
    )
    process("node", script, models.binary(NODES), small, output=(report := models.FOLDER / "picture"))
    large, few = (int(each) / 1000 for each in report.read_text().split())
    share("first picture, 20,000 nodes over 187", large, few, 2)


if __name__ == "__main__":
    print("| what | ours | beside | figure | target |\n|---|---|---|---|---|")
    parts = (check, compact, first_hover, weights, editing, scopes, texts, cliffs, scaling, saving, running)
    for part in (*parts, rewriting, float16, verifying, deploying, picture):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
