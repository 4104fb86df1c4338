import pytest

from tests.training import toy


@pytest.fixture(autouse=True)
def toy_network(request, monkeypatch):
    if hasattr(request.module, "toy"):
        toy.register(monkeypatch.setitem)
