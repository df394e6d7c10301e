"""The one exception that users are meant to see."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import TracebackType

from lm_eval_stance.core.secrets import has_known_secret, redact


class StanceError(Exception):
    """Something the user can mend. The message is one line: the cause, then the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def one_line(error: BaseException) -> str:
    """Another library's error, fit to be quoted in a `StanceError`."""
    return " ".join(redact(str(error)).split())[:300] or type(error).__name__


@contextmanager
def explained(what: str, remedy: str = "") -> Iterator[None]:
    """Turns whatever a library raises into one line of ours. Each fails in its own way."""
    try:
        yield
    except StanceError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or one_line(error)
        raise StanceError(f"{what}: {cause.rstrip('.')}. {remedy}".rstrip()) from error


@contextmanager
def secrets_hidden() -> Iterator[None]:
    """Replaces an error whose traceback would show a key, as a failed request's can."""
    try:
        yield
    except Exception as error:
        shown = "".join(traceback.format_exception(error))
        if not has_known_secret(shown):
            raise
        if isinstance(error, StanceError):
            raise error from None
        raise StanceError(f"{type(error).__name__}: {one_line(error)}") from None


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
