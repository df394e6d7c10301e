"""Ties a `--use_cache` database to one model, since lm-eval's keys ignore the model."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakSet

import torch
import xxhash
from lm_eval.api.model import LM, CachingLM

from lm_eval_stance.backends import traits
from lm_eval_stance.errors import StanceError

_STAMP_KEY = "lm_eval_stance.model"
_FORMAT_VERSION = 1
_NAMING_ATTRIBUTES = ("pretrained", "model", "model_name", "base_url", "revision", "model_args")
# Arguments that say how fast or where a model runs, not which model it is.
_INCIDENTAL = {
    "api_key",
    "auth_token",
    "batch_size",
    "gpu_memory_utilization",
    "max_batch_size",
    "max_num_seqs",
    "max_retries",
    "num_concurrent",
    "timeout",
}

# Hashing weights takes seconds, so it is done once a run and not once a task.
_claimed: WeakSet[CachingLM] = WeakSet()


def claim_cache(lm: LM, model_args: Mapping[str, Any]) -> None:
    if not isinstance(lm, CachingLM) or lm in _claimed:
        return
    stamp = {"format_version": _FORMAT_VERSION, "fingerprint": fingerprint(lm.lm, model_args)}
    if lm.dbdict.setdefault(_STAMP_KEY, stamp) != stamp:
        raise StanceError(
            f"The cache {lm.cache_db} holds the answers of another model, adapter or dtype. "
            "Give --use_cache a new path, or delete that file."
        )
    lm.dbdict.commit()
    _claimed.add(lm)


def fingerprint(backend: LM, model_args: Mapping[str, Any]) -> str:
    digest = xxhash.xxh3_128(type(backend).__name__.encode())
    if traits.is_server(backend):
        facts: object = [backend.base_url, backend.model]
    elif traits.is_hf(backend) and isinstance(backend.model, torch.nn.Module):
        for part in _weights(backend.model):
            digest.update(part)
        facts = _hf_settings(backend)
    else:
        facts = _arguments_and_files(backend, model_args)
    digest.update(json.dumps(facts, sort_keys=True, default=_stable).encode())
    return digest.hexdigest()


def _stable(value: object) -> object:
    return sorted(map(str, value)) if isinstance(value, set) else str(value)


def _weights(model: torch.nn.Module) -> Iterator[Any]:
    """What is loaded, whatever it was called and wherever it came from."""
    for name, tensor in model.state_dict().items():
        if not isinstance(tensor, torch.Tensor):
            continue
        yield f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode()
        if not tensor.is_meta:  # offloaded weights are known by the model's name and files
            local = tensor.to_local() if hasattr(tensor, "to_local") else tensor
            yield local.cpu().contiguous().view(-1).view(torch.uint8).numpy()


def _hf_settings(backend: LM) -> object:
    """What changes a model's answers without changing its weights."""
    model = backend.model
    configs = [model.config, getattr(model, "generation_config", None)]
    configs += getattr(model, "peft_config", {}).values()
    offloaded = any(parameter.is_meta for parameter in model.parameters())
    return [
        [
            {key: value for key, value in config.to_dict().items() if not key.endswith("_version")}
            for config in configs
            if config is not None
        ],
        [
            (layer.active_adapters, layer.disable_adapters, getattr(layer, "scaling", None))
            for layer in model.modules()
            if hasattr(layer, "merged_adapters")  # as every peft layer has
        ],
        sorted(backend.tokenizer.get_vocab().items()),
        [backend.add_bos_token, backend.mixed_precision_dtype, backend.softmax_dtype],
        [getattr(model.config, "_commit_hash", None), _files(model.name_or_path)] * offloaded,
    ]


def _arguments_and_files(backend: LM, model_args: Mapping[str, Any]) -> object:
    """For a backend whose weights are out of reach, such as vLLM."""
    arguments = dict(model_args)
    for name in _NAMING_ATTRIBUTES:
        value = getattr(backend, name, None)
        if isinstance(value, dict):
            arguments |= value
        elif isinstance(value, str):
            arguments[name] = value
    arguments["adapter"] = getattr(getattr(backend, "lora_request", None), "lora_path", None)
    arguments["commit"] = getattr(getattr(backend, "_config", None), "_commit_hash", None)
    return {
        name: [value, _files(value)]
        for name, value in arguments.items()
        if name not in _INCIDENTAL and isinstance(value, str | int | float)
    }


def _files(location: object) -> list[tuple[str, int, int]]:
    """The name, size and time of each file at a local path, so that retraining in place shows."""
    if not isinstance(location, str) or not location:
        return []
    path = Path(location)
    try:
        files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    except OSError:  # not a path at all
        return []
