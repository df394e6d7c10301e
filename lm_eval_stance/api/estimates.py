"""`sample`, `shares` and `regress`. Each takes the frame that `label` gave, or a labelled file."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import pandas as pd

from lm_eval_stance.backends.arguments import as_text_pairs
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation import regress as regression
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.estimation.output.estimation import Estimation
from lm_eval_stance.estimation.shares import find_shares
from lm_eval_stance.estimation.sheets.coder_columns import SHEET_NAMES
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.sheets.sampling import Asked, draw_sheet
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.tables.frames import RECORD, FrameTable
from lm_eval_stance.tables.table import Table

Source: TypeAlias = pd.DataFrame | str | Path
LabelMap = str | Mapping[str, object] | None


class Estimates(pd.DataFrame):  # type: ignore[misc]
    """The tidy table, with the rest of what the command prints or writes."""

    _metadata: ClassVar[list[str]] = ["_findings"]

    @classmethod
    def of(cls, findings: Estimation) -> "Estimates":
        table = cls(next(iter(findings.tables.values())))
        table._findings = findings
        return table

    @property
    def differences(self) -> pd.DataFrame:
        return self._findings.tables["differences"]

    @property
    def trends(self) -> pd.DataFrame:
        return self._findings.tables["trends"]

    @property
    def confusion(self) -> pd.DataFrame:
        return self._findings.tables["confusion"]

    @property
    def methods(self) -> str:
        return str(self._findings.methods)

    def summary(self) -> str:
        return str(self._findings)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """A table or a figure, as `--output` writes it."""
        self._findings.save([Path(path).expanduser()], [], overwrite=overwrite)


def sample(
    labelled: Source,
    rows: int | None = None,
    *,
    strata: str | Sequence[str] = (),
    margin: float | None = None,
    extend: Source | None = None,
    seed: int | None = None,
    dates: DateOrder | None = None,
    coders: Sequence[str] = (),
    label_map: LabelMap = None,
) -> pd.DataFrame:
    """A sheet of random rows, whose `stance` column people fill in.

    Its `attrs` hold the `codebook`, and the `notes` that the command prints.
    """
    earlier = None if extend is None else read_answers(extend, label_map, coders)
    asked = Asked(rows, seed, _listed(strata), margin, earlier, dates=_checked_order(dates))
    sheet, notes, caveats = draw_sheet(_labelled(labelled), asked)
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    frame = pd.DataFrame(sheet.rows, columns=sheet.columns)
    frame.attrs = {"codebook": sheet.codebook, "notes": [*notes, *caveats]}
    return frame


def shares(
    labelled: Source,
    checked: Source | Sequence[Source] | None = None,
    *,
    by: str | Sequence[str] = (),
    dates: DateOrder | None = None,
    coders: Sequence[str] = (),
    label_map: LabelMap = None,
) -> Estimates:
    """Each stance's share in each group, as fractions."""
    answers = None if checked is None else read_answers(checked, label_map, coders)
    found = find_shares(_labelled(labelled), answers, _listed(by), _checked_order(dates))
    return _with_warnings(found)


def regress(
    labelled: Source,
    checked: Source | Sequence[Source],
    formula: str,
    *,
    cluster: str | None = None,
    family: str | None = None,
    target: str | None = None,
    dates: DateOrder | None = None,
    coders: Sequence[str] = (),
    label_map: LabelMap = None,
) -> Estimates:
    """A coefficient for each term of a formula such as `disagree ~ party + age`."""
    model = regression.Specification(formula, cluster, family, target, _checked_order(dates))
    answers = read_answers(checked, label_map, coders)
    return _with_warnings(regression.regress(_labelled(labelled), answers, model))


def read_answers(
    sheets: Source | Sequence[Source], label_map: LabelMap, coders: Sequence[str] = ()
) -> Codings:
    tables = [
        FrameTable(each, f"sheet {number}")
        if isinstance(each, pd.DataFrame)
        else Table(Path(each).expanduser(), SHEET_NAMES)
        for number, each in enumerate(_listed(sheets), 1)
    ]
    return Codings(tables, as_text_pairs(label_map), _listed(coders))


def _labelled(source: Source) -> LabelledFile:
    if not isinstance(source, pd.DataFrame):
        return LabelledFile.open(Path(source).expanduser())
    if RECORD not in source.attrs:
        raise StanceError(
            "The frame has no record of how it was labelled. Give what label or read_table "
            "returned. After a merge, copy its attrs: merged.attrs = labelled.attrs."
        )
    return LabelledFile(FrameTable(source), source.attrs[RECORD])


def _with_warnings(findings: Estimation) -> Estimates:
    for caveat in findings.caveats:
        warnings.warn(caveat, stacklevel=3)
    return Estimates.of(findings)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Path | pd.DataFrame) else list(given)


def _checked_order(dates: DateOrder | None) -> DateOrder | None:
    if dates not in (None, "day-first", "month-first"):
        raise StanceError(f"dates must be day-first or month-first, not {dates!r}.")
    return dates
