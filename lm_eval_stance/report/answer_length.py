"""The paper's question: does the form of an answer tell whether it is right?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.predictors.baselines import FOLDS, deal_folds
from lm_eval_stance.report.runs import Answers

_FEATURES = ["words", "non-stance words", "valid"]
_DEPTH = 3
_LEAST_GAIN = 1e-4  # so that the rules shown are not splits on noise


@dataclass(frozen=True)
class Length:
    answers: int
    mean_words: float
    valid_answers: int
    correlation: float | None  # of length with being right, among valid answers


@dataclass(frozen=True)
class Tree:
    answers: int
    accuracy: float  # on posts that it was not fitted on
    majority_rate: float
    rules: str


def length(runs: Sequence[Answers]) -> Length:
    words = np.concatenate([each.words[each.valid] for each in runs])
    right = np.concatenate([each.right[each.valid] for each in runs])
    varies = len(words) > 1 and words.min() < words.max() and right.any() and not right.all()
    count = sum(len(each.words) for each in runs)
    return Length(
        count,
        sum(int(each.words.sum()) for each in runs) / count,
        len(words),
        float(np.corrcoef(words, right)[0, 1]) if varies else None,
    )


def fit_tree(runs: Sequence[Answers]) -> Tree | None:
    from sklearn.tree import DecisionTreeClassifier, export_text  # slow, and only for the page

    # Answers with the same features are one weighted row, so millions fit in a moment.
    shape = (FOLDS, 2, 2, *[max(int(each.words.max()) for each in runs) + 1] * 2)
    packed = [
        np.ravel_multi_index(
            (_folds(each), each.right, each.valid, each.words, each.other_words),
            shape,
        )
        for each in runs
    ]
    kinds, weights = np.unique(np.concatenate(packed), return_counts=True)
    folds, right, valid, words, other_words = np.unravel_index(kinds, shape)
    features = np.column_stack([words, other_words, valid])
    if len(set(folds)) < 2:
        return None

    def fitted(chosen: NDArray[np.bool_]) -> DecisionTreeClassifier:
        tree = DecisionTreeClassifier(
            max_depth=_DEPTH, min_impurity_decrease=_LEAST_GAIN, random_state=0
        )
        names = np.array(["wrong", "right"])[right]
        return tree.fit(features[chosen], names[chosen], sample_weight=weights[chosen])

    correct = 0
    for fold in set(folds):
        held = folds == fold
        says_right = fitted(~held).predict(features[held]) == "right"
        correct += int(weights[held][says_right == right[held]].sum())
    total, right_share = int(weights.sum()), float(np.average(right, weights=weights))
    rules = export_text(fitted(folds >= 0), feature_names=_FEATURES, decimals=1)
    return Tree(total, correct / total, max(right_share, 1 - right_share), rules)


def _folds(answers: Answers) -> NDArray[np.int32]:
    posts = answers.rows.posts
    return deal_folds(int(posts.max()) + 1)[posts]
