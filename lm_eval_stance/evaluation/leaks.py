"""Refuses to score a model on posts that it trained on, or in a setting it was not made for."""

from collections import Counter
from collections.abc import Iterable, Sequence

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation.settings import ALLOW_LEAK, ALLOW_MISMATCH
from lm_eval_stance.evaluation.task import Task, logger

_LANGUAGE_ROWS = 100
_UNKNOWN = "its training data is unknown, so it may have seen these rows"


def check_leaks(name: str, task: Task, predictor: Predictor, *, warns: bool) -> int:
    """How many of the task's rows the predictor has seen, whatever the limit."""
    identity, overrides, rows = predictor.identity, task.settings.overrides, task.splits.test
    adapters = " + ".join(adapter.name for adapter in identity.adapters)
    who = f"the adapter {adapters}" if adapters else identity.model
    leaked = _leaked(rows, predictor)
    if ALLOW_MISMATCH not in overrides:
        _check_language(name, rows, predictor)
    if leaked and ALLOW_LEAK not in overrides:
        raise StanceError(
            f"{name} cannot score {who}, which trained on the posts of {leaked:,} of its "
            f"{len(rows):,} rows. {_clean_tasks(predictor)} {_override(ALLOW_LEAK)}"
        )
    caveats = [adapter.mismatch for adapter in identity.adapters if adapter.mismatch]
    if caveats and ALLOW_MISMATCH not in overrides:
        raise StanceError(f"{caveats[0]} {_override(ALLOW_MISMATCH)}")
    if leaked:
        caveats.insert(0, f"it trained on {leaked:,} of the rows")
    if "unknown" in (identity.training_data, *(each.training_data for each in identity.adapters)):
        caveats.append(_UNKNOWN)
    if caveats and warns:
        logger.warning("%s with %s: %s", name, who, caveats[0])
    return leaked


def _check_language(name: str, rows: Sequence[Row], predictor: Predictor) -> None:
    """The rows are shuffled, so the first ones speak for the rest."""
    sample = rows[:_LANGUAGE_ROWS]
    for language in dict.fromkeys(row.language for row in sample):
        reasons = [predictor.cannot_read(row.post) for row in sample if row.language == language]
        reason, _ = Counter(reasons).most_common(1)[0]
        if reason:
            raise StanceError(
                f"{name} cannot score {predictor.identity.model}, which cannot read most of its "
                f"{language and language + ' '}posts ({reason}). Use a multilingual model. "
                + _override(ALLOW_MISMATCH)
            )


def _leaked(rows: Iterable[Row], predictor: Predictor) -> int:
    return sum(row.text in predictor.seen for row in rows)


def _clean_tasks(predictor: Predictor) -> str:
    trained_on = {name for each in predictor.identity.adapters for name in each.trained_on or ()}
    clean = [
        f"stance_{name}_*"
        for name, dataset in DATASETS.items()
        # Data that is not here cannot be vouched for, and is not worth a download.
        if dataset.is_scored
        and dataset.languages == ("en",)
        and (name not in trained_on or dataset.has_training_split)
        and store.is_present(dataset)
        and not _leaked(load_splits(dataset).test, predictor)
    ]
    if not clean:
        return "No dataset on this machine is clean; `stance data list` shows the others."
    return f"Clean tasks: {', '.join(clean)}."


def _override(key: str) -> str:
    return f"""To run it anyway, marked in the results, add --metadata '{{"{key}": true}}'."""
