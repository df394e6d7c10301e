"""Puts a prompt into the chat template, with the system instruction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Chat:
    template: Callable[..., Any] | None = None  # the backend's `apply_chat_template`, if asked for
    system_instruction: str | None = None

    def wrap(self, prompt: str) -> Any:
        """What the backend is sent: text or, for a chat server, lm-eval's packed messages."""
        if self.template is not None:
            return self.template(self._messages(prompt), add_generation_prompt=True)
        return f"{self.system_instruction}\n\n{prompt}" if self.system_instruction else prompt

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
        return [*(system if self.system_instruction else []), {"role": "user", "content": prompt}]


def text_of(sent: Any) -> str:
    """A wrapped prompt as text. Packed messages are JSON."""
    return str(getattr(sent, "prompt", sent))
