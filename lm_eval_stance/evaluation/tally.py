"""What became of a run's rows: the counts in its result, and the warnings they call for."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from lm_eval_stance.core.metrics import count_outcomes
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import GAPS, Prediction
from lm_eval_stance.evaluation.scoring import HEADLINE

_ALMOST_NONE = 0.1

# Under lm-eval's logger, which is the one that its command line shows.
logger = logging.getLogger("lm_eval.stance")


@dataclass(frozen=True)
class Tally:
    """Counts of what became of a task's rows. Those of several processes add up."""

    rows: int
    shortened_rows: int
    more_room_rows: int
    follow_up_rows: int
    unfinished_thinking_rows: int
    unreadable_rows: int  # all that have no stance in the end
    gaps: dict[str, int]  # those of them with no whole reply, by status
    counts: dict[str, list[list[int]]]  # by filter: of gold stance by answer

    @classmethod
    def of(cls, rows: Sequence[Row], by_filter: Mapping[str, Sequence[Prediction]]) -> Self:
        predictions, gold = by_filter[HEADLINE], [row.label for row in rows]
        return cls(
            len(predictions),
            sum(each.shortened for each in predictions),
            sum(any(step.more_room for step in each.steps) for each in predictions),
            sum(each.was_asked_again for each in predictions),
            sum(any(step.unfinished for step in each.steps) for each in predictions),
            sum(each.stance is None for each in predictions),
            dict(Counter(each.status for each in predictions if each.status in GAPS)),
            {
                name: count_outcomes(zip(gold, (each.stance for each in own), strict=True)).tolist()
                for name, own in by_filter.items()
            },
        )

    def __add__(self, other: Self) -> "Tally":
        numbers = {k: n + getattr(other, k) for k, n in asdict(self).items() if isinstance(n, int)}
        counts = {k: np.add(own, other.counts[k]).tolist() for k, own in self.counts.items()}
        return Tally(**numbers, gaps=dict(Counter(self.gaps) + Counter(other.gaps)), counts=counts)

    def warn(self, task_name: str, predictions: Sequence[Prediction]) -> None:
        """Logs what a reader of the score should know.

        `predictions` are at least some of those that were counted.
        """
        if self.shortened_rows:
            logger.warning(
                f"{task_name}: {self.shortened_rows} of {self.rows} rows were shortened to fit the "
                "model's window. If it can read more, raise max_length in --model_args."
            )
        if self.more_room_rows or self.follow_up_rows:
            logger.info(
                f"{task_name}: of {self.rows} rows, {self.more_room_rows} needed more tokens, and "
                f"{self.follow_up_rows} a second question, which valid_rate does not count."
            )
        if self.unfinished_thinking_rows:
            logger.warning(
                f"{task_name}: on {self.unfinished_thinking_rows} of {self.rows} rows the model "
                "ran out of tokens while thinking, and that step counts as empty. Raise "
                "stance_answer_tokens or stance_reasoning_tokens in --metadata."
            )
        if self.gaps:
            counts = ", ".join(f"{count} {status}" for status, count in sorted(self.gaps.items()))
            logger.warning(
                f"{task_name}: {sum(self.gaps.values())} of {self.rows} rows got no whole reply "
                f"({counts}), and count as wrong."
            )
        if (valid := self.rows - self.unreadable_rows) <= _ALMOST_NONE * self.rows:
            common = Counter(each.word for each in predictions if not each.stance).most_common(3)
            logger.warning(
                f"{task_name}: ALMOST NO VALID ANSWERS ({valid} of {self.rows}). The rest count as "
                "wrong, so DO NOT REPORT THIS SCORE as the model's skill. Check the chat template, "
                "or try a higher stance_answer_tokens or the _ll task. It answered: "
                + ", ".join(repr(text[:120]) for text, _ in common)
            )
