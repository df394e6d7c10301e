"""Tells the arguments that are part of a model from those that are incidental."""

import re
from collections.abc import Mapping
from typing import Any

from lm_eval_stance.core.errors import StanceError

HF_NAMES = ("hf", "hf-auto", "huggingface")
SELF_BATCHING = ("vllm", "sglang")  # which take "auto" for a batch size
TUNED_ATTENTIONS = ("sdpa", "eager")  # which take any mask, as our own decoding needs
QUANTIZATIONS = ("4bit", "8bit")
NAMING_ARGS = ("pretrained", "model", "peft", "lora_local_path")


class _Unchosen(int):
    """A number like any other to a backend that does not ask."""


UNCHOSEN_BATCH_SIZE = _Unchosen(1)  # lm-eval's default


def is_chosen(batch_size: object) -> bool:
    """Whether the user chose this batch size, and it is not lm-eval's default."""
    return batch_size is not None and not isinstance(batch_size, _Unchosen)


def quantizing(quantize: str | None) -> dict[str, Any]:
    """The model arguments that `--quantize` stands for."""
    if quantize not in (None, *QUANTIZATIONS):
        raise StanceError(f"quantize must be {' or '.join(QUANTIZATIONS)}, not {quantize!r}.")
    return {f"load_in_{quantize}": True} if quantize else {}


def parse_pairs(text: str | Mapping[str, Any], option: str = "--model-args") -> dict[str, Any]:
    """A mapping as it is, or `key=value,key=value` as lm-eval reads it."""
    if not isinstance(text, str):
        return dict(text)
    if not text.strip():
        return {}
    if any("=" not in pair for pair in text.split(",") if pair.strip()):
        raise StanceError(f"{option} takes the form key=value,key=value.")
    # A value in braces or quotes may hold commas and names of its own.
    names = re.findall(r"(?:^|,)\s*([^,=]+?)\s*=", re.sub(r"""\{.*\}|".*?"|'.*?'""", "", text))
    from lm_eval.utils import simple_parse_args_string

    from lm_eval_stance.core.settings_files import once_each

    once_each(((name, None) for name in names), option)
    return {key.strip(): value for key, value in simple_parse_args_string(text).items()}


def as_text_pairs(pairs: object) -> str:
    """Settings as a command line spells them: "key=value,key=value"."""
    if isinstance(pairs, Mapping):
        return ",".join(f"{name}={value}" for name, value in pairs.items())
    return str(pairs or "")
