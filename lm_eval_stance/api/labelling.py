"""`lm_eval_stance.label`: `stance label` for a pandas DataFrame."""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from tqdm.auto import tqdm

from lm_eval_stance.api.estimates import Source, read_answers
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.errors import StanceError, secrets_hidden
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.labelling.columns import AddedCells, all_advice, check_no_clash
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.labelling.votes import Votes, collect_votes, has_failed, refusal
from lm_eval_stance.learning.from_sheet import learning_from
from lm_eval_stance.tables.frames import RECORD, FrameTable
from lm_eval_stance.tables.settings import TableSettings


@secrets_hidden()
def label(
    frame: pd.DataFrame,
    text_column: str = "text",
    *,
    model: Any = None,
    learn_from: Source | Sequence[Source] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A copy of `frame` with the stance columns added, and the methods record in `attrs["stance"]`.

    `model` is a name, a folder or a loaded lm-eval model. `options` are those of `stance label`,
    such as `target`, `target_column`, `context_column`, `scheme`, `adapter` and `model_args`.
    With a list as `target`, each row comes once for each.
    """
    table = TableSettings.among(options | {"text_column": text_column})
    options = {name: value for name, value in options.items() if name not in table.names()}
    if unknown := options.keys() - {field.name for field in fields(Request)}:
        raise TypeError(f"label() got an unexpected keyword argument {min(unknown)!r}")
    make = None
    if isinstance(model, str | Path | None):
        request = Request(table, str(model) if model else None, **options)
    elif (
        options.get("adapter")
        or options.get("model_args")
        or learn_from is not None
        or not hasattr(model, "generate_until")
    ):
        raise StanceError(
            "Give model as a name. A loaded one takes no adapter, model_args or learn_from."
        )
    else:
        from lm_eval_stance.backends.lm.traits import spec_of
        from lm_eval_stance.predictors import prompted

        spec = spec_of(model, {})
        options["backend"] = spec.backend
        request = Request(table, spec.name, **options)
        make = prompted.load(request.spec, model)

    source = FrameTable(frame, "The frame")
    rows = [row._replace(cells=[]) for row in table.rows(source)]
    if learn_from is not None:
        request = learning_from(request, source, read_answers(learn_from, table.label_map))
    check_no_clash(request, source)
    posts = list(dict.fromkeys(row.post for row in rows if not refusal(row)))
    saved, found = SavedReplies(_replies_file(request, posts)), dict[Post, Votes]()
    try:
        with TemporaryDirectory() as checkpoints:
            predictors = request.load(saved, Path(checkpoints), make)
        size = predictors[0].posts_at_once
        with tqdm(desc="Labelling", total=len(posts), unit="post") as bar:
            for start in range(0, len(posts), size):
                found |= collect_votes(predictors, posts[start : start + size])
                bar.update(len(found) - bar.n)
        usage = saved.usage()
    finally:
        saved.close(keep=len(found) < len(posts) or any(map(has_failed, found.values())))

    votes = [[Prediction(None, why)] if (why := refusal(row)) else found[row.post] for row in rows]
    derived = {part for row in rows for part in row.derived}
    added = AddedCells(request, predictors, derived, lambda: votes)
    cells = list(map(added.of_row, rows, votes))
    labelled = frame.iloc[np.arange(len(frame)).repeat(max(len(table.targets), 1))].copy()
    for at, (name, kind) in enumerate(added.columns.items()):
        column = pd.Series([row[at] for row in cells], dtype=float if kind is float else None)
        labelled[name] = column.array  # by position, as an index may have repeats
    labelled.attrs[RECORD] = added.record(usage)
    for advice in all_advice(labelled.attrs[RECORD]):
        warnings.warn(advice, stacklevel=3)
    return labelled


def _replies_file(request: Request, posts: Sequence[Post]) -> Path | None:
    """A frame has no folder, and an interrupted cell must not lose what a server was paid for."""
    if request.spec.is_local:
        return None
    job = content_hash([request.spec.label, *((post.text, post.target) for post in posts)])
    return user_cache_path("lm_eval_stance") / "replies" / f"{job[:16]}.replies"
