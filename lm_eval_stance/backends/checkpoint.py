"""What a checkpoint's config says that it is, read without importing torch."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.arguments import HF_NAMES
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError

_ENCODERS = {"albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra"}
_ENCODERS |= {"modernbert", "mpnet", "roberta", "xlm-roberta"}


def read_config(spec: ModelSpec) -> Mapping[str, Any]:
    """A checkpoint's configuration, which is empty if there is none to be had.

    Loading the model then says why.
    """
    if spec.backend not in HF_NAMES:
        return {}
    options = spec.hub_options
    options.pop("trust_remote_code", None)
    try:
        if Path(spec.name).is_dir():
            file = Path(spec.name, options.get("subfolder", ""), "config.json")
        else:
            file = _download(spec.name, **{name: str(value) for name, value in options.items()})
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):  # which the Hub's errors are
        return {}


@cache
def _download(name: str, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json", **options))


def class_labels(config: Mapping[str, Any]) -> list[str]:
    """A classifier's labels, in the order of its outputs.

    Empty unless it classifies whole texts.
    """
    architectures = config.get("architectures") or ()
    if not any(name.endswith("ForSequenceClassification") for name in architectures):
        return []
    names = config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}  # the default is not saved
    return [str(names[number]) for number in sorted(names, key=int)]


def lacks_head(spec: ModelSpec) -> bool:
    """Whether it is a plain encoder, which gives no stance until an adapter brings a head."""
    return _is_plain_encoder(read_config(spec))


def _is_plain_encoder(config: Mapping[str, Any]) -> bool:
    is_encoder = config.get("model_type") in _ENCODERS and not config.get("is_decoder")
    return is_encoder and not class_labels(config)


def check_is_generative(name: str, config: Mapping[str, Any]) -> None:
    """Refuses a model that cannot answer a prompt, and says what can run it."""
    if class_labels(config):
        raise StanceError(
            f"{name} classifies text and cannot answer a prompt. Use: stance sweep --model {name} "
            "--tasks TASKS"
        )
    if _is_plain_encoder(config):
        raise StanceError(
            f"{name} is an encoder with no NLI or stance head, so it cannot give a stance. Give "
            "stance sweep or stance label a checkpoint that has one, or train one with stance "
            "finetune."
        )
