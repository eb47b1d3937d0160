"""Writes the npm packages to dist/. `onnx-lsp` has only a launcher, and npm picks the package of the user's system."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from packages.bundle import DIST, VERSION
from packages.running import ROOT, run


def pack(folder: Path, name: str, description: str, **fields: object) -> None:
    manifest = {"name": name, "version": VERSION, "description": description, "license": "Apache-2.0", **fields}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    shutil.copy(ROOT / "LICENSE", folder)
    run("npm", "pack", "--silent", "--pack-destination", DIST, folder=folder)


def write_for_system(installed: Path, system: str) -> None:
    platform, processor = system.split("-")
    fields: dict[str, object] = {"os": [platform], "cpu": [processor], "preferUnplugged": True}
    fields |= {"libc": ["glibc"]} if platform == "linux" else {}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(installed, folder, ignore=shutil.ignore_patterns("share"), dirs_exist_ok=True)
        pack(Path(folder), f"@onnx-lsp/{system}", f"The executable of onnx-lsp for {system}", **fields)


def write_launcher(systems: Iterable[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "release/npm", folder, dirs_exist_ok=True)
        pack(
            Path(folder),
            "onnx-lsp",
            "A language server and command-line tool for ONNX models",
            bin={"onnx-lsp": "onnx-lsp.mjs"},
            engines={"node": ">=18"},
            optionalDependencies={f"@onnx-lsp/{system}": VERSION for system in systems},
        )
