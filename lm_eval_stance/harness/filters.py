"""A task's run, and the filters that each give a stance for every row of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api.filter import Filter, FilterEnsemble
from lm_eval.api.model import LM

from lm_eval_stance.backends.prompted_model import HarnessSteps
from lm_eval_stance.core.calibration import Calibration
from lm_eval_stance.core.errors import explained
from lm_eval_stance.core.prediction import Prediction, Step
from lm_eval_stance.prompts.answers import read_answer
from lm_eval_stance.prompts.runner import SchemeRun


class TaskRun:
    """A scheme whose first step lm-eval sends."""

    def __init__(self, scheme_run: SchemeRun, model: HarnessSteps, lm: LM) -> None:
        self._scheme_run, self._model, self._lm = scheme_run, model, lm
        self._first_step = scheme_run.next_request()
        self.requests = model.requests(self._first_step)

    def finish(self) -> list[Prediction]:
        replies = self._model.replies(self._first_step, self.requests)
        self._scheme_run.record(self._first_step, replies)
        return self._scheme_run.finish()

    def from_all_processes(self, items: list[Any]) -> list[Any]:
        """Every process's items, in order of rank.

        All processes must call this, in the same order.
        """
        lm = self._lm
        if lm.world_size == 1:
            return items
        # lm-eval can only gather to one process at a time.
        gathered = [lm.gather_object(items, dst=rank) for rank in range(lm.world_size)]
        return [item for share in gathered[lm.rank] for item in share]


class StanceFilter(Filter):  # type: ignore[misc]
    """Gives the stance that the model chose."""

    def apply(self, resps: Any, docs: object) -> Any:
        return resps

    def judge(self, predictions: list[Prediction], run: TaskRun) -> list[Prediction]:
        return predictions


class CalibratedFilter(StanceFilter):
    """Gives the likeliest stance once the model's liking for each is divided out."""

    def judge(self, predictions: list[Prediction], run: TaskRun) -> list[Prediction]:
        own = [each.probabilities for each in predictions]
        return list(map(Calibration(run.from_all_processes(own)).apply, predictions))


def filtered(
    ensemble: FilterEnsemble, predictions: list[Prediction], run: TaskRun, docs: Sequence[Any]
) -> list[Prediction]:
    """lm-eval's own filters work on the model's reply, and what they leave of it is then read."""
    others = []
    for each in (make() for make in ensemble.filters):
        if isinstance(each, StanceFilter):
            predictions = each.judge(predictions, run)
        else:
            others.append(each)
    if not others:
        return predictions
    texts: Any = [[_reply(each)] for each in predictions]
    with explained(f"The filter {ensemble.name} failed"):
        for each in others:
            texts = list(each.apply(texts, docs))
    read = (read_answer("".join(map(str, t[:1])) if isinstance(t, list) else str(t)) for t in texts)
    return [
        replace(own, stance=new.stance, status=new.status, word=new.word, steps=_own_steps(own))
        for own, new in zip(predictions, read, strict=True)
    ]


def _own_steps(prediction: Prediction) -> tuple[Step, ...]:
    return prediction.steps[:-1] if prediction.was_asked_again else prediction.steps


def _reply(prediction: Prediction) -> str:
    """The model's reply to the scheme's last step.

    Where the answer words were scored, the likeliest.
    """
    last = _own_steps(prediction)[-1]
    return prediction.word if last.log_likelihoods and prediction.stance else last.output or ""
