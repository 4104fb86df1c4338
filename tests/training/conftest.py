import pytest

from tests.training import toy


@pytest.fixture(autouse=True)
def toy_network(monkeypatch):
    toy.register(monkeypatch.setitem)
