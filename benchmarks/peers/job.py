"""What every peer is given."""

import json
import sys
from pathlib import Path

PAGES = sorted(Path(sys.argv[1]).iterdir())
OUT = Path(sys.argv[2])
IS_JSON = PAGES[0].suffix == ".jsonl"
OUTLINE = {} if IS_JSON else json.loads(Path(sys.argv[3]).read_text())
"""`values` has the path of every text and attribute, `repeated` that of each repeating element."""
