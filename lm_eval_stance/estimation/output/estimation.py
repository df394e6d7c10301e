"""What an estimating command found, and the files that it can be written to."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import escape_markdown, markdown_table
from lm_eval_stance.core.files import replacing
from lm_eval_stance.tables import latex
from lm_eval_stance.tables.frames import cells_of
from lm_eval_stance.tables.table import check_replaceable, write_table

_FIGURES = (".png", ".svg", ".pdf")
_TEXTS = {".md": markdown_table, ".tex": latex.tabulars}
_ONE_TABLE_EACH = (".csv", ".tsv")
_METHODS = ".methods.txt"
_ENDINGS = (*_ONE_TABLE_EACH, ".xlsx", *_TEXTS, *_FIGURES)


class Drawing(NamedTuple):
    """A figure that is not drawn yet: a function of `figures`, and its first arguments."""

    function: Literal["shares_figure", "trends_figure", "coefficients_figure", "models_figure"]
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Estimation:
    """An estimate's tables and figures by name, the main one first, and what is said of them."""

    tables: Mapping[str, pd.DataFrame]
    printed: str
    methods: str
    drawings: Mapping[str, Drawing]
    caveats: Sequence[str]  # those of the printed notes that a program's user must see too
    sizes: tuple[int, int]  # the posts, and the rows that people labelled
    details: str = ""  # printed with the methods

    def text(self, *, with_methods: bool) -> str:
        more = [self.details, f"For a methods section:\n\n{self.methods}"] if with_methods else []
        return "\n\n".join(filter(None, [self.printed, *more]))

    def files(self, path: Path) -> dict[Path, list[str]]:
        """The files that an output comes to, with the tables or the figure that go in each.

        A CSV file or a picture holds one, so the others go beside it.
        """
        first, *others = self.tables
        filled, ending = [name for name in others if len(self.tables[name])], path.suffix.lower()
        beside = {name: path.with_suffix(f".{name}{path.suffix}") for name in others}
        if ending in _FIGURES:
            return {beside.get(name, path): [name] for name in self.drawings}
        if ending not in _ONE_TABLE_EACH:
            return {path: [first, *filled]}
        # An earlier run's table would pass for this one's, so an empty table replaces it.
        kept = {file: [name] for name, file in beside.items() if name in filled or file.exists()}
        return {path: [first]} | kept | {path.with_suffix(_METHODS): []}

    def save(
        self, outputs: Sequence[Path], inputs: Sequence[Path], *, overwrite: bool
    ) -> list[Path]:
        files = {file: names for path in outputs for file, names in self.files(path).items()}
        check_outputs(outputs, inputs, overwrite=overwrite)
        for file in files:
            check_replaceable(file, inputs, overwrite=overwrite)
        for file, names in files.items():
            with replacing(file) as staged:
                self._write(staged, {name: self.tables[name] for name in names})
        return list(files)

    def _write(self, path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
        ending = path.suffix.lower()
        if ending in _FIGURES:
            from lm_eval_stance.estimation.output import figures  # matplotlib is slow to import

            function, arguments = self.drawings[next(iter(tables))]
            getattr(figures, function)(*arguments, path)
        elif not tables:
            path.write_text(f"{self.methods}\n", encoding="utf-8")
        elif ending in _TEXTS:
            parts = [_TEXTS[ending](self._for_a_paper(each)) for each in tables.values()]
            said = (
                textwrap.indent(self.methods, "% ")
                if ending == ".tex"
                else _as_markdown(self.methods)
            )
            path.write_text("\n\n".join([*parts, said]) + "\n", encoding="utf-8")
        else:
            (_, main), *others = tables.items()
            more = {name: [list(table), *cells_of(table)] for name, table in others}
            more["methods"] = [[line] for line in self.methods.splitlines()]
            write_table(path, list(main), cells_of(main), [], more_sheets=more)

    def _for_a_paper(self, table: pd.DataFrame) -> list[list[str]]:
        """A table's header and rows, with terms in words, and its sizes if no column has them."""
        if "term" in table:
            table = table.assign(term=table["term"].map(readable_term))
        if "worth" in table:
            table = table.astype({"worth": "Int64"})
        rows = [list(map(figure, row)) for row in cells_of(table)]
        for name, size in zip(("N", "Checked rows"), self.sizes, strict=True):
            if "checked" not in table and "estimate" in table:
                rows.append([name, f"{size:,}", *[""] * (table.shape[1] - 2)])
        return [list(table), *rows]


def readable_term(term: str) -> str:
    """A regression's term in words: `C(party)[T.left]:age` is "party: left x age"."""
    parts = re.findall(r"(?:\[[^\]]*\]|\((?:[^()]|\([^()]*\))*\)|`[^`]*`|[^:])+", term)
    return " \u00d7 ".join(map(_readable_factor, parts))


def _readable_factor(factor: str) -> str:
    name, level = re.fullmatch(r"(?s)(.*?)(?:\[(?:T\.)?([^\[]*)\])?", factor).groups()  # type: ignore[union-attr]
    name = re.sub(r"^C\((`[^`]*`|[^,()]*(?:\([^()]*\))?).*\)$|^I\((.*)\)$", r"\1\2", name)
    name = name.replace("np.", "").replace("`", "").replace(" ** ", "^")
    return name if level is None else f"{name}: {level}"


def _as_markdown(text: str) -> str:
    return "\n\n".join(escape_markdown(" ".join(each.split())) for each in text.split("\n\n"))


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path], *, overwrite: bool) -> None:
    """Refuses a format that cannot be written, or a file that must not be replaced."""
    for path in outputs:
        if path.suffix.lower() not in _ENDINGS:
            raise StanceError(f"Cannot write {path}: the name must end in {', '.join(_ENDINGS)}.")
        check_replaceable(path, inputs, overwrite=overwrite)


def figure(cell: object) -> str:
    """Three decimals, or two digits of what would then be hidden."""
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float):
        return f"{cell:.1e}" if 1e-12 < abs(cell) < 0.0005 else f"{cell:.3f}"
    return str(cell)
