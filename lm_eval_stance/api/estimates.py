"""`sample`, `coders`, `shares` and `regress`: from a model's labels to corrected estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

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
    open_labelled,
    path_of,
    paths_among,
    warn_of,
)
from lm_eval_stance.api.results import Result
from lm_eval_stance.backends.arguments import as_text_pairs
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.estimation.sheets.coder_columns import SHEET_NAMES
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.sheets.sheet import Sheet, check_new
from lm_eval_stance.tables.table import Columns, Table, check_output, check_replaceable, side_file

if TYPE_CHECKING:
    from lm_eval_stance.api.frames import Estimates, SheetFrame
    from lm_eval_stance.estimation.checked_file import CheckedFile
    from lm_eval_stance.estimation.inputs import Inputs
    from lm_eval_stance.estimation.output.estimation import Estimation
    from lm_eval_stance.estimation.stats.fitting import Family
    from lm_eval_stance.estimation.variables.dates import DateOrder


def sample(
    labelled: Source,
    rows: int | None = None,
    *,
    output: File | None = None,
    strata: Names = (),
    margin: float | None = None,
    weight: str | None = None,
    unit: str | None = None,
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
        weight: The column by which posts will count, so that heavy ones are drawn more often.
        unit: The same for a column, such as the author, each of whose values will count once.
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
    if output:
        check_new(path_of(output), "To add rows to a sheet, give it as --extend.")
    posts = open_labelled(labelled)
    from lm_eval_stance.api.frames import SheetFrame
    from lm_eval_stance.estimation.sheets.sampling import Asked, draw_sheet
    from lm_eval_stance.labelling.codebook import read_codebook

    earlier = None if extend is None else read_codings(extend, label_map, coders, sheet)
    rules = read_codebook(codebook) if codebook else None
    asked = Asked(
        rows, seed, listed(strata), margin, earlier, rules, _checked_order(dates), weight, unit
    )
    drawn, notes, caveats = draw_sheet(posts, asked)
    notes += caveats
    if output:
        drawn.write(path_of(output))
        kept = f", with the answers of {earlier.name}" if earlier else ""
        notes += [
            f"Wrote {len(drawn.rows):,} random rows to {output}{kept}.",
            f"Fill in its stance column from the top, with {', '.join(drawn.offered)} or "
            "irrelevant. Then run:",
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
    labelled: Sources,
    checked: "Sources | None" = None,
    *,
    by: Names = (),
    predicted: Names = (),
    human: str | None = None,
    chance: str | None = None,
    target_column: str | None = None,
    where: str | None = None,
    ignore: Names = (),
    weight: str | None = None,
    unit: str | None = None,
    dates: "DateOrder | None" = None,
    sheet: str | None = None,
    coders: Names = (),
    label_map: Pairs | None = None,
    output: Files = (),
    replication: File | None = None,
    methods: bool = False,
    overwrite: bool = False,
) -> "Estimates":
    """Estimates each stance's share in each group, as fractions, corrected by the checked rows.

    Args:
        labelled: What `label` gave or wrote, or one for each model. With `predicted`, any table.
        checked: The filled-in sheet, or one for each coder and one that settles their differences.
        by: Columns whose groups are compared. A date takes a period: "created:month".
        predicted: Columns with other tools' labels.
        human: A column with people's labels, in place of `checked`. It is blank in other rows.
        chance: How those rows were drawn: "equal", or a column with each row's chance.
        target_column: The column with each row's target, in a table that `label` did not make.
        where: Keeps only some posts, as in "year >= 2024 and party != 'none'".
        ignore: Classes, such as "irrelevant", to leave out as people would judge them.
        weight: A column, such as likes, by which each post counts.
        unit: A column, such as the author, each of whose values counts once.
        dates: "day-first" or "month-first", if a date could be read both ways.
        sheet: The worksheet to read in a filled-in workbook.
        coders: The coders' columns or sheets. By default, all that hold stances.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        output: Files to write: tables (csv, xlsx, md, tex) or figures (png, svg, pdf).
        replication: A table to write, with no post's text, that gives the same figures again.
        methods: Whether printing the result adds a paragraph for a paper's methods section.
        overwrite: Whether those files may replace others.
    """
    given = dict(locals())
    inputs = _inputs(given)
    from lm_eval_stance.estimation.shares import find_shares

    found, study = find_shares(inputs, listed(by))
    return _result(found, study, given, "shares", ["--by", *listed(by)] if listed(by) else [])


def regress(
    labelled: Sources,
    checked: "Sources | None" = None,
    formula: str = "",
    *,
    cluster: str | None = None,
    family: "Family | None" = None,
    target: str | None = None,
    predicted: Names = (),
    human: str | None = None,
    chance: str | None = None,
    target_column: str | None = None,
    where: str | None = None,
    ignore: Names = (),
    weight: str | None = None,
    unit: str | None = None,
    dates: "DateOrder | None" = None,
    sheet: str | None = None,
    coders: Names = (),
    label_map: Pairs | None = None,
    output: Files = (),
    replication: File | None = None,
    methods: bool = False,
    overwrite: bool = False,
) -> "Estimates":
    """Fits a regression with stance in it, corrected by the checked rows.

    Args:
        labelled: What `label` gave or wrote, or one for each model. With `predicted`, any table.
        checked: The filled-in sheet, or one for each coder and one that settles their differences.
        formula: Such as "disagree ~ party + age".
        cluster: A column, such as the author, within which posts are not independent.
        family: "logistic", "linear" or "poisson". By default, logistic for a stance, else linear.
        target: Uses only the rows with this target.
        predicted: Columns with other tools' labels.
        human: A column with people's labels, in place of `checked`. It is blank in other rows.
        chance: How those rows were drawn: "equal", or a column with each row's chance.
        target_column: The column with each row's target, in a table that `label` did not make.
        where: Keeps only some posts, as in "year >= 2024 and party != 'none'".
        ignore: Classes, such as "irrelevant", to leave out as people would judge them.
        weight: A column, such as likes, by which each post counts.
        unit: A column, such as the author, each of whose values counts once.
        dates: "day-first" or "month-first", if a date could be read both ways.
        sheet: The worksheet to read in a filled-in workbook.
        coders: The coders' columns or sheets. By default, all that hold stances.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        output: Files to write: tables (csv, xlsx, md, tex) or figures (png, svg, pdf).
        replication: A table to write, with no post's text, that gives the same figures again.
        methods: Whether printing the result adds a paragraph for a paper's methods section.
        overwrite: Whether those files may replace others.
    """
    given = dict(locals())
    inputs = _inputs(given)
    from lm_eval_stance.estimation.regress import Specification, fit_regression

    found, study, used = fit_regression(inputs, Specification(formula, cluster, family, target))
    named = {"--formula": formula, "--cluster": used.cluster, "--family": family}
    options = [each for name, value in named.items() if value for each in (name, value)]
    return _result(found, study, given, "regress", options)


def _inputs(given: Mapping[str, Any]) -> "Inputs":
    """Opens what `shares` or `regress` was given, once its outputs are known to be writable."""
    sources, human, label_map = listed(given["labelled"]), given["human"], given["label_map"]
    predicted, ignore = _each(given["predicted"]), _each(given["ignore"])
    if not sources:
        raise StanceError("Give a labelled file or frame.")
    is_ours = len(sources) > 1 or not (predicted or human) or _has_record(sources[0])
    labelled = [
        open_labelled(each, f"frame {at}" if sources[1:] else "the frame")
        for at, each in enumerate(sources, 1)
        if is_ours
    ]
    from lm_eval_stance.estimation.inputs import Inputs
    from lm_eval_stance.estimation.output.estimation import check_outputs
    from lm_eval_stance.estimation.output.replication import id_column

    read = paths_among(sources, given["checked"])
    check_outputs(paths_among(given["output"]), read, overwrite=given["overwrite"])
    for path in paths_among(given["replication"]):
        check_output(path, [], 0, 0)
        check_replaceable(path, read, overwrite=given["overwrite"])
        if path in paths_among(given["output"]):
            raise StanceError("Give --replication and --output different files.")
    if labelled:
        table = labelled[0].table
    elif is_frame(sources[0]):
        table = _frame_table(sources[0], "the frame")
    else:
        table = Table(
            path_of(sources[0]), [*predicted, *filter(None, [human])], sheet=given["sheet"]
        )
    answers = None
    if given["checked"] is not None:
        answers = read_codings(given["checked"], label_map, given["coders"], given["sheet"], ignore)
    return Inputs(
        table,
        labelled,
        answers,
        predicted,
        label_map=as_text_pairs(label_map),
        ignore=ignore,
        dates=_checked_order(given["dates"]),
        id_column=id_column(table) if given["replication"] else None,
        **{
            name: given[name]
            for name in ("human", "chance", "target_column", "where", "weight", "unit")
        },
    )


def _each(names: Names) -> list[str]:
    return [each.strip() for name in listed(names) for each in name.split(",") if each.strip()]


def _has_record(source: Source) -> bool:
    return (
        side_file(path_of(source)).exists()
        if isinstance(source, File)
        else "stance" in source.attrs
    )


def _result(
    found: "Estimation",
    study: "CheckedFile",
    given: Mapping[str, Any],
    job: str,
    options: list[str],
) -> "Estimates":
    from lm_eval_stance.api.frames import Estimates
    from lm_eval_stance.estimation.output.replication import write_replication

    read, lead = paths_among(given["labelled"], given["checked"]), ""
    for path in paths_among(given["replication"]):
        command = printable(write_replication(study, path, job, options))
        lead = f"Wrote {path}, which gives these figures again with:\n{command}\n\n"
    if written := found.save(paths_among(given["output"]), read, overwrite=given["overwrite"]):
        lead = f"Wrote {', '.join(map(str, written))}.\n\n{lead}"
    warn_of(found.caveats, depth=2)
    return Estimates.of(found, lead + found.text(with_methods=given["methods"]))


def read_codings(
    sheets: Sources,
    label_map: Pairs | None,
    coders: Names = (),
    sheet: str | None = None,
    classes: Sequence[str] = (),
) -> Codings:
    """What people wrote on these frames or files. `classes` are ones that the user has named."""
    tables = [
        _frame_table(each, f"sheet {number}")
        if is_frame(each)
        else Table(path_of(each), SHEET_NAMES, sheet=sheet)
        for number, each in enumerate(listed(sheets), 1)
    ]
    return Codings(tables, as_text_pairs(label_map), listed(coders), classes)


def _frame_table(frame: Source, name: str) -> Columns:
    from lm_eval_stance.tables.frames import FrameTable

    return FrameTable(frame, name)


def _checked_order(dates: "DateOrder | None") -> "DateOrder | None":
    if dates not in (None, "day-first", "month-first"):
        raise StanceError(f"dates must be day-first or month-first, not {dates!r}.")
    return dates
