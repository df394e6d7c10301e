"""A task's settings, from `--metadata` and `--gen_kwargs`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets import gold_file as custom
from lm_eval_stance.datasets.catalog import find_dataset
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.prompts.runner import Budgets
from lm_eval_stance.prompts.wording import DEFAULT_WORDING, Wording, load_wording

RECORD_KEY = "stance_record"
ALLOW_LEAK, ALLOW_MISMATCH = OVERRIDES = ("stance_allow_leak", "stance_allow_mismatch")
_KEYS: tuple[str, ...] = (
    "stance_wording",
    "stance_answer_tokens",
    "stance_reasoning_tokens",
    *OVERRIDES,
)
_KEYS += ("stance_file", *(f"stance_{name}" for name in custom.SETTINGS))
_BUDGET_ALIASES = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
_THINKING_TOKENS = 2048


def check_keys(metadata: Mapping[str, Any]) -> None:
    """A misspelt key would otherwise give the default's score under the user's label."""
    for key in metadata:
        if key.lower().startswith("stance") and key not in (*_KEYS, RECORD_KEY):
            raise StanceError(f"Unknown --metadata key {key!r}. The keys are {', '.join(_KEYS)}.")


def is_set(metadata: Mapping[str, Any], key: str) -> bool:
    """Strict, so that the text "false" never lifts a guard."""
    value = str(metadata.get(key, False)).lower()
    if value not in ("true", "false"):
        raise StanceError(f"{key} must be true or false, not {metadata[key]!r}.")
    return value == "true"


def model_args(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """lm-eval merges `--model_args` into every task's metadata."""
    not_the_models = {*_KEYS, RECORD_KEY, "version", "config_source"}
    return {key: value for key, value in metadata.items() if key not in not_the_models}


def chosen_dataset(name: str, metadata: Mapping[str, Any]) -> Dataset:
    if name != custom.CUSTOM:
        return find_dataset(name)
    if not metadata.get("stance_file"):
        raise StanceError(
            """The custom tasks need your labelled file: --metadata '{"stance_file": "FILE"}'."""
        )
    given: dict[str, Any] = {
        name: value if isinstance(value, dict) and name == "label_map" else str(value)
        for name in custom.SETTINGS
        if (value := metadata.get(f"stance_{name}")) is not None
    }
    path = Path(str(metadata["stance_file"])).expanduser()
    return custom.GoldFile(path, **given).dataset(custom.CUSTOM, scored=True)


def chosen_wording(metadata: Mapping[str, Any]) -> Wording:
    return load_wording(Path(str(metadata.get("stance_wording", DEFAULT_WORDING))))


def decoding_settings(gen_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """`--gen_kwargs` without the token budget, which differs by step."""
    if "max_length" in gen_kwargs:
        raise StanceError("max_length in --gen_kwargs counts the prompt too. Use max_gen_toks.")
    return {name: value for name, value in gen_kwargs.items() if name not in _BUDGET_ALIASES}


def token_budgets(
    metadata: Mapping[str, Any], gen_kwargs: Mapping[str, Any], thinks: bool, window: int | None
) -> Budgets:
    """A `--metadata` key wins over `--gen_kwargs`. Only a default is raised for thinking."""
    for_all_steps = [(name, gen_kwargs[name]) for name in _BUDGET_ALIASES if name in gen_kwargs]

    def budget(key: str, default: int) -> int:
        given = [(key, metadata[key])] if key in metadata else for_all_steps
        if given:
            return _token_count(*given[0])
        if not thinks:
            return default
        return max(default, min(default + _THINKING_TOKENS, window // 2 if window else 1 << 30))

    return Budgets(
        answer=budget("stance_answer_tokens", Budgets.answer),
        reasoning=budget("stance_reasoning_tokens", Budgets.reasoning),
    )


def _token_count(name: str, value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise StanceError(f"{name} must be a whole number above 0, not {value!r}.")
    return int(str(value))
