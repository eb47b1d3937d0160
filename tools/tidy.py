"""Runs clang-tidy on each source file that has changed since it last passed.

Usage: tidy.py ENVIRONMENT CLANG_ENVIRONMENT CACHE, from the project's folder, after a build.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()


def with_includes(path: Path, found: dict[Path, str]) -> dict[Path, str]:
    found[path] = path.read_text()
    for name in re.findall(r'#include "(.+)"', found[path]):
        for header in (ROOT / "include" / name, ROOT / "server" / name):
            if header.exists() and header not in found:
                with_includes(header, found)
    return found


def clang_flags(command: str, environment: Path, clang: Path) -> list[str]:
    """GCC's precompiled headers and warning flags mean nothing to Clang."""
    return [
        *shlex.split(" ".join(re.findall(r"(?:^| )(-D\S+|-I\S+|-isystem \S+|-std=\S+)", command))),
        f"-isystem{environment}/include",
        f"--sysroot={next(environment.glob('*-linux-gnu/sysroot'))}",
        f"--gcc-install-dir={next(environment.glob('lib/gcc/*/*'))}",
        f"-resource-dir={next(clang.glob('lib/clang/*'))}",
    ]


def stamp_of(file: Path, environment: Path, cache: Path) -> Path:
    inputs = [*with_includes(file, {}).values(), (ROOT / ".clang-tidy").read_text(), environment.name]
    return cache / hashlib.sha256("\0".join(inputs).encode()).hexdigest()


def check(file: Path, flags: list[str], stamp: Path) -> bool:
    # The compiler that made the header may be another patch release than clang-tidy.
    header = ["-Xclang", "-fno-validate-pch", "-include-pch", "tidy.pch"]
    command = ["clang-tidy", "--quiet", str(file), "--", *flags, *header]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT / "build")
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(environment: Path, clang: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    commands = {
        Path(each["file"]): each["command"] for each in json.loads((ROOT / "build/compile_commands.json").read_text())
    }
    stamps = {file: stamp_of(file, environment, cache) for file in commands if file.suffix == ".cpp"}
    files = [file for file, stamp in stamps.items() if not stamp.exists()]
    flags = {file: clang_flags(commands[file], environment, clang) for file in stamps}
    if files:
        header = ["-x", "c++-header", "../cmake/precompiled.h", "-fpch-instantiate-templates", "-o", "tidy.pch"]
        compiler = [str(clang / "bin/clang++"), "--no-default-config", *flags[ROOT / "server/main.cpp"]]
        subprocess.run([*compiler, *header], check=True, cwd=ROOT / "build")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda file: check(file, flags[file], stamps[file]), files))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} changed files pass")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
