"""Where things are in the checkout."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/release"
PROGRAM = Path(os.getenv("BLAZARR_PROGRAM", BUILD / "cli/blazarr"))
