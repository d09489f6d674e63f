import pytest

from tests.families import family_vocabulary


@pytest.fixture
def vocabulary():
    return family_vocabulary("small_fallback")
