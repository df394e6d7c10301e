"""The kinds of argument that the jobs share, and how each is read."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from lm_eval_stance.core.errors import StanceError

if TYPE_CHECKING:
    import pandas as pd

    from lm_eval_stance.labelling.labelled_file import LabelledFile

File: TypeAlias = str | Path
Files: TypeAlias = File | Sequence[File]
Source: TypeAlias = "pd.DataFrame | File"
Sources: TypeAlias = "Source | Sequence[Source]"
Names: TypeAlias = str | Sequence[str]
Pairs: TypeAlias = str | Mapping[str, Any]  # as text, "key=value,key=value"


class StanceWarning(UserWarning):
    """A caveat on a result. The commands print the same in their own output."""


def warn_of(caveats: Iterable[str], *, depth: int) -> None:
    """Warns at the user's own line, which is `depth` calls above this one's caller."""
    for caveat in caveats:
        warnings.warn(caveat, StanceWarning, stacklevel=2 + depth)


def is_frame(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def listed(given: Any) -> list[Any]:
    """One thing, several or None, as a list."""
    if given is None:
        return []
    return [given] if isinstance(given, str | Path | Mapping) or is_frame(given) else list(given)


def path_of(file: File) -> Path:
    return Path(file).expanduser()


def paths_among(*sources: Any) -> list[Path]:
    """The files among some frames and files."""
    return [path_of(each) for own in sources for each in listed(own) if not is_frame(each)]


def open_labelled(source: Source, frame_name: str = "the frame") -> "LabelledFile":
    """What `label` made, whether a file or a frame."""
    from lm_eval_stance.labelling.labelled_file import LabelledFile

    if isinstance(source, File):
        return LabelledFile.open(path_of(source))
    from lm_eval_stance.tables.frames import RECORD, FrameTable
    from lm_eval_stance.tables.side_file import upgraded

    if RECORD not in source.attrs:
        raise StanceError(
            "The frame has no record of how it was labelled. Give what label or read_table "
            "returned, or name its labels' column as predicted. After a merge, copy its attrs: "
            "merged.attrs = labelled.attrs."
        )
    return LabelledFile(
        FrameTable(source, frame_name), upgraded(source.attrs[RECORD], "its record")
    )


def split_names(given: Names | None) -> list[str]:
    """Names with commas or spaces between them, each once."""
    return list(dict.fromkeys(" ".join(listed(given)).replace(",", " ").split()))


def check_counts(least: int = 1, **counts: object) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and int(count) >= least):
            raise StanceError(f"{name} must be a whole number from {least} up, not {count!r}.")
