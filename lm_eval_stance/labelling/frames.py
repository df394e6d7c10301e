"""`lm_eval_stance.label`: `stance label` for a pandas DataFrame."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.loading import ModelSpec, parse_pairs
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.core.errors import StanceError, secrets_hidden
from lm_eval_stance.labelling.defaults import DEFAULT_MODEL, DEFAULT_SCHEME
from lm_eval_stance.labelling.job import chunk_rows
from lm_eval_stance.labelling.labeller import Labeller, Result
from lm_eval_stance.labelling.method import Method
from lm_eval_stance.labelling.record import labelling_record
from lm_eval_stance.labelling.verdicts import Verdicts, check_no_clash
from lm_eval_stance.tables.cells import Cells
from lm_eval_stance.tables.layout import Layout


@secrets_hidden()
def label(
    frame: pd.DataFrame,
    text_column: str = "text",
    *,
    target: str | None = None,
    target_column: str | None = None,
    context_column: str | None = None,
    model: Any = DEFAULT_MODEL,
    scheme: str | Sequence[str] = DEFAULT_SCHEME,
    words: str = "for/against",
    target_field: str | None = None,
    demonstrations: str | Path | None = None,
    wording: str | Path | None = None,
    probabilities: bool = True,
    calibrate: bool = False,
    answer_tokens: int | None = None,
    reasoning_tokens: int | None = None,
    stance_column: str = "stance",
    adapter: str | Path | None = None,
    backend: str = "hf",
    model_args: str | Mapping[str, Any] = "",
    apply_chat_template: bool = False,
    batch_size: int | str = "auto",
    device: str | None = None,
) -> pd.DataFrame:
    """A copy of `frame` with the stance columns added, and the methods record in `attrs["stance"]`.

    `model` is a name, a folder or a loaded lm-eval model. The rest are `stance label`'s options.
    """
    method = Method(
        Layout(text_column, target, target_column, context_column),
        scheme.replace(",", " ").split() if isinstance(scheme, str) else scheme,
        words=words,
        target_field=target_field,
        demonstrations=demonstrations,
        wording=wording,
        probabilities=probabilities,
        calibrate=calibrate,
        answer_tokens=answer_tokens,
        reasoning_tokens=reasoning_tokens,
        stance_column=stance_column,
    )
    method.layout.reader(list(frame.columns), "The frame")
    check_no_clash(method, list(frame.columns), "The frame")
    is_named = isinstance(model, str | Path)
    if not is_named and (adapter or model_args or not hasattr(model, "generate_until")):
        raise StanceError(
            "Give model as a name, or as an lm-eval model with no adapter or model_args."
        )
    spec = ModelSpec(
        str(model) if is_named else traits.model_name(model) or type(model).__name__,
        backend if is_named else type(model).__name__,
        parse_pairs(model_args) if isinstance(model_args, str) else model_args,
        str(adapter) if adapter else None,
        apply_chat_template,
        str(batch_size),
        device,
    )
    lm = spec.load() if is_named else model
    running = HarnessModel(lm, spec.chat(lm), quiet=True)
    labeller, size = Labeller(running, method), chunk_rows(running.backend)

    results: list[Result] = []
    rows = method.layout.rows(list(frame.columns), _cells(frame, size), "The frame")
    with tqdm(desc="Labelling", total=len(frame), unit="row") as bar:
        while chunk := list(islice(rows, size)):
            results += labeller.label(chunk)
            bar.update(len(chunk))

    verdicts = Verdicts(method, results, probabilities=labeller.gives_probabilities)
    cells, labelled = list(map(verdicts.cells, count(1), results)), frame.copy()
    for at, (name, kind) in enumerate(verdicts.columns.items()):
        column = pd.Series([row[at] for row in cells], dtype=float if kind is float else None)
        labelled[name] = column.array  # by position, as an index may have repeats
    record = labelling_record(spec, method, labeller, verdicts)
    labelled.attrs["stance"] = record
    return labelled


def _cells(frame: pd.DataFrame, rows_at_once: int) -> Iterator[Cells]:
    for start in range(0, len(frame), rows_at_once):
        chunk = frame.iloc[start : start + rows_at_once].astype(object)
        yield from chunk.where(chunk.notna(), None).to_numpy().tolist()
