"""Fixtures for the tests of the real binary."""

import pytest

from harness.certificates import Authority
from harness.redis_server import RedisServer
from harness.wire import Wire


@pytest.fixture
def server(tmp_path, cleanup):
    return cleanup.enter_context(RedisServer(tmp_path))


@pytest.fixture
def client(server, cleanup):
    return cleanup.enter_context(server.client())


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def connect(cleanup):
    """Opens a bare connection to the port of a knell or a Redis."""
    return lambda server: cleanup.enter_context(Wire(server.port))
