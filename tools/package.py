"""Writes the packages to dist/. `./dev package` calls this, after it has built the extension."""

import argparse
import shutil
import sys
from pathlib import Path

from packages import bundle, npm, shared_libraries
from packages.portable import SYSTEMS, Toolchain
from packages.running import ROOT

OWN_SYSTEM = "linux-x64"


def write_quick(environment: Path) -> None:
    build = ROOT / "build"
    folder = bundle.install(build, OWN_SYSTEM, build / "bin/onnx-lsp")
    shared_libraries.add_to(folder, build, environment)
    bundle.write_archive(folder)
    bundle.write_extension(folder, OWN_SYSTEM)


def write_all(toolchain: Toolchain) -> None:
    builds = {}
    for system in SYSTEMS:
        print(f"Building for {system}", file=sys.stderr)
        builds[system] = toolchain.build(system)
    for system, build in builds.items():
        folder = bundle.install(build, system, builds[OWN_SYSTEM] / "bin/onnx-lsp")
        toolchain.copy_licences(system, folder / "licenses")
        bundle.write_archive(folder)
        bundle.write_extension(folder, system)
        npm.write_for_system(folder, system)
    npm.write_launcher(SYSTEMS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, nargs="?", help="that of environment.yml, or with --all of release/")
    parser.add_argument("--all", action="store_true", help="build for every system, from the libraries' sources")
    parser.add_argument("--universal", action="store_true", help="write only the extension for browsers")
    options = parser.parse_args()
    if not options.universal:
        shutil.rmtree(bundle.DIST, ignore_errors=True)
    bundle.DIST.mkdir(exist_ok=True)
    if options.universal:
        bundle.write_universal_extension()
    elif options.all:
        write_all(Toolchain(options.environment))
    else:
        write_quick(options.environment)
    print(*sorted(bundle.DIST.iterdir()), sep="\n")


if __name__ == "__main__":
    main()
