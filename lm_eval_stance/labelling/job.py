"""Labels a file in chunks, shared between processes, and resumes after a kill."""

import json
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.loading import ModelSpec
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.data.records import Post
from lm_eval_stance.data.tables.table import Table, check_output, side_file, write_table
from lm_eval_stance.errors import StanceError, one_line
from lm_eval_stance.files import replacing
from lm_eval_stance.labelling.labeller import Labeller
from lm_eval_stance.labelling.method import Method
from lm_eval_stance.labelling.progress import Progress, progress_file
from lm_eval_stance.labelling.record import labelling_record, loaded_facts
from lm_eval_stance.labelling.verdicts import Verdicts, added_columns, check_no_clash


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
        self._read_post = self.method.layout.reader(table.columns, table.path)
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
        added = added_columns(self.method, probabilities=True)
        check_output(output, [*table.columns, *added], table.row_count, table.longest_cell)

    def posts(self) -> Iterator[Post]:
        return map(self._read_post, self.table.rows())

    def run(self, output: Path, *, overwrite: bool) -> dict[str, Any] | None:
        """The side file's record, in the main process."""
        state = launched()
        is_main, input_hash = state.is_main_process, self.table.sha256()
        with _claimed(output) if is_main else nullcontext(), ExitStack() as stack:
            with state.main_process_first():
                progress = stack.enter_context(closing(Progress(progress_file(output))))
                asked = {"input file": input_hash, "model": self.spec.identity}
                progress.check("asked", asked | self.method.record(), may_restart=overwrite)
            model = self.spec.harness_model(quiet=True)
            labeller = Labeller(model, self.method)
            loaded = loaded_facts(model, labeller)
            with state.main_process_first():
                progress.check("loaded", loaded, may_restart=overwrite)
                size = progress.agreed("chunk_rows", chunk_rows(model.backend))
            self._label(labeller, progress, size, state)
            state.wait_for_everyone()
            if not is_main:
                return None
            if self.table.sha256() != input_hash:
                raise StanceError(f"{self.table.path} changed while it was being labelled.")
            return self._write(output, progress, loaded, input_hash)

    def _label(self, labeller: Labeller, progress: Progress, size: int, state: Any) -> None:
        finished, posts, rows = progress.finished(), self.posts(), self.table.row_count
        starts = range(0, rows, size)
        own = {n: min(size, rows - start) for n, start in enumerate(starts)}
        own = {
            n: count for n, count in own.items() if n % state.num_processes == state.process_index
        }
        if finished and state.is_main_process:
            print(f"Resuming from {progress.path}.", file=sys.stderr)
        with tqdm(
            desc="Labelling" + " this process's share" * (state.num_processes > 1),
            total=sum(own.values()),
            initial=sum(count for number, count in own.items() if number in finished),
            unit="row",
            smoothing=0.05,
            disable=not state.is_main_process,
        ) as bar:
            for number in range(len(starts)):
                chunk = list(islice(posts, size))
                if number in own and number not in finished:
                    with _resumable():
                        results = labeller.label(chunk)
                    progress.save(number, results)
                    bar.update(len(chunk))

    def _write(
        self, output: Path, progress: Progress, loaded: dict[str, Any], input_hash: str
    ) -> dict[str, Any]:
        table = self.table
        verdicts = Verdicts(self.method, progress.results(), probabilities=loaded["probabilities"])
        added = map(verdicts.cells, progress.results())
        rows = (row + cells for row, cells in zip(table.rows(), added, strict=True))
        record: dict[str, Any] = {}

        def rows_then_record() -> Iterator[Any]:
            yield from rows
            # Before the table takes its name, so that a kill never leaves it without its record.
            record.update(labelling_record(self.spec, self.method, loaded, verdicts))
            record["input"] = {"name": table.path.name, "sha256": input_hash}
            with replacing(side_file(output)) as staged:
                staged.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

        kinds = [*table.kinds, *({kind} for kind in verdicts.columns.values())]
        columns = [*table.columns, *verdicts.columns]
        write_table(output, columns, rows_then_record(), kinds, schema=table.schema)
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
def _claimed(output: Path) -> Iterator[None]:
    """Holds the job's lock, and leaves a progress file only if there is work in it to resume."""
    saved = progress_file(output)
    lock, done = saved.with_name(f".{saved.name}.lock"), False
    try:
        with FileLock(lock, timeout=0):
            try:
                yield
                done = True
            finally:
                with closing(Progress(saved)) as progress:
                    worth_keeping = not done and progress.finished()
                for path in (lock,) if worth_keeping else (saved, lock):
                    with suppress(OSError):
                        path.unlink()
    except Timeout:
        raise StanceError(f"Another job is already writing {output}.") from None
    except sqlite3.Error as error:
        raise StanceError(f"Cannot use {saved}: {one_line(error)}") from error
