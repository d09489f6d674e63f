import pytest

from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession


@pytest.fixture
def session(tiny_bundle):
    """The session that `tiny` runs its model in."""
    return BundleSession(Bundle.open(tiny_bundle), "cpu", 1)


@pytest.fixture
def tiny(tiny_bundle, session):
    return Engine(Bundle.open(tiny_bundle), session)


@pytest.fixture(scope="module")
def engine(bundle):
    return Engine.load(bundle, device="cpu")
