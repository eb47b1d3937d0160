"""Writes one system's archive and VSIX to dist/."""

import json
import shutil
import tarfile
import zipfile
from pathlib import Path

from packages.running import ROOT, run

DIST = ROOT / "dist"
EXTENSION = ROOT / "editors/vscode"
VERSION: str = json.loads((EXTENSION / "package.json").read_text())["version"]
COMPLETIONS = {
    "bash": "bash-completion/completions/onnx-lsp",
    "zsh": "zsh/site-functions/_onnx-lsp",
    "fish": "fish/vendor_completions.d/onnx-lsp.fish",
}


def install(build: Path, system: str, own_executable: Path) -> Path:
    """Gives a new folder with what the archive holds. `own_executable` is one that runs on this machine."""
    folder = build / "package" / f"onnx-lsp-{VERSION}-{system}"
    shutil.rmtree(folder.parent, ignore_errors=True)
    run("cmake", "--install", build, "--prefix", folder)
    for shell, name in COMPLETIONS.items():
        (folder / "share" / name).parent.mkdir(parents=True)
        (folder / "share" / name).write_text(run(own_executable, "completions", shell))
    return folder


def write_archive(folder: Path) -> None:
    if "win32" not in folder.name:
        with tarfile.open(DIST / f"{folder.name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)
        return
    with zipfile.ZipFile(DIST / f"{folder.name}.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for file in sorted(folder.rglob("*")):
            zipped.write(file, file.relative_to(folder.parent))


def write_extension(folder: Path, system: str) -> None:
    shutil.rmtree(server := EXTENSION / "server", ignore_errors=True)
    shutil.copytree(folder, server, ignore=shutil.ignore_patterns("share"))
    shutil.copy(ROOT / "LICENSE", EXTENSION)
    shutil.copytree(ROOT / "docs/images", EXTENSION / "images", dirs_exist_ok=True)
    options = ["--target", system, "--out", DIST / f"{folder.name}.vsix"]
    run("npm", "run", "--silent", "package", "--", *options, folder=EXTENSION)
