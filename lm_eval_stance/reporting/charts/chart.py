"""A figure that can be drawn for a page or for a phone, in any format."""

import io
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.figure_style import style_for
from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.results.runs import BASELINE, CLASSIFIER, FILE, NLI, PROMPTED

WIDE, NARROW = 7.5, 3.6  # inches, of which a browser shows 96 to the phone's 360 pixels or so
_LETTERS_AN_INCH = 14
_STYLE = {
    "figure.titlesize": 10,
    "figure.titleweight": "bold",
    "svg.fonttype": "none",
    "svg.hashsalt": "stance",
}
_MAKER = "stance report"  # by which a later run knows that it may replace the file
_METADATA: dict[str, Any] = {
    "svg": {"Creator": _MAKER, "Date": None},
    "pdf": {"Creator": _MAKER, "CreationDate": None},
    "png": {"Software": _MAKER},
}
# Okabe and Ito's colours, which most colour-blind readers tell apart, and shapes for grey print.
_MARKS = {
    PROMPTED: ("#0072B2", "o"),
    NLI: ("#009E73", "s"),
    CLASSIFIER: ("#CC79A7", "^"),
    FILE: ("#D55E00", "v"),
    BASELINE: ("#666666", "D"),
}


@dataclass(frozen=True)
class Chart:
    """A figure that can be drawn into a page or a file."""

    title: str
    draw: Callable[[float], Figure]  # given a width
    fixed_width: float | None = None  # or it is drawn wide for a page, and narrow for a phone

    def saved(self, form: str, width: float = WIDE, names: str = "") -> bytes:
        """A figure as a file's content.

        `names` has the user's words, whose letters may need other fonts.
        """
        buffer = io.BytesIO()
        with rc_context(style_for(names)[0] | _STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # in SVG, the browser draws the text
            figure = self.draw(self.fixed_width or width)
            figure.savefig(buffer, format=form, dpi=300, metadata=_METADATA[form])
        return buffer.getvalue()


def mark_of(kind: str) -> dict[str, Any]:
    colour, marker = _MARKS.get(kind, ("#000000", "P"))
    return {"color": colour, "marker": marker, "markersize": 5.5, "linestyle": ""}


def wrapped(text: str, inches: float, most_lines: int = 2) -> str:
    """A name broken into lines, without its middle if it is too long, since names differ at their
    ends."""
    text, width = printable(text), int(inches * _LETTERS_AN_INCH)
    if len(lines := textwrap.wrap(text, width)) <= most_lines:
        return "\n".join(lines)
    if len(text) > (room := width * most_lines):
        text = f"{text[: room // 4]}…{text[-(room - room // 4 - 1) :]}"
    return "\n".join(text[at : at + width] for at in range(0, len(text), width))


def titled(figure: Figure, title: str) -> None:
    inches = 0.8 * figure.get_figwidth()  # bold letters are wider
    figure.suptitle(wrapped(title, inches, 3), x=0.01, ha="left")


def rows_named(board: Board, datasets: tuple[str, ...]) -> str:
    if len(datasets) > 1:
        return f"averaged over {len(datasets)} datasets"
    return f"on {datasets[0]}, {board.columns[datasets[0]][0].rows:,} rows"
