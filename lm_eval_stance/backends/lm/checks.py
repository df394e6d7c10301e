"""Refuses, before any row is run, a backend that would fail late or give a wrong score."""

from contextlib import suppress

from lm_eval.api.model import LM, TemplateLM

from lm_eval_stance.backends.checkpoint import check_is_generative
from lm_eval_stance.backends.hf.output_head import head_was_overwritten
from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.chat import Chat
from lm_eval_stance.backends.lm.thinking import Thinking
from lm_eval_stance.core.errors import StanceError, one_line


def check_backend(backend: LM, chat: Chat) -> None:
    """Refuses a loaded model whose stance scores would be wrong."""
    if traits.is_hf(backend):
        check_is_generative(traits.model_name(backend), backend.config.to_dict())
    if traits.is_hf(backend) and head_was_overwritten(backend.model):
        raise StanceError(
            "lm-eval's stock HFLM has overwritten this model's output head with its embeddings, "
            "so its answers would be noise. Load the model afresh with "
            "lm_eval.api.registry.get_model('hf')(...) or --model hf, with STANCE_PLUGIN unset."
        )
    if whose := getattr(backend, "missing_weights", None):
        raise StanceError(
            f"{whose} lacks some weights, or has them for other layers, so its answers would be "
            "wrong. Copy or download it again."
        )
    if traits.is_chat_server(backend) and chat.template is None:
        raise StanceError("A chat server takes messages, not text. Add --apply_chat_template.")
    takes_text = traits.is_server(backend) and not traits.is_chat_server(backend)
    if takes_text and not isinstance(chat.wrap("?"), str):
        raise StanceError(
            "lm-eval would send chat messages to a server that takes text. Use --model "
            "local-chat-completions, or set tokenizer_backend=huggingface,tokenized_requests=True."
        )


def check_likelihoods(backend: LM, thinking: Thinking) -> None:
    if problem := _why_no_likelihoods(backend):
        raise StanceError(
            f"The _ll tasks need likelihoods of a prompt's tokens, and {type(backend).__name__}"
            f" gave none ({problem}). Run the task without _ll, or use --model hf or vllm."
        )
    if thinking.expected:
        raise StanceError(
            "This model thinks before it answers, so an _ll task would score the start of its "
            "thinking. Set enable_thinking=False in --model_args if its template has that switch, "
            "or run the task without _ll."
        )


def _why_no_likelihoods(backend: LM) -> str | None:
    if not isinstance(backend, TemplateLM):
        with suppress(IndexError, ValueError):  # objecting to an empty list is no refusal
            try:
                backend.loglikelihood([])
            except NotImplementedError as error:
                return one_line(error)
    return None
