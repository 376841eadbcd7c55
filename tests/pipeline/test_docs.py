import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/pipeline.md"


def test_the_examples_on_the_page_run():
    namespace = {"__name__": "page"}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, namespace)
    assert namespace["again"]["adults"].row_count == 2
