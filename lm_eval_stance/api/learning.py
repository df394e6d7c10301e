"""Trains a predictor for each fold, on the sheet's rows in the other folds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from lm_eval_stance.backends.arguments import HF_NAMES
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.core.seen import NONE_SEEN, post_hashes
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.labelling.job import Job
from lm_eval_stance.labelling.request import DEFAULT_SCHEME, Request
from lm_eval_stance.labelling.votes import refusal
from lm_eval_stance.predictors import baselines
from lm_eval_stance.predictors.cross_fitted import FOLDS, CrossFitted, fold_of
from lm_eval_stance.predictors.kinds import is_encoder, kind_of
from lm_eval_stance.predictors.method import Method

_FEWEST_POSTS = 30


def learning_from(job: Job, answers: Codings) -> Request:
    """The job's request, with a predictor that learns from these answers on its rows."""
    request, name, classes, rows = job.request, job.table.name, answers.classes(), []
    stances = {
        number: each for number in classes for each in request.offered if each == classes[number]
    }
    unmet = set(classes)
    for row in takewhile(lambda _: unmet, job.rows()):
        if row.number in unmet:
            unmet.remove(row.number)
            answers.check_post(row.number, row.post, f"Was it drawn from {name}?")
            if row.number in stances and not refusal(row):
                texts = row.post.text, row.post.target, row.post.context
                rows.append(Row(str(row.number), *texts, stances[row.number]))
    if unmet and not job.earlier:
        raise StanceError(f"{answers.name} has row {max(unmet):,}, and {name} has fewer rows.")
    if len({post_key(row.text) for row in rows}) < _FEWEST_POSTS:
        raise StanceError(f"--learn-from needs at least {_FEWEST_POSTS} different checked posts.")
    if len({row.label for row in rows}) < 2:
        raise StanceError(f"Every row of {answers.name} has one stance, so there is none to learn.")
    learning = replace(request, learning=SheetLearning(rows))
    _check_can_learn(learning)
    return learning


def _check_can_learn(request: Request) -> None:
    spec = request.spec
    if spec.backend not in HF_NAMES:
        raise StanceError("--learn-from trains the model, so it needs one that runs here under hf.")
    schemes = [method.scheme.removesuffix("_ll") for method in request.methods]
    if kind_of(spec).SCHEME is None and not is_encoder(spec) and schemes != [DEFAULT_SCHEME]:
        raise StanceError(f"--learn-from trains on the {DEFAULT_SCHEME} prompt. Drop --scheme.")
    if request.train or request.demonstrations or request.calibrate:
        raise StanceError("--learn-from takes no --train, --demonstrations or --calibrate.")


class SheetLearning:
    """Gives a job the predictor that has learnt from these rows, fold by fold."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows, self._learner = rows, ""

    def load(self, spec: ModelSpec, method: Method, checkpoints: Path) -> Predictor:
        others = [[r for r in self.rows if fold_of(r.text) != fold] for fold in range(FOLDS)]
        if kind_of(spec).SCHEME != baselines.SCHEME:
            from stance_finetune.folds import train_folds  # which needs torch

            predictor, self._learner = train_folds(spec, method, self.rows, others, checkpoints)
            return predictor
        make, self._learner = baselines.load(spec), spec.name.lower()
        fitted = [make(replace(method, training_rows=rows)) for rows in others]
        return CrossFitted(fitted.__getitem__, NONE_SEEN)

    def record(self) -> dict[str, object]:
        posts = sorted(post_hashes(row.text for row in self.rows))
        return {"rows": len(self.rows), "folds": FOLDS, "learner": self._learner, "posts": posts}
