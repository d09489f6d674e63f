import pytest

from tests.decode.server.running import on_thread


@pytest.fixture(scope="module")
def tiny(tiny_bundle):
    with on_thread(tiny_bundle) as server:
        yield server
