"""Whether training helped: macro-F1 before and after, on rows that were not learnt from."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lm_eval_stance.backends.adapters.training_record import Check
from lm_eval_stance.core.metrics import Scorer, count_outcomes
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import Stance

_RESAMPLES = 2000


def compare(
    rows: Sequence[Row],
    before: Sequence[Stance | None] | None,
    after: Sequence[Stance | None],
    *,
    folds: int | None,
) -> Check:
    """Scores the answers from before and after training.

    With no answers from before, the adapter is set against the commonest stance.
    """
    gold = [row.label for row in rows]
    first = before or [max(sorted(set(gold)), key=gold.count)] * len(gold)
    by_post = defaultdict(list)
    for at, row in enumerate(rows):
        by_post[post_key(row.text)].append(at)
    counts = np.array(
        [
            [count_outcomes((gold[at], answers[at]) for at in own) for answers in (first, after)]
            for own in by_post.values()
        ]
    )
    scorer, posts = Scorer.of(gold), len(counts)
    scores = scorer.scores("macro_f1", counts.sum(0))
    drawn = np.random.default_rng(0).multinomial(posts, [1 / posts] * posts, _RESAMPLES)
    resampled = scorer.scores("macro_f1", np.tensordot(drawn, counts, 1))
    low, high = np.quantile(resampled[:, 1] - resampled[:, 0], [0.025, 0.975])
    return Check(
        folds=folds,
        rows=len(rows),
        before_is_a_guess=before is None,
        before=scores[0],
        after=scores[1],
        change_interval=(low, high),
    )


def describe(check: Check) -> str:
    where = f"{check.rows:,} validation rows"
    if check.folds:
        where = f"{check.rows:,} rows, cross-validated in {check.folds} folds"
    before = "for guessing the commonest stance" if check.before_is_a_guess else "before training"
    low, high = check.change_interval
    text = (
        f"Macro-F1 on {where}: {check.before:.3f} {before} and {check.after:.3f} after, a change "
        f"of {check.after - check.before:+.3f} (95% interval {low:+.3f} to {high:+.3f})."
    )
    if check.after > check.before and low <= 0:
        text += " That interval includes 0, so the gain is not certain."
    return text


def warning(check: Check | None) -> str | None:
    if check is None:
        return "The adapter that it started from had seen these posts, so no gain can be measured."
    if check.after > check.before:
        return None
    outcome = "worse than" if check.after < check.before else "no better than"
    if check.before_is_a_guess:
        return f"The adapter scored {outcome} a guess. Label more rows, or train an NLI model."
    return (
        f"The adapter scored {outcome} the model that it started from. Use that model as it is, "
        "or label more rows."
    )
