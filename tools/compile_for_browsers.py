"""Compiles the server to WebAssembly. Usage: compile_for_browsers.py BROWSER_ENVIRONMENT RELEASE_ENVIRONMENT."""

import sys
from pathlib import Path

from packages import browser

if __name__ == "__main__":
    browser.build(*map(Path, sys.argv[1:]))
