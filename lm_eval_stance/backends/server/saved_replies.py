"""Keeps each reply as it arrives, so that a kill loses only the requests in flight."""

import json
import sqlite3
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.server.completion import Completion
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.records import Usage

FORMAT_VERSION = 1
_TABLE = "replies (key TEXT PRIMARY KEY, read INTEGER, written INTEGER, reply TEXT) WITHOUT ROWID"


class SavedReplies:
    """A server's replies, kept by a hash of the request.

    The file is made when a server first needs it.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._database: sqlite3.Connection | None = None

    def get(self, key: str) -> Completion | None:
        found = self._run("SELECT reply FROM replies WHERE key = ?", key)
        return Completion(**json.loads(found[0][0])) if found else None

    def put(self, key: str, reply: Completion) -> None:
        tokens, text = (reply.input_tokens, reply.output_tokens), json.dumps(asdict(reply))
        self._run("REPLACE INTO replies VALUES (?, ?, ?, ?)", key, *tokens, text)

    def usage(self) -> Usage | None:
        """Over all runs of the job. None if no server has answered."""
        if self._database is None and not (self._path and self._path.exists()):
            return None
        (totals,) = self._run("SELECT count(*), sum(read), sum(written) FROM replies")
        return Usage(*totals) if totals[0] else None

    def close(self, *, keep: bool) -> None:
        """A file with nothing in it is never kept."""
        was_used = self._database is not None
        is_needless = not keep or (was_used and self.usage() is None)
        with self._lock:
            if self._database:
                self._database.close()
            if self._path and is_needless:
                self._path.unlink(missing_ok=True)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, explained(f"Cannot use {self._path}"):
            self._database = self._database or self._open()
            return self._database.execute(statement, values).fetchall()

    def _open(self) -> sqlite3.Connection:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(
            self._path or ":memory:", timeout=600, isolation_level=None, check_same_thread=False
        )
        if database.execute("PRAGMA user_version").fetchall()[0][0] > FORMAT_VERSION:
            raise StanceError(f"A later release wrote {self._path}. Upgrade lm_eval_stance.")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE}")
        return database
