"""Fails if one of our sources does not compile for Windows, with the libraries that the packages are made of.

Usage: compile_for_windows.py RELEASE_ENVIRONMENT. It optimises and links nothing.
"""

import json
import os
import sys
from pathlib import Path

from packages.portable import Toolchain
from packages.running import ROOT, run


def main(environment: Path) -> None:
    folder = ROOT / "build/systems/compile-only"
    # With -c, not even CMake's checks link, for which Zig would first build its C and C++ libraries.
    Toolchain(environment).configure(
        "win32-x64",
        folder,
        CMAKE_TRY_COMPILE_TARGET_TYPE="STATIC_LIBRARY",
        LARGE_BATCHES="ON",
        CMAKE_C_FLAGS="-c -g0",
        CMAKE_CXX_FLAGS="-c -g0 -Xclang -O0",
    )
    run("ninja", "-C", folder, "build.ninja")
    units = json.loads((folder / "compile_commands.json").read_text())
    ours = [each["output"] for each in units if "/Unity/" in each["file"] or each["file"].endswith("server/main.cpp")]
    run("ninja", "-C", folder, "-k0", f"-j{os.cpu_count()}", *(os.path.relpath(folder / each, folder) for each in ours))
    print(f"Windows: {len(ours)} units compile")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
