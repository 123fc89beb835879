"""Run the command line as ``python -m skcrowd``."""

import sys

from skcrowd.cli import main

if __name__ == "__main__":
    sys.exit(main())
