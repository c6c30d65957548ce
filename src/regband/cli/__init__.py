"""The command line. Nothing heavy is imported until a command runs, so that help is quick."""

import gc
import os
import re
import sys

from regband.cli import terms, cases, general, showing  # noqa: F401 (each adds its commands)  # isort: skip
from regband.cli.app import app
from regband.cli.streams import ClosedPipe, complain, settle
from regband.errors import RegbandError


def _with_negative_numbers(words: list[str]) -> list[str]:
    """A reading such as -0.3 would be taken for an option. A space before it spells the same number."""
    return [f" {word}" if words[0] == "inverse" and re.fullmatch(r"-\.?\d[\d.eE+-]*", word) else word for word in words]


def main() -> None:
    # Most of a short command is imports. BLAS's idle threads and the collector would add a third to them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    try:
        words = _with_negative_numbers(sys.argv[1:])
        app(words, prog_name="regband", windows_expand_args=False)  # a quoted glob is one table
    except (RegbandError, OSError) as error:  # an OSError such as that of the help, on a full disk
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
        settle()
