"""Tables of text for a document, in which every cell stays text."""

import re
from collections.abc import Iterable, Sequence

from tabulate import LATEX_ESCAPE_RULES, tabulate

from lm_eval_stance.core.escaping import escape_markdown, printable


def markdown(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (list(map(escape_markdown, row)) for row in (headers, *rows))
    return str(tabulate(body, head, "github", disable_numparse=True))


def latex(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table as LaTeX, which needs the booktabs package."""
    head, *body = (list(map(printable, row)) for row in (headers, *rows))
    text = tabulate(body, head, "latex_booktabs", disable_numparse=True)
    # After a row's end, LaTeX would take these for its options.
    return re.sub(r"(?m)^ (?=[\[*])", " {}", text).replace("|", r"\textbar{}")


def latex_float(
    caption: str, headers: Sequence[str], rows: Iterable[Sequence[str]], notes: Sequence[str]
) -> str:
    """A table as a LaTeX float, with its caption and notes.

    It needs graphicx too, which shrinks a table that is wider than the page.
    """
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{_latex_text(caption)}}}"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [latex(headers, rows) + "}", *(rf"\par{{}}{_latex_text(note)}" for note in notes)]
    return "\n".join([*lines, r"\end{table}"])


def _latex_text(text: str) -> str:
    rules = LATEX_ESCAPE_RULES | {"|": r"\textbar{}"}
    return "".join(rules.get(each, each) for each in printable(text))
