"""What a user asks of `stance label` or `label()`, and the predictors that it comes to."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from lm_eval_stance.backends.adapters.files import stored_record, trained_in_one_pass
from lm_eval_stance.backends.arguments import HF_NAMES, as_text_pairs, parse_pairs, quantizing
from lm_eval_stance.backends.checkpoint import lacks_head
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import PARENT, Row
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.core.records import FIRST_READING
from lm_eval_stance.core.stances import (
    FOR_AGAINST,
    STANCES,
    TWO_STANCES,
    AnswerWords,
    Stance,
    answer_words,
)
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.gold_file import GoldFile
from lm_eval_stance.datasets.splits import load_splits, published_rows, training_split
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.study import Study, study_and_wording
from lm_eval_stance.labelling.codebook import read_codebook
from lm_eval_stance.predictors import baselines, classifier, nli
from lm_eval_stance.predictors.by_language import ByLanguage
from lm_eval_stance.predictors.defaults import completed, is_default
from lm_eval_stance.predictors.kinds import Factory, kind_of, unprompted_schemes
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.budgets import chosen_tokens
from lm_eval_stance.prompts.schemes import shows_demonstrations
from lm_eval_stance.prompts.wording import Wording, load_wording
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.settings import TableSettings

DEFAULT_SCHEME = "context_analyze"
_PROMPT_OPTIONS = (
    "scheme",
    "demonstrations",
    "answer_tokens",
    "reasoning_tokens",
    "apply_chat_template",
    "gen_kwargs",
    "quantize",
)
MOST_DEMONSTRATIONS = 50


class Learning(Protocol):
    """Trains the model on some of the job's own rows."""

    rows: Sequence[Row]

    def load(self, spec: ModelSpec, method: Method, checkpoints: Path) -> Predictor: ...

    def record(self) -> dict[str, Any]:
        """What the side file says of the learning, once the model has loaded."""


@dataclass(frozen=True)
class Request:
    """The options of one labelling job, as `label` describes them."""

    table: TableSettings
    model: str | None = None
    scheme: str | Sequence[str] | None = None
    demonstrations: str | Path | None = None  # a file, or a dataset's name
    train: str | Path | None = None  # the same, for a baseline
    wording: str | Path | None = None
    study: str | Path | None = None
    probabilities: bool = True
    calibrate: bool = False
    answer_tokens: int | None = None
    reasoning_tokens: int | None = None
    stance_column: str = "stance"
    adapter: str | Path | None = None
    backend: str | None = None
    model_args: str | Mapping[str, Any] = ""
    apply_chat_template: bool = False
    batch_size: int | str | None = None
    device: str | None = None
    quantize: str | None = None
    server: str | None = None
    gen_kwargs: str | Mapping[str, Any] = ""
    codebook: str | Path | None = None
    stances: str | Sequence[str] | None = None
    learning: Learning | None = None
    loaded_weights: str = ""

    @cached_property
    def offered(self) -> tuple[Stance, ...]:
        """The stances that a post may be given."""
        given = self.stances if isinstance(self.stances, str) else ",".join(self.stances or ())
        named = set(map(LabelReader().read, given.replace(",", " ").replace("/", " ").split()))
        if named not in (set(), set(STANCES), set(TWO_STANCES)):
            raise StanceError("--stances takes agree and disagree, with or without neutral.")
        return TWO_STANCES if len(named) == len(TWO_STANCES) else STANCES

    @cached_property
    def codebook_text(self) -> str:
        return read_codebook(self.codebook) if self.codebook else ""

    @cached_property
    def spec(self) -> ModelSpec:
        args = parse_pairs(self.model_args)
        if self.server and not self.model:
            raise StanceError("--server needs --model, the server's name for its model.")
        spec = ModelSpec(
            self.model or "",
            self.backend or "hf",
            {**args, **quantizing(self.quantize)},
            str(self.adapter) if self.adapter else None,
            self.apply_chat_template,
            str(self.batch_size or "auto"),
            self.device,
            as_text_pairs(self.table.label_map),
            self.server,
            self.loaded_weights,
        )
        if not self.model and not self.adapter and (option := self._option_for_prompts()):
            raise StanceError(
                f"{option} is for a prompted model, and the default is not one. Name one, as in "
                "--model google/flan-t5-large."
            )
        return completed(spec)

    @cached_property
    def methods(self) -> list[Method]:
        """One for each scheme that votes."""
        for name in ("answer_tokens", "reasoning_tokens"):
            if (count := getattr(self, name)) is not None:
                chosen_tokens(name, count)
        words, target_field = self._words_and_field()
        wording = self._study_and_wording[1]
        for name in set(self._schemes) - unprompted_schemes():
            wording.steps_of(name)  # a mistyped one is refused before the model is looked up
        own_scheme, codebook = kind_of(self.spec).SCHEME, self.codebook_text
        if self.learning and lacks_head(self.spec):
            own_scheme = classifier.SCHEME
        if not own_scheme:
            wording = replace(wording, codebook=codebook)
        decoding = TaskSettings({}, parse_pairs(self.gen_kwargs, "--gen-kwargs"))
        method = Method(
            own_scheme or DEFAULT_SCHEME,
            words,
            target_field,
            wording,
            probabilities=self.probabilities or self.calibrate,
            answer_tokens=self.answer_tokens or decoding.answer_tokens,
            reasoning_tokens=self.reasoning_tokens or decoding.reasoning_tokens,
            gen_kwargs=decoding.decoding,
            in_chunks=True,
            constrained=True,
            training_rows=self.learning.rows if self.learning else (),
        )
        if own_scheme == baselines.SCHEME and not self.learning:
            method = self._with_training_rows(method)
            rows = [row for row in method.training_rows if row.label in self.offered]
            return [replace(method, training_rows=rows)]
        if self.train:
            raise StanceError("--train is for tfidf, target and majority. See stance finetune.")
        if own_scheme:
            self._refuse_prompt_options(own_scheme)
            return [method]
        schemes = self._schemes or wording.own_schemes or [DEFAULT_SCHEME]
        if len(schemes) > 1 and not self._schemes:
            raise StanceError(f"Choose among your schemes with --scheme: {', '.join(schemes)}.")
        if any(shows_demonstrations(wording.steps_of(name)) for name in schemes):
            method = self._with_demonstrations(method)
            shown = [row for row in method.demonstrations if row.label in self.offered]
            method = replace(method, demonstrations=shown)
        elif self.demonstrations:
            raise StanceError("Only the fsp scheme shows demonstrations. Choose that scheme.")
        return [replace(method, scheme=name) for name in schemes]

    def load(
        self,
        saved: SavedReplies,
        checkpoints: Path,
        make: Factory | None,
        begun_as: Mapping[str, object],
    ) -> list[Predictor]:
        """The predictors that vote. `begun_as` has the arguments that a resumed encoder keeps."""
        # Only the default model's labels are known to hold in fewer bits.
        is_measured = is_default(self.spec) and trained_in_one_pass(self.spec) and not self.learning
        spec = replace(
            self.spec, unless_given=begun_as or ({"dtype": "fastest"} if is_measured else {})
        )
        if self.learning:
            return [self.learning.load(spec, self.methods[0], checkpoints)]
        methods = [replace(method, saved_replies=saved) for method in self.methods]
        predictors = list(map(make or kind_of(spec).load(spec), methods))
        for adapter in predictors[0].identity.adapters:
            if adapter.mismatch:
                raise StanceError(adapter.mismatch)
        record = stored_record(self.spec.adapter) if self.spec.adapter else None
        if (
            record
            and record.scheme == nli.SCHEME
            and record.hypotheses_hash != methods[0].wording.hypotheses_hash
        ):
            note = f"{self.adapter} was trained with other hypotheses. Give those with --wording."
            print(f"warning: {note}", file=sys.stderr)
        if self.calibrate and not all(each.record.probabilities for each in predictors):
            raise StanceError(f"Calibration needs probabilities, and {self.spec.name} gives none.")
        if not (self.model or self.adapter) and predictors[0].identity.reading != FIRST_READING:
            return [ByLanguage(predictors[0], spec, methods[0])]
        return predictors

    def _words_and_field(self) -> tuple[AnswerWords, str]:
        """The answer words and the target's field name, as given or else as the adapter was
        trained."""
        words, field = self.table.words, self.table.target_field
        if self.spec.adapter and not words and (record := stored_record(self.spec.adapter)):
            words, field = record.words, field or record.target_field
        pair, usual_field = answer_words(words)
        if self.table.targets == [PARENT]:
            usual_field = "target"
        return replace(pair, offers_neutral="neutral" in self.offered), field or usual_field

    @cached_property
    def _study_and_wording(self) -> tuple[Study | None, Wording]:
        return study_and_wording(self.study, self.wording)

    def _named_dataset(self, source: str | Path) -> Dataset | None:
        study, name = self._study_and_wording[0], str(source).lower()
        return study.dataset(name) if study and name in study.dataset_names else DATASETS.get(name)

    @property
    def _schemes(self) -> list[str]:
        given = self.scheme if isinstance(self.scheme, str) else " ".join(self.scheme or ())
        return list(dict.fromkeys(given.lower().replace("-", "_").replace(",", " ").split()))

    def _option_for_prompts(self) -> str | None:
        """The first option that only a prompted model could follow."""
        ours, wording = load_wording(), self._study_and_wording[1]
        is_nli = self._schemes == [nli.SCHEME]
        has_hypotheses = is_nli or wording.hypotheses_hash != ours.hypotheses_hash
        given = {name: getattr(self, name) for name in _PROMPT_OPTIONS} | {
            "scheme": self._schemes and not is_nli,
            "backend": self.backend not in (None, *HF_NAMES),
            "target_field": self.table.target_field not in (None, *wording.hypotheses),
            "study" if self.study else "wording": wording != ours and not has_hypotheses,
        }
        return next((f"--{name.replace('_', '-')}" for name in given if given[name]), None)

    def _refuse_prompt_options(self, own_scheme: str) -> None:
        for name in _PROMPT_OPTIONS:
            is_own = name == "scheme" and self._schemes == [own_scheme]
            if getattr(self, name) and not is_own:
                option = "--" + name.replace("_", "-")
                raise StanceError(f"{self.spec.name} is not prompted, so {option} does not apply.")

    def _with_training_rows(self, method: Method) -> Method:
        if not (source := self.train):
            raise StanceError(
                f"{self.spec.name} learns from labelled posts. Give --train a file or a dataset."
            )
        self._refuse_prompt_options(method.scheme)
        if dataset := self._named_dataset(source):
            rows = training_split(dataset) if dataset.read_train else published_rows(dataset)
            return replace(method, training_rows=rows, labeller_saw=dataset.labeller_saw)
        given = TableSettings(label_map=self.table.label_map)
        read, inherited = GoldFile(Path(source).expanduser(), given, like=self.table).read()
        return replace(method, training_rows=read, labeller_saw=inherited)

    def _with_demonstrations(self, method: Method) -> Method:
        source = self.demonstrations or (
            "semeval" if method.words.agree == FOR_AGAINST.agree else "pheme"
        )
        if dataset := self._named_dataset(source):
            if not (shown := load_splits(dataset).fewshot):
                raise StanceError(f"{dataset.name} has no demonstrations. Name another dataset.")
            return replace(method, demonstrations=shown, labeller_saw=dataset.labeller_saw)
        rows, inherited = GoldFile(Path(source).expanduser(), like=self.table).read()
        if len(rows) > MOST_DEMONSTRATIONS:
            raise StanceError(
                f"{source} has {len(rows):,} demonstrations, and every prompt shows them all. Keep "
                f"at most {MOST_DEMONSTRATIONS}, or train on them with stance finetune."
            )
        return replace(method, demonstrations=rows, labeller_saw=inherited)
