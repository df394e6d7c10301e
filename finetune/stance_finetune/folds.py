"""Trains the folds of `stance label --learn-from`."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post, Row
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.predictors.cross_fitted import FOLDS, CrossFitted, fold_of
from lm_eval_stance.predictors.kinds import is_encoder
from lm_eval_stance.predictors.method import Method
from stance_finetune import few_rows
from stance_finetune.learner import Learner, Setup, Weights
from stance_finetune.recipe import load_recipe

_FEWEST_EXPECTED = 8  # other stances among the held-out posts, for their absence to mean something


def train_folds(
    spec: ModelSpec,
    method: Method,
    checked: Sequence[Row],
    by_fold: Sequence[Sequence[Row]],
    checkpoints: Path,
) -> tuple[Predictor, str]:
    """A predictor with weights for each fold, learnt from its rows, and the kind of learner."""
    recipe = load_recipe("default", for_encoder=is_encoder(spec))
    setup = Setup(spec, recipe, wording=method.wording, gradient_checkpointing=spec.is_quantized)
    learner, weights = Learner(setup), []
    predictor = learner.student.predictor(method)
    usable = {row for row in checked if not predictor.cannot_read(row.post)}
    if 2 * len(usable) < len(checked):
        raise StanceError(
            f"{spec.name} cannot read most of the checked posts. Give a multilingual --model."
        )
    sheet = Dataset.of_rows("the sheet", checked, method.words, method.target_field)
    head = few_rows.takes_head(learner, len(usable))
    for fold, rows in enumerate(by_fold, 1):
        drawn, title = [(sheet, row) for row in rows if row in usable], f"Fold {fold} of {FOLDS}"
        trained = few_rows.fit(learner, drawn, checkpoints / f"fold-{fold}", title, head=head)
        # By the held-out posts and not their labels, so that those stay fit to be evidence.
        unseen = [row.post for row in checked if row in usable and fold_of(row.text) == fold - 1]
        weights.append(_learnt_or_initial(learner, predictor, unseen, [row for _, row in drawn]))

    def of_fold(fold: int) -> Predictor:
        learner.set_weights(weights[fold])
        return predictor

    # The new adapter is no file, so the model is known by the one that it started from.
    start = [learner.started_from] if learner.started_from else []
    predictor.identity = replace(predictor.identity, adapters=start)
    of_base = UNKNOWN_SEEN if predictor.identity.training_data == "unknown" else NONE_SEEN
    return CrossFitted(of_fold, learner.inherited_posts | of_base), trained.learner


def _learnt_or_initial(
    learner: Learner, predictor: Predictor, unseen: Sequence[Post], taught: Sequence[Row]
) -> Weights:
    """The weights as they are, unless all that they have learnt is to give the commonest stance."""
    count = max(Counter(row.label for row in taught).values(), default=0)
    expected = len(unseen) * (1 - count / max(len(taught), 1))

    def has_collapsed() -> bool:
        said = Counter(each.stance for each in predictor.predict(unseen) if each.stance)
        return said.total() - max(said.values(), default=0) < expected / 4

    learnt = learner.weights()
    if expected < _FEWEST_EXPECTED or not has_collapsed():
        return learnt
    learner.reset()
    if has_collapsed():
        return learnt
    print(
        "warning: Training made the model give nearly every post one stance, so this fold keeps "
        "the model as it was.",
        file=sys.stderr,
    )
    return learner.weights()
