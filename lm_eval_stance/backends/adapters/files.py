"""What an adapter's files say of it, read without importing torch."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.adapters.training_record import (
    CONFIG_KEY,
    RECORD_FILE,
    TrainingRecord,
    parse_record,
)
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError, explained

_CONFIG_FILE = "adapter_config.json"
_VLLM_RANKS = (16, 32, 64, 128, 256, 320, 512)  # its default, and the larger ones that it takes
# Not trust_remote_code or a tokenizer's name: someone else's adapter must not choose those.
_INHERITED_ARGS = ("revision", "subfolder", "enable_thinking", "inputs")


def stored_record(adapter: str) -> TrainingRecord | None:
    """The training record of an adapter in a folder or on the Hub, if it has one."""
    return record_of(adapter, adapter, _config(adapter).get("auto_mapping"))


def trained_in_one_pass(spec: ModelSpec) -> bool:
    """Whether an NLI model may read a post once. An adapter reads as it did in training."""
    return not spec.adapter or bool((record := stored_record(spec.adapter)) and record.one_pass)


def record_of(
    name: str, folder: str | None, auto_mapping: Mapping[str, str] | None
) -> TrainingRecord | None:
    """An adapter's training record, from its own file or else the copy in its configuration."""
    if folder and (file := Path(folder, RECORD_FILE)).is_file():
        return parse_record(file.read_bytes(), name)
    carried = (auto_mapping or {}).get(CONFIG_KEY)
    return None if carried is None else parse_record(carried, name)


def on_its_base(spec: ModelSpec) -> ModelSpec:
    """Completes a spec that names only an adapter, with the model as it was in training."""
    adapter = str(spec.adapter)
    record = stored_record(adapter)
    name = record.base_model if record else _config(adapter).get("base_model_name_or_path")
    if not name:
        raise StanceError(f"The adapter {adapter} does not name its base model. Give --model.")
    if not record:
        return replace(spec, name=name)
    if not record.base_revision and not Path(name).exists():
        raise StanceError(
            f"The adapter {adapter} was trained on the folder {name}, which is not here. Give its "
            "place as --model."
        )
    inherited = {key: record.model_args[key] for key in _INHERITED_ARGS if key in record.model_args}
    return replace(
        spec.with_defaults(**inherited),
        name=name,
        apply_chat_template=spec.apply_chat_template or record.apply_chat_template,
        label_map=record.label_map or spec.label_map,
    )


def with_vllm_rank(args: Mapping[str, Any]) -> dict[str, Any]:
    """vLLM's arguments, with room for the adapter's rank if that is above its default."""
    if "max_lora_rank" in args or not args.get("lora_local_path"):
        return dict(args)
    config = _config(args["lora_local_path"])
    rank = max([config.get("r", 0), *(config.get("rank_pattern") or {}).values()])
    room = next((each for each in _VLLM_RANKS if each >= rank), rank)
    return dict(args) | ({"max_lora_rank": room} if room > _VLLM_RANKS[0] else {})


def hub_adapter_folder(adapter: str, revision: str, **options: Any) -> str:
    """lm-eval asks for an adapter at the base model's revision, which its repository may lack."""
    from huggingface_hub import errors, snapshot_download

    fetch = partial(snapshot_download, adapter, allow_patterns=["adapter_*"], **options)
    with explained(f"Cannot read the adapter {adapter}"):
        try:
            return str(fetch(revision=revision))
        except (errors.RevisionNotFoundError, errors.LocalEntryNotFoundError):
            return str(fetch())


def _config(adapter: str) -> Mapping[str, Any]:
    file = Path(adapter, _CONFIG_FILE)
    with explained(f"Cannot read the adapter {adapter}"):
        if not Path(adapter).exists():
            from huggingface_hub import hf_hub_download

            file = Path(hf_hub_download(adapter, _CONFIG_FILE))
        return dict(json.loads(file.read_bytes()))
