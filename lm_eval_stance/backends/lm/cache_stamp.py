"""Ties a `--use_cache` database to one model, since lm-eval's keys ignore the model."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any
from weakref import WeakSet

import xxhash
from lm_eval.api.model import LM, CachingLM

from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.sameness import INCIDENTAL_ARGS
from lm_eval_stance.backends.spec import local_files
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.records import ModelIdentity

_STAMP_KEY = "lm_eval_stance.model"
_COMMIT_KEY = "lm_eval_stance.commit"
_IDENTITY_KEY = "lm_eval_stance.identity"
_FORMAT_VERSION = 1
_NAMING_ATTRIBUTES = ("pretrained", "model", "model_name", "base_url", "revision", "model_args")

# Hashing weights takes seconds, so it is done once a run and not once a task.
_claimed: WeakSet[CachingLM] = WeakSet()


def claim_cache(lm: LM, identity: ModelIdentity, model_args: Mapping[str, Any]) -> None:
    """Stamps lm-eval's cache with this model, and refuses one that another has stamped."""
    if not isinstance(lm, CachingLM) or lm in _claimed:
        return
    stamp = {"format_version": _FORMAT_VERSION, "fingerprint": fingerprint(lm.lm, model_args)}
    # Where the weights are out of reach, only the commit shows that a name has new ones.
    commit = identity.revision
    updated = commit and lm.dbdict.get(_COMMIT_KEY, commit) != commit
    if updated or lm.dbdict.setdefault(_STAMP_KEY, stamp) != stamp:
        owner = lm.dbdict.get(_IDENTITY_KEY, {}).get("model", "unnamed")
        raise StanceError(
            f"The cache {lm.cache_db} holds the answers of another model, adapter or dtype "
            f"({owner}). Give --use_cache a new path, or delete that file."
        )
    if commit:
        lm.dbdict[_COMMIT_KEY] = commit
    lm.dbdict[_IDENTITY_KEY] = asdict(identity)
    lm.dbdict.commit()
    _claimed.add(lm)


def fingerprint(backend: LM, model_args: Mapping[str, Any]) -> str:
    digest = xxhash.xxh3_128(type(backend).__name__.encode())
    if traits.is_server(backend):
        facts: object = [backend.base_url, backend.model]
    elif traits.is_hf(backend) and hasattr(backend.model, "state_dict"):
        for part in _weights(backend.model):
            digest.update(part)
        facts = _hf_settings(backend)
    else:
        facts = _arguments_and_files(backend, model_args)
    digest.update(json.dumps(facts, sort_keys=True, default=_stable).encode())
    return digest.hexdigest()


def _stable(value: object) -> object:
    return sorted(map(str, value)) if isinstance(value, set) else str(value)


def _weights(model: Any) -> Iterator[Any]:
    """What is loaded, whatever it was called and wherever it came from."""
    import torch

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
        [None, local_files(model.name_or_path)] if offloaded else [],  # None is part of format 1
    ]


def _arguments_and_files(backend: LM, model_args: Mapping[str, Any]) -> object:
    """What identifies a backend whose weights are out of reach, such as vLLM."""
    arguments = dict(model_args)
    for name in _NAMING_ATTRIBUTES:
        value = getattr(backend, name, None)
        if isinstance(value, dict):
            arguments |= value
        elif isinstance(value, str):
            arguments[name] = value
    arguments["adapter"] = getattr(getattr(backend, "lora_request", None), "lora_path", None)
    return {
        name: [value, local_files(value)]
        for name, value in arguments.items()
        if name not in INCIDENTAL_ARGS and isinstance(value, str | int | float)
    }
