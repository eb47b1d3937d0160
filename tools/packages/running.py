"""Runs the programs that make the packages."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command: object, folder: Path = ROOT) -> str:
    """Gives what a command prints. If it fails, that is shown, and this program ends."""
    done = subprocess.run(list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}{command[0]} failed with the status {done.returncode}.")
    return done.stdout
