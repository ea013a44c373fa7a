"""The `headrace` command: its entry point, and how it ends."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from schemas.errors import Refusal, Unavailable
from services.failure import Failure


def main() -> NoReturn:
    exit_after(_dispatch)


def exit_after(command: Callable[[], int]) -> NoReturn:
    """Exit with the command's code, or with one line on stderr for any error that the user can mend."""
    try:
        code = command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = 128 + signal.SIGINT
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 128 + signal.SIGPIPE
    except OSError as error:
        code = _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (Failure, Refusal, Unavailable) as error:
        code = _complain(str(error))
    sys.exit(code)


def _dispatch() -> int:
    # Imported here, so that Ctrl-C is handled from the first moment.
    import typer

    from services.arguments import all_commands

    commands = all_commands()
    try:
        return int(commands(args=sys.argv[1:] or ["--help"], prog_name="headrace", standalone_mode=False) or 0)
    except typer.TyperException as error:
        _complain(error.format_message())
        return error.exit_code


def _complain(message: str) -> int:
    print("headrace:", *message.split(), file=sys.stderr)
    return 1
