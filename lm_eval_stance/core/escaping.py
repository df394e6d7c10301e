"""Keeps users' text as text in a spreadsheet, a document or a terminal."""

import re
import unicodedata
from collections.abc import Sequence

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?|-")
# An underscore within a word, and a bracket that opens an interval, mean nothing to Markdown.
_MARKUP = re.compile(r"[\\`*<>|~&$]|(?<![^\W_])_|_(?![^\W_])|\](?=\s*[(\[:])|:(?=//)|(?<=www)\.")


def guard_formula(cell: str) -> str:
    """Gives a formula a leading apostrophe, which keeps a spreadsheet from running it."""
    return f"'{cell}" if _is_formula(cell) else cell


def unguard_formula(cell: str) -> str:
    """Takes off the apostrophe that `guard_formula` gave."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run the text, or it looks guarded and so needs a guard too."""
    return bool(_FORMULA.match(cell.lstrip("'"))) and not _NUMBER.fullmatch(
        cell.lstrip("'").strip()
    )


def escape_markdown(text: str) -> str:
    """The text, written so that Markdown shows it as it is."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def markdown_table(grid: Sequence[Sequence[str]]) -> str:
    """A header and its rows as Markdown, in which every cell stays text."""
    from tabulate import tabulate

    head, *body = (list(map(escape_markdown, row)) for row in grid)
    return str(tabulate(body, head, "github", disable_numparse=True))


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot steer a terminal or break a
    row."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") else each for each in text
    )
