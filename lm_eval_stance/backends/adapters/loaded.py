"""Finds the adapters that a backend is running, and checks that they belong with it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from lm_eval_stance.backends.adapters.files import record_of
from lm_eval_stance.backends.adapters.training_record import (
    CONFIG_KEY,
    TrainingRecord,
    WeightSample,
)
from lm_eval_stance.backends.adapters.weights import same_weights, sample_weights
from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.chat import Chat
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.records import AdapterIdentity
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN, SeenPosts

PEFT_KEYS_WARNING = r".*Found (missing|unexpected) adapter keys"


@dataclass(frozen=True)
class Adapter:
    """An adapter on a loaded model, with what is known of its training."""

    name: str
    weights_hash: str
    record: TrainingRecord | None
    is_as_recorded: bool  # and so was not trained further

    @property
    def seen(self) -> SeenPosts:
        recorded = self.record.seen if self.record else NONE_SEEN
        return recorded if self.is_as_recorded else recorded | UNKNOWN_SEEN


def attach_record(config: Any, record: TrainingRecord) -> None:
    """A loaded peft model does not know its folder, so a copy of the record rides in its config.

    `auto_mapping` is a free-form field that peft keeps, and ignores once there is a task type.
    """
    config.auto_mapping = {CONFIG_KEY: record.model_dump_json()}


def describe_adapters(backend: Any, chat: Chat) -> tuple[list[AdapterIdentity], SeenPosts]:
    """The adapters that a backend is running, and the posts that they have seen."""
    if path := getattr(getattr(backend, "lora_request", None), "lora_path", None):  # vLLM
        running = [stored_adapter(path)]
    else:
        running = _loaded_adapters(_torch_model(backend), getattr(backend, "peft", None))
    return _describe(running, lambda name, record: _mismatch(name, record, backend, chat))


def describe_encoder_adapters(
    model: Any, path: str | None
) -> tuple[list[AdapterIdentity], SeenPosts]:
    def mismatch(name: str, record: TrainingRecord) -> str | None:
        is_base = same_weights(record.base_weights, _base_tensors(model))
        return None if is_base else _another_base(name, record)

    return _describe(_loaded_adapters(model, path), mismatch)


def _describe(
    running: list[Adapter], mismatch: Callable[[str, TrainingRecord], str | None]
) -> tuple[list[AdapterIdentity], SeenPosts]:
    identities, seen = [], NONE_SEEN
    for adapter in running:
        record, known = adapter.record, adapter.is_as_recorded
        seen |= adapter.seen
        identities.append(
            AdapterIdentity(
                adapter.name,
                adapter.weights_hash,
                training_data="known" if known else "unknown",
                trained_on=record.trained_on if record else None,
                mismatch=mismatch(adapter.name, record) if record else None,
            )
        )
    return identities, seen


def _loaded_adapters(model: Any, path: str | None) -> list[Adapter]:
    if model is None:
        return []
    layers = [layer for layer in model.modules() if hasattr(layer, "merged_adapters")]
    configs = getattr(model, "peft_config", {})
    in_use = {name for layer in layers for name in _in_use(layer)} if layers else set(configs)
    return [
        _adapter(path or name, path, config, adapter_tensors(model, name))
        for name, config in configs.items()
        if name in in_use
    ]


def stored_adapter(path: str) -> Adapter:
    """Reads an adapter from a folder, or by its name on the Hub."""
    from peft import PeftConfig, load_peft_weights  # slow, and most runs have no adapter

    with explained(f"Cannot read the adapter {path}"):
        config, tensors = PeftConfig.from_pretrained(path), load_peft_weights(path, device="cpu")
    return _adapter(path, path, config, {_plain(name): each for name, each in tensors.items()})


def adapter_tensors(model: Any, adapter: str) -> dict[str, torch.Tensor]:
    """An adapter's tensors, under the names that they have in its file."""
    marked = {name: each for name, each in model.named_parameters() if f".{adapter}." in name}
    return {_plain(".".join(name.rsplit(f".{adapter}.", 1))): each for name, each in marked.items()}


def sample_base(model: Any) -> WeightSample:
    return sample_weights(_base_tensors(model))


def _mismatch(name: str, record: TrainingRecord, backend: Any, chat: Chat) -> str | None:
    """How the base model or chat template differs from the adapter's training, if it does."""
    trained = f"The adapter {name} was trained"
    if not _is_base(record, backend):
        return _another_base(name, record)
    if record.apply_chat_template and chat.template is None:
        return f"{trained} with the chat template. Apply it."
    if not record.apply_chat_template and chat.template is not None:
        return f"{trained} without the chat template. Do not apply it."
    if record.chat_template_hash != chat_template_hash(backend, chat):
        return f"{trained} with another chat template. Use the tokenizer of {record.base_model}."
    return None


def _another_base(name: str, record: TrainingRecord) -> str:
    revision = f" (revision {record.base_revision[:7]})" if record.base_revision else ""
    base = record.base_model + revision
    return f"The adapter {name} was trained on {base}, and this is another model. Load that."


def _adapter(
    name: str, path: str | None, config: Any, tensors: Mapping[str, torch.Tensor]
) -> Adapter:
    record = record_of(name, path, config.auto_mapping)
    if _lacks_weights(record, tensors):
        raise StanceError(f"The adapter {name} lacks some weights. Copy or download it again.")
    unchanged = record is not None and same_weights(record.adapter_weights, tensors) is not False
    rounded = {key: tensor.bfloat16() for key, tensor in tensors.items()}
    return Adapter(str(name), content_hash(sample_weights(rounded))[:16], record, unchanged)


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
    return re.sub(r"^(_orig_mod\.)?(base_model\.model\.)?|(base_layer|modules_to_save)\.", "", name)


def _base_tensors(model: Any) -> dict[str, torch.Tensor]:
    if model is None:
        return {}
    merged = [
        f"{name}." for name, layer in model.named_modules() if getattr(layer, "merged_adapters", ())
    ]
    of_adapters = re.compile(r"\.(lora_\w+|modules_to_save|original_module)\.")
    return {
        _plain(name): tensor
        for name, tensor in model.named_parameters()
        if not name.startswith(tuple(merged)) and not of_adapters.search(name)
    }


def _is_base(record: TrainingRecord, backend: Any) -> bool:
    if (
        same := same_weights(record.base_weights, _base_tensors(_torch_model(backend)))
    ) is not None:
        return same
    # The weights are out of reach, so go by the name and revision.
    name = traits.model_name(backend)
    revisions = {record.base_revision, traits.hub_commit(backend)} - {None}
    same_name = name.casefold() == record.base_model.casefold()
    same_place = Path(name).resolve() == Path(record.base_model).resolve()
    return (same_name or same_place) and len(revisions) < 2


def chat_template_hash(backend: Any, chat: Chat) -> str | None:
    """The hash of the chat template that is in use, if one is."""
    if chat.template is None:
        return None
    return content_hash(getattr(traits.tokenizer_of(backend), "chat_template", None))
