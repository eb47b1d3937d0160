"""Runs clang-tidy on the folders whose sources have changed since they last passed.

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
from typing import NamedTuple

ROOT = Path.cwd()


class Target(NamedTuple):
    """One of CMake's targets: the command that compiles one of its units, and the sources of each folder."""

    command: str
    folders: list[list[Path]]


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


def joined(sources: list[Path]) -> tuple[str, list[str]]:
    """Gives one text for some sources of one target, and the place that each of its lines comes from.

    Nearly all of the time goes to the libraries' headers, so the sources share one run. They are pasted and not
    included, since some checks look at the main file alone.
    """
    lines, places = [], []
    included: set[str] = set()
    for source in sources:
        own = source.read_text().splitlines()
        lines += ["" if line in included else line for line in own]
        places += [f"{source}:{number}" for number in range(1, len(own) + 1)]
        # An include inside a condition may not have taken effect.
        included |= set(re.findall(r"(?m)^#include .*", source.read_text().partition("\n#if")[0]))
    return "\n".join(lines) + "\n", places


def sources_of(unit: Path) -> list[Path]:
    """A unit of the build is a source, or a file that CMake has written to include those of a folder."""
    is_batch = unit.suffix == ".cxx"
    return [Path(each) for each in re.findall(r'#include "(.+)"', unit.read_text())] if is_batch else [unit]


def stamp_of(sources: list[Path], environment: Path, cache: Path) -> Path:
    texts: dict[Path, str] = {}
    for source in sources:
        with_includes(source, texts)
    inputs = [*texts.values(), (ROOT / ".clang-tidy").read_text(), environment.name]
    return cache / hashlib.sha256("\0".join(inputs).encode()).hexdigest()


def check(target: str, sources: list[Path], flags: list[str]) -> bool:
    text, places = joined(sources)
    file = ROOT / "build" / f"tidy-{target}.cpp"
    file.write_text(text)
    # The compiler that made the header may be another patch release than clang-tidy.
    header = ["-Xclang", "-fno-validate-pch", "-include-pch", "tidy.pch"]
    command = ["clang-tidy", "--quiet", str(file), "--", *flags, *header]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT / "build")
    file.unlink()
    if done.returncode != 0:
        report = done.stdout or done.stderr
        print(re.sub(re.escape(str(file)) + r":(\d+)", lambda found: places[int(found[1]) - 1], report), flush=True)
    return done.returncode == 0


def read_targets() -> dict[str, Target]:
    targets: dict[str, Target] = {}
    for each in json.loads((ROOT / "build/compile_commands.json").read_text()):
        file = Path(each["file"])
        if file.suffix == ".cpp" or file.parent.name == "Unity":
            name = re.findall(r"CMakeFiles/(.+?)\.dir/", each["output"])[0]
            targets.setdefault(name, Target(each["command"], [])).folders.append(sources_of(file))
    # The browser's host includes no header of Emscripten's, so it is read with the flags of the other host.
    targets["browser"] = Target(targets["server"].command, [sorted((ROOT / "server/browser").glob("*.cpp"))])
    return targets


def main(environment: Path, clang: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    targets = read_targets()
    flags = {name: clang_flags(target.command, environment, clang) for name, target in targets.items()}
    changed: dict[str, dict[Path, list[Path]]] = {}
    for name, target in targets.items():
        for sources in target.folders:
            if not (stamp := stamp_of(sources, environment, cache)).exists():
                changed.setdefault(name, {})[stamp] = sources

    def check_changed(name: str) -> bool:
        has_passed = check(name, [source for sources in changed[name].values() for source in sources], flags[name])
        for stamp in changed[name] if has_passed else []:
            stamp.touch()
        return has_passed

    if changed:
        header = ["-x", "c++-header", "../cmake/precompiled.h", "-fpch-instantiate-templates", "-o", "tidy.pch"]
        compiler = [str(clang / "bin/clang++"), "--no-default-config", *flags["server"]]
        subprocess.run([*compiler, *header], check=True, cwd=ROOT / "build")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(check_changed, sorted(changed, key=lambda name: -len(changed[name]))))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} changed targets pass")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
