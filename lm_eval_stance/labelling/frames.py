"""`lm_eval_stance.label`: `stance label` for a pandas DataFrame."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path
from tqdm.auto import tqdm

from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.errors import StanceError, secrets_hidden
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.labelling.columns import AddedCells, all_advice, check_no_clash
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.labelling.votes import Votes, collect_votes, has_failed, refusal
from lm_eval_stance.tables.cells import Cells
from lm_eval_stance.tables.settings import TableSettings

_ROWS_AT_ONCE = 10_000


@secrets_hidden()
def label(
    frame: pd.DataFrame, text_column: str = "text", *, model: Any = None, **options: Any
) -> pd.DataFrame:
    """A copy of `frame` with the stance columns added, and the methods record in `attrs["stance"]`.

    `model` is a name, a folder or a loaded lm-eval model. `options` are those of `stance label`,
    such as `target`, `target_column`, `context_column`, `scheme`, `adapter` and `model_args`.
    """
    table = TableSettings.among(options | {"text_column": text_column})
    options = {name: value for name, value in options.items() if name not in table.names()}
    if unknown := options.keys() - {field.name for field in fields(Request)}:
        raise TypeError(f"label() got an unexpected keyword argument {min(unknown)!r}")
    make = None
    if isinstance(model, str | Path | None):
        request = Request(table, str(model) if model else None, **options)
    elif (
        options.get("adapter") or options.get("model_args") or not hasattr(model, "generate_until")
    ):
        raise StanceError(
            "Give model as a name, or as an lm-eval model with no adapter or model_args."
        )
    else:
        from lm_eval_stance.backends.traits import spec_of
        from lm_eval_stance.predictors import prompted

        spec = spec_of(model, {})
        options["backend"] = spec.backend
        request = Request(table, spec.name, **options)
        make = prompted.load(request.spec, model)

    columns = list(frame.columns)
    rows = [(row.post, refusal(row)) for row in table.rows(columns, _cells(frame), "The frame")]
    check_no_clash(request, columns, "The frame")
    posts = list(dict.fromkeys(post for post, status in rows if not status))
    saved, found = SavedReplies(_replies_file(request, posts)), dict[Post, Votes]()
    try:
        predictors = request.load(saved, make)
        size = predictors[0].posts_at_once
        with tqdm(desc="Labelling", total=len(posts), unit="post") as bar:
            for start in range(0, len(posts), size):
                found |= collect_votes(predictors, posts[start : start + size])
                bar.update(len(found) - bar.n)
        usage = saved.usage()
    finally:
        saved.close(keep=len(found) < len(posts) or any(map(has_failed, found.values())))

    votes = [[Prediction(None, status)] if status else found[post] for post, status in rows]
    added, labelled = AddedCells(request, predictors, lambda: votes), frame.copy()
    cells = [added.of_row(number, each) for number, each in enumerate(votes, 1)]
    for at, (name, kind) in enumerate(added.columns.items()):
        column = pd.Series([row[at] for row in cells], dtype=float if kind is float else None)
        labelled[name] = column.array  # by position, as an index may have repeats
    labelled.attrs["stance"] = added.record(usage)
    for advice in all_advice(labelled.attrs["stance"]):
        warnings.warn(advice, stacklevel=3)
    return labelled


def _replies_file(request: Request, posts: Sequence[Post]) -> Path | None:
    """A frame has no folder, and an interrupted cell must not lose what a server was paid for."""
    if request.spec.is_local:
        return None
    job = content_hash([request.spec.label, *((post.text, post.target) for post in posts)])
    return user_cache_path("lm_eval_stance") / "replies" / f"{job[:16]}.replies"


def _cells(frame: pd.DataFrame) -> Iterator[Cells]:
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        chunk = frame.iloc[start : start + _ROWS_AT_ONCE].astype(object)
        yield from chunk.where(chunk.notna(), None).to_numpy().tolist()
