"""The one exception that users are meant to see."""


class StanceError(Exception):
    """Something the user can mend. The message is one line: the cause, then the remedy."""


def one_line(error: BaseException) -> str:
    """Another library's error, fit to be quoted in a `StanceError`."""
    return " ".join(str(error).split())[:300] or type(error).__name__
