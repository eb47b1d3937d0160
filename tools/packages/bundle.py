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
    write_vsix(EXTENSION, "--target", system, "--out", DIST / f"{folder.name}.vsix")


def write_universal_extension() -> None:
    """Writes the extension that runs in VS Code's web extension host, whose code is in build/universal/out."""
    folder = ROOT / "build/universal"
    manifest = json.loads((EXTENSION / "package.json").read_text())
    manifest["browser"] = manifest.pop("main")
    del manifest["extensionKind"]
    manifest["capabilities"]["virtualWorkspaces"] = True
    # On a desktop, the server needs the WebAssembly of Chromium 137 or later, which this version has.
    manifest["engines"]["vscode"] = "^1.107.0"
    (folder / "package.json").write_text(json.dumps(manifest, indent=2))
    for name in ("media", "syntaxes"):
        shutil.copytree(EXTENSION / name, folder / name, dirs_exist_ok=True)
    for name in (".vscodeignore", "README.md"):
        shutil.copy(EXTENSION / name, folder)
    write_vsix(folder, "--out", DIST / f"onnx-lsp-{VERSION}-universal.vsix")


def write_vsix(folder: Path, *options: object) -> None:
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.copytree(ROOT / "docs/images", folder / "images", dirs_exist_ok=True)
    always = ["--no-dependencies", "--allow-missing-repository", "--no-rewrite-relative-links"]
    run(ROOT / "editors/node_modules/.bin/vsce", "package", *always, *options, folder=folder)
