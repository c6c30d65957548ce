"""The command line. Nothing heavy is imported until a command runs, so that help is quick."""

import gc
import os
import sys

from regband.cli import commands, showing  # noqa: F401 (importing them adds them to the program)
from regband.cli.app import app
from regband.cli.streams import ClosedPipe, complain
from regband.errors import RegbandError


def main() -> None:
    # Most of a short command is imports. BLAS's idle threads and the collector would add a third to them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    try:
        app(prog_name="regband")
    except RegbandError as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        complain("Error: There is not enough memory for this. Use fewer terms, levels or resamples.")
        sys.exit(2)
    except ClosedPipe:
        sys.exit(141)  # as if ended by SIGPIPE, and not the 1 of check --strict
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # nothing is worth collecting on the way out
        try:
            sys.stdout.flush()
        except OSError:  # the reader has gone; Python would complain when it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
