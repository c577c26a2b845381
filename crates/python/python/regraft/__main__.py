"""The `regraft` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler would only take note, and the command would go on.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["regraft", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
