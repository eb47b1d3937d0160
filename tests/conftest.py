import os

import pytest
from support.client import Client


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
