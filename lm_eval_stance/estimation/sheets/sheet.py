"""The sheet of rows that people fill in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import replacing
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.sheets.classes import UNSURE
from lm_eval_stance.estimation.sheets.codings import SHOWN_CHARACTERS
from lm_eval_stance.tables.cells import Cells
from lm_eval_stance.tables.table import check_output, write_table


@dataclass(frozen=True)
class Sheet:
    """Rows for people to fill in, with the rules that they are to follow."""

    columns: list[str]
    rows: list[Cells]
    to_fill: str  # the column
    codebook: str = ""
    offered: Sequence[str] = STANCES

    def write(self, path: Path) -> None:
        check_new(path)
        columns, rows, more = self.columns, self.rows, {}
        if self.codebook and path.suffix.lower() == ".xlsx":
            more["codebook"] = [[line] for line in self.codebook.splitlines()]
        elif self.codebook:  # the other formats have only the one table
            columns = [*columns, "codebook"]
            rows = [[*row, None if at else self.codebook] for at, row in enumerate(rows)]
        check_output(path, columns, len(rows), SHOWN_CHARACTERS)
        kinds: list[set[type]] = [{int if name == "row" else str} for name in columns]
        choices = (
            {self.to_fill: [*self.offered, "irrelevant", UNSURE]} if rows and self.to_fill else {}
        )
        with replacing(path) as staged:
            write_table(staged, columns, rows, kinds, choices=choices, more_sheets=more)


def check_new(path: Path, hint: str = "") -> None:
    """Refuses to replace a file."""
    if path.exists():
        raise StanceError(
            f"{path} already exists, and may hold someone's work. Name another. {hint}".strip()
        )
