"""The results that are data frames, and also hold the rest of what their job found."""

from dataclasses import replace
from typing import ClassVar, Self

import pandas as pd

from lm_eval_stance.api.arguments import File, path_of
from lm_eval_stance.estimation.output.estimation import Estimation
from lm_eval_stance.estimation.sheets.sheet import Sheet
from lm_eval_stance.tables.frames import cells_of


class Estimates(pd.DataFrame):  # type: ignore[misc]
    """The tidy table of `shares` or `regress`. Printing it gives the command's whole output."""

    _metadata: ClassVar[list[str]] = ["_found", "_text"]

    @classmethod
    def of(cls, found: Estimation, text: str) -> Self:
        table = cls(next(iter(found.tables.values())))
        table._found, table._text = found, text
        return table

    @property
    def differences(self) -> pd.DataFrame:
        return self._found.tables["differences"]

    @property
    def trends(self) -> pd.DataFrame:
        return self._found.tables["trends"]

    @property
    def confusion(self) -> pd.DataFrame:
        return self._found.tables["confusion"]

    @property
    def quality(self) -> pd.DataFrame:
        """Each model's scores against people's labels, overall and by group."""
        return self._found.tables["quality"]

    @property
    def models(self) -> pd.DataFrame:
        """Each model's own naive and corrected estimates, if there are several."""
        return self._found.tables["models"]

    @property
    def methods(self) -> str:
        return str(self._found.methods)

    def summary(self) -> str:
        """What the command prints."""
        return str(self._text)

    __str__ = summary

    def save(self, path: File, *, overwrite: bool = False) -> None:
        """Writes a table or a figure, as `output` does."""
        self._found.save([path_of(path)], [], overwrite=overwrite)


class SheetFrame(pd.DataFrame):  # type: ignore[misc]
    """A sheet for people to fill in. `attrs` holds its `codebook`, and the command's `notes`."""

    _metadata: ClassVar[list[str]] = ["_sheet"]

    @classmethod
    def of(cls, sheet: Sheet, notes: list[str]) -> Self:
        frame = cls(sheet.rows, columns=sheet.columns)
        frame._sheet, frame.attrs = sheet, {"codebook": sheet.codebook, "notes": notes}
        return frame

    def summary(self) -> str:
        """What the command prints."""
        return "\n".join(self.attrs["notes"])

    def save(self, path: File) -> None:
        """Writes the sheet as it now stands. It never replaces a file, which may hold work."""
        replace(self._sheet, columns=list(self.columns), rows=cells_of(self)).write(path_of(path))
