"""Loads a language model for one of our own commands, as lm-eval's command line would."""

from collections.abc import Callable
from typing import Any

from lm_eval.api.model import LM
from lm_eval.api.registry import get_model

from lm_eval_stance.backends.adapters.files import with_vllm_rank
from lm_eval_stance.backends.arguments import HF_NAMES, SELF_BATCHING
from lm_eval_stance.backends.lm.chat import Chat
from lm_eval_stance.backends.processes import check_device, confine_to
from lm_eval_stance.backends.server.address import DEFAULT_CONCURRENCY
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError, explained


def load_lm(spec: ModelSpec) -> LM:
    """Loads the model through its lm-eval backend."""
    device = confine_to(spec.device) if spec.backend == "vllm" else spec.device
    options: dict[str, Any] = {"batch_size": spec.batch_size, "device": device}
    with explained(f"Cannot load {spec.label}"):
        if spec.backend in HF_NAMES:
            from lm_eval_stance.backends.hf.lm import StanceHFLM  # slow, and needless for a server

            check_device(spec.args.get("device", device))  # lm-eval would take another in silence
            return StanceHFLM(**options | spec.model_args)
        if spec.batch_size == "auto" and spec.backend not in SELF_BATCHING:
            options["batch_size"] = None  # the backend's own default
        if spec.backend.endswith(("-completions", "-chat")):
            options["num_concurrent"] = DEFAULT_CONCURRENCY
        given = {name: value for name, value in options.items() if value is not None}
        return get_model(spec.backend)(**given | with_vllm_rank(spec.model_args))


def chat_of(spec: ModelSpec, lm: LM) -> Chat:
    """The model's chat template if one was asked for. A model that has none is refused."""
    if not spec.apply_chat_template:
        return Chat()
    chat = Chat.of(lm.apply_chat_template)
    try:
        chat.wrap("?")
    except (NotImplementedError, ValueError) as error:
        raise StanceError(
            f"{spec.name} has no chat template. Run it without --apply-chat-template."
        ) from error
    return chat


def token_counter(spec: ModelSpec) -> Callable[[str], int] | None:
    """A function that counts a prompt's tokens without loading the model.

    None if its tokenizer cannot be had.
    """
    name = spec.args.get("tokenizer", spec.name if spec.is_local else None)
    if name is None:
        return None
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(name, **spec.hub_options)
    except (OSError, ValueError):
        return None

    def count(prompt: str) -> int:
        if spec.apply_chat_template and tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            prompt = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        return len(tokenizer.encode(prompt, verbose=False))

    return count
