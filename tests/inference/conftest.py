from itertools import count

import pytest

from tests.inference.folders import Folder


@pytest.fixture
def folder(tmp_path):
    """Makes a folder of documents. Texts are named 0.xml, 1.json and so on."""
    numbers = count()

    def make(*texts, **named):
        made = Folder(tmp_path / f"case{next(numbers)}")
        made.add(*texts, **named)
        return made

    return make
