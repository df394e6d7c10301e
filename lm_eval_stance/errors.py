"""The one exception that users are meant to see."""

import sys
from functools import cache
from types import TracebackType


class StanceError(Exception):
    """Something the user can mend. The message is one line: the cause, then the remedy."""


def one_line(error: BaseException) -> str:
    """Another library's error, fit to be quoted in a `StanceError`."""
    return " ".join(str(error).split())[:300] or type(error).__name__


@cache
def print_uncaught_plainly() -> None:
    """lm-eval's command line catches nothing, and a traceback would bury our one-line message."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, stack: TracebackType | None) -> None:
        if isinstance(error, StanceError):
            print(f"error: {error}", file=sys.stderr)
        else:
            previous(kind, error, stack)

    sys.excepthook = hook
