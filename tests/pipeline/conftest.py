import polars as pl
import pytest


class FakeClock:
    def __init__(self):
        self.now = 1000.0
        self.sleeps = []

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def people():
    return pl.DataFrame(
        {"name": ["Ana", "Bo", "Cy"], "age": [17, 18, 40], "town": ["Vigo", "Lugo", "Vigo"]}
    )
