"""Copies the executable and the libraries that it needs into a folder that runs anywhere.

Usage: bundle.py EXECUTABLE ENVIRONMENT FOLDER
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path


def libraries(executable: Path, environment: Path) -> list[Path]:
    """Those of the environment. The rest are the C library's, which every Linux has."""
    listing = subprocess.run(["ldd", executable], check=True, capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r"=> (.+) \(0x", listing) if Path(path).is_relative_to(environment)]


def copy_stripped(source: Path, target: Path, library_path: str, environment: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    strip = next((environment / "bin").glob("*-linux-gnu-strip"))
    subprocess.run([strip, "--strip-unneeded", "-o", target, source], check=True)
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", library_path, target], check=True)


def copy_licences(shipped: set[str], environment: Path, folder: Path) -> None:
    """Of the packages whose libraries are shipped, and of those that are compiled in."""
    compiled_in = {"asio", "cli11", "nlohmann_json", "xxhash"}
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if package["name"] not in compiled_in and shipped.isdisjoint(package["files"]):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        (target / "NOTICE").write_text(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)


def main(executable: Path, environment: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    copy_stripped(executable, folder / "bin/onnx-lsp", "$ORIGIN/../lib", environment)
    needed = libraries(executable, environment)
    for library in needed:
        copy_stripped(library, folder / "lib" / library.name, "$ORIGIN", environment)
    copy_licences({f"lib/{library.name}" for library in needed}, environment, folder / "licenses")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
