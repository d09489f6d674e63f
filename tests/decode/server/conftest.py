import pytest

from tests.decode.server.servers import serve_on_thread


@pytest.fixture(scope="module")
def tiny(tiny_bundle):
    with serve_on_thread(tiny_bundle) as server:
        yield server
