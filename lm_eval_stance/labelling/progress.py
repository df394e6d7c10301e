"""Each post's votes, in an SQLite file beside the output, so that a kill loses only a batch."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from json.encoder import encode_basestring_ascii
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.sameness import how_it_ran
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import OK, UNREADABLE, Prediction
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.settings_files import changed_settings
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.labelling.votes import Votes
from lm_eval_stance.tables.settings import TableRow

FORMAT_VERSION = 3  # in which a vote may name its model
_TABLES = (
    "facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "jobs (id INTEGER PRIMARY KEY, settings TEXT NOT NULL, about TEXT)",
    "votes (job INTEGER, key BLOB, votes TEXT NOT NULL, PRIMARY KEY (job, key)) WITHOUT ROWID",
)
ROWS_A_QUERY = 256  # as each query takes the file's lock
_decode = json.JSONDecoder().decode
_VERSION_1_DEFAULT = "google/flan-t5-large"
_VERSION_1_JOB = 0  # whose votes are kept by row number, and hold for the input that it names


def progress_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


def replies_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.replies")


def checkpoints_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.learning")


def post_digest(post: Post) -> bytes:
    """A post's key in the file: the hash of its parts as a JSON list, which is quicker by hand."""
    parts = ", ".join(map(encode_basestring_ascii, (post.text, post.target, post.context)))
    return hashlib.sha256(f"[{parts}]".encode()).digest()[:16]


class Progress:
    """Several processes may have it open. A job that `--overwrite` begins stands beside the old
    one, whose votes stay until an output is whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_finished = False
        self._database = sqlite3.connect(path, timeout=600, isolation_level=None)
        with self._database:
            self._run("BEGIN IMMEDIATE")
            for table in _TABLES:
                self._run(f"CREATE TABLE IF NOT EXISTS {table}")
            facts = {name: json.loads(value) for name, value in self._run("SELECT * FROM facts")}
            if facts.get("format_version", 0) > FORMAT_VERSION:
                raise StanceError(f"A later release wrote {path}. Upgrade lm_eval_stance.")
            if facts.get("format_version") == 1:
                self._migrate(facts)
            self._run("REPLACE INTO facts VALUES ('format_version', ?)", FORMAT_VERSION)

    def jobs(self) -> dict[int, dict[str, Any]]:
        """The settings of those that have work saved."""
        query = "SELECT id, settings FROM jobs WHERE EXISTS (SELECT 1 FROM votes WHERE job = id)"
        return {job: json.loads(settings) for job, settings in self._run(query)}

    def check(self, settings: Mapping[str, object]) -> None:
        """Refuses settings under which none of the saved work could be resumed."""
        changes = [_changes(stored, settings) for stored in self.jobs().values()]
        if changes and all(changes):
            raise StanceError(
                f"{self.path} holds a job whose {min(changes, key=len)[0]} was different. Put that "
                "back to resume it, or pass --overwrite to start again."
            )

    def begun_as(self, settings: Mapping[str, object]) -> dict[str, object]:
        """How an encoder ran when the job with these settings began, if it has begun."""
        for stored, about in self._run("SELECT settings, about FROM jobs WHERE about != 'null'"):
            if not _changes(json.loads(stored), settings):
                return how_it_ran(json.loads(about)[0])
        return {}

    def job(self, settings: Mapping[str, object], about: object = None) -> int:
        """The one with these settings. If it is new, it is added with its model's records."""
        for job, stored in self._run("SELECT id, settings FROM jobs"):
            if not _changes(json.loads(stored), settings):
                return int(job)
        self._run("INSERT INTO jobs VALUES (NULL, ?, ?)", json.dumps(settings), json.dumps(about))
        return self.job(settings)

    def save(self, job: int, votes_by_post: Iterable[tuple[Post, Votes]]) -> None:
        with self._database:
            self._run("BEGIN IMMEDIATE")
            self._put(
                job, ((post_digest(post), list(map(_stored, own))) for post, own in votes_by_post)
            )

    def with_votes(
        self, job: int, rows: Iterable[TableRow]
    ) -> Iterator[tuple[TableRow, Votes | None]]:
        """Each row with its saved votes, which are looked up ROWS_A_QUERY rows at a time."""
        rows = iter(rows)
        while some := list(islice(rows, ROWS_A_QUERY)):
            digests = [post_digest(row.post) for row in some]
            keys = [*digests, *(row.number for row in some if job == _VERSION_1_JOB)]
            marks = ",".join("?" * len(keys))
            query = f"SELECT key, votes FROM votes WHERE job = ? AND key IN ({marks})"
            found = dict(self._run(query, job, *keys))
            for row, digest in zip(some, digests, strict=True):
                text = found.get(row.number) or found.get(digest)
                yield row, [_vote(*each) for each in _decode(text)] if text else None

    @property
    def output_hash(self) -> str | None:
        """The hash of an output that was written with failed rows, and that a resumed job may
        replace."""
        found = self._run("SELECT value FROM facts WHERE name = 'output_hash'")
        return json.loads(found[0][0]) if found else None

    def note_output(self, output_hash: str) -> None:
        self._run("REPLACE INTO facts VALUES ('output_hash', ?)", json.dumps(output_hash))

    def rows_from_version_1(self, job: int) -> int:
        query = "SELECT count(*) FROM votes WHERE job = ? AND typeof(key) = 'integer'"
        return int(self._run(query, job)[0][0])

    def close(self) -> None:
        self._database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        # Read to the end: a cursor that is left open holds a lock.
        return self._database.execute(statement, values).fetchall()

    def _put(self, job: int, keyed: Iterable[tuple[bytes | int, list[list[object]]]]) -> None:
        values = ((job, key, json.dumps(votes)) for key, votes in keyed)
        self._database.executemany("REPLACE INTO votes VALUES (?, ?, ?)", values)

    def _migrate(self, facts: dict[str, Any]) -> None:
        self._run("PRAGMA secure_delete = ON")  # its model's arguments may hold a key
        loaded = {name: facts.get("loaded", {}).get(name) for name in ("revision", "adapters")}
        if loaded["adapters"] is not None:
            loaded["adapters"] = [each["weights_hash"] for each in loaded["adapters"]]
        settings = json.dumps(without_secrets(facts.get("asked", {})) | loaded)
        self._run("INSERT INTO jobs VALUES (?, ?, NULL)", _VERSION_1_JOB, settings)
        for (number,) in self._run("SELECT number FROM chunks"):
            ((text,),) = self._run("SELECT results FROM chunks WHERE number = ?", number)
            for row, result in enumerate(json.loads(text), number * facts["chunk_rows"] + 1):
                if isinstance(result, str):
                    votes = [_stored(Prediction(None, result))]
                else:
                    votes = [[*vote, OK if vote[0] else UNREADABLE] for vote in result]
                self._put(_VERSION_1_JOB, [(row, votes)])
        self._run("DROP TABLE chunks")
        self._run("DELETE FROM facts")


@contextmanager
def saved_progress(output: Path) -> Iterator[Progress]:
    """Opens the progress of the job that is writing `output`."""
    path = progress_file(output)
    with explained(f"Cannot use {path}"), closing(Progress(path)) as progress:
        yield progress


def former_default(output: Path) -> str | None:
    """The model of a job that began when the default was another, and that goes on with it."""
    if not progress_file(output).exists():
        return None
    with saved_progress(output) as progress:
        args = progress.jobs().get(_VERSION_1_JOB, {}).get("model", {}).get("args", {})
    return _VERSION_1_DEFAULT if _VERSION_1_DEFAULT in args.get("pretrained", ()) else None


def _changes(stored: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    """An earlier release stored fewer settings."""
    return changed_settings(stored, {name: now[name] for name in now if name in stored})


def _stored(vote: Prediction) -> list[object]:
    probabilities = vote.probabilities and list(vote.probabilities.values())
    return [
        vote.stance,
        vote.word,
        probabilities,
        vote.shortened,
        vote.status,
        *filter(None, [vote.by]),
    ]


def _vote(
    stance: Stance | None,
    word: str,
    values: list[float] | None,
    shortened: bool,
    status: str,
    by: str = "",
) -> Prediction:
    probabilities = dict(zip(STANCES, values, strict=True)) if values else None
    return Prediction(stance, status, word, probabilities, shortened, by=by)
