"""The `transom` command."""

import signal
import sys

from transom._native import run_command


def main() -> int:
    # The command handles Ctrl-C itself, and Python's handler would only run after it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
