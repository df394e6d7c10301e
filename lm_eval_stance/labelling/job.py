"""Labels a file in chunks, shared between processes, and resumes after a kill."""

import json
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.loading import ModelSpec
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.files import check_writable, replacing_together
from lm_eval_stance.evaluation.task_names import task_version
from lm_eval_stance.labelling import row_record
from lm_eval_stance.labelling.labeller import Labeller, Result
from lm_eval_stance.labelling.method import Method
from lm_eval_stance.labelling.progress import Chunk, Progress, SavedJob, progress_file
from lm_eval_stance.labelling.record import labelling_record, loaded_facts
from lm_eval_stance.labelling.verdicts import Verdicts, added_columns, check_no_clash
from lm_eval_stance.tables.cells import Cells
from lm_eval_stance.tables.layout import TableRow
from lm_eval_stance.tables.table import Table, check_output, side_file, write_table


def chunk_rows(backend: Any) -> int:
    """Enough to fill a batch, and few enough that a kill costs minutes at most."""
    return 64 if traits.is_hf(backend) and backend.device.type == "cpu" else 512


@dataclass
class FileJob:
    """Making one, and `check_output`, refuse all that can be refused without the model."""

    table: Table
    method: Method
    spec: ModelSpec

    def __post_init__(self) -> None:
        table = self.table
        self.method.layout.reader(table.columns, table.path)
        if not table.row_count:
            raise StanceError(f"{table.path} has a header and no rows.")
        check_no_clash(self.method, table.columns, table.path)

    def check_output(self, output: Path, *, overwrite: bool) -> None:
        table = self.table
        for source in filter(None, (table.path, self.method.demonstrations)):
            if output.exists() and Path(source).exists() and output.samefile(source):
                raise StanceError(f"{output} is an input, and is never overwritten. Name another.")
        if output.exists() and not overwrite:
            raise StanceError(f"{output} already exists. Give another --output, or --overwrite.")
        check_writable(side_file(output))
        added = added_columns(self.method, probabilities=True)
        check_output(output, [*table.columns, *added], table.row_count, table.longest_cell)

    def rows(self) -> Iterator[TableRow]:
        return self.method.layout.rows(self.table.columns, self.table.rows(), self.table.path)

    def run(self, output: Path, *, overwrite: bool) -> dict[str, Any] | None:
        """The side file's record, in the main process."""
        state, self._input_hash = launched(), self.table.sha256()
        settings = {"input file": self._input_hash, "model": self.spec.identity}
        settings |= self.method.record()
        with _opened(output, state) as progress:
            if not overwrite:
                progress.check(settings)
            model = self.spec.harness_model(quiet=True)
            labeller = Labeller(model, self.method)
            settings |= {f"loaded {name}": fact for name, fact in loaded_facts(labeller).items()}
            if not overwrite:
                progress.check(settings)
            with state.main_process_first():
                job = progress.job(settings, chunk_rows(model.backend))
            self._label(labeller, progress, job, state)
            state.wait_for_everyone()
            return self._write(output, labeller, progress, job) if state.is_main_process else None

    def _chunks(self, job: SavedJob) -> Iterator[tuple[int, list[TableRow]]]:
        rows = self.rows()
        for number in count():
            if not (chunk := list(islice(rows, job.chunk_rows))):
                return
            yield number, chunk

    def _label(self, labeller: Labeller, progress: Progress, job: SavedJob, state: Any) -> None:
        rows, size = self.table.row_count, job.chunk_rows
        starts = list(enumerate(range(0, rows, size)))[state.process_index :: state.num_processes]
        own = {number: min(size, rows - start) for number, start in starts}
        finished = progress.finished(job)
        if finished and state.is_main_process:
            print(f"Resuming from {progress.path}.", file=sys.stderr)
        with tqdm(
            desc="Labelling this process's share" if state.num_processes > 1 else "Labelling",
            total=sum(own.values()),
            initial=sum(rows for number, rows in own.items() if number in finished),
            unit="row",
            smoothing=0.05,
            disable=not state.is_main_process,
        ) as bar:
            for number, chunk in self._chunks(job):
                posts = [row.post for row in chunk]
                if number in own and not (number in finished and progress.load(job, number, posts)):
                    with _resumable():
                        results = labeller.label(chunk)
                    progress.save(job, number, posts, Chunk(results, task_version()))
                    bar.update(0 if number in finished else len(chunk))

    def _results(self, progress: Progress, job: SavedJob) -> Iterator[tuple[TableRow, Result, int]]:
        """Each row with its result, and the task version that read the answer."""
        for number, chunk in self._chunks(job):
            saved = progress.load(job, number, [row.post for row in chunk])
            if saved is None:
                raise self._changed()
            for row, result in zip(chunk, saved.results, strict=True):
                yield row, row.missing or result, saved.task_version

    def _changed(self) -> StanceError:
        return StanceError(
            f"{self.table.path} changed while it was being labelled. Put it back, and run the same "
            "command again to resume."
        )

    def _write(
        self, output: Path, labeller: Labeller, progress: Progress, job: SavedJob
    ) -> dict[str, Any]:
        table = self.table
        results = (result for _, result, _ in self._results(progress, job))
        verdicts = Verdicts(self.method, results, probabilities=labeller.gives_probabilities)
        letters, posts_hash = bytearray(), row_record.PostsHash()
        task_versions: Counter[int] = Counter()

        def rows() -> Iterator[Cells]:
            for row, result, version in self._results(progress, job):
                added = verdicts.cells(row.number, result)
                letter = row_record.NO_POST if row.missing else row_record.LETTERS[added[0]]
                letters.append(ord(letter))
                posts_hash.add(row.number, row.post)
                task_versions[version] += 1
                yield row.cells + added

        kinds = [*table.kinds, *({kind} for kind in verdicts.columns.values())]
        columns = [*table.columns, *verdicts.columns]
        with replacing_together(output, side_file(output)) as (staged_table, staged_side):
            write_table(staged_table, columns, rows(), kinds, schema=table.schema)
            if table.sha256() != self._input_hash:
                raise self._changed()
            record = labelling_record(self.spec, self.method, labeller, verdicts)
            record["rows_by_task_version"] = dict(task_versions)
            record["input"] = {"name": table.path.name, "sha256": self._input_hash}
            record["rows"] = row_record.packed(letters, posts_hash)
            staged_side.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        return record


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except StanceError:
        raise
    except Exception as error:  # a server that went away, or a device out of memory
        raise StanceError(
            f"The model failed ({type(error).__name__}: {one_line(error)}). Run the same command "
            "again to resume."
        ) from error


@contextmanager
def _opened(output: Path, state: Any) -> Iterator[Progress]:
    """The main process holds the job's lock, and leaves a progress file only with work in it."""
    path, is_main = progress_file(output), state.is_main_process
    lock = path.with_name(f".{path.name}.lock")
    try:
        with ExitStack() as stack:
            with state.main_process_first():
                if is_main:
                    stack.enter_context(FileLock(lock, timeout=0))
                    stack.callback(_remove, lock)
                progress = Progress(path)
            worth_keeping = True
            try:
                yield progress
                worth_keeping = False
            finally:
                with closing(progress):
                    worth_keeping = worth_keeping and progress.has_work()
                if is_main and not worth_keeping:
                    _remove(path)
    except Timeout:
        raise StanceError(f"Another job is already writing {output}.") from None
    except sqlite3.Error as error:
        raise StanceError(f"Cannot use {path}: {one_line(error)}") from error


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
