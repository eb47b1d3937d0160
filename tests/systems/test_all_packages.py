"""What `./dev package --all` writes. The executable for macOS is examined here, since it cannot be run."""

import hashlib
import json
import re
import struct
import subprocess
import tarfile
import zipfile

import pytest
from packages.bundle import DIST, VERSION
from packages.portable import SYSTEMS
from packages.sources import SOURCES
from support.manual import TUTORIAL, follow_commands
from support.systems import SYSTEM
from support.tool import ROOT

once = pytest.mark.skipif(SYSTEM != "linux-x64", reason="it does not depend on the system, so it runs on linux-x64")


def in_extension(system):
    with zipfile.ZipFile(DIST / f"onnx-lsp-{VERSION}-{system}.vsix") as vsix:
        names = [name for name in vsix.namelist() if name.startswith("extension/server/")]
        return {name.removeprefix("extension/server/"): vsix.read(name) for name in names}


def test_the_archive_runs_the_tutorial(tmp_path):
    follow_commands(TUTORIAL, tmp_path)


@once
def test_the_npm_package_runs_the_tutorial(tmp_path):
    (tmp_path / "package.json").write_text("{}")
    tarballs = [DIST / f"onnx-lsp-{VERSION}.tgz", DIST / f"onnx-lsp-linux-x64-{VERSION}.tgz"]
    subprocess.run(["npm", "install", "--offline", "--no-audit", *tarballs], cwd=tmp_path, check=True)
    follow_commands(TUTORIAL, tmp_path, tmp_path / "node_modules/.bin/onnx-lsp")


@once
def test_the_smoke_test_of_a_release_passes():
    subprocess.run([ROOT / "release/smoke_test.sh", "linux-x64"], check=True)


@once
@pytest.mark.parametrize("system", SYSTEMS)
def test_a_package_has_one_executable_the_runtime_and_the_licences(system):
    files, vsix = in_extension(system), DIST / f"onnx-lsp-{VERSION}-{system}.vsix"
    executable, runtime = sorted(name for name in files if not name.startswith("licenses/"))
    assert executable.startswith("bin/onnx-lsp") and "onnxruntime" in runtime
    licensed = {name.split("/")[1] for name in files if name.startswith("licenses/")}
    assert {name for name in SOURCES if not name.startswith("onnxruntime-")} | {"libcxx"} <= licensed
    assert vsix.stat().st_size <= 30e6
    assert f'TargetPlatform="{system}"' in zipfile.ZipFile(vsix).read("extension.vsixmanifest").decode()
    with tarfile.open(DIST / f"onnx-lsp-{system}-{VERSION}.tgz") as package:
        manifest, program = (
            json.load(package.extractfile("package/package.json")),
            package.getmember(f"package/{executable}"),
        )
        assert "-".join(manifest["os"] + manifest["cpu"]) == system and program.mode & 0o111
        assert package.extractfile(program).read() == files[executable]


@once
@pytest.mark.parametrize("system", ["linux-x64", "linux-arm64"])
def test_linux_needs_only_glibc_2_28(system, tmp_path):
    (file := tmp_path / "onnx-lsp").write_bytes(program := in_extension(system)["bin/onnx-lsp"])
    needed = subprocess.check_output(["patchelf", "--print-needed", file], text=True).split()
    assert {re.split(r"[.-]", name)[0] for name in needed} <= {"ld", "libc", "libm", "libdl", "libpthread", "librt"}
    assert max(int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", program)) <= 28


def load_commands(program):
    """Gives the contents of a Mach-O file's load commands, by their kind."""
    commands, offset = {}, 32
    for _ in range(struct.unpack_from("<I", program, 16)[0]):
        kind, size = struct.unpack_from("<II", program, offset)
        commands.setdefault(kind, []).append(program[offset + 8 : offset + size])
        offset += size
    return commands


@once
@pytest.mark.parametrize("name", ["bin/onnx-lsp", "lib/onnx-lsp/libonnxruntime.dylib"])
def test_macos_gets_signed_arm_code_for_version_14(name):
    load_library, code_signature, build_version = 0xC, 0x1D, 0x32
    program = in_extension("darwin-arm64")[name]
    assert struct.unpack_from("<II", program) == (0xFEEDFACF, 0x0100000C)
    commands = load_commands(program)
    assert struct.unpack_from("<II", commands[build_version][0]) == (1, 14 << 16)
    libraries = [each[16:].rstrip(b"\0").decode() for each in commands[load_library]]
    assert libraries and all(each.startswith(("/usr/lib/", "/System/Library/")) for each in libraries)

    # macOS on Arm kills a program if one page's hash differs from that in its signature's code directory.
    (start,) = struct.unpack_from("<I", commands[code_signature][0])
    directory = start + struct.unpack_from(">I", program, start + 16)[0]
    magic, _, _, _, hashes, _, _, pages, signed, _, _, _, page_bits = struct.unpack_from(">9I4B", program, directory)
    assert (magic, signed) == (0xFADE0C02, start)
    size = 1 << page_bits
    expected = b"".join(hashlib.sha256(program[at : min(at + size, signed)]).digest() for at in range(0, signed, size))
    assert program[directory + hashes :][: 32 * pages] == expected
