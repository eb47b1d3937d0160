import os
import signal
from collections import Counter

import pytest
from support.client import Client
from support.processes import eventually
from support.systems import IS_EMULATED, SYSTEM, reason_to_skip
from support.tool import IS_SANITIZED

# These need the packages of `./dev package --all`.
collect_ignore = [] if SYSTEM else ["systems"]

# A shell has its background jobs ignore Ctrl+C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := reason_to_skip(item.originalname):
            item.add_marker(pytest.mark.skip(reason))
    # Such an executable takes up to a second to start, so it gets the first case of each test, and every eighth.
    if not (IS_SANITIZED or IS_EMULATED) or "ONNX_LSP_EVERYWHERE" in os.environ:
        return
    seen, sample = Counter(), []
    for item in items:
        if seen[item.function] % 8 == 0 or item.path.parent.name == "systems":
            sample.append(item)
        seen[item.function] += 1
    items[:] = sample


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """The records of saves stay out of the user's folder."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def client():
    """One server for many tests, each with its own documents."""
    shared = Client().initialize()
    yield shared
    shared.stop()


@pytest.fixture
def fresh():
    """A server that has not been initialized."""
    own = Client()
    yield own
    own.stop()


@pytest.fixture
def scratch(tmp_path):
    """An environment whose temporary folder must be empty in the end."""
    (folder := tmp_path / "scratch").mkdir()
    yield os.environ | {"TMPDIR": str(folder)}
    eventually(lambda: not list(folder.iterdir()))
