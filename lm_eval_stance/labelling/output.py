"""Where a labelling job's rows go: to a table and its side file, or to a data frame."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from lm_eval_stance.backends.processes import Processes
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import check_writable, replacing_together, writing
from lm_eval_stance.core.hashing import content_hash, file_sha256
from lm_eval_stance.labelling.columns import added_columns
from lm_eval_stance.labelling.job import Job
from lm_eval_stance.labelling.labelled_file import LabelledFile
from lm_eval_stance.labelling.progress import progress_file, replies_file, saved_progress
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.labelling.votes import refusal
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.tables.side_file import SideRecord, read_side_file
from lm_eval_stance.tables.table import Columns, check_output, side_file, write_table

if TYPE_CHECKING:
    import pandas as pd


def _awaits_failed_rows(output: Path) -> bool:
    """Whether the output has failed rows and no edits, so that replacing it loses nothing."""
    if not progress_file(output).exists():
        return False
    with saved_progress(output) as progress:
        return progress.output_hash == file_sha256(output)


def taking_up(table: Columns, request: Request, replaced: Path | None) -> Job:
    """The job. If it replaces the labels of an input that has since changed, it extends them.

    A file that was extended before keeps its numbers in any case, as its sheets go by those.
    """
    with suppress(StanceError):  # what cannot be taken up is simply replaced
        record = replaced and read_side_file(replaced)
        has_changed = bool(record and record.input and record.input.sha256 != table.sha256())
        if replaced and record and (has_changed or record.earlier):
            job = Job(table, request, LabelledFile.open(replaced))
            if job.earlier and job.earlier.kept:
                job.earlier.is_wanted = has_changed
                return job
    return Job(table, request)


def check_file(job: Job, output: Path, inputs: Sequence[Path], *, overwrite: bool) -> None:
    """Refuses an output that cannot be written, or that would take the place of someone's work."""
    for source in inputs:
        if output.exists() and source.exists() and output.samefile(source):
            raise StanceError(f"{output} is an input, and is never overwritten. Name another.")
    for path in filter(Path.exists, (output, side_file(output))):
        if not overwrite and not (output.exists() and _awaits_failed_rows(output)):
            raise StanceError(f"{path} already exists. Give another --output, or --overwrite.")
    for path in filter(Path.is_file, (progress_file(output), replies_file(output))):
        with path.open("rb") as file:
            if file.read(6) not in (b"", b"SQLite"):
                raise StanceError(f"{path} is in the way of the job's saved work. Move it.")
    columns = [*job.table.columns, *added_columns(job.request)]
    check_output(output, columns, job.row_count, job.table.longest_cell)
    check_writable(side_file(output))


def to_file(
    job: Job, output: Path, inputs: Sequence[Path], make: Factory | None, *, overwrite: bool
) -> SideRecord | None:
    """Runs the job and writes it. The main process is given the side file's record."""
    table = job.table
    with job.judged(output, Processes(), afresh=overwrite, make=make) as judged:
        if judged is None:
            return None
        check_file(job, output, inputs, overwrite=overwrite)  # again, as hours may have passed
        columns = [*table.columns, *judged.added.columns]
        kinds = [*table.kinds, *({kind} for kind in judged.added.columns.values())]
        with replacing_together(output, side_file(output)) as (staged_table, staged_side):
            rows = (row.cells + cells for row, cells in judged.rows)
            write_table(staged_table, columns, rows, kinds, schema=table.schema)
            record = judged.record(input={"name": Path(table.name).name, "sha256": table.sha256()})
            staged_side.write_text(json.dumps(record.stored(), indent=2) + "\n", encoding="utf-8")
        if judged.added.has_failures:
            judged.progress.note_output(file_sha256(output))
        return record


def to_frame(
    job: Job, frame: "pd.DataFrame", make: Factory | None
) -> tuple["pd.DataFrame", SideRecord]:
    """Runs the job, and gives a copy of its frame with the new columns and the record."""
    import numpy as np
    import pandas as pd

    from lm_eval_stance.tables.frames import RECORD

    posts = dict.fromkeys(row.post for row in job.rows() if not refusal(row))
    name = content_hash([job.request.spec.label, *((p.text, p.target) for p in posts)])[:16]
    folder = user_cache_path("lm_eval_stance") / "replies"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with job.judged(folder / name, Processes(alone=True), afresh=True, make=make) as judged:
        assert judged  # as this process is alone
        cells = [cells for _, cells in judged.rows]
        record = judged.record()
    targets = max(len(job.request.table.targets), 1)
    labelled = frame.iloc[np.arange(len(frame)).repeat(targets)].copy()
    for at, (column, kind) in enumerate(judged.added.columns.items()):
        values = pd.Series([row[at] for row in cells], dtype=float if kind is float else None)
        labelled[column] = values.array  # by position, as an index may have repeats
    labelled.attrs[RECORD] = record.stored()
    return labelled, record
