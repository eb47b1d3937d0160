"""Tests the packages that `./dev package --all` has written, each unpacked outside the checkout.

Usage: ports.py [SYSTEM...] [-- PYTEST_ARGUMENT...]
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packages.bundle import DIST, VERSION
from packages.running import ROOT, run

# The tests of commands and of the protocol, with those in which files and processes matter.
EMULATED_TESTS = [
    "tests/project/test_commands.py",
    *(f"tests/editor/test_{name}.py" for name in ("protocol", "reading", "editing")),
    "tests/storage",
    "tests/checks/test_gate.py",
    *(f"tests/runs/test_{name}.py" for name in ("runner", "running", "run_inputs")),
    *(f"tests/rewrites/test_{name}.py" for name in ("rewrite", "verifying")),
    "tests/systems",
]
# This build has other versions of the libraries than the everyday one, so it gets all of the tests.
TESTS = {
    "linux-x64": ["tests", "--ignore=tests/editor/test_packages.py"],
    "win32-x64": EMULATED_TESTS,
    "linux-arm64": EMULATED_TESTS,
}


def unpack(system: str, folder: Path) -> Path:
    name = f"onnx-lsp-{VERSION}-{system}"
    shutil.unpack_archive(next(path for path in DIST.glob(f"{name}.*") if path.suffix != ".vsix"), folder)
    return next((folder / name / "bin").iterdir())


def start_wine(folder: Path) -> None:
    os.environ.update(WINEPREFIX=str(folder / "wine"), WINEDEBUG="-all", LC_ALL="C.UTF-8")
    # Wine would start its desktop from a runner, and that would keep the test's pipes open.
    os.environ["WINEDLLOVERRIDES"] = "mscoree,mshtml,explorer.exe="
    os.environ["TMPDIR"] = os.environ["TEMPORARY"] = tempfile.gettempdir()
    (folder / "wine").mkdir()
    # A server that stays spares each command the start of Wine's services.
    follow_tmpdir = [
        "wine",
        "reg",
        "add",
        r"HKCU\Environment",
        "/v",
        "TMP",
        "/t",
        "REG_EXPAND_SZ",
        "/d",
        "Z:%TEMPORARY%",
    ]
    for command in (["wineserver", "--persistent"], ["wine", "wineboot"], [*follow_tmpdir, "/f"]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def emulator(system: str, folder: Path) -> str:
    """Gives the shell's words that go before the executable."""
    if system == "win32-x64":
        start_wine(folder)
        # Wine finds its server by TMPDIR, so a test's own temporary folder goes by another name.
        return f'env TEMPORARY="${{TMPDIR:-$TEMPORARY}}" TMPDIR={shlex.quote(tempfile.gettempdir())} wine'
    tools = Path(os.environ["ONNX_LSP_RELEASE_TOOLS"])
    qemu, libraries = tools / "bin/qemu-execve-aarch64", next(tools.glob("lib/gcc/aarch64-*/*"))
    # By the first variable, QEMU also runs the programs that its guest starts, such as the runner.
    variables = [f"QEMU_EXECVE={qemu}", f"QEMU_LD_PREFIX={tools}/aarch64-conda-linux-gnu/sysroot"]
    variables += ["QEMU_CPU=neoverse-n1", f"QEMU_SET_ENV=LD_LIBRARY_PATH={libraries}"]
    return shlex.join(["env", *variables, str(qemu)])


def launcher(system: str, executable: Path, folder: Path) -> Path:
    """Gives an `onnx-lsp` that this machine can start."""
    if system == "linux-x64":
        return executable
    script = folder / "onnx-lsp"
    script.write_text(f'#!/bin/sh\nexec {emulator(system, folder)} {shlex.quote(str(executable))} "$@"\n')
    script.chmod(0o755)
    return script


def passes(system: str, reference: Path, arguments: list[str]) -> bool:
    print(f"Testing {system}", flush=True)
    with tempfile.TemporaryDirectory(prefix="onnx-lsp-") as temporary:
        folder = Path(temporary)
        executable = unpack(system, folder)
        variables = {
            "ONNX_LSP": str(launcher(system, executable, folder)),
            "ONNX_LSP_EXECUTABLE": str(executable),
            "ONNX_LSP_REFERENCE": str(reference),
            "ONNX_LSP_SYSTEM": system,
        }
        try:
            command = ["pytest", "-q", "-rs", "-n", "auto", *(arguments or TESTS[system])]
            return subprocess.run(command, cwd=ROOT, env=os.environ | variables).returncode == 0
        finally:
            if system == "win32-x64":
                run("wineserver", "--kill")


def main(words: list[str]) -> int:
    end = words.index("--") if "--" in words else len(words)
    if unknown := set(words[:end]) - set(TESTS):
        sys.exit(f"{unknown.pop()} cannot be tested here. Choose among {', '.join(TESTS)}.")
    with tempfile.TemporaryDirectory(prefix="onnx-lsp-") as folder:
        reference = unpack("linux-x64", Path(folder))
        results = {system: passes(system, reference, words[end + 1 :]) for system in words[:end] or TESTS}
    for system, has_passed in results.items():
        print(f"{system}: {'passed' if has_passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
