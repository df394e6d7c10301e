"""Tables as LaTeX, which compile with booktabs alone and stay readable at any size."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from tabulate import LATEX_ESCAPE_RULES

from lm_eval_stance.core.escaping import printable

Grid = Sequence[Sequence[str]]  # the header, and then the rows

# In characters: an article's line, the gap between columns, and a column of a two-column page.
_LINE, _GAP, _ALWAYS_FITS = 80, 1.5, 38
_LONGEST_WORD = 14  # that is sure to be kept whole
_LINES_A_PAGE = 44
_MOST_WAITING = 30  # LaTeX stops if too many floats wait for a page
_ESCAPES = LATEX_ESCAPE_RULES | {"|": r"\textbar{}", '"': "''"}
# What pdfLaTeX can print with no package: these, and Latin letters with one of these accents.
_SIGNS = "ßæÆøØœŒłŁ¡¿\u2013—\u2018\u2019“”…†±\u00d7°€£§"
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_UNSEEN = re.compile("[\u200b-\u200d\ufe0e\ufe0f]")


def tabulars(grid: Grid) -> str:
    """A table for a float of the user's own. One too wide for a page comes in parts."""
    return "\n\n".join(_tabular(part) for part in _narrow_parts(grid))


def floats(caption: str, grid: Grid, notes: Sequence[str]) -> list[str]:
    """A table as floats that each fit a page, with its notes under the last."""
    below = [r"\par\smallskip\raggedright", *(rf"\par{{}}{_text(note)}" for note in notes)]
    room = max(_LINES_A_PAGE - sum(_lines(note, _LINE) for note in notes), _LINES_A_PAGE // 2)
    parts = [page for part in _narrow_parts(grid) for page in _short_parts(part, room)]
    found = []
    for number, part in enumerate(parts, 1):
        title = _text(caption) + (f" ({number} of {len(parts)})" if parts[1:] else "")
        start = [r"\begin{table}", r"\centering\small", rf"\caption{{{title}}}"]
        ending = below if notes and number == len(parts) else []
        found.append("\n".join([*start, _tabular(part), *ending, r"\end{table}"]))
    return found


def in_turn(all_floats: Sequence[str]) -> str:
    """Floats one after another, as a file."""
    starts = range(0, len(all_floats), _MOST_WAITING)
    batches = ("\n\n".join(all_floats[at : at + _MOST_WAITING]) for at in starts)
    return "\n\\clearpage\n".join(batches) + "\n"


def _narrow_parts(grid: Grid) -> list[Grid]:
    """The columns in groups that fit a line. Each opens with those that tell the rows apart."""
    widths = [least + _GAP for least in _least_widths(grid)]
    keys = next((n for n in (1, 2) if len({tuple(row[:n]) for row in grid}) == len(grid)), 3)
    groups = [list(range(min(keys + 1, len(widths))))]
    for column in range(keys + 1, len(widths)):
        if sum(widths[at] for at in (*groups[-1], column)) > _LINE:
            groups.append(list(range(keys)))
        groups[-1].append(column)
    return [[[row[at] for at in group] for row in grid] for group in groups]


def _short_parts(grid: Grid, room: int) -> Iterator[Grid]:
    widths, part, used = _widths(grid), [grid[0]], 0
    for row in grid[1:]:
        height = max(map(_lines, row, widths))
        if used and used + height > room:
            yield part
            part, used = [grid[0]], 0
        part.append(row)
        used += height
    yield part


def _size(text: str) -> float:
    """How many digits' room the text takes, near enough."""
    return sum(map(_letter_size, text))


@cache
def _letter_size(letter: str) -> float:
    if not letter.isascii() and _letter(letter) != letter:  # it is spelt out
        return 10
    if letter.isupper() or letter in "mw%&@=<>+":
        return 1.6
    return 0.7 if letter in "fijlrt .,[]-" else 1.05


def _pieces(text: str, width: float) -> Iterator[str]:
    """The text, cut where a line may end: in a word too, if it is longer than the line."""
    for word in re.findall(r"\S+ *| +", text):
        for piece in re.split(r"(?<=[/_-])", word) if _size(word.strip()) > width else [word]:
            yield from piece if _size(piece.strip()) > width else [piece]


def _lines(text: str, width: float) -> int:
    lines, used = 1, 0.0
    for piece in _pieces(text, width):
        if used and used + _size(piece.strip()) > width:
            lines, used = lines + 1, 0
        used += _size(piece)
    return lines


def _least_widths(grid: Grid) -> list[float]:
    """Each column's width if all its cells wrap."""
    words = (
        " ".join([header.replace("_", " "), *cells, "-"])
        for header, *cells in zip(*grid, strict=True)
    )
    return [min(max(map(_size, each.split())), _LONGEST_WORD) for each in words]


def _widths(grid: Grid) -> list[float]:
    """Each column's least width, and its part of what the line has to spare."""
    least = _least_widths(grid)
    wanted = [
        max(max(map(_size, column)) - own, 0)
        for column, own in zip(zip(*grid, strict=True), least, strict=True)
    ]
    spare = max(_LINE - sum(least) - _GAP * len(least), 0)
    share = min(spare / max(sum(wanted), 1), 1)
    return [own + share * more for own, more in zip(least, wanted, strict=True)]


def _tabular(grid: Grid) -> str:
    widths = _widths(grid)
    total = sum(widths) + _GAP * len(widths)
    if total <= _ALWAYS_FITS:
        columns = "l" * len(widths)
        head, *body = (" & ".join(map(_text, row)) + r" \\" for row in grid)
    else:
        columns = "".join(
            rf"p{{\dimexpr{0.99 * (width + _GAP) / total:.3f}\linewidth-2\tabcolsep\relax}}"
            for width in widths
        )
        head, *body = (" & ".join(map(_wrapped, row, widths)) + r" \tabularnewline" for row in grid)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
    # After a row's end or a rule, LaTeX would take these for its options.
    text = re.sub(r"(?m)^(?= *[\[*(])", "{}", "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]))
    return text if total <= _ALWAYS_FITS else f"{{\\footnotesize\\tabcolsep=3pt\n{text}}}"


def _wrapped(cell: str, width: float) -> str:
    pieces = r"\allowbreak{}".join(map(_text, _pieces(unicodedata.normalize("NFC", cell), width)))
    start = r"\raggedright " if _size(cell) > width else ""
    return start + pieces.replace(r" \allowbreak{}", " ").removesuffix(r"\allowbreak{}")


def _text(text: str) -> str:
    return "".join(map(_letter, unicodedata.normalize("NFC", _UNSEEN.sub("", printable(text)))))


@cache
def _letter(letter: str) -> str:
    """A symbol goes by its name. Other scripts stay for XeLaTeX and LuaLaTeX, or else are codes."""
    is_accented = letter < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))
    if letter.isascii() or letter in _SIGNS or is_accented:
        return str(_ESCAPES.get(letter, letter))
    code = f"U+{ord(letter):04X}"
    if unicodedata.category(letter)[0] in "SC":
        return rf"\allowbreak[{unicodedata.name(letter, '').lower() or code}]"
    return rf"\ifdefined\Umathcode{{}}{letter}\else\allowbreak[{code}]\fi{{}}"
