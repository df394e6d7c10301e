"""Divides out a model's overall liking for each stance."""

from collections.abc import Iterable
from dataclasses import replace

from lm_eval_stance.core.prediction import Prediction, Probabilities, most_likely, normalised
from lm_eval_stance.core.stances import STANCES

# Sums of whole numbers are exact, so the result does not depend on the order of the rows.
_SCALE = 2**200


class Calibration:
    """Learns from every row's probabilities, and then rescales each row's."""

    def __init__(self, rows: Iterable[Probabilities | None]) -> None:
        self._totals = dict.fromkeys(STANCES, 0)
        for probabilities in filter(None, rows):
            for stance, value in probabilities.items():
                self._totals[stance] += int(value * _SCALE)

    def apply(self, prediction: Prediction) -> Prediction:
        if prediction.stance is None or (found := prediction.probabilities) is None:
            return prediction
        adjusted = normalised(
            {s: found[s] * _SCALE / total if total else 0.0 for s, total in self._totals.items()}
        )
        return replace(prediction, stance=most_likely(adjusted), probabilities=adjusted)
