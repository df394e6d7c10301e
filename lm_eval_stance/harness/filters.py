"""The filters, which run a scheme's later steps and give each row's record as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api.filter import Filter

from lm_eval_stance.core.metrics import calibrate, most_likely
from lm_eval_stance.harness.task_run import TaskRun
from lm_eval_stance.prompts.language_model import Reply
from lm_eval_stance.prompts.runner import Transcript

FORMAT_VERSION = 1


class StanceFilter(Filter):  # type: ignore[misc]
    def __init__(self, run: TaskRun) -> None:
        self._run = run

    def apply(self, resps: Sequence[Sequence[Any]], docs: object) -> Iterator[str]:
        transcripts = self._judged(self._run.transcripts(resps))
        for transcript in transcripts:
            # A string, because lm-eval logs a filtered response with `str`.
            yield json.dumps(_record(transcript))
            # Where a row has a request for each answer word, the first carries the record.
            yield from [""] * (len(resps) // len(transcripts) - 1)

    def _judged(self, transcripts: list[Transcript]) -> list[Transcript]:
        return transcripts


class CalibratedFilter(StanceFilter):
    def _judged(self, transcripts: list[Transcript]) -> list[Transcript]:
        plain = [each.probabilities for each in transcripts if each.probabilities]
        mean = self._run.mean_probabilities(plain)
        calibrated = (calibrate(probabilities, mean) for probabilities in plain)
        return [
            replace(transcript, probabilities=probabilities, label=most_likely(probabilities))
            for transcript, probabilities in zip(transcripts, calibrated, strict=True)
        ]


def _record(transcript: Transcript) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "label": transcript.label,
        "probabilities": transcript.probabilities,
        "shortened": transcript.shortened,
        "steps": [
            {"name": name, "prompt": step.prompt}
            | (
                {"output": step.output}
                if isinstance(step, Reply)
                else {"log_likelihoods": step.by_word}
            )
            for name, step in transcript.steps.items()
        ],
    }
