"""Builds the one executable for each system, with Zig, from the libraries' sources."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packages import sources
from packages.running import ROOT, run


@dataclass(frozen=True)
class System:
    zig_target: str
    # The file of ONNX Runtime's library, in the system's folder of the package that has them all.
    runtime: str


# The names are those of VS Code and Node.js. ONNX Runtime's library needs glibc 2.27 or macOS 14.
SYSTEMS = {
    "win32-x64": System("x86_64-windows-gnu", "onnxruntime.dll"),
    "linux-x64": System("x86_64-linux-gnu.2.28", "libonnxruntime.so.1"),
    "linux-arm64": System("aarch64-linux-gnu.2.28", "libonnxruntime.so.1"),
    "darwin-arm64": System("aarch64-macos.14.0", "libonnxruntime.1.dylib"),
}


def configure(folder: Path, variables: Mapping[str, object]) -> None:
    """Sets up a build from the libraries' sources, unless the folder has one with these variables."""
    always = {"BUILD_TESTING": "OFF", "CMAKE_COMPILE_WARNING_AS_ERROR": "ON"}
    options = [f"-D{variable}={value}" for variable, value in {**always, **variables}.items()]
    stamp = folder / "options"
    if not stamp.exists() or stamp.read_text() != str(options):
        shutil.rmtree(folder, ignore_errors=True)
        run("cmake", "--preset", "default", "-B", folder, "--log-level=WARNING", "-Wno-deprecated", *options)
        stamp.write_text(str(options))


class Toolchain:
    def __init__(self, environment: Path) -> None:
        """The sources and what Zig has compiled are kept beside the environment."""
        cache = environment.parent
        self.environment = environment
        self.sources = sources.fetch(cache)
        os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(cache / "zig")

    def configure(self, name: str, folder: Path, **more: str) -> None:
        system = SYSTEMS[name]
        variables = {
            "CMAKE_TOOLCHAIN_FILE": ROOT / "release/toolchain.cmake",
            "ZIG": self.environment / "bin/zig",
            "ZIG_TARGET": system.zig_target,
            "PROTOC": self.environment / "bin/protoc",
            "SOURCES": self.sources,
            "ONNXRUNTIME_LIBRARY": self.sources / "onnxruntime/bin/napi-v6" / name.replace("-", "/") / system.runtime,
            **more,
        }
        configure(folder, variables)

    def build(self, name: str) -> Path:
        self.configure(name, folder := ROOT / "build/systems" / name)
        run("cmake", "--build", folder, "--parallel", os.cpu_count(), "--target", "onnx-lsp")
        return folder

    def copy_licences(self, name: str, folder: Path) -> None:
        sources.copy_licences(self.sources, folder)
        compiled_in = {"libcxx": "LICENSE.TXT", "libcxxabi": "LICENSE.TXT", "libunwind": "LICENSE.TXT"}
        compiled_in |= {"libc/mingw": "COPYING"} if name.startswith("win32") else {}
        compiled_in |= {"libc/glibc": "LICENSES"} if name.startswith("linux") else {}
        for library, licence in compiled_in.items():
            (target := folder / Path(library).name).mkdir()
            shutil.copy(self.environment / "lib/zig" / library / licence, target)
