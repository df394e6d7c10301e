"""Finds the adapters that a backend is running, and checks that they belong with it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.training_record import RECORD_FILE, TrainingRecord, parse_record
from lm_eval_stance.backends.weights import same_weights, sample_weights
from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN, SeenPosts

_CONFIG_KEY = "stance_training"


@dataclass(frozen=True)
class Adapter:
    name: str
    weights_hash: str
    record: TrainingRecord | None
    trained_further: bool  # since its record was written

    @property
    def training_data_known(self) -> bool:
        return self.record is not None and not self.trained_further

    @property
    def seen(self) -> SeenPosts:
        recorded = self.record.seen if self.record else NONE_SEEN
        return recorded if self.training_data_known else recorded | UNKNOWN_SEEN


def attach_record(config: Any, record: TrainingRecord) -> None:
    """A loaded peft model does not know its folder, so a copy of the record rides in its config.

    `auto_mapping` is a free-form field that peft keeps, and ignores once there is a task type.
    """
    config.auto_mapping = {_CONFIG_KEY: record.model_dump_json()}


def running_adapters(backend: Any) -> list[Adapter]:
    if path := getattr(getattr(backend, "lora_request", None), "lora_path", None):  # vLLM
        return [stored_adapter(path)]
    model = _torch_model(backend)
    if model is None:
        return []
    layers = [layer for layer in model.modules() if hasattr(layer, "merged_adapters")]
    configs = getattr(model, "peft_config", {})
    in_use = {name for layer in layers for name in _in_use(layer)} if layers else set(configs)
    path = getattr(backend, "peft", None)
    return [
        _adapter(path or name, path, config, adapter_tensors(model, name))
        for name, config in configs.items()
        if name in in_use
    ]


def stored_adapter(path: str) -> Adapter:
    """From a folder, or by its name on the Hub."""
    from peft import PeftConfig, load_peft_weights  # slow, and most runs have no adapter

    try:
        config, tensors = PeftConfig.from_pretrained(path), load_peft_weights(path, device="cpu")
    except Exception as error:  # peft, safetensors and the Hub each have their own
        raise StanceError(f"Cannot read the adapter {path}: {one_line(error)}") from error
    return _adapter(path, path, config, {_plain(name): each for name, each in tensors.items()})


def adapter_tensors(model: Any, adapter: str) -> dict[str, torch.Tensor]:
    """Under the names that they have in an adapter's file."""
    return {
        _plain(f"{before}.{after}"): tensor
        for name, tensor in model.named_parameters()
        for before, found, after in [name.rpartition(f".{adapter}.")]
        if found
    }


def describe_base(model: HarnessModel) -> dict[str, Any]:
    """The training record's fields that `mismatch` checks."""
    backend = model.backend
    return {
        "base_revision": traits.hub_commit(backend),
        "base_weights": sample_weights(_base_tensors(backend)),
        "chat_template_hash": _chat_template_hash(model),
    }


def mismatch(adapter: Adapter, model: HarnessModel) -> str | None:
    """How the base model or chat template differs from the adapter's training, if it does."""
    if (record := adapter.record) is None:
        return None
    trained = f"The adapter {adapter.name} was trained"
    if not _is_base(record, model.backend):
        revision = f" (revision {record.base_revision[:7]})" if record.base_revision else ""
        return f"{trained} on {record.base_model}{revision}, and this is another model. Load that."
    if record.apply_chat_template and model.chat.template is None:
        return f"{trained} with the chat template. Apply it."
    if not record.apply_chat_template and model.chat.template is not None:
        return f"{trained} without the chat template. Do not apply it."
    if record.chat_template_hash != _chat_template_hash(model):
        return f"{trained} with another chat template. Use the tokenizer of {record.base_model}."
    return None


def _adapter(
    name: str, path: str | None, config: Any, tensors: Mapping[str, torch.Tensor]
) -> Adapter:
    file = Path(path, RECORD_FILE) if path else None
    carried = (config.auto_mapping or {}).get(_CONFIG_KEY)
    text = file.read_bytes() if file and file.is_file() else carried
    record = None if text is None else parse_record(text, name)
    if _lacks_weights(record, tensors):
        raise StanceError(f"The adapter {name} lacks some weights. Copy or download it again.")
    changed = record is not None and same_weights(record.adapter_weights, tensors) is False
    rounded = {key: tensor.bfloat16() for key, tensor in tensors.items()}
    return Adapter(str(name), content_hash(sample_weights(rounded))[:16], record, changed)


def count_trained(tensors: Mapping[str, torch.Tensor]) -> int:
    """peft leaves a LoRA layer at zero if the file lacks its weights."""
    return sum(bool(tensor.any()) for tensor in tensors.values())


def _lacks_weights(record: TrainingRecord | None, tensors: Mapping[str, torch.Tensor]) -> bool:
    halves = [{n.replace(half, "") for n in tensors if half in n} for half in ("lora_A", "lora_B")]
    if halves[0] != halves[1]:
        return True
    offloaded = any(tensor.is_meta for tensor in tensors.values())
    return bool(record and not offloaded and count_trained(tensors) < record.trained_tensors)


def _in_use(layer: Any) -> list[str]:
    return [*layer.merged_adapters, *([] if layer.disable_adapters else layer.active_adapters)]


def _torch_model(backend: Any) -> Any | None:
    model = backend.model if traits.is_hf(backend) else None
    return model if isinstance(model, torch.nn.Module) else None


def _plain(name: str) -> str:
    """A parameter's name without what peft's and torch's wrappers add."""
    return re.sub(r"^(_orig_mod\.)?(base_model\.model\.)?|base_layer\.", "", name)


def _base_tensors(backend: Any) -> dict[str, torch.Tensor]:
    model = _torch_model(backend)
    if model is None:
        return {}
    merged = [
        f"{name}." for name, layer in model.named_modules() if getattr(layer, "merged_adapters", ())
    ]
    return {
        _plain(name): tensor
        for name, tensor in model.named_parameters()
        if not name.startswith(tuple(merged))
    }


def _is_base(record: TrainingRecord, backend: Any) -> bool:
    if (same := same_weights(record.base_weights, _base_tensors(backend))) is not None:
        return same
    # The weights are out of reach, so go by the name and revision.
    name = traits.model_name(backend)
    revisions = {record.base_revision, traits.hub_commit(backend)} - {None}
    same_name = name.casefold() == record.base_model.casefold()
    same_place = Path(name).resolve() == Path(record.base_model).resolve()
    return (same_name or same_place) and len(revisions) < 2


def _chat_template_hash(model: HarnessModel) -> str | None:
    if model.chat.template is None:
        return None
    return content_hash(getattr(traits.tokenizer_of(model.backend), "chat_template", None))
