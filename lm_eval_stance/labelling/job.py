"""Labels a table a batch at a time, shared between processes, and resumes after a kill."""

import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from lm_eval_stance.backends.processes import Processes
from lm_eval_stance.backends.sameness import revealed
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.errors import StanceError, explained, one_line
from lm_eval_stance.core.files import locked
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.posts import Post, rows_hash
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.labelling.columns import AddedCells, check_no_clash
from lm_eval_stance.labelling.earlier import Earlier
from lm_eval_stance.labelling.labelled_file import LabelledFile
from lm_eval_stance.labelling.progress import (
    ROWS_A_QUERY,
    Progress,
    checkpoints_folder,
    post_digest,
    progress_file,
    replies_file,
)
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.labelling.votes import Votes, collect_votes, has_failed, refusal
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.prompts.wording import wording_hash
from lm_eval_stance.tables.cells import Cells
from lm_eval_stance.tables.settings import TableRow
from lm_eval_stance.tables.side_file import SideRecord
from lm_eval_stance.tables.table import Columns


class Judged(NamedTuple):
    """A job whose every post has been asked about."""

    added: AddedCells
    rows: Iterator[tuple[TableRow, Cells]]  # each with the cells that it gains
    record: Callable[..., SideRecord]  # for the side file, once the rows have been read
    progress: Progress


class Job:
    """Asks about a table's posts. Making one refuses all that can be refused without the model."""

    def __init__(
        self, table: Columns, request: Request, earlier: LabelledFile | None = None
    ) -> None:
        self.table, self.request, targets = table, request, max(len(request.table.targets), 1)
        self.row_count = table.row_count * targets
        self._derived: set[str] = set()
        rows = request.table.rows(table)
        check_no_clash(request, table)
        self.earlier = Earlier(earlier, rows, targets) if earlier else None

    def rows(self) -> Iterator[TableRow]:
        """The table's rows, each with the number by which a sheet knows it."""
        rows = self.request.table.rows(self.table)
        if not self.earlier:
            return rows
        numbered = zip(rows, self.earlier.numbers, strict=False)
        return (row._replace(number=number) for row, number in numbered)

    @contextmanager
    def judged(
        self, place: Path, processes: Processes, *, afresh: bool, make: Factory | None = None
    ) -> Iterator[Judged | None]:
        """Does the work, keeping it beside `place` until the block ends with no row failed.

        Only the main process is given it. `afresh` lets it begin beside another job's progress.
        """
        with _opened(place, processes) as (progress, saved):
            settings = self._settings()
            if not afresh:
                progress.check(settings)
            checkpoints = checkpoints_folder(place) / content_hash(settings)[:12]
            begun_as = progress.begun_as(settings)
            if self.earlier and not begun_as and not self.request.learning:
                begun_as = self.earlier.begun_as(self.request.spec.name)
            predictors = self.request.load(saved, checkpoints, make, begun_as)
            identity = predictors[0].identity
            settings |= revealed(identity)
            if not afresh:
                progress.check(settings)
            about = [asdict(identity), *(asdict(predictor.record) for predictor in predictors)]
            with processes.main_first():
                job = progress.job(settings, about)
                if processes.is_main and job in progress.jobs():
                    print(f"Resuming from {progress.path}.", file=sys.stderr)
                if processes.is_main and self.earlier:
                    self._take_up(self.earlier, predictors, progress, job)
            self._label(predictors, progress, job, processes)
            processes.wait_for_all()
            if not processes.is_main:
                yield None
                return
            votes = partial(self._votes, progress, job)
            added = AddedCells(
                self.request,
                predictors,
                self._derived,
                lambda: (v for _, v in votes()),
                self.earlier.copies if self.earlier else b"",
            )

            def record(**more: object) -> SideRecord:
                if self.table.sha256() != settings["input file"]:
                    raise self._changed()
                more["rows_from_earlier_release"] = progress.rows_from_version_1(job)
                if self.earlier:
                    more["earlier"] = [each.model_dump() for each in self.earlier.states]
                return added.record(saved.usage() if identity.server else None, **more)

            yield Judged(
                added, ((row, added.of_row(row, own)) for row, own in votes()), record, progress
            )
            progress.is_finished = not added.has_failures
            if progress.is_finished:
                for folder in checkpoints_folder(place).glob("[0-9a-f]" * 12):
                    shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # unless it holds something of the user's
                    checkpoints_folder(place).rmdir()

    def _take_up(
        self, earlier: Earlier, predictors: Sequence[Predictor], progress: Progress, job: int
    ) -> None:
        """Saves an earlier file's labels as work that is done, if this model made them so."""
        now = AddedCells(self.request, predictors, (), list).record(None).stored()
        said = f"{earlier.kept:,} rows were in {earlier.name}, and keep their numbers"
        if obstacle := earlier.obstacle(now):
            print(f"{said}. Their labels are made again, as {obstacle}.", file=sys.stderr)
        else:
            progress.save(job, earlier.votes())
            print(f"{said} and their labels.", file=sys.stderr)

    def _settings(self) -> dict[str, object]:
        """What a job must share with this one to be resumed, as known before the model loads."""
        request, method = self.request, self.request.methods[0]
        return {
            "input file": self.table.sha256(),
            "model": request.spec.fingerprint,
            "layout": request.table.layout,
            "schemes": [each.scheme for each in request.methods],
            "scheme's wording": [each.wording.scheme_hash(each.scheme) for each in request.methods],
            "words": str(method.words) + ("" if method.words.offers_neutral else " only"),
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
        recent: set[Post] = set()  # judged, but perhaps since their rows were looked up
        total, quiet = self.row_count, not processes.is_main
        with tqdm(desc="Labelling", total=total, unit="row", smoothing=0.05, disable=quiet) as bar:

            def judge() -> None:
                with explained("The model failed", "Run the same command again to resume."):
                    votes = collect_votes(predictors, list(pending), self.request.offered)
                progress.save(job, votes.items())
                failed.update(post for post in votes if has_failed(votes[post]))
                recent.update(pending)
                pending.clear()

            for count, (row, saved) in enumerate(progress.with_votes(job, self.rows()), 1):
                self._derived.update(row.derived)
                is_ours = processes.count == 1 or (
                    int.from_bytes(post_digest(row.post)) % processes.count == processes.rank
                )
                is_unjudged = (not saved or has_failed(saved)) and row.post not in recent
                if is_ours and is_unjudged and not refusal(row) and row.post not in failed:
                    pending[row.post] = None
                if len(pending) == predictors[0].posts_at_once:
                    judge()
                if count % ROWS_A_QUERY == 0:
                    recent.clear()
                if not pending:
                    bar.update(count - bar.n)
            judge()
            bar.update(total - bar.n)

    def _votes(self, progress: Progress, job: int) -> Iterator[tuple[TableRow, Votes]]:
        for row, saved in progress.with_votes(job, self.rows()):
            status = refusal(row)
            votes = [Prediction(None, status)] if status else saved
            if votes is None:
                raise self._changed()
            yield row, votes

    def _changed(self) -> StanceError:
        return StanceError(
            f"{self.table.name} changed while it was being labelled. Put it back, and run the same "
            "command again to resume."
        )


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
