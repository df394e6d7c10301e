"""Finds out whether a model thinks before it answers, and where its thinking ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM

from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.chat import Chat, text_of
from lm_eval_stance.backends.lm.requests import route
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.prompts.answers.thinking import (
    CHANNEL_TOKENS,
    THINK_END,
    THINK_START,
    drop_thinking,
    opens_thinking,
)

_THINKING_TAG = re.compile(r"[<\[][\w:|/]*(?:think|thought|channel)[\w|]*[>\]]", re.IGNORECASE)


@dataclass(frozen=True)
class Thinking:
    """How a model marks the thinking that comes before its answer."""

    expected: bool = False
    already_open: bool = False  # the output starts inside the block, with no tag to show it
    end: str = THINK_END

    def visible(self, output: str) -> str | None:
        """The output after its thinking, or None if the thinking never ended."""
        opening = THINK_START if self.already_open else ""
        return drop_thinking(opening + output.replace(self.end, THINK_END))


def think_end(backend: LM) -> str:
    """The text that ends this model's thinking."""
    marker = getattr(backend, "think_end_token", None) or THINK_END
    return str(backend.tokenizer.decode([marker]) if isinstance(marker, int) else marker)


def detect_thinking(backend: LM, chat: Chat) -> Thinking:
    """Whether a model thinks, going by its chat template and arguments."""
    end, prompt = think_end(backend), text_of(chat.wrap("?")).rstrip()
    if prompt.endswith(THINK_START):
        return Thinking(expected=True, already_open=True, end=end)
    enabled = getattr(backend, "enable_thinking", None)
    enabled = getattr(backend, "chat_template_args", {}).get("enable_thinking", enabled)
    if enabled is False or prompt.endswith(end):
        return Thinking(end=end)
    if end != THINK_END:
        # We cannot know this model's opening tag, so only its closing one shows that it is done.
        return Thinking(expected=True, already_open=True, end=end)
    source = getattr(traits.tokenizer_of(backend), "chat_template", None) if chat.template else None
    if all(token in str(source) for token in CHANNEL_TOKENS):
        return Thinking(expected=True, already_open=True)  # until its final channel
    if THINK_END not in str(source) and (tag := _THINKING_TAG.search(str(source))):
        raise StanceError(
            f"This chat template has {tag[0]}, so the model may think in a form that we cannot "
            "tell from its answer. In --model_args, set think_end_token to the text that ends its "
            "thinking, or enable_thinking=False if it will not think."
        )
    declared = enabled or getattr(backend, "think_end_token", None)
    return Thinking(expected=bool(declared or THINK_END in str(source)))


def thinking_shown_by(reply: str, end: str) -> Thinking:
    """A chat server's template is out of sight, so go by how it answers something trivial."""
    if end in reply or drop_thinking(reply) != reply:
        return Thinking(expected=True, already_open=not opens_thinking(reply), end=end)
    return Thinking(end=end)


def keep_thinking(backend: LM) -> None:
    """Stop a backend with a `think_end_token` from cutting the thinking out of our replies.

    Once it has, an unfinished thought looks just like an answer.
    """
    needless = traits.is_our_hf(backend) or not getattr(backend, "think_end_token", None)
    if needless or "generate_until" in vars(backend):
        return
    generate = backend.generate_until

    def generate_until(requests: Sequence[Instance], *args: Any, **kwargs: Any) -> list[str]:
        def as_usual(share: list[Instance]) -> list[str]:
            return list(generate(share, *args, **kwargs))

        def uncut(share: list[Instance]) -> list[str]:
            marker, backend.think_end_token = backend.think_end_token, None
            try:
                return as_usual(share)
            finally:
                backend.think_end_token = marker

        return route(requests, ours=uncut, others=as_usual)

    backend.generate_until = generate_until
