"""The `plait` command, which is a program inside the package."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "plait"
    try:
        if sys.platform == "win32":  # There execv neither waits nor quotes.
            signal.signal(signal.SIGINT, lambda *_: None)  # The program gets it too.
            sys.exit(subprocess.call([program.with_suffix(".exe"), *sys.argv[1:]]))
        # Python ignores these, and the program would inherit that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(program, ["plait", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"plait: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
