"""Finished chunks of rows, in an SQLite file beside the output, so that a kill loses only one."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.settings_files import changed_settings
from lm_eval_stance.labelling.labeller import Result, Vote

FORMAT_VERSION = 2
_TABLES = (
    "facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "jobs (id INTEGER PRIMARY KEY, settings TEXT NOT NULL, chunk_rows INTEGER NOT NULL)",
    "saved (job INTEGER, number INTEGER, posts_hash TEXT, task_version INTEGER NOT NULL,"
    " results TEXT NOT NULL, PRIMARY KEY (job, number))",
)


def progress_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


@dataclass(frozen=True)
class SavedJob:
    id: int
    chunk_rows: int


@dataclass(frozen=True)
class Chunk:
    results: list[Result]
    task_version: int


class Progress:
    """Several processes may have it open. A job that `--overwrite` begins stands beside the old
    one, whose rows stay until an output is whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = sqlite3.connect(path, timeout=600, isolation_level=None)
        with self._database:
            self._run("BEGIN IMMEDIATE")
            for table in _TABLES:
                self._run(f"CREATE TABLE IF NOT EXISTS {table}")
            stored = self._run("SELECT name, value FROM facts")
            facts = {name: json.loads(value) for name, value in stored}
            if facts.get("format_version", 0) > FORMAT_VERSION:
                raise StanceError(f"A later release wrote {path}. Upgrade lm_eval_stance.")
            if facts.get("format_version") == 1:
                self._migrate(facts)
            self._run("INSERT OR IGNORE INTO facts VALUES ('format_version', ?)", FORMAT_VERSION)

    def check(self, settings: Mapping[str, Any]) -> None:
        """Refuses settings under which none of the saved work could be resumed."""
        stored = self._run("SELECT settings FROM jobs WHERE id IN (SELECT job FROM saved)")
        changes = [changed_settings(json.loads(each), settings) for (each,) in stored]
        if changes and all(changes):
            raise StanceError(
                f"{self.path} holds a job whose {min(changes, key=len)[0]} was different. Put that "
                "back to resume it, or pass --overwrite to start again."
            )

    def job(self, settings: Mapping[str, Any], chunk_rows: int) -> SavedJob:
        """The one with these settings, which is added if it is new."""
        for number, stored, size in self._run("SELECT id, settings, chunk_rows FROM jobs"):
            if not changed_settings(json.loads(stored), settings):
                return SavedJob(number, size)
        self._run("INSERT INTO jobs VALUES (NULL, ?, ?)", json.dumps(settings), chunk_rows)
        return self.job(settings, chunk_rows)

    def finished(self, job: SavedJob) -> set[int]:
        return {number for (number,) in self._run("SELECT number FROM saved WHERE job = ?", job.id)}

    def save(self, job: SavedJob, number: int, posts: Sequence[Post], chunk: Chunk) -> None:
        values = (_posts_hash(posts), chunk.task_version, json.dumps(chunk.results))
        self._run("REPLACE INTO saved VALUES (?, ?, ?, ?, ?)", job.id, number, *values)

    def load(self, job: SavedJob, number: int, posts: Sequence[Post]) -> Chunk | None:
        """None unless it was saved for these very posts."""
        query = "SELECT posts_hash, task_version, results FROM saved WHERE job = ? AND number = ?"
        for posts_hash, task_version, text in self._run(query, job.id, number):
            results = [
                each if isinstance(each, str) else [Vote(*vote) for vote in each]
                for each in json.loads(text)
            ]
            if posts_hash in (None, _posts_hash(posts)) and len(results) == len(posts):
                return Chunk(results, task_version)
        return None

    def has_work(self) -> bool:
        return bool(self._run("SELECT 1 FROM saved LIMIT 1"))

    def close(self) -> None:
        self._database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        # Read to the end: a cursor that is left open holds a lock.
        return self._database.execute(statement, values).fetchall()

    def _migrate(self, facts: dict[str, Any]) -> None:
        """Version 1 held one job, and tied its chunks only to the hash of the whole input."""
        self._run("PRAGMA secure_delete = ON")  # its model's arguments may hold a key
        if "chunk_rows" in facts:
            asked = without_secrets(facts.get("asked", {}))
            version = asked.pop("task_version", 1)
            loaded = {f"loaded {name}": fact for name, fact in facts.get("loaded", {}).items()}
            job = self.job(asked | loaded, facts["chunk_rows"])
            copy = "INSERT INTO saved SELECT ?, number, NULL, ?, results FROM chunks"
            self._run(copy, job.id, version)
        self._run("DROP TABLE chunks")
        self._run("DELETE FROM facts")


def _posts_hash(posts: Sequence[Post]) -> str:
    return content_hash([(post.text, post.target, post.context) for post in posts])
