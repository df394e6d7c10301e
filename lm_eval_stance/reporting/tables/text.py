"""A table of text, and how figures are written in one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lm_eval_stance.core.escaping import escape_markdown, markdown_table
from lm_eval_stance.reporting.resampling import Comparison, ScoreInterval
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.tables import latex

MISSING = "missing"
NOT_RANKED = "* Not ranked, for the reason in the leaderboard's notes."
NO_SAMPLES = "† From the harness's standard error, for want of samples."


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already text, for any of the report's formats."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        grid = markdown_table([self.headers, *self.rows])
        return "\n\n".join([grid, *map(escape_markdown, self.notes)])

    def latex_floats(self, title: str) -> list[str]:
        return latex.floats(title, [self.headers, *self.rows], self.notes)

    def written(self, title: str) -> dict[str, str]:
        """The files that the page offers, by their format's name."""
        return {
            "Markdown": self.markdown() + "\n",
            "LaTeX": latex.in_turn(self.latex_floats(title)),
        }

    def without_empty_columns(self) -> "TextTable":
        kept = [at for at in range(len(self.headers)) if any(row[at] for row in self.rows)]
        headers, *rows = ([row[at] for at in kept] for row in (self.headers, *self.rows))
        return TextTable(self.title, headers, rows, self.notes)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def number(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)


def interval(estimate: ScoreInterval, form: str = ".3f") -> str:
    """A score with its interval in brackets."""
    if estimate.low is None:
        return format(estimate.value, form)
    ends = f"[{estimate.low:{form}}, {estimate.high:{form}}]"
    return f"{estimate.value:{form}} {ends}" + ("" if estimate.from_samples else "†")


def starred(text: str, runs: Sequence[Run]) -> str:
    """The text, with a star if any of these runs has a caveat."""
    return f"{text}*" if any(run.caveats for run in runs) else text


def verdict(comparison: Comparison | None) -> str:
    """A paired test's outcome, in a few words."""
    if comparison is None:
        return "no samples"
    return f"{comparison.outcome}, {p_value(comparison.p)}"


def p_value(p: float) -> str:
    """A p-value as a table shows it."""
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"
