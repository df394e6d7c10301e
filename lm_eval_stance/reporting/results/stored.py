"""What a stored result, of any release, says of its model and of how the run was made."""

import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.arguments import as_text_pairs, defining
from lm_eval_stance.core.metrics import METRICS, Scorer
from lm_eval_stance.core.prediction import FAILED
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.datasets.gold_file import SHOTS
from lm_eval_stance.evaluation.training import Training, track_of
from lm_eval_stance.reporting.results.runs import Entry

_ADAPTER_ARGS = ("peft", "lora_local_path")
_BUDGET_KEYS = ("stance_answer_tokens", "stance_reasoning_tokens")
_CUSTOM_PROMPTS = {"stance_words": "for/against", "stance_target_field": "entity"}


def scoring_of(record: Mapping[str, Any]) -> tuple[Scorer, dict[str, str]]:
    """The rule that a run was scored by, and each metric's name in its file."""
    names = {metric: metric for metric in METRICS}
    if record["format_version"] == 1:
        return Scorer(silence_is_neutral=True), names | {"macro_f1_paper": "macro_f1"}
    return Scorer.of(record["stances"]), names


def entry_of(content: Mapping[str, Any], metadata: Mapping[str, Any]) -> Entry:
    config = content["config"]
    args = defining(_model_args(config))
    model = args.pop("pretrained", None) or args.pop("model", None) or config["model"]
    paths = [str(args.pop(key)) for key in _ADAPTER_ARGS if key in args]
    adapters = metadata["stance_record"].get("adapters") or []
    settings = args | without_secrets(config.get("gen_kwargs") or {})
    if seed_of(config):
        settings.pop("seed", None)
    if metadata["stance_record"].get("protocol") == "paper":
        settings["protocol"] = "paper"
    settings |= {key: metadata[key] for key in _BUDGET_KEYS if key in metadata}
    if metadata["stance_record"]["dataset"] == CUSTOM:
        settings |= {k: metadata[k] for k, usual in _CUSTOM_PROMPTS.items() if metadata[k] != usual}
    dtype = metadata["stance_record"].get("dtype") or config.get("model_dtype")
    settings |= {
        "dtype": str(dtype or args.get("dtype", "")).removeprefix("torch."),
        "backend": re.sub("^(hf-auto|huggingface)$", "hf", content.get("model_source") or ""),
        "revision": "" if args.get("revision") == "main" else args.get("revision"),
        "commit": (config.get("model_sha") or "")[:7],
        "served_as": metadata["stance_record"].get("served_as"),
        "chat_template": (content.get("chat_template_sha") or "")[:7]
        or ("on" if content.get("chat_template") is not None else ""),
        "hypotheses": (metadata["stance_record"].get("hypotheses_hash") or "")[:7],
        "label_map": as_text_pairs(metadata["stance_record"].get("label_map")),
        "system_instruction": (content.get("system_instruction_sha") or "")[:7],
    }
    return Entry(
        model=str(model).rstrip("/"),
        adapter=" + ".join(str(Path(each)) for each in paths or [a["name"] for a in adapters]),
        adapter_weights="".join(adapter["weights_hash"] for adapter in adapters),
        settings=tuple(sorted((k, str(v)) for k, v in settings.items() if v not in (None, ""))),
    )


def _model_args(config: Mapping[str, Any]) -> Mapping[str, Any]:
    given = config.get("model_args") or {}
    if isinstance(given, str):
        return dict(pair.partition("=")[::2] for pair in given.split(",") if pair)
    return given


def seed_of(config: Mapping[str, Any]) -> str | None:
    """All that seeded a run's sampling, or None if it took the likeliest tokens."""
    decoding = config.get("gen_kwargs") or {}
    if not (decoding.get("do_sample") or float(decoding.get("temperature") or 0)):
        return None
    return str([config.get("torch_seed"), decoding.get("seed"), _model_args(config).get("seed")])


def unusual_shots_of(record: Mapping[str, Any]) -> str:
    shots, is_fair = record.get("num_fewshot"), record.get("protocol") == "fair"
    in_one = (
        shots and is_fair and record["apply_chat_template"] and not record["fewshot_as_multiturn"]
    )
    is_other = shots not in (None, SHOTS) and (shots or record["scheme"] == "fsp")
    return ", ".join([f"{shots} shots"] * bool(is_other) + ["one turn"] * bool(in_one))


def training_of(record: Mapping[str, Any], entry: Entry) -> Training:
    if record["format_version"] >= 4:
        return Training(**{field.name: record[field.name] for field in fields(Training)})
    adapters = record.get("adapters") or []
    names = [name for each in adapters for name in each.get("trained_on") or ()]
    states = {record.get("training_data", "known"), *(each["training_data"] for each in adapters)}
    return Training(
        "recorded" if adapters and states == {"known"} else "not stated",
        names or None,
        bool(entry.adapter) or "unknown" in states,
        track_of(record["dataset"], names),
        record.get("leaked_rows") or sum(each["leaked_rows"] or 0 for each in adapters),
    )


def tokens_of(record: Mapping[str, Any]) -> int | None:
    usage = record.get("usage")
    if not usage or record.get("probes"):  # whose requests are counted with the rows'
        return None
    return int(usage["input_tokens"] + usage["output_tokens"]) or None


def remarks_of(record: Mapping[str, Any]) -> tuple[str, ...]:
    found = {
        "likelihoods from a server's top tokens": record.get("likelihood_source") == "top_logprobs",
        "training data declared by the user": record.get("training_data") == "declared",
        "the server chose the temperature": "temperature"
        not in (record.get("request_settings") or ["temperature"]),
    }
    return tuple(remark for remark, applies in found.items() if applies)


def caveats_of(record: Mapping[str, Any], training: Training) -> tuple[str, ...]:
    adapters, leaked = record.get("adapters") or [], training.leaked_rows
    found = {
        "trained on these rows": leaked,
        "the server failed on some rows": FAILED in (record.get("gaps") or ()),
        "leak check overridden": not leaked and "stance_allow_leak" in record.get("overrides", ()),
        "training data not stated": training.is_fine_tuned
        and training.training_data == "not stated",
        "not the adapter's base model or template": any(each["mismatch"] for each in adapters),
    }
    return tuple(caveat for caveat, applies in found.items() if applies)
