import pytest

from pipeline.store.store import Store
from tests.samples import SPACE


@pytest.fixture
def store(location):
    return Store.open_for(location, SPACE)
