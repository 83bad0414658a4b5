"""Shows Windows where the compiled module's libraries are. It has no run paths."""

import os
import sys
from pathlib import Path

if sys.platform == "win32":
    os.add_dll_directory(str(Path(__file__).resolve().parent / "bin"))
