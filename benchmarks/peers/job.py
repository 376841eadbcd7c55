"""What every peer is given."""

import json
import sys
from pathlib import Path

PAGES = sorted(Path(sys.argv[1]).iterdir())
OUT = Path(sys.argv[2])
OUTLINE = json.loads(Path(sys.argv[3]).read_text())
"""`values` has the path of every text and attribute, `repeated` that of each repeating element."""
