"""Whether training helped: macro-F1 before and after, on rows that were not learnt from."""

from collections.abc import Sequence

import numpy as np

from lm_eval_stance.backends.adapters.training_record import Check
from lm_eval_stance.core.bootstrap import percentile_interval, resampled_totals
from lm_eval_stance.core.metrics import Scorer, counts_by_post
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
    posts, scorer = [post_key(row.text) for row in rows], Scorer.of(gold)
    tables = [counts_by_post(zip(gold, each, strict=True), posts) for each in (first, after)]
    counts = np.stack(tables, 1)
    scores = scorer.scores("macro_f1", counts.sum(0))
    resampled = scorer.scores("macro_f1", resampled_totals(counts, _RESAMPLES))
    return Check(
        folds=folds,
        rows=len(rows),
        before_is_a_guess=before is None,
        before=scores[0],
        after=scores[1],
        change_interval=percentile_interval(resampled[:, 1] - resampled[:, 0]),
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
