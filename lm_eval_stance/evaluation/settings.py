"""A task's settings, from `--metadata` and `--gen_kwargs`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.records import AnswerProtocol
from lm_eval_stance.datasets.catalog import CUSTOM, DATASETS, find_dataset
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.gold_file import GoldFile
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.evaluation.study import study_and_wording
from lm_eval_stance.prompts.budgets import chosen_tokens
from lm_eval_stance.tables.settings import TableSettings

RECORD_KEY = "stance_record"
ALLOW_LEAK, ALLOW_MISMATCH = OVERRIDES = ("stance_allow_leak", "stance_allow_mismatch")
TRAINED_ON = "stance_trained_on"
_NAMES: tuple[str, ...] = ("protocol", "trained_on")
_NAMES += ("wording", "study", "answer_tokens", "reasoning_tokens", "file", *TableSettings.names())
_KEYS = (*(f"stance_{name}" for name in _NAMES), *OVERRIDES)
_BUDGET_ALIASES = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")


class TaskSettings:
    """The `stance_` keys of lm-eval's metadata, checked."""

    def __init__(self, metadata: Mapping[str, Any], gen_kwargs: Mapping[str, Any]) -> None:
        # A misspelt key would otherwise give the default's score under the user's label.
        for key in metadata:
            if key.lower().startswith("stance") and key not in (*_KEYS, RECORD_KEY):
                raise StanceError(
                    f"Unknown --metadata key {key!r}. The keys are {', '.join(_KEYS)}."
                )
        if "max_length" in gen_kwargs:
            raise StanceError("max_length in --gen_kwargs counts the prompt too. Use max_gen_toks.")
        self.metadata, self.gen_kwargs = dict(metadata), dict(gen_kwargs)
        self.study, self.wording = study_and_wording(
            metadata.get("stance_study"), metadata.get("stance_wording")
        )
        self.overrides = [key for key in OVERRIDES if self._is_set(key)]
        protocol = str(metadata.get("stance_protocol", "fair")).lower()
        if protocol not in ("fair", "paper"):
            raise StanceError(f"stance_protocol must be fair or paper, not {protocol!r}.")
        self.protocol: AnswerProtocol = "paper" if protocol == "paper" else "fair"
        self.trained_on = self._declared(metadata.get(TRAINED_ON))
        self.answer_tokens = self._budget("stance_answer_tokens")
        self.reasoning_tokens = self._budget("stance_reasoning_tokens")
        self.decoding = {k: value for k, value in gen_kwargs.items() if k not in _BUDGET_ALIASES}
        # lm-eval merges `--model_args` into every task's metadata.
        not_the_models = {*_KEYS, RECORD_KEY, "version", "config_source"}
        self.model_args = {k: value for k, value in metadata.items() if k not in not_the_models}

    def dataset(self, name: str) -> Dataset:
        if self.study and name in self.study.dataset_names:
            return self.study.dataset(name)
        if name != CUSTOM:
            dataset = find_dataset(name)
            if not dataset.is_scored:
                raise StanceError(f"{dataset.name} is for training only, and has no task.")
            return dataset
        if not self.metadata.get("stance_file"):
            raise StanceError(
                """Custom tasks need your labelled file: --metadata '{"stance_file": "FILE"}'."""
            )
        path = Path(str(self.metadata["stance_file"])).expanduser()
        return GoldFile(path, self.table).dataset(CUSTOM, scored=True)

    @property
    def table(self) -> TableSettings:
        """How to read a user's own rows."""
        given = {
            key.removeprefix("stance_"): value if isinstance(value, dict | None) else str(value)
            for key, value in self.metadata.items()
            if key in _KEYS
        }
        return TableSettings.among(given)

    def _declared(self, given: object) -> list[str] | None:
        """A misspelt name would put an in-domain run among the zero-shot ones, so it is refused."""
        if given is None:
            return None
        listed = given.split(",") if isinstance(given, str) else given
        if not isinstance(listed, list | tuple) or not all(isinstance(n, str) for n in listed):
            raise StanceError(f"""{TRAINED_ON} takes a list of names, such as ["semeval"].""")
        known = {*DATASETS, *QUICK_PARTS, CUSTOM, *(self.study.dataset_names if self.study else ())}
        names = [n.strip().lower() if n.strip().lower() in known else n.strip() for n in listed]
        if unknown := [n for n in names if n and n not in known and not {"/", "."} & set(n)]:
            raise StanceError(
                f"{TRAINED_ON} has {unknown[0]!r}, which is no dataset in `stance data list`. Give "
                "other data by its file's name or its path on the Hub, and none as []."
            )
        return list(filter(None, names))

    def _is_set(self, key: str) -> bool:
        """Whether a switch is on, read strictly so that the text "false" never lifts a guard."""
        value = str(self.metadata.get(key, False)).lower()
        if value not in ("true", "false"):
            raise StanceError(f"{key} must be true or false, not {self.metadata[key]!r}.")
        return value == "true"

    def _budget(self, key: str) -> int | None:
        """A `--metadata` key wins over `--gen_kwargs`."""
        given = dict(self.gen_kwargs)
        if key in self.metadata:
            given[key] = self.metadata[key]
        name = next((name for name in (key, *_BUDGET_ALIASES) if name in given), None)
        return None if name is None else chosen_tokens(name, given[name])
