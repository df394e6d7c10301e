"""A dataset under a scheme: how a model is asked, and what its result records."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import Scorer
from lm_eval_stance.core.posts import rows_hash
from lm_eval_stance.core.prediction import GAPS, Prediction, Predictor
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.splits import Splits, baseline_rows, data_hash, training_split
from lm_eval_stance.evaluation.references import references
from lm_eval_stance.evaluation.settings import RECORD_KEY, TaskSettings
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.predictors.method import Method

RESULT_VERSION = 3  # of a result's `stance_record`
_ALMOST_NONE = 0.1

# Under lm-eval's logger, which is the one that its command line shows.
logger = logging.getLogger("lm_eval.stance")


@dataclass(frozen=True)
class Tally:
    """What became of the rows."""

    rows: int
    shortened_rows: int
    unfinished_thinking_rows: int
    unreadable_rows: int  # all that have no stance
    gaps: dict[str, int]  # those of them with no whole reply, by status

    @classmethod
    def of(cls, predictions: Sequence[Prediction]) -> Self:
        return cls(
            len(predictions),
            sum(each.shortened for each in predictions),
            sum(any(step.unfinished for step in each.steps) for each in predictions),
            sum(each.stance is None for each in predictions),
            dict(Counter(each.status for each in predictions if each.status in GAPS)),
        )

    def __add__(self, other: Self) -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.shortened_rows + other.shortened_rows,
            self.unfinished_thinking_rows + other.unfinished_thinking_rows,
            self.unreadable_rows + other.unreadable_rows,
            dict(Counter(self.gaps) + Counter(other.gaps)),
        )

    def warn(self, task_name: str, predictions: Sequence[Prediction]) -> None:
        """`predictions` are at least some of those that were counted."""
        if self.shortened_rows:
            logger.warning(
                f"{task_name}: {self.shortened_rows} of {self.rows} rows were shortened to fit the "
                "model's window. If it can read more, raise max_length in --model_args."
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


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    splits: Splits
    settings: TaskSettings

    @cached_property
    def scorer(self) -> Scorer:
        """For all of the dataset's stances, whichever of them a limit leaves."""
        return Scorer.of(row.label for row in self.splits.test)

    @cached_property
    def data_hash(self) -> str:
        dataset, study = self.dataset, self.settings.study
        if study and dataset.name in study.dataset_names:
            # Its name alone does not say how it is asked, or what a baseline learns from.
            asked = [*dataset.offered_words.stances, dataset.target_field]
            return content_hash([data_hash(self.splits), asked, rows_hash(training_split(dataset))])
        return data_hash(self.splits)

    @property
    def languages(self) -> tuple[str, ...]:
        """Those that get a score of their own."""
        return self.dataset.languages if len(self.dataset.languages) > 1 else ()

    def method(self, scheme: str) -> Method:
        return Method(
            scheme,
            self.dataset.offered_words,
            self.dataset.target_field,
            self.settings.wording,
            self.splits.fewshot,
            baseline_rows(self.dataset, self.splits.test),
            cross_validated=not self.dataset.has_training_split,
            labeller_saw=self.dataset.labeller_saw,
            answer_tokens=self.settings.answer_tokens,
            reasoning_tokens=self.settings.reasoning_tokens,
            gen_kwargs=self.settings.decoding,
        )

    def metadata(
        self,
        predictor: Predictor,
        tally: Tally,
        leaked: int,
        samples: Sequence[int] | None = None,
        usage: Usage | None = None,
        timing: Timing | None = None,
        probes: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """What a result file holds under the task's name.

        The scored rows are the first ones, or those at the places in `samples`.
        """
        dataset, test = self.dataset, self.splits.test
        scored = [test[at] for at in samples] if samples else test[: tally.rows]
        split = dataset.training_set or ("its training split" if dataset.read_train else None)
        baselines = references(scored, baseline_rows(dataset, test), split)
        identity = asdict(predictor.identity)
        for adapter in identity["adapters"]:
            adapter["leaked_rows"] = None if adapter["trained_on"] is None else leaked
        record = {
            "format_version": RESULT_VERSION,
            "dataset": self.dataset.name,
            "stances": list(self.scorer.stances),
            "data_hash": self.data_hash,
            "samples_hash": content_hash(samples) if samples else None,
            "leaked_rows": leaked,
            "overrides": self.settings.overrides,
            "usage": usage and asdict(usage),
            "timing": timing and asdict(timing),
            "probes": probes or {},
            "references": {name: asdict(each) for name, each in baselines.items()},
        }
        record |= identity | asdict(predictor.record) | asdict(tally)
        metadata = dict(without_secrets(self.settings.metadata))
        if self.dataset.name == CUSTOM:
            metadata["stance_words"] = predictor.record.words
            metadata["stance_target_field"] = predictor.record.target_field
        return metadata | {"version": predictor.record.task_version, RECORD_KEY: record}
