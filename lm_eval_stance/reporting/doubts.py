"""What makes a run's score untrustworthy, though it may still be ranked."""

from lm_eval_stance.evaluation.probes import TARGET
from lm_eval_stance.reporting.results.runs import BASELINE, NO_ANSWER, Run

MOSTLY_UNREADABLE = "mostly unreadable answers"
MANY_UNREADABLE = "many unreadable answers"
ONE_ANSWER = "nearly always one answer"
IGNORES_TARGET = "hardly reads the target"
MEANINGS = {
    MOSTLY_UNREADABLE: "Over half of the rows have no stance and count as wrong, so the score says "
    "little about skill",
    MANY_UNREADABLE: "Over a tenth of the rows have no stance and count as wrong",
    ONE_ANSWER: "At least 95% of the answers are the same, though the posts' stances are not",
    IGNORES_TARGET: "The score falls by less than 0.05 when the target is swapped for an unrelated "
    "one",
}


def doubts(run: Run) -> list[str]:
    """The signs that a run's score should not be taken at face value."""
    if run.kind == BASELINE:  # which is meant to be simple
        return []
    valid, swapped = run.answered, run.probes.get(TARGET)
    found = {
        MOSTLY_UNREADABLE: valid < 0.5,
        MANY_UNREADABLE: 0.5 <= valid < 0.9,
        ONE_ANSWER: valid >= 0.5 and _gives_one_answer(run),
        IGNORES_TARGET: swapped and run.scores["macro_f1"] - swapped.macro_f1 < 0.05,
    }
    return [doubt for doubt, applies in found.items() if applies]


def _gives_one_answer(run: Run) -> bool:
    """Whether a run nearly always gives one stance, where the gold labels are far less lopsided."""
    if run.answers is None:
        return False
    counts = run.answers.counts[:, :NO_ANSWER]
    favourite, total = counts.sum(0).argmax(), counts.sum()
    other_answers, other_gold = total - counts[:, favourite].sum(), total - counts[favourite].sum()
    return bool(other_answers <= 0.05 * total and other_answers < 0.25 * other_gold)
