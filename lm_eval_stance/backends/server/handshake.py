"""Finds out, before any row is sent, what a server accepts and whether its model thinks."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lm_eval_stance.backends.server.address import ServerError
from lm_eval_stance.backends.server.completion import Completion, Json, Rejected, Score
from lm_eval_stance.backends.server.endpoint import Endpoint
from lm_eval_stance.core.prediction import FAILED, TOO_LONG

TRIVIAL_PROMPT = "Reply with the word yes."
_OPTIONAL = ("temperature", "stop", "stop_sequences", "seed")
# A model that thinks may need the second, and a small window the last.
_BUDGET, _ROOM_TO_THINK, _SMALL_BUDGET = 256, 2048, 32

BodyFor = Callable[[int], Json]  # the trivial request, under a token budget


@dataclass(frozen=True)
class Dialect:
    """How a request must differ from the usual one."""

    dropped: frozenset[str] = frozenset()
    # OpenAI's reasoning models take only the newer name, and Ollama ignores it.
    renames_budget: bool = False

    def apply(self, body: Json) -> dict[str, Any]:
        kept = {name: value for name, value in body.items() if name not in self.dropped}
        if self.renames_budget:
            kept["max_completion_tokens"] = kept.pop("max_tokens")
        return kept

    def mended(self, body: Json, complaint: str, chosen: Collection[str]) -> "Dialect | None":
        """The dialect changed to meet a server's complaint, or None if that names nothing we may
        change.

        `chosen` are the user's.
        """
        named = self.apply(body).keys() & set(re.findall(r"\w+", complaint.lower()))
        if "max_tokens" in named and "max_completion_tokens" in complaint:
            return replace(self, renames_budget=True)
        dropped = named.intersection(_OPTIONAL).difference(chosen)
        return replace(self, dropped=self.dropped | dropped) if dropped else None


class Handshake:
    """The first requests to a server, which find out what it accepts."""

    def __init__(
        self, endpoint: Endpoint, body_for: BodyFor, chosen: Collection[str], *, is_chat: bool
    ) -> None:
        self._endpoint, self._body_for, self._chosen = endpoint, body_for, chosen
        self.dialect = Dialect()
        self._budget = _BUDGET if is_chat else _SMALL_BUDGET
        self.reply = self._first_reply()
        if self.reply.gap == TOO_LONG:
            self._budget = _SMALL_BUDGET
            self.reply = self._first_reply()
        elif self.reply.cut_off and is_chat:
            self._budget += _ROOM_TO_THINK
            self.reply = self._first_reply()
        endpoint.trivial = self.dialect.apply(body_for(_SMALL_BUDGET))

    def tried(self, extras: Json, score: Score | None = None) -> Completion | None:
        """The trivial request's reply with these added, or None if the server rejects them."""
        body = self.dialect.apply(self._body_for(self._budget)) | dict(extras)
        try:
            reply = self._endpoint.insist(body, score)
        except Rejected:
            return None
        return None if reply.gap else reply

    def _first_reply(self) -> Completion:
        body = self._body_for(self._budget)
        while True:
            try:
                reply = self._endpoint.insist(self.dialect.apply(body))
                break
            except Rejected as error:
                is_about_settings = error.status in (400, 422)
                mended = self.dialect.mended(body, str(error), self._chosen)
                if not is_about_settings or mended is None:
                    raise self._endpoint.explain(error) from None
                self.dialect = mended
        if reply.gap == FAILED:
            raise ServerError(
                f"{self._endpoint.address} gives no answer ({reply.text}). Check the URL, and that "
                "the server is running."
            )
        if reply.gap and (reply.gap != TOO_LONG or self._budget == _SMALL_BUDGET):
            raise self._endpoint.explain(Rejected(reply.text))
        return reply


def stated_window(name: str, listed: Sequence[Json]) -> int | None:
    """The model's window, where a server lists it as vLLM and llama.cpp do."""
    model = next((each for each in listed if each["id"] == name or len(listed) == 1), {})
    window = model.get("max_model_len") or (model.get("meta") or {}).get("n_ctx")
    return window if isinstance(window, int) else None
