"""What an estimating command found, and the files that it can be written to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import replacing
from lm_eval_stance.tables import text_tables
from lm_eval_stance.tables.cells import Cells
from lm_eval_stance.tables.table import check_replaceable, write_table

_FIGURES = (".png", ".svg", ".pdf")
_TEXTS = {".md": text_tables.markdown, ".tex": text_tables.latex}
_ONE_TABLE_EACH = (".csv", ".tsv")
_ENDINGS = (*_ONE_TABLE_EACH, ".xlsx", *_TEXTS, *_FIGURES)


class Drawing(NamedTuple):
    """A figure that is not drawn yet: a function of `figures`, and its first arguments."""

    function: Literal["shares_figure", "trends_figure", "coefficients_figure"]
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Estimation:
    tables: Mapping[str, pd.DataFrame]  # by name, the main one first
    printed: str
    methods: str
    drawing: Drawing
    caveats: Sequence[str]  # those of the printed notes that a program's user must see too

    def __str__(self) -> str:
        return f"{self.printed}\n\nFor a methods section:\n\n{self.methods}"

    def files(self, path: Path) -> dict[Path, list[str]]:
        """The files that an output comes to, with the tables that go in each.

        A CSV file holds one, so the others go beside it.
        """
        first, *others = self.tables
        filled = [name for name in others if len(self.tables[name])]
        if path.suffix.lower() not in _ONE_TABLE_EACH:
            return {path: [first, *filled]}
        beside = {name: path.with_suffix(f".{name}{path.suffix}") for name in others}
        # An earlier run's table would pass for this one's, so an empty table replaces it.
        kept = {file: [name] for name, file in beside.items() if name in filled or file.exists()}
        return {path: [first]} | kept

    def save(
        self, outputs: Sequence[Path], inputs: Sequence[Path], *, overwrite: bool
    ) -> list[Path]:
        files = {file: names for path in outputs for file, names in self.files(path).items()}
        check_outputs(files, inputs, overwrite=overwrite)
        for file, names in files.items():
            with replacing(file) as staged:
                self._write(staged, {name: self.tables[name] for name in names})
        return list(files)

    def _write(self, path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
        ending = path.suffix.lower()
        if ending in _FIGURES:
            from lm_eval_stance.estimation.output import figures  # matplotlib is slow to import

            getattr(figures, self.drawing.function)(*self.drawing.arguments, path)
        elif ending in _TEXTS:
            parts = (
                _TEXTS[ending](list(each), map(_rounded, _cells(each))) for each in tables.values()
            )
            path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
        else:
            (_, main), *others = tables.items()
            more = {name: [list(table), *_cells(table)] for name, table in others}
            more["methods"] = [[line] for line in self.methods.splitlines()]
            write_table(path, list(main), _cells(main), [], more_sheets=more)


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path], *, overwrite: bool) -> None:
    for path in outputs:
        if path.suffix.lower() not in _ENDINGS:
            raise StanceError(f"Cannot write {path}: the name must end in {', '.join(_ENDINGS)}.")
        check_replaceable(path, inputs, overwrite=overwrite)


def _cells(table: pd.DataFrame) -> list[Cells]:
    return list(table.astype(object).where(table.notna(), None).to_numpy().tolist())


def _rounded(cells: Cells) -> list[str]:
    return list(map(figure, cells))


def figure(cell: Any) -> str:
    """Three decimals, or two digits of what would then be hidden."""
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float):
        return f"{cell:.1e}" if 1e-12 < abs(cell) < 0.0005 else f"{cell:.3f}"
    return str(cell)
