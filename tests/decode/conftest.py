import pytest

from edge_decode import Engine


@pytest.fixture
def tiny(tiny_bundle):
    return Engine.load(tiny_bundle, device="cpu", threads=1)


@pytest.fixture(scope="module")
def engine(bundle):
    return Engine.load(bundle, device="cpu")
