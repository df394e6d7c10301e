"""A job's finished chunks, in an SQLite file beside its output, so that a kill loses only one."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lm_eval_stance.errors import StanceError
from lm_eval_stance.labelling.labeller import Result, Vote
from lm_eval_stance.provenance import changed_settings

FORMAT_VERSION = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS chunks (number INTEGER PRIMARY KEY, results TEXT NOT NULL);
"""


def progress_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


class Progress:
    """Several processes may have it open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = sqlite3.connect(path, timeout=600, isolation_level=None)
        self._database.executescript(_TABLES)
        if self.agreed("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise StanceError(f"A later release wrote {path}. Upgrade lm_eval_stance.")

    def agreed(self, name: str, value: Any) -> Any:
        """The value that was stored first under this name."""
        self._database.execute(
            "INSERT OR IGNORE INTO facts VALUES (?, ?)", (name, json.dumps(value))
        )
        (stored,) = self._database.execute("SELECT value FROM facts WHERE name = ?", (name,))
        return json.loads(stored[0])

    def check(self, name: str, settings: Mapping[str, Any], *, may_restart: bool) -> None:
        changed = changed_settings(self.agreed(name, settings), settings)
        if changed and self.finished() and not may_restart:
            raise StanceError(
                f"{self.path} holds a job whose {changed[0]} was different. Put that back to "
                "resume it, or pass --overwrite to start again."
            )
        if changed:
            self._database.execute("DELETE FROM chunks")  # first, lest a kill mix two jobs
            self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(settings)))

    def finished(self) -> set[int]:
        return {number for (number,) in self._database.execute("SELECT number FROM chunks")}

    def save(self, number: int, results: list[Result]) -> None:
        self._database.execute("REPLACE INTO chunks VALUES (?, ?)", (number, json.dumps(results)))

    def results(self) -> Iterator[Result]:
        for (text,) in self._database.execute("SELECT results FROM chunks ORDER BY number"):
            for result in json.loads(text):
                yield result if isinstance(result, str) else [Vote(*vote) for vote in result]

    def close(self) -> None:
        self._database.close()
