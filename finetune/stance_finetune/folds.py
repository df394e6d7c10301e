"""Trains the folds of `stance label --learn-from`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.predictors.cross_fitted import FOLDS, CrossFitted
from lm_eval_stance.predictors.kinds import is_encoder
from lm_eval_stance.predictors.method import Method
from stance_finetune import few_rows
from stance_finetune.learner import Learner, Setup
from stance_finetune.recipe import load_recipe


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
        weights.append(learner.weights())

    def of_fold(fold: int) -> Predictor:
        learner.set_weights(weights[fold])
        return predictor

    # The new adapter is no file, so the model is known by the one that it started from.
    start = [learner.started_from] if learner.started_from else []
    predictor.identity = replace(predictor.identity, adapters=start)
    of_base = UNKNOWN_SEEN if predictor.identity.training_data == "unknown" else NONE_SEEN
    return CrossFitted(of_fold, learner.inherited_posts | of_base), trained.learner
