"""Makes the quick build movable, by giving it the shared libraries of its environment."""

import json
import shutil
from pathlib import Path

from packages.running import ROOT, run

COMPILED_IN = {"asio", "cli11", "nlohmann_json", "onnxruntime", "utfcpp", "xxhash"}


def needed_by(executable: Path, environment: Path) -> list[Path]:
    """Those of the environment. The rest are the operating system's."""
    listing = run("cmake", f"-DPROGRAM={executable}", f"-DPREFIX={environment}", "-P", ROOT / "cmake/Libraries.cmake")
    return [Path(path) for path in listing.strip().split(";") if Path(path).resolve().is_relative_to(environment)]


def make_relocatable(file: Path, environment: Path, to_libraries: str = "../lib") -> None:
    """Strips a file, and has it look for libraries at a path from its own folder."""
    run(next((environment / "bin").glob("*-linux-gnu-strip")), "--strip-unneeded", file)
    run("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{to_libraries}", file)


def copy_licences(shipped: set[str], environment: Path, folder: Path) -> None:
    """Copies the licences of the packages whose libraries are shipped, under any name, or are compiled in."""
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if package["name"] not in COMPILED_IN and shipped.isdisjoint(Path(file).name for file in package["files"]):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        (target / "NOTICE").write_text(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)
    shutil.copy(next(environment.glob("lib/*/site-packages/onnxruntime/ThirdPartyNotices.txt")), folder / "onnxruntime")


def add_to(folder: Path, build: Path, environment: Path) -> None:
    needed = needed_by(build / "bin/onnx-lsp", environment)
    for file in [folder / "bin/onnx-lsp", *(Path(shutil.copy(each, folder / "lib")) for each in needed)]:
        make_relocatable(file, environment)
    make_relocatable(folder / "lib/onnx-lsp/libonnxruntime.so", environment, "..")
    copy_licences({library.name for library in needed}, environment, folder / "licenses")
