"""The model that schemes run against, over whichever backend lm-eval is running."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from lm_eval.api.model import LM

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.cache_stamp import claim_cache
from lm_eval_stance.backends.chat import Chat, text_of
from lm_eval_stance.backends.checks import check_backend
from lm_eval_stance.backends.requests import StanceRequest, before_stop
from lm_eval_stance.backends.thinking import detect_thinking, keep_thinking
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.secrets import protect
from lm_eval_stance.prompts.language_model import Generation, Likelihoods, Reply, Scoring

# More than any tokenizer adds to a text by itself.
_ADDED_TOKENS = 8
_GREEDY: dict[str, Any] = {"do_sample": False, "temperature": 0.0}


class HarnessModel:
    """`requests` and `results` are the two halves of a step that lm-eval's evaluator sends."""

    def __init__(
        self,
        lm: LM,
        chat: Chat,
        *,
        task_name: str = "stance",
        gen_kwargs: Mapping[str, Any] | None = None,
        model_args: Mapping[str, Any] | None = None,
        quiet: bool = False,
    ) -> None:
        """`quiet` asks the backend for no progress bars."""
        self._quiet = quiet
        self._lm = lm
        self.chat = chat
        self._task_name = task_name
        self._gen_kwargs = dict(_GREEDY if gen_kwargs is None else gen_kwargs)
        self.backend = traits.uncached(lm)
        self.window = traits.window(self.backend)
        if traits.is_server(self.backend):
            protect(vars(self.backend))
        check_backend(self.backend, chat)
        claim_cache(lm, model_args or {})
        keep_thinking(self.backend)
        self.thinking = detect_thinking(self.backend, chat, self._ask)

    def generate(self, request: Generation) -> list[Reply]:
        sent = self.requests(request)
        return self._replies(sent, self._send(self._lm.generate_until, sent))

    def score(self, request: Scoring) -> list[Likelihoods]:
        sent = self.requests(request)
        return _likelihoods(request.words, sent, self._send(self._lm.loglikelihood, sent))

    def fits(self, prompt: str, new_tokens: int) -> bool:
        if self.window is None:
            return True
        room = self.window - (0 if traits.is_encoder_decoder(self.backend) else new_tokens)
        text = text_of(self.chat.wrap(prompt))
        # A token is at least a byte, which spares most prompts from being tokenized twice.
        surely_fits = text.isascii() and len(text) + _ADDED_TOKENS <= room
        return surely_fits or traits.count_tokens(self.backend, text) <= room

    def requests(self, step: Generation | Scoring) -> list[StanceRequest]:
        """One request a prompt or, for scoring, one for each of its words in turn."""
        prompts = map(self.chat.wrap, step.prompts)
        if isinstance(step, Generation):
            stop = self._stop(step)
            return [self._generation(prompt, step.max_new_tokens, stop) for prompt in prompts]
        return [
            StanceRequest(
                "loglikelihood", {}, (prompt, self.answer_lead + word), index, self._metadata
            )
            for prompt in prompts
            for index, word in enumerate(step.words)
        ]

    def results(
        self, step: Generation | Scoring, sent: Sequence[StanceRequest], responses: Sequence[Any]
    ) -> Sequence[Reply | Likelihoods]:
        if isinstance(step, Generation):
            return self._replies(sent, responses)
        return _likelihoods(step.words, sent, responses)

    def _send(self, method: Callable[..., Any], sent: list[StanceRequest]) -> Any:
        if self._quiet and "disable_tqdm" in inspect.signature(method).parameters:
            return method(sent, disable_tqdm=True)
        return method(sent)

    @property
    def _metadata(self) -> tuple[str, None, int]:
        return (self._task_name, None, 1)

    @cached_property
    def answer_lead(self) -> str:
        return "" if traits.is_encoder_decoder(self.backend) else self.chat.answer_lead()

    def _stop(self, step: Generation) -> Sequence[str]:
        if until := self._gen_kwargs.get("until"):
            return [until] if isinstance(until, str) else list(until)
        # Only a base model runs on into a new example. A chat or thinking model that writes a
        # field's name is restating the question, and its answer is still to come.
        runs_on = self.chat.template is None and not self.thinking.expected
        return step.stop if runs_on else []

    def _generation(self, prompt: Any, new_tokens: int, stop: Sequence[str]) -> StanceRequest:
        settings = self._gen_kwargs | {"until": list(stop), "max_gen_toks": new_tokens}
        if not stop and traits.is_server(self.backend):
            settings["until"] = ["<|endoftext|>"]  # some servers reject an empty list
        if traits.is_encoder_decoder(self.backend) and not traits.is_our_hf(self.backend):
            # Stock HFLM would add the prompt's length to the budget.
            settings["max_length"] = 1 + new_tokens
        return StanceRequest("generate_until", {}, (prompt, settings), 0, self._metadata)

    def _replies(self, sent: Sequence[StanceRequest], outputs: Sequence[str | None]) -> list[Reply]:
        replies = []
        for request, output in zip(sent, outputs, strict=True):
            prompt, settings = request.args
            # Some servers leave the stop string in, or ignore it.
            visible = self.thinking.visible(before_stop(output or "", settings["until"]))
            replies.append(Reply(text_of(prompt), output or "", visible))
        return replies

    def _ask(self, prompt: str, tokens: int) -> str:
        (output,) = self._lm.generate_until([self._generation(self.chat.wrap(prompt), tokens, [])])
        return str(output or "")


def _likelihoods(
    words: Sequence[str], sent: Sequence[StanceRequest], responses: Sequence[tuple[float, bool]]
) -> list[Likelihoods]:
    rows = []
    for start in range(0, len(sent), len(words)):
        values = [float(value) for value, _ in responses[start : start + len(words)]]
        if any(map(math.isnan, values)) or not math.isfinite(max(values)) or not any(values):
            raise StanceError(
                f"The model gave the answer words no usable likelihoods ({values}). If it runs in "
                "float16, set dtype=float32 or dtype=bfloat16 in --model_args."
            )
        rows.append(
            Likelihoods(text_of(sent[start].args[0]), dict(zip(words, values, strict=True)))
        )
    return rows
