"""One task's scheme on one model, shared by the task's filters so that no step runs twice."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.processes import from_all_processes
from lm_eval_stance.core.metrics import Probabilities, mean_probabilities
from lm_eval_stance.prompts.language_model import Reply
from lm_eval_stance.prompts.runner import SchemeRun, Transcript

# Under lm-eval's logger, which is the one that its command line shows.
logger = logging.getLogger("lm_eval.stance")

_ALMOST_NONE = 0.1


@dataclass
class Tally:
    """What became of the rows, in all processes together."""

    rows: int = 0
    shortened_rows: int = 0
    unfinished_thinking_rows: int = 0
    unreadable_rows: int = 0


class TaskRun:
    def __init__(self, task_name: str, scheme_run: SchemeRun, model: HarnessModel) -> None:
        self._task_name = task_name
        self._scheme_run = scheme_run
        self._model = model
        self._first_step = scheme_run.next_request()
        self._transcripts: list[Transcript] | None = None
        self.requests = model.requests(self._first_step)  # for lm-eval's evaluator to send
        self.tally = Tally()

    def transcripts(self, responses: Sequence[Sequence[Any]]) -> list[Transcript]:
        """Given the responses to `requests`, run the remaining steps."""
        if self._transcripts is None:
            # A request that padded this process's share has more than one response.
            first = [each[0] for each in responses]
            self._scheme_run.record(self._model.results(self._first_step, self.requests, first))
            self._transcripts = self._scheme_run.finish()
            self._report(self._transcripts)
        return self._transcripts

    def mean_probabilities(self, own: list[Probabilities]) -> Probabilities:
        return mean_probabilities(from_all_processes(self._model.backend, own))

    def _report(self, transcripts: list[Transcript]) -> None:
        answers = (list(each.steps.values())[-1] for each in transcripts if each.label is None)
        unreadable = [answer.output for answer in answers if isinstance(answer, Reply)]
        own = Tally(
            rows=len(transcripts),
            shortened_rows=sum(each.shortened for each in transcripts),
            unfinished_thinking_rows=sum(
                any(reply.visible is None for reply in each.replies.values())
                for each in transcripts
            ),
            unreadable_rows=len(unreadable),
        )
        totals: Counter[str] = Counter()
        for tally in from_all_processes(self._model.backend, [own]):
            totals.update(asdict(tally))
        self.tally = Tally(**totals)
        if self._model.backend.rank == 0:
            for warning in self._warnings(unreadable):
                logger.warning("%s: %s", self._task_name, warning)

    def _warnings(self, unreadable: list[str]) -> list[str]:
        tally, warnings = self.tally, []
        if tally.shortened_rows:
            warnings.append(
                f"{tally.shortened_rows} of {tally.rows} rows were shortened to fit a window of "
                f"{self._model.window} tokens. If the model reads more, raise max_length in "
                "--model_args."
            )
        if tally.unfinished_thinking_rows:
            warnings.append(
                f"on {tally.unfinished_thinking_rows} of {tally.rows} rows the model ran out of "
                "tokens while thinking, and that step counts as empty. Raise stance_answer_tokens "
                "or stance_reasoning_tokens in --metadata."
            )
        valid = tally.rows - tally.unreadable_rows
        if valid <= _ALMOST_NONE * tally.rows:
            samples = ", ".join(repr(text[:120]) for text, _ in Counter(unreadable).most_common(3))
            warnings.append(
                f"ALMOST NO VALID ANSWERS ({valid} of {tally.rows}). The rest count as wrong, so "
                "DO NOT REPORT THIS SCORE as the model's skill. Check the chat template, or try a "
                f"higher stance_answer_tokens or the _ll task. It answered: {samples}"
            )
        return warnings
