"""Runs the executable's commands."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXECUTABLE = os.environ.get("ONNX_LSP", str(ROOT / "build/bin/onnx-lsp"))
# Under an emulator, EXECUTABLE is a script that starts this.
PROGRAM = Path(os.environ.get("ONNX_LSP_EXECUTABLE", EXECUTABLE))
# Then each run takes many times as long, and the tests take a sample of their inputs.
IS_SANITIZED = "ONNX_LSP_SANITIZED" in os.environ
HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'


def run(*arguments, stdin=None, code=0, **options):
    """`code` is the exit code expected, a tuple of them, or None for any."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run([EXECUTABLE, *map(str, arguments)], input=data, capture_output=True, timeout=300, **options)
    done.stderr = done.stderr.decode()
    assert code is None or done.returncode in (code if isinstance(code, tuple) else (code,)), (
        done.returncode,
        done.stderr,
    )
    return done


def with_header(text):
    return text if "ir_version" in text or "⬅" in text else HEADER + text


def _on(model, command, *arguments):
    """`model` is a path, a ModelProto or a text."""
    if isinstance(model, Path):
        return json.loads(run(command, model, "--json", *arguments, code=(0, 1)).stdout)
    data = with_header(model) if isinstance(model, str) else model.SerializeToString()
    return json.loads(run(command, "-", "--json", *arguments, stdin=data, code=(0, 1)).stdout)


def faults(model):
    """Its errors and warnings."""
    return [each for each in _on(model, "check")["diagnostics"] if each["severity"] in ("error", "warning")]


def inspect(model, *arguments, scope=""):
    return {each["name"]: each for each in _on(model, "inspect", *arguments)["values"] if each["scope"] == scope}


def requires(model):
    """The conditions that its input sizes must meet."""
    return _on(model, "summary")["requires"]


def ran(model, *arguments):
    """The results of running it, with its values by name, after the scope of any that has one."""
    found = _on(model, "run", *arguments)
    return found | {"values": {f"{each['scope']}:{each['name']}".removeprefix(":"): each for each in found["values"]}}


def tool(name):
    """A program of tests/editors.yml."""
    return str(Path(os.environ.get("ONNX_LSP_EDITORS", "")) / name)
