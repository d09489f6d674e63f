import pytest
from click.testing import CliRunner

from edge_decode.bundle.signatures import generate_key
from edge_decode.cli import main


@pytest.fixture
def keys(tmp_path):
    """The paths of a private key and of its public key."""
    return tmp_path / "key.pem", generate_key(tmp_path / "key.pem")


@pytest.fixture
def cli():
    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return run
