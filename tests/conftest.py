import pytest
from support.client import Client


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
