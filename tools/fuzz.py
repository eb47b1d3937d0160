"""Runs libFuzzer targets, from seeds that it makes of the project's own models.

Usage: fuzz.py FUZZER SECONDS [TARGET...]. With 0 seconds it runs only the seeds and the inputs that once failed.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import onnx

ROOT = Path(__file__).parents[1]
TARGETS = ["binary", "text", "display", "versions", "dimension", "protocol", "rules"]
AT_CURSOR = ["hover", "definition", "references", "completion", "signatureHelp", "rename", "codeAction", "inlayHint"]


def converted(path: Path, to: str) -> bytes:
    return subprocess.run([ROOT / "build/bin/onnx-lsp", "convert", path, "--to", to], capture_output=True).stdout


def conversation(text: str, method: str) -> bytes:
    place = {"line": 4, "character": 12}
    span = {"start": place, "end": {"line": 4, "character": 14}}
    document = {"uri": "untitled:a", "version": 1}
    about = {"textDocument": document, "position": place, "range": span, "newName": "z"}
    messages = [
        {"id": 1, "method": "initialize", "params": {"initializationOptions": {"dimensions": {"batch": 2}}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": {**document, "text": text}}},
        {"method": "textDocument/didChange", "params": {**about, "contentChanges": [{"range": span, "text": "a"}]}},
        {"id": 2, "method": method, "params": about},
        {"method": "$/cancelRequest", "params": {"id": 3}},
    ]
    return "\n".join(map(json.dumps, messages)).encode()


def seeds(target: str, stride: int) -> list[bytes]:
    texts = [*sorted((ROOT / "tests/cases").iterdir()), ROOT / "examples/control_flow.onnxtxt"]
    if target == "dimension":
        return [b"(h + 1) // 2 - min(a, 3)*b % 4", b"floor(h/2) + ceiling(w/3)**2", b"Max(1, Mod(a, b))"]
    if target == "rules":
        files = [*sorted((ROOT / "src/rules/builtin").iterdir()), ROOT / "examples/tidy.onnxrules"]
        return [each for file in files for each in file.read_bytes().split(b"\n\n")]
    if target == "protocol":
        methods = [f"textDocument/{name}" for name in AT_CURSOR] + ["onnx/graph", "onnx/summary"]
        return [b"Content-Length: 2\r\n\r\n{}", *(conversation(texts[-1].read_text(), each) for each in methods)]
    backend = sorted((Path(onnx.__file__).parent / "backend/test/data/node").glob("*/model.onnx"))
    models = texts + [path for path in backend[::stride] if path.stat().st_size < 2000]
    return [converted(path, {"binary": "onnx", "versions": "text"}.get(target, target)) for path in models]


def dictionary() -> str:
    schemas = onnx.defs.get_all_schemas()
    words = {each.name for each in schemas} | {name for each in schemas for name in each.attributes}
    return "".join(f'"{word}"\n' for word in sorted(words | {"2147483648", "9223372036854775807", "-1"}))


def files_in(folders: list[Path]) -> list[Path]:
    return [file for folder in folders for file in sorted(folder.iterdir())]


def fuzz(fuzzer: Path, seconds: int, target: str) -> int:
    folder = ROOT / "build/fuzz" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target, 4 if seconds else 100)):
        (folder / f"corpus/seed{number}").write_bytes(seed)
    (folder / "words").write_text(dictionary())
    failed_once = [path for path in [ROOT / "tests/fuzz" / target] if path.exists()]
    # Given files and not folders, libFuzzer runs each once, and so needs no build that records coverage.
    inputs = [folder / "corpus", *failed_once]
    work = [f"-max_total_time={seconds}", "-dict=words", *inputs] if seconds else files_in(inputs)
    with (folder / "log").open("w") as log:
        command = [fuzzer, "-max_len=4096", "-timeout=20", "-malloc_limit_mb=512", *work]
        done = subprocess.run(
            list(map(str, command)), cwd=folder, env=os.environ | {"ONNX_LSP_FUZZ_TARGET": target}, stderr=log
        )
    lines = (folder / "log").read_text(errors="replace").splitlines()
    summary = lines[-1] if seconds else f"{len(work)} inputs pass"
    print(f"{target}:", *(lines[-60:] if done.returncode else [summary]), sep="\n  ")
    return done.returncode


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        codes = list(pool.map(partial(fuzz, Path(sys.argv[1]).resolve(), int(sys.argv[2])), sys.argv[3:] or TARGETS))
    sys.exit(any(codes))
