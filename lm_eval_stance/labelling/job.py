"""Labels a file a batch at a time, shared between processes, and resumes after a kill."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lm_eval_stance.backends.processes import Processes
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.errors import StanceError, explained, one_line
from lm_eval_stance.core.files import check_writable, locked, replacing_together
from lm_eval_stance.core.hashing import content_hash, file_sha256
from lm_eval_stance.core.posts import Post, rows_hash
from lm_eval_stance.core.prediction import FAILED, Prediction, Predictor
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.labelling.columns import AddedCells, added_columns, check_no_clash
from lm_eval_stance.labelling.progress import (
    Progress,
    checkpoints_folder,
    post_digest,
    progress_file,
    replies_file,
)
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.labelling.votes import Votes, collect_votes, has_failed, refusal
from lm_eval_stance.prompts.wording import wording_hash
from lm_eval_stance.tables.settings import TableRow
from lm_eval_stance.tables.table import Table, check_output, side_file, write_table

_FIRST_DEFAULT = "google/flan-t5-large"


def resumed_default(request: Request, output: Path) -> Request:
    """A job begun when the default model was a prompted one goes on with that model."""
    if request.model or not progress_file(output).exists():
        return request
    with _read_progress(output) as progress:
        was_prompted = progress.version_1_model == _FIRST_DEFAULT
    return replace(request, model=_FIRST_DEFAULT) if was_prompted else request


def _awaits_failed_rows(output: Path) -> bool:
    """And has not been edited since, so that replacing it loses nothing."""
    if not progress_file(output).exists():
        return False
    with _read_progress(output) as progress:
        return progress.output_hash == file_sha256(output)


@contextmanager
def _read_progress(output: Path) -> Iterator[Progress]:
    path = progress_file(output)
    with explained(f"Cannot use {path}"), closing(Progress(path)) as progress:
        yield progress


class FileJob:
    """Making one, and `check_output`, refuse all that can be refused without the model."""

    def __init__(self, table: Table, request: Request, sheets: Sequence[Path] = ()) -> None:
        self.table, self.request, self._sheets = table, request, sheets
        self.row_count = table.row_count * max(len(request.table.targets), 1)
        self._derived: set[str] = set()
        self.rows()
        if not table.row_count:
            raise StanceError(f"{table.path} has a header and no rows.")
        check_no_clash(request, table)

    def rows(self) -> Iterator[TableRow]:
        return self.request.table.rows(self.table)

    def check_output(self, output: Path, *, overwrite: bool) -> None:
        table, request = self.table, self.request
        others = request.demonstrations, request.train, *self._sheets
        for source in filter(None, (table.path, *others)):
            if output.exists() and Path(source).exists() and output.samefile(source):
                raise StanceError(f"{output} is an input, and is never overwritten. Name another.")
        for path in filter(Path.exists, (output, side_file(output))):
            if not overwrite and not (output.exists() and _awaits_failed_rows(output)):
                raise StanceError(f"{path} already exists. Give another --output, or --overwrite.")
        for path in filter(Path.is_file, (progress_file(output), replies_file(output))):
            with path.open("rb") as file:
                if file.read(6) not in (b"", b"SQLite"):
                    raise StanceError(f"{path} is in the way of the job's saved work. Move it.")
        columns = [*table.columns, *added_columns(self.request)]
        check_output(output, columns, self.row_count, table.longest_cell)
        check_writable(side_file(output))

    def run(self, output: Path, *, overwrite: bool) -> dict[str, Any] | None:
        """The side file's record, in the main process."""
        processes = Processes()
        with _opened(output, processes) as (progress, saved):
            settings = self._settings()
            if not overwrite:
                progress.check(settings)
            predictors = self.request.load(
                saved, checkpoints_folder(output) / content_hash(settings)[:12]
            )
            identity = predictors[0].identity
            settings["revision"] = identity.revision
            settings["served model"] = identity.served_as
            settings["adapters"] = [adapter.weights_hash for adapter in identity.adapters]
            if not overwrite:
                progress.check(settings)
            about = [asdict(identity), *(asdict(predictor.record) for predictor in predictors)]
            with processes.main_first():
                job = progress.job(settings, about)
            if processes.is_main and job in progress.jobs():
                print(f"Resuming from {progress.path}.", file=sys.stderr)
            self._label(predictors, progress, job, processes)
            processes.wait_for_all()
            if not processes.is_main:
                return None
            usage = saved.usage() if identity.server else None
            self.check_output(output, overwrite=overwrite)  # again, as hours may have passed
            record = self._write(output, predictors, progress, job, settings, usage)
            if FAILED in record["statuses"]:
                progress.note_output(file_sha256(output))
            else:
                progress.is_finished = True
                for folder in checkpoints_folder(output).glob("[0-9a-f]" * 12):
                    shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # unless it holds something of the user's
                    checkpoints_folder(output).rmdir()
            return record

    def _settings(self) -> dict[str, Any]:
        """What a job must share with this one to be resumed, as known before the model loads."""
        request, method = self.request, self.request.methods[0]
        return {
            "input file": self.table.sha256(),
            "model": request.spec.fingerprint,
            "layout": request.table.layout,
            "schemes": [each.scheme for each in request.methods],
            "scheme's wording": [each.wording.scheme_hash(each.scheme) for each in request.methods],
            "words": str(method.words),
            "target_field": method.target_field,
            "demonstrations_hash": rows_hash(method.demonstrations)
            if method.demonstrations
            else None,
            "wording_hash": wording_hash(method.wording),
            "hypotheses_hash": method.wording.hypotheses_hash,
            "training rows": rows_hash(method.training_rows),
            "probabilities": request.probabilities,
            "calibrated": request.calibrate,
            "answer_tokens": method.answer_tokens,
            "reasoning_tokens": method.reasoning_tokens,
            "--gen-kwargs": without_secrets(method.gen_kwargs),
        }

    def _label(
        self, predictors: Sequence[Predictor], progress: Progress, job: int, processes: Processes
    ) -> None:
        """A post goes to one process, by its hash, so it is judged once however often it recurs."""
        pending: dict[Post, None] = {}
        failed: set[Post] = set()  # in this run
        total, quiet = self.row_count, not processes.is_main
        with tqdm(desc="Labelling", total=total, unit="row", smoothing=0.05, disable=quiet) as bar:

            def judge() -> None:
                with explained("The model failed", "Run the same command again to resume."):
                    votes = collect_votes(predictors, list(pending))
                progress.save(job, votes)
                failed.update(post for post in votes if has_failed(votes[post]))
                pending.clear()

            for row in self.rows():
                self._derived.update(row.derived)
                is_ours = processes.count == 1 or (
                    int.from_bytes(post_digest(row.post)) % processes.count == processes.rank
                )
                if is_ours and not refusal(row) and row.post not in failed:
                    votes = progress.load(job, row)
                    if not votes or has_failed(votes):
                        pending[row.post] = None
                if len(pending) == predictors[0].posts_at_once:
                    judge()
                if not pending:
                    bar.update(row.number - bar.n)
            judge()
            bar.update(total - bar.n)

    def _votes(self, progress: Progress, job: int) -> Iterator[tuple[TableRow, Votes]]:
        for row in self.rows():
            status = refusal(row)
            votes = [Prediction(None, status)] if status else progress.load(job, row)
            if votes is None:
                raise self._changed()
            yield row, votes

    def _changed(self) -> StanceError:
        return StanceError(
            f"{self.table.path} changed while it was being labelled. Put it back, and run the same "
            "command again to resume."
        )

    def _write(
        self,
        output: Path,
        predictors: Sequence[Predictor],
        progress: Progress,
        job: int,
        settings: Mapping[str, Any],
        usage: Usage | None,
    ) -> dict[str, Any]:
        table, input_hash = self.table, settings["input file"]
        added = AddedCells(
            self.request,
            predictors,
            self._derived,
            lambda: (v for _, v in self._votes(progress, job)),
        )

        rows = (row.cells + added.of_row(row, votes) for row, votes in self._votes(progress, job))
        kinds = [*table.kinds, *({kind} for kind in added.columns.values())]
        with replacing_together(output, side_file(output)) as (staged_table, staged_side):
            write_table(
                staged_table, [*table.columns, *added.columns], rows, kinds, schema=table.schema
            )
            if table.sha256() != input_hash:
                raise self._changed()
            record = added.record(usage)
            record["rows_from_earlier_release"] = progress.rows_from_version_1(job)
            record["input"] = {"name": table.path.name, "sha256": input_hash}
            staged_side.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        return record


@contextmanager
def _opened(output: Path, processes: Processes) -> Iterator[tuple[Progress, SavedReplies]]:
    """The main process holds the job's lock, and leaves a progress file only with work in it."""
    path = progress_file(output)
    lock = path.with_name(f".{path.name}.lock")
    try:
        with ExitStack() as stack:
            with processes.main_first():
                if processes.is_main:
                    stack.enter_context(locked(lock, f"Another job is already writing {output}."))
                progress = Progress(path)
            saved = SavedReplies(replies_file(output))
            try:
                yield progress, saved
            finally:
                saved.close(keep=not progress.is_finished)
                with closing(progress):
                    worth_keeping = (
                        processes.is_main and not progress.is_finished and bool(progress.jobs())
                    )
                if processes.is_main and not worth_keeping:
                    with suppress(OSError):
                        path.unlink()
    except sqlite3.Error as error:
        raise StanceError(f"Cannot use {path}: {one_line(error)}") from error
