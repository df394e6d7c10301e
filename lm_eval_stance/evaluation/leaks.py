"""Refuses to score a model on posts that it trained on, or in a setting it was not made for."""

from collections import Counter
from collections.abc import Iterable, Sequence

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import NOT_ENGLISH, Predictor
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation.settings import ALLOW_LEAK, ALLOW_MISMATCH, TRAINED_ON
from lm_eval_stance.evaluation.tally import logger
from lm_eval_stance.evaluation.task import Task
from lm_eval_stance.evaluation.training import Training, domain_of, track_of
from lm_eval_stance.predictors import baselines

_LANGUAGE_ROWS = 100
_NOT_STATED = (
    "its training data is not stated, so it may have seen these rows, and a report will not rank "
    f"""it. Name the stance datasets that it saw: --metadata '{{"{TRAINED_ON}": ["semeval"]}}'"""
)


class LeakError(StanceError):
    """The model trained on posts that are to be scored."""

    training: Training


def check_leaks(
    name: str, task: Task, predictor: Predictor, *, warns: bool, is_declared_of: bool = True
) -> Training:
    """What the predictor was trained on. `is_declared_of` says that the user's word is about it."""
    identity, overrides, rows = predictor.identity, task.settings.overrides, task.splits.test
    adapters = " + ".join(adapter.name for adapter in identity.adapters)
    who = f"the adapter {adapters}" if adapters else identity.model
    training = _training(task, predictor, task.settings.trained_on if is_declared_of else None)
    if ALLOW_MISMATCH not in overrides:
        _check_language(name, rows, predictor)
    caveats = [adapter.mismatch for adapter in identity.adapters if adapter.mismatch]
    if caveats and ALLOW_MISMATCH not in overrides:
        raise StanceError(f"{caveats[0]} {_override(ALLOW_MISMATCH)}")
    if (leaked := training.leaked_rows) and ALLOW_LEAK not in overrides:
        error = LeakError(
            f"{name} cannot score {who}, which trained on the posts of {leaked:,} of its "
            f"{len(rows):,} rows. {_clean_tasks(predictor, training)} {_override(ALLOW_LEAK)}"
        )
        error.training = training
        raise error
    if leaked:
        caveats.insert(0, f"it trained on {leaked:,} of the rows")
    if training.is_fine_tuned and training.training_data == "not stated":
        caveats.append(_NOT_STATED)
    if caveats and warns:
        logger.warning("%s with %s: %s", name, who, caveats[0])
    return training


def _training(task: Task, predictor: Predictor, declared: list[str] | None) -> Training:
    identity, dataset, rows = predictor.identity, task.dataset, task.splits.test
    leaked = _leaked(rows, predictor)
    if predictor.record.scheme == baselines.SCHEME:
        return Training("recorded", [domain_of(dataset.name)], False, "in-domain", leaked)
    recorded = [name for each in identity.adapters for name in each.trained_on or ()]
    names = list(dict.fromkeys([*recorded, *(declared or ())]))
    states = {identity.training_data, *(each.training_data for each in identity.adapters)}
    is_tuned, track = bool(identity.adapters) or "unknown" in states, track_of(dataset.name, names)
    if is_tuned and "unknown" not in states and set(names) == set(recorded):
        return Training("recorded", names, is_tuned, track, leaked)
    if declared is None:
        return Training("not stated", names or None, is_tuned, track, leaked or None)
    if any(_holds_scored_rows(each, dataset.name) for each in declared):
        leaked = len(rows)
    return Training("declared", names, is_tuned or bool(names), track, leaked)


def _holds_scored_rows(declared: str, scored: str) -> bool:
    """A dataset's name stands for the rows that our trainer takes from it, and a test set's for
    all of its rows."""
    name, _, variant = scored.partition(" (")
    dataset = (DATASETS | QUICK_PARTS).get(name)
    if dataset is None:
        return False
    whole = dataset.part_of or dataset
    if declared in QUICK_PARTS:
        return QUICK_PARTS[declared].part_of == whole and variant != "train)"
    if variant == "train)":
        return declared == domain_of(name)
    is_set_aside = whole.read_train or (dataset.part_of and whole.is_trained_on)
    return declared == whole.name and not is_set_aside


def _check_language(name: str, rows: Sequence[Row], predictor: Predictor) -> None:
    """The rows are shuffled, so the first ones speak for the rest."""
    sample = rows[:_LANGUAGE_ROWS]
    for language in dict.fromkeys(row.language for row in sample):
        reasons = [predictor.cannot_read(row.post) for row in sample if row.language == language]
        reason, _ = Counter(reasons).most_common(1)[0]
        if reason not in (None, NOT_ENGLISH):  # a score will show how well it reads them
            raise StanceError(
                f"{name} cannot score {predictor.identity.model}, which cannot read most of its "
                f"{language and language + ' '}posts ({reason}). Use a multilingual model. "
                + _override(ALLOW_MISMATCH)
            )


def _leaked(rows: Iterable[Row], predictor: Predictor) -> int:
    return sum(row.text in predictor.seen for row in rows)


def _clean_tasks(predictor: Predictor, training: Training) -> str:
    clean = [
        f"stance_{name}_*"
        for name, dataset in DATASETS.items()
        # Data that is not here cannot be vouched for, and is not worth a download.
        if dataset.is_scored
        and dataset.languages == ("en",)
        and not any(_holds_scored_rows(each, name) for each in training.trained_on or ())
        and store.is_present(dataset)
        and not _leaked(load_splits(dataset).test, predictor)
    ]
    if not clean:
        return "No dataset on this machine is clean; `stance data list` shows the others."
    return f"Clean tasks: {', '.join(clean)}."


def _override(key: str) -> str:
    return f"""To run it anyway, marked in the results, add --metadata '{{"{key}": true}}'."""
