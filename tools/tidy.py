"""Runs clang-tidy on each source file that has changed since it last passed.

Usage: tidy.py ENVIRONMENT CACHE, from the project's folder, after a build.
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


def check(file: Path, command: str, environment: Path, cache: Path) -> bool:
    # GCC's precompiled headers and warning flags mean nothing to Clang.
    flags = re.findall(r"(?:^| )(-D\S+|-I\S+|-isystem \S+|-std=\S+)", command)
    sysroot = next(environment.glob("*-linux-gnu/sysroot"))
    compiler = [f"--sysroot={sysroot}", f"--gcc-install-dir={next(environment.glob('lib/gcc/*/*'))}"]
    inputs = [*with_includes(file, {}).values(), (ROOT / ".clang-tidy").read_text(), environment.name]
    stamp = cache / hashlib.sha256("\0".join(inputs).encode()).hexdigest()
    if stamp.exists():
        return True
    done = subprocess.run(
        ["clang-tidy", "--quiet", file, "--", *shlex.split(" ".join(flags)), *compiler],
        capture_output=True,
        text=True,
        cwd=ROOT / "build",
    )
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(environment: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    commands = {Path(each["file"]): each["command"] for each in json.loads((ROOT / "build/compile_commands.json").read_text())}
    files = [file for file in commands if file.suffix == ".cpp"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda file: check(file, commands[file], environment, cache), files))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files pass")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
