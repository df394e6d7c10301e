"""The paper's question: does the form of an answer tell whether it is right?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.predictors.baselines import FOLDS, deal_folds
from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.results.runs import Answers
from lm_eval_stance.reporting.tables.text import TextTable, number

_DEPTH = 3
_LEAST_GAIN = 1e-4  # so that the rules shown are not splits on noise


@dataclass(frozen=True)
class Length:
    """How long a run's answers are, and how that goes with being right."""

    answers: int
    mean_words: float
    valid_answers: int
    correlation: float | None  # of length with being right, among valid answers


@dataclass(frozen=True)
class Leaf:
    """The answers of one form, and the share of them that is right."""

    form: str  # of its answers, in words
    answers: int
    share_right: float


@dataclass(frozen=True)
class Tree:
    """How well the form of an answer tells whether it is right."""

    answers: int
    accuracy: float  # on posts that it was not fitted on
    majority_rate: float
    leaves: list[Leaf]


def length_table(board: Board) -> TextTable:
    groups = list(_written(board).items())
    if len(groups) > 1:
        groups.append(("all models", [each for _, runs in groups for each in runs]))
    rows = []
    for name, runs in groups:
        found = length(runs)
        counts = [f"{found.answers:,}", f"{found.mean_words:.2f}", f"{found.valid_answers:,}"]
        rows.append([name, *counts, number(found.correlation, "+.3f")])
    headers = ["model", "answers", "mean words", "valid answers", "correlation with being right"]
    note = "Pearson's r, among valid answers. It is n/a where length or rightness never varies."
    return TextTable("Answer length", headers, rows, [note])


def tree_table(board: Board) -> TextTable:
    written = [each for runs in _written(board).values() for each in runs]
    tree, rows, notes = fit_tree(written) if written else None, [], []
    if tree:
        rows = [[each.form, f"{each.answers:,}", f"{each.share_right:.1%}"] for each in tree.leaves]
        helps = "It helps" if tree.accuracy > tree.majority_rate + 0.01 else "It hardly does"
        notes = [
            f"{helps}. A decision tree, which made these groups, tells right answers from wrong "
            f"ones {tree.accuracy:.1%} of the time on posts that it has not seen. Always guessing "
            f"the commoner outcome does so {tree.majority_rate:.1%} of the time."
        ]
    headers = ["form of the answer", "answers", "share that are right"]
    return TextTable("Does an answer's form tell whether it is right?", headers, rows, notes)


def _written(board: Board) -> dict[str, list[Answers]]:
    """Each entry's answers, from its runs that generated text and have no caveat."""
    found = defaultdict(list)
    for run in board.runs:
        if run.answers and run.mode == "generated" and not run.caveats and run.answers.words.any():
            found[run.label].append(run.answers)
    return dict(sorted(found.items()))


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
    from sklearn.tree import DecisionTreeClassifier  # slow to import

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
    leaf_of, leaves = fitted(folds >= 0).apply(features), []
    for own in (leaf_of == leaf for leaf in np.unique(leaf_of)):
        share = float(np.average(right[own], weights=weights[own]))
        leaves.append(Leaf(_form(features[own]), int(weights[own].sum()), share))
    return Tree(total, correct / total, max(right_share, 1 - right_share), leaves)


def _form(features: NDArray[np.intp]) -> str:
    """Describes a leaf by the ranges that its answers have, which lie within the tree's cuts."""
    ends = zip(features.min(0).tolist(), features.max(0).tolist(), strict=True)
    words, others, valid = (f"{low} to {high}" if low < high else str(low) for low, high in ends)
    readable = {"0": "unreadable", "1": "valid"}.get(valid, "valid or not")
    noun = "word" if words == "1" else "words"
    return f"{readable}, {words} {noun} long, with {others} besides stance words"


def _folds(answers: Answers) -> NDArray[np.int32]:
    posts = answers.rows.posts
    return deal_folds(int(posts.max()) + 1)[posts]
