"""`sample`, `coders`, `shares` and `regress`: from a model's labels to corrected estimates."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lm_eval_stance.api.arguments import (
    File,
    Files,
    Names,
    Pairs,
    Source,
    Sources,
    check_counts,
    is_frame,
    listed,
    path_of,
    paths_among,
    warn_of,
)
from lm_eval_stance.api.results import Result
from lm_eval_stance.backends.arguments import as_text_pairs
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.estimation.sheets.coder_columns import SHEET_NAMES
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.sheets.sheet import Sheet
from lm_eval_stance.tables.side_file import upgraded
from lm_eval_stance.tables.table import Columns, Table

if TYPE_CHECKING:
    from lm_eval_stance.api.frames import Estimates, SheetFrame
    from lm_eval_stance.estimation.output.estimation import Estimation
    from lm_eval_stance.estimation.variables.dates import DateOrder


def sample(
    labelled: Source,
    rows: int | None = None,
    *,
    output: File | None = None,
    strata: Names = (),
    margin: float | None = None,
    extend: "Source | None" = None,
    codebook: File | None = None,
    seed: int | None = None,
    dates: "DateOrder | None" = None,
    sheet: str | None = None,
    coders: Names = (),
    label_map: Pairs | None = None,
) -> "SheetFrame":
    """Draws a sheet of random rows, whose `stance` column people fill in.

    Args:
        labelled: What `label` gave, or the file that it wrote.
        rows: How many. By default 200, or 30 for each stratum and target if that is more.
        output: A new file to write the sheet to.
        strata: Columns whose groups each get enough rows. A date takes a period: "created:month".
        margin: The precision that shares need, in percentage points, which sets `rows`.
        extend: An earlier sheet, whose rows and answers this one starts with.
        codebook: A file of coding rules. By default, the one that `label` was given.
        seed: Gives another draw.
        dates: "day-first" or "month-first", if a date could be read both ways.
        sheet: The worksheet to read in a filled-in workbook.
        coders: The coders' columns or sheets. By default, all that hold stances.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
    """
    check_counts(rows=rows)
    check_counts(0, seed=seed)
    if output and path_of(output).exists():
        raise StanceError(
            f"{output} already exists, and may hold someone's work. Name another. To add rows to a "
            "sheet, give it as --extend."
        )
    posts = _labelled(labelled)
    from lm_eval_stance.api.frames import SheetFrame
    from lm_eval_stance.estimation.sheets.sampling import Asked, draw_sheet
    from lm_eval_stance.labelling.codebook import read_codebook

    earlier = None if extend is None else read_codings(extend, label_map, coders, sheet)
    rules = read_codebook(codebook) if codebook else None
    asked = Asked(rows, seed, listed(strata), margin, earlier, rules, _checked_order(dates))
    drawn, notes, caveats = draw_sheet(posts, asked)
    notes += caveats
    if output:
        drawn.write(path_of(output))
        kept = f", with the answers of {earlier.name}" if earlier else ""
        notes += [
            f"Wrote {len(drawn.rows):,} random rows to {output}{kept}.",
            "Fill in its stance column from the top, with agree, disagree or neutral. Then run:",
            f"stance shares {'FILE' if is_frame(labelled) else labelled} --checked {output}",
        ]
    warn_of(caveats, depth=1)
    return SheetFrame.of(drawn, notes)


@dataclass(frozen=True, repr=False)
class CoderAgreement(Result):
    """How far coders agree. `frame` has the rows on which they differ."""

    alpha: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    _disputed: Sheet = field(kw_only=True)

    def save(self, path: File) -> None:
        """Writes the rows on which they differ to a new file, to be settled."""
        self._disputed.write(path_of(path))


def coders(
    sheets: Sources,
    *,
    output: File | None = None,
    sheet: str | None = None,
    coders: Names = (),
    label_map: Pairs | None = None,
) -> CoderAgreement:
    """Measures how far coders agree, by Krippendorff's alpha.

    Args:
        sheets: A frame or file for each coder, or one with a column for each.
        output: A new file for the rows on which they differ.
        sheet: The worksheet to read in a filled-in workbook.
        coders: The coders' columns or sheets. By default, all that hold stances.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
    """
    from lm_eval_stance.estimation.sheets.coders import describe_coders, sheet_to_settle

    codings = read_codings(sheets, label_map, coders, sheet)
    (text, alpha), disputed = describe_coders(codings), sheet_to_settle(codings)
    if output:
        disputed.write(path_of(output))
        given = " ".join(map(str, paths_among(sheets, output)))
        text = (
            f"Wrote {len(disputed.rows):,} rows to {output}. Fill in settled, and give\n"
            f"--checked {given}\n\n{text}"
        )
    return CoderAgreement(
        text,
        [dict(zip(disputed.columns, row, strict=True)) for row in disputed.rows],
        paths_among(output),
        alpha.value if alpha else None,
        (alpha.low, alpha.high) if alpha else None,
        _disputed=disputed,
    )


def shares(
    labelled: Source,
    checked: "Sources | None" = None,
    *,
    by: Names = (),
    dates: "DateOrder | None" = None,
    sheet: str | None = None,
    coders: Names = (),
    label_map: Pairs | None = None,
    output: Files = (),
    overwrite: bool = False,
) -> "Estimates":
    """Estimates each stance's share in each group, as fractions, corrected by the checked rows.

    Args:
        labelled: What `label` gave, or the file that it wrote.
        checked: The filled-in sheet, or one for each coder and one that settles their differences.
        by: Columns whose groups are compared. A date takes a period: "created:month".
        dates: "day-first" or "month-first", if a date could be read both ways.
        sheet: The worksheet to read in a filled-in workbook.
        coders: The coders' columns or sheets. By default, all that hold stances.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        output: Files to write: tables (csv, xlsx, md, tex) or figures (png, svg, pdf).
        overwrite: Whether those may replace files.
    """
    posts = _labelled(labelled)
    from lm_eval_stance.estimation.shares import find_shares

    def estimate() -> "Estimation":
        codings = None if checked is None else read_codings(checked, label_map, coders, sheet)
        return find_shares(posts, codings, listed(by), _checked_order(dates))

    return _estimated(estimate, output, [labelled, checked], overwrite=overwrite)


def regress(
    labelled: Source,
    checked: Sources,
    formula: str,
    *,
    cluster: str | None = None,
    family: str | None = None,
    target: str | None = None,
    dates: "DateOrder | None" = None,
    sheet: str | None = None,
    coders: Names = (),
    label_map: Pairs | None = None,
    output: Files = (),
    overwrite: bool = False,
) -> "Estimates":
    """Fits a regression with stance in it, corrected by the checked rows.

    Args:
        labelled: What `label` gave, or the file that it wrote.
        checked: The filled-in sheet, or one for each coder and one that settles their differences.
        formula: Such as "disagree ~ party + age".
        cluster: A column, such as the author, within which posts are not independent.
        family: "logistic" or "linear". By default, logistic for a stance.
        target: Uses only the rows with this target.
        dates: "day-first" or "month-first", if a date could be read both ways.
        sheet: The worksheet to read in a filled-in workbook.
        coders: The coders' columns or sheets. By default, all that hold stances.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        output: Files to write: tables (csv, xlsx, md, tex) or figures (png, svg, pdf).
        overwrite: Whether those may replace files.
    """
    posts = _labelled(labelled)
    from lm_eval_stance.estimation.regress import Specification, fit_regression

    def estimate() -> "Estimation":
        asked = Specification(formula, cluster, family, target, _checked_order(dates))
        return fit_regression(posts, read_codings(checked, label_map, coders, sheet), asked)

    return _estimated(estimate, output, [labelled, checked], overwrite=overwrite)


def _estimated(
    estimate: Callable[[], "Estimation"], output: Files, sources: list[object], *, overwrite: bool
) -> "Estimates":
    from lm_eval_stance.api.frames import Estimates
    from lm_eval_stance.estimation.output.estimation import check_outputs

    outputs, inputs = paths_among(output), paths_among(*sources)
    check_outputs(outputs, inputs, overwrite=overwrite)  # before the work
    found = estimate()
    written = found.save(outputs, inputs, overwrite=overwrite)
    warn_of(found.caveats, depth=2)
    return Estimates.of(found, f"Wrote {', '.join(map(str, written))}.\n\n" if written else "")


def read_codings(
    sheets: Sources, label_map: Pairs | None, coders: Names = (), sheet: str | None = None
) -> Codings:
    """What people wrote on these frames or files."""
    tables = [
        _frame_table(each, f"sheet {number}")
        if is_frame(each)
        else Table(path_of(each), SHEET_NAMES, sheet=sheet)
        for number, each in enumerate(listed(sheets), 1)
    ]
    return Codings(tables, as_text_pairs(label_map), listed(coders))


def _frame_table(frame: Source, name: str) -> Columns:
    from lm_eval_stance.tables.frames import FrameTable

    return FrameTable(frame, name)


def _labelled(source: Source) -> LabelledFile:
    if isinstance(source, File):
        return LabelledFile.open(path_of(source))
    from lm_eval_stance.tables.frames import RECORD

    if RECORD not in source.attrs:
        raise StanceError(
            "The frame has no record of how it was labelled. Give what label or read_table "
            "returned. After a merge, copy its attrs: merged.attrs = labelled.attrs."
        )
    return LabelledFile(
        _frame_table(source, "the frame"), upgraded(source.attrs[RECORD], "its record")
    )


def _checked_order(dates: "DateOrder | None") -> "DateOrder | None":
    if dates not in (None, "day-first", "month-first"):
        raise StanceError(f"dates must be day-first or month-first, not {dates!r}.")
    return dates
