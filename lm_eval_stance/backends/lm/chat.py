"""Puts a prompt into the chat template, with the system instruction."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace
from typing import Any, Self

from lm_eval_stance.prompts.language_model import messages_of

_TODAY = date(2024, 7, 26)  # the day that Llama 3.1's template always gives
_ASKS_DATE = re.compile(r"""strftime_now\(\s*["'](.*?)["']\s*\)""")


@dataclass(frozen=True)
class Chat:
    """How a prompt is put into a model's chat template, if it is."""

    template: Callable[..., Any] | None = None  # the backend's `apply_chat_template`, if asked for
    system_instruction: str | None = None
    date: str | None = None  # that the template is told, if it asks

    @classmethod
    def of(cls, template: Callable[..., Any] | None, system_instruction: str | None = None) -> Self:
        """A template that asks for today's date gets a fixed one, or scores would drift."""
        backend = getattr(template, "__self__", None)
        tokenizer: Any = getattr(backend, "tokenizer", None)
        if not _ASKS_DATE.search(str(getattr(tokenizer, "chat_template", ""))):
            return cls(template, system_instruction)

        def apply(*args: Any, chat_template: str | None = None, **options: Any) -> Any:
            source = _ASKS_DATE.sub(_fixed_date, tokenizer.get_chat_template(chat_template))
            return tokenizer.apply_chat_template(*args, chat_template=source, **options)

        dated: Any = copy(backend)  # so that other tasks keep the true date
        dated.tokenizer = SimpleNamespace(apply_chat_template=apply)
        return cls(dated.apply_chat_template, system_instruction, _TODAY.isoformat())

    def wrap(self, prompt: str) -> Any:
        """What the backend is sent: text or, for a chat server, lm-eval's packed messages."""
        if self.template is not None:
            return self.template(self._messages(prompt), add_generation_prompt=True)
        return f"{self.system_instruction}\n\n{prompt}" if self.system_instruction else str(prompt)

    def answer_lead(self) -> str:
        """The white space that comes between a prompt and the first word of its answer."""
        if self.template is None:
            return " "
        # Templates differ: Llama 2 and Mistral put a space there, and most others nothing.
        lead = self._answered().removeprefix(text_of(self.wrap("?"))).partition("word")[0]
        return lead if lead.isspace() else ""

    def answer_ending(self) -> str:
        """What the template puts after an answer. lm-eval leaves a last turn open, so add one."""
        return self._answered({"role": "user", "content": "?"}).rpartition("word")[2]

    def _answered(self, *after: dict[str, str]) -> str:
        if self.template is None:
            return ""
        messages = [*self._messages("?"), {"role": "assistant", "content": "word"}, *after]
        return text_of(self.template(messages, add_generation_prompt=False))

    def _messages(self, prompt: str) -> list[dict[str, str]]:
        system = [{"role": "system", "content": self.system_instruction or ""}]
        return [*(system if self.system_instruction else []), *messages_of(prompt)]


def _fixed_date(call: re.Match[str]) -> str:
    return repr(_TODAY.strftime(call[1]))


def text_of(sent: Any) -> str:
    """A wrapped prompt as text. Packed messages are JSON."""
    return str(getattr(sent, "prompt", sent))
