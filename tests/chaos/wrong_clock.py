"""`headrace`, with Python's clock off by the seconds in the first argument."""

import sys
import time

import time_machine

from services.cli import main

if __name__ == "__main__":
    with time_machine.travel(time.time() + float(sys.argv.pop(1))):
        main()
