"""What each key of lm-eval's task files does in a stance task: it works, or it is refused."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from lm_eval.config.task import TaskConfig

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.metrics import METRICS

OWN = ("class", "stance_dataset", "scheme", "likelihood", "study")
HONOURED = (
    *("task", "task_alias", "tag", "metadata", "unsafe_code", "generation_kwargs"),
    *("dataset_path", "dataset_name", "dataset_kwargs", "custom_dataset", "process_docs"),
    *("test_split", "validation_split", "training_split", "fewshot_split", "num_fewshot"),
    *("metric_list", "process_results", "filter_list"),
)
_PROMPT = "Its prompts come from stance_wording."
_TEXT_ONLY = "It reads text alone."
_LEAKS = "It checks for leaks by itself."
REFUSED = {
    **dict.fromkeys(("description", "doc_to_text", "gen_prefix", "use_prompt"), _PROMPT),
    **dict.fromkeys(("target_delimiter", "fewshot_delimiter"), _PROMPT),
    **dict.fromkeys(("doc_to_image", "doc_to_audio"), _TEXT_ONLY),
    **dict.fromkeys(("should_decontaminate", "doc_to_decontamination_query"), _LEAKS),
    "doc_to_target": "Its gold stance is the column `label`, which process_docs can fill.",
    "doc_to_choice": "Its choices are the answer words. For their likelihoods, run the _ll task.",
    "output_type": "For the answer words' likelihoods, run the _ll task.",
    "fewshot_config": "Choose its demonstrations with fewshot_split and num_fewshot.",
    "repeats": "It reads one answer a row. For several, run it again with another --seed.",
}


def checked_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that are lm-eval's, as it is to be given them."""
    usual = {field.name: [field.default, None] for field in fields(TaskConfig)}
    # The files that `stance tasks` wrote in release 0.6 have these.
    usual["doc_to_target"].append("label")
    usual["output_type"] += ["loglikelihood"] if given.get("likelihood") else []
    for key, value in given.items():
        if key not in (*OWN, *HONOURED) and value not in usual.get(key, ()):
            why = REFUSED.get(key, "It does not know that key.")
            raise StanceError(f"The stance task {given.get('task')} cannot take {key}. {why}")
    config = {key: value for key, value in given.items() if key in HONOURED}
    # Left to itself, lm-eval would end an answer at its first blank line.
    config["generation_kwargs"] = {"until": []} | (config.get("generation_kwargs") or {})
    config["metric_list"] = [each for each in config.get("metric_list") or () if _is_further(each)]
    return config


def _is_further(entry: Mapping[str, Any]) -> bool:
    """Whether an entry of `metric_list` is other than our own, which are always given."""
    name = entry.get("metric")
    if name not in METRICS:
        return True
    if entry.get("aggregation") not in (None, "mean" if name in ("acc", "valid_rate") else None):
        raise StanceError(f"A stance task works out {name} itself. Give your metric another name.")
    return False
