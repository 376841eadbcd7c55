from tests.store.conftest import either_way, piecewise  # noqa: F401
