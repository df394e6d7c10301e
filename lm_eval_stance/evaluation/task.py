"""A dataset under a scheme: how a model is asked, and what its result records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import Scorer
from lm_eval_stance.core.posts import Row, rows_hash
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.splits import Splits, baseline_rows, data_hash, training_split
from lm_eval_stance.evaluation.probes import ProbeResult
from lm_eval_stance.evaluation.references import references
from lm_eval_stance.evaluation.result_record import ResultRecord
from lm_eval_stance.evaluation.settings import RECORD_KEY, TaskSettings
from lm_eval_stance.evaluation.tally import Tally
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.evaluation.training import Training
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.schemes import shows_demonstrations


@dataclass(frozen=True)
class Task:
    """One dataset, under one set of settings."""

    dataset: Dataset
    splits: Splits
    settings: TaskSettings
    demonstrations: tuple[Row, ...] | None = None  # in place of the dataset's own

    @cached_property
    def scorer(self) -> Scorer:
        """The scorer for all of the dataset's stances, whichever of them a limit leaves."""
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
        """The languages that get a score of their own."""
        return self.dataset.languages if len(self.dataset.languages) > 1 else ()

    def shots(self, scheme: str) -> int:
        """How many demonstrations the scheme shows."""
        steps = self.settings.wording.schemes.get(scheme.removesuffix("_ll"), ())
        return len(self._shown) if shows_demonstrations(steps) else 0

    @property
    def _shown(self) -> tuple[Row, ...]:
        return self.splits.fewshot if self.demonstrations is None else self.demonstrations

    def method(self, scheme: str, *, in_turns: bool = True) -> Method:
        """How a model is to be asked under this scheme.

        `in_turns` is lm-eval's `fewshot_as_multiturn`, which the paper did not use.
        """
        return Method(
            scheme,
            self.dataset.offered_words,
            self.dataset.target_field,
            self.settings.wording,
            self._shown,
            baseline_rows(self.dataset, self.splits.test),
            cross_validated=not self.dataset.has_training_split,
            labeller_saw=self.dataset.labeller_saw,
            protocol=self.settings.protocol,
            in_turns=in_turns and self.settings.protocol == "fair",
            answer_tokens=self.settings.answer_tokens,
            reasoning_tokens=self.settings.reasoning_tokens,
            gen_kwargs=self.settings.decoding,
        )

    def metadata(
        self,
        predictor: Predictor,
        tally: Tally,
        training: Training,
        samples: Sequence[int] | None = None,
        usage: Usage | None = None,
        timing: Timing | None = None,
        probes: Mapping[str, ProbeResult] | None = None,
    ) -> dict[str, object]:
        """What a result file holds under the task's name.

        The scored rows are the first ones, or those at the places in `samples`.
        """
        dataset, test = self.dataset, self.splits.test
        scored = [test[at] for at in samples] if samples else test[: tally.rows]
        split = dataset.training_set or ("its training split" if dataset.read_train else None)
        record = ResultRecord(
            dataset=dataset.name,
            stances=list(self.scorer.stances),
            data_hash=self.data_hash,
            samples_hash=content_hash(samples) if samples else None,
            lm_eval_stance_version=version("lm_eval_stance"),
            num_fewshot=self.shots(predictor.record.scheme),
            overrides=self.settings.overrides,
            usage=usage,
            timing=timing,
            probes=dict(probes or {}),
            references=references(scored, baseline_rows(dataset, test), split),
            identity=predictor.identity,
            run=predictor.record,
            tally=tally,
            training=training,
        )
        metadata = dict(without_secrets(self.settings.metadata))
        if self.dataset.name == CUSTOM:
            metadata["stance_words"] = predictor.record.words
            metadata["stance_target_field"] = predictor.record.target_field
        return metadata | {"version": predictor.record.task_version, RECORD_KEY: record.stored()}
