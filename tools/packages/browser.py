"""Compiles the server to WebAssembly, from the libraries' sources."""

import os
import shutil
from pathlib import Path

from packages import sources
from packages.portable import configure
from packages.running import ROOT, run

FOLDER = ROOT / "build/systems/browser"
# The libraries that Emscripten links in, and the licence of each, from its root.
COMPILED_IN = {
    "emscripten": "LICENSE",
    "libcxx": "system/lib/libcxx/LICENSE.TXT",
    "libcxxabi": "system/lib/libcxxabi/LICENSE.TXT",
    "musl": "system/lib/libc/musl/COPYRIGHT",
}
NOT_LINKED = {"asio", "cli11", "reproc"}


def build(environment: Path, release_environment: Path) -> None:
    """Writes the module, its loader and their licences to the `bin` folder of FOLDER."""
    emscripten = (environment / "bin/emcc").resolve().parent
    libraries = sources.fetch(environment.parent)
    flags = "-fwasm-exceptions -ffp-contract=off"
    variables = {
        "CMAKE_TOOLCHAIN_FILE": emscripten / "cmake/Modules/Platform/Emscripten.cmake",
        "CMAKE_C_FLAGS": flags,
        "CMAKE_CXX_FLAGS": flags,
        "CMAKE_C_FLAGS_RELEASE": "-Os -DNDEBUG",
        "CMAKE_CXX_FLAGS_RELEASE": "-Os -DNDEBUG",
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "LARGE_BATCHES": "ON",
        "PROTOC": release_environment / "bin/protoc",
        "SOURCES": libraries,
    }
    configure(FOLDER, variables)
    run("cmake", "--build", FOLDER, "--parallel", os.cpu_count(), "--target", "onnx-lsp")
    shutil.rmtree(licences := FOLDER / "bin/licenses", ignore_errors=True)
    sources.copy_licences(libraries, licences, NOT_LINKED)
    for library, licence in COMPILED_IN.items():
        (licences / library).mkdir()
        shutil.copy(emscripten / licence, licences / library)
