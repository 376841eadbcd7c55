import pytest


@pytest.fixture
def piecewise(monkeypatch):
    """Treats a small store as a large one is treated."""
    monkeypatch.setattr("treespec_core.operations.next_version.WHOLE_BYTES", 0)


@pytest.fixture(params=["whole", "piecewise"])
def either_way(request):
    if request.param == "piecewise":
        request.getfixturevalue("piecewise")
