"""Fetches, checks and unpacks what release/sources.toml lists."""

import hashlib
import json
import os
import shutil
import sys
import tarfile
import tempfile
import tomllib
import urllib.request
from collections.abc import Collection
from pathlib import Path
from typing import Any

from packages.running import ROOT, run

LIST = ROOT / "release/sources.toml"
SOURCES: dict[str, dict[str, Any]] = tomllib.loads(LIST.read_text())


def require_checksum(name: str, found: str) -> None:
    if found != SOURCES[name]["sha256"]:
        sys.exit(f"The source of {name} has the SHA-256 {found}, and not the one in {LIST.relative_to(ROOT)}.")


def debian_mirror() -> str:
    if chosen := os.environ.get("DEBIAN_MIRROR"):
        return chosen.rstrip("/")
    query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    known = run("apt-get", *query).split() if shutil.which("apt-get") else []
    mirrors = [each.rstrip("/") for each in known if each.endswith("/debian/")]
    return mirrors[0] if mirrors else sys.exit("Some sources come from Debian. Set DEBIAN_MIRROR to a mirror's URL.")


def download(source: dict[str, Any], folder: Path) -> Path:
    if "npm" in source:
        return folder / run("npm", "pack", "--silent", source["npm"], folder=folder).strip()
    archive: Path = folder / Path(source["debian"]).name
    urllib.request.urlretrieve(f"{debian_mirror()}/pool/main/{source['debian']}", archive)
    return archive


def unpack_tarball(name: str, target: Path, scratch: Path) -> None:
    scratch.mkdir()
    archive = download(SOURCES[name], scratch)
    require_checksum(name, hashlib.sha256(archive.read_bytes()).hexdigest())
    with tarfile.open(archive) as contents:
        contents.extractall(scratch / "unpacked", filter="data")
    next((scratch / "unpacked").iterdir()).rename(target)


def unpack_conda_packages(names: list[str], folder: Path, scratch: Path) -> None:
    specs = [SOURCES[name]["conda"] for name in names]
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    run(os.environ["ONNX_LSP_CONDA"], "create", *options, "--prefix", scratch, *specs)
    for name, spec in zip(names, specs):
        record = json.loads((scratch / "conda-meta" / f"{spec.replace('=', '-')}.json").read_text())
        # The package manager has checked its download against this.
        require_checksum(name, record["sha256"])
        shutil.copytree(record["extracted_package_dir"], folder / name, symlinks=True)


def fetch(cache: Path) -> Path:
    """Gives the folder that has a folder for each source."""
    pins = "".join(f"{name} {source['sha256']}\n" for name, source in SOURCES.items())
    folder = cache / f"sources-{hashlib.sha256(pins.encode()).hexdigest()[:10]}"
    if folder.exists():
        return folder
    print(f"Fetching the sources into {folder}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache) as temporary:
        scratch = Path(temporary)
        (draft := scratch / "all").mkdir()
        from_conda = [name for name, source in SOURCES.items() if "conda" in source]
        unpack_conda_packages(from_conda, draft, scratch / "conda")
        for name in SOURCES.keys() - from_conda:
            unpack_tarball(name, draft / name, scratch / name)
        draft.rename(folder)
    return folder


def copy_licences(sources: Path, folder: Path, left_out: Collection[str] = ()) -> None:
    for name, source in SOURCES.items():
        for pattern in [] if name in left_out else source["licenses"]:
            for file in sorted((sources / name).glob(pattern)) or sys.exit(f"{name} has no file {pattern}."):
                (target := folder / source.get("covers", name)).mkdir(parents=True, exist_ok=True)
                is_taken = (target / file.name).exists()
                shutil.copy(file, target / (f"{file.name}.{file.parent.name}" if is_taken else file.name))
