"""Follows the commands that a page of the manual shows."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support.tool import EXECUTABLE, ROOT

TUTORIAL = ROOT / "docs/tutorial.md"
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(page, language):
    return [code for tag, code in CODE_BLOCK.findall(page.read_text()) if tag == language]


def shown_commands(page):
    """Returns each command that follows a `$` in a `console` block, with the output that is shown below it."""
    steps = [step for code in code_blocks(page, "console") for step in re.split(r"(?m)^\$ ", code)[1:]]
    return [step.split("\n", 1) for step in steps]


def output_pattern(shown):
    """A line that holds only `…` stands for any number of lines."""
    return "".join(r"(?:.*\n)*" if line == "…" else re.escape(line) + "\n" for line in shown.splitlines())


def follow_commands(page, folder, executable=EXECUTABLE):
    """Runs a page's commands in order, in a folder that has the sample models where a checkout has them."""
    for samples in ("examples", "tests/cases", "tests/target_cases", "tests/corpus"):
        shutil.copytree(ROOT / samples, folder / samples)
    environment = os.environ | {"PATH": f"{Path(executable).absolute().parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in shown_commands(page):
        printed = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        ).stdout
        assert re.fullmatch(output_pattern(shown), printed), f"$ {command}\n{printed}\nThe page shows:\n{shown}"
