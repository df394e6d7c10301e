"""The filters, which run a scheme's later steps and give each row's record."""

from collections.abc import Iterator, Sequence
from typing import Any

from lm_eval.api.filter import Filter
from lm_eval.api.model import LM

from lm_eval_stance.backends.prompted_model import HarnessSteps
from lm_eval_stance.core.calibration import Calibration
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.evaluation.scoring import sample_record
from lm_eval_stance.evaluation.task import Tally
from lm_eval_stance.prompts.runner import SchemeRun


class TaskRun:
    """A scheme whose first step lm-eval sends. The filters share it, so no step runs twice."""

    def __init__(self, scheme_run: SchemeRun, model: HarnessSteps, lm: LM) -> None:
        self._scheme_run, self._model, self._lm = scheme_run, model, lm
        self._first_step = scheme_run.next_request()
        self.requests = model.requests(self._first_step)
        self.predictions: list[Prediction] = []

    def finish(self) -> list[Prediction]:
        if not self.predictions:
            self._scheme_run.record(self._model.replies(self._first_step, self.requests))
            self.predictions = self._scheme_run.finish()
        return self.predictions

    def tally(self) -> Tally:
        first, *others = self.from_all_processes([Tally.of(self.predictions)])
        total: Tally = sum(others, first)
        return total

    def from_all_processes(self, items: list[Any]) -> list[Any]:
        """All processes must call this, in the same order."""
        lm = self._lm
        if lm.world_size == 1:
            return items
        # lm-eval can only gather to one process at a time.
        gathered = [lm.gather_object(items, dst=rank) for rank in range(lm.world_size)]
        return [item for share in gathered[lm.rank] for item in share]


class StanceFilter(Filter):  # type: ignore[misc]
    def __init__(self, run: TaskRun) -> None:
        self._run = run

    def apply(self, resps: Sequence[Sequence[Any]], docs: object) -> Iterator[str]:
        predictions = self._judged(self._run.finish())
        for prediction in predictions:
            yield sample_record(prediction)
            # Where a row has a request for each answer word, the first carries the record.
            yield from [""] * (len(resps) // len(predictions) - 1)

    def _judged(self, predictions: list[Prediction]) -> list[Prediction]:
        return predictions


class CalibratedFilter(StanceFilter):
    def _judged(self, predictions: list[Prediction]) -> list[Prediction]:
        own = [each.probabilities for each in predictions]
        return list(map(Calibration(self._run.from_all_processes(own)).apply, predictions))
