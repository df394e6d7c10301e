"""What the jobs give back. Each prints as its command does, shows in a notebook, and pickles."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lm_eval_stance.api.arguments import File

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Result:
    """A job's printed summary, and its figures."""

    text: str
    rows: Sequence[Mapping[str, object]] = ()
    files: Sequence[Path] = ()  # that the job wrote

    @property
    def frame(self) -> "pd.DataFrame":
        """The figures, as a data frame."""
        import pandas as pd

        return pd.DataFrame(list(self.rows))

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text)}</pre>"


@dataclass(frozen=True, repr=False)
class Scores(Result):
    """Runs of models on tasks, with a row for each. `files` are their results files."""

    failures: Sequence[str] = ()
    failed_runs: int = 0

    def __repr__(self) -> str:
        return "\n".join([self.text, *(f"FAILED {each}" for each in self.failures)])

    def save(self, path: File, *, overwrite: bool = False) -> None:
        """Writes a report on these runs, in any format of `report`."""
        from lm_eval_stance.api.benchmark import report

        report(self.files, output=path, overwrite=overwrite)
