"""What kind of backend an lm-eval model is. lm-eval has no interface for any of this."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from lm_eval.api.model import LM, CachingLM

from lm_eval_stance.backends.spec import ModelSpec

# These read any length: their positions are relative, and the 512 in their files is no limit.
_RELATIVE_POSITIONS = {"t5", "mt5", "umt5", "longt5", "switch_transformers"}


def uncached(lm: LM) -> LM:
    return lm.lm if isinstance(lm, CachingLM) else lm


def _is_a(backend: LM, module: str, name: str) -> bool:
    # A backend's module is slow to import, and nothing is an instance of a class not yet loaded.
    return module in sys.modules and isinstance(backend, getattr(sys.modules[module], name))


def is_hf(backend: LM) -> bool:
    return _is_a(backend, "lm_eval.models.huggingface", "HFLM")


def is_our_hf(backend: LM) -> bool:
    return _is_a(backend, "lm_eval_stance.backends.hf.lm", "StanceHFLM")


def is_server(backend: LM) -> bool:
    """Whether an lm-eval model sends its requests to an API."""
    return _is_a(backend, "lm_eval.models.api_models", "TemplateAPI")


def is_known_server(backend: LM) -> bool:
    """One whose requests and replies have OpenAI's or Anthropic's form, which we can send."""
    is_stock = type(backend).__module__.startswith("lm_eval.models.")
    return is_stock and _is_a(backend, "lm_eval.models.openai_completions", "LocalCompletionsAPI")


def is_chat_server(backend: LM) -> bool:
    # By name, as the chat backends share no class of their own.
    return is_server(backend) and any("Chat" in cls.__name__ for cls in type(backend).__mro__)


def is_encoder_decoder(backend: LM) -> bool:
    """Whether an lm-eval model is one such as T5."""
    return getattr(backend, "backend", None) == "seq2seq"


def base_model(model: Any) -> Any:
    """The transformers model inside a peft wrapper, with its adapter layers still in place."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def model_name(backend: LM) -> str:
    """The Hub name or folder of an hf or vLLM backend's base model."""
    return str(getattr(getattr(backend, "_config", None), "name_or_path", ""))


def spec_of(lm: LM, args: Mapping[str, Any]) -> ModelSpec:
    """The spec of a model that someone else has loaded, with these arguments."""
    backend = uncached(lm)
    kind = "hf" if is_hf(backend) else type(backend).__name__
    given = args.get("pretrained" if is_hf(backend) else "model")
    if given is None and is_server(backend):
        given = backend.model
    if isinstance(given, str):
        return ModelSpec(given, kind, args)
    others = {name: value for name, value in args.items() if value is not given}
    return ModelSpec(model_name(backend) or str(args.get("pretrained", kind)), kind, others)


def hub_commit(backend: LM) -> str | None:
    """The commit that was loaded. transformers does not keep it, but its cache path shows it."""
    name, given = model_name(backend), vars(backend)
    revision = given.get("revision") or (given.get("model_args") or {}).get("revision")
    return cached_commit(name, revision)


def cached_commit(name: str, revision: str | None) -> str | None:
    with suppress(ValueError):  # not a name that the Hub could have
        file = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(file, str) and not Path(name).exists():
            return Path(file).parent.name
    return None


def compute_dtype(backend: LM) -> str | None:
    """The number format that stance requests are computed in, where it can be known."""
    if getattr(backend, "widens", False):
        return "float32"
    return str(backend.model.dtype).removeprefix("torch.") if is_hf(backend) else None


def tokenizer_of(backend: LM) -> Any:
    return getattr(backend, "tokenizer", None)


def window(backend: LM) -> int | None:
    """How many tokens the model can read, or None if that is unlimited or cannot be counted."""
    if tokenizer_of(backend) is None or not hasattr(backend, "tok_encode"):
        return None
    if is_our_hf(backend) and backend.config.model_type in _RELATIVE_POSITIONS:
        return int(backend._max_length) if backend._max_length else None
    length = getattr(backend, "max_length", None)
    return int(length) if length else None


def count_tokens(backend: LM, text: str) -> int:
    # A chat server's `tok_encode` hands the text back.
    encode = backend.tokenizer.encode if is_chat_server(backend) else backend.tok_encode
    return len(encode(text))


def special_tokens(backend: LM) -> set[str]:
    tokenizer = tokenizer_of(backend)
    tokens = {
        *getattr(tokenizer, "all_special_tokens", ()),
        *getattr(tokenizer, "special_tokens_set", ()),  # tiktoken
        *(getattr(tokenizer, name, None) for name in ("bos_token", "eos_token")),  # remote
    }
    # Turn markers and the like are often added tokens that are not flagged as special.
    for token in getattr(tokenizer, "added_tokens_decoder", {}).values():
        if token.special or re.fullmatch(r"<.+>|\[.+\]", token.content):
            tokens.add(token.content)
    return {token for token in tokens if isinstance(token, str)}
