"""The model that schemes run against, over whichever backend lm-eval is running."""

import inspect
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from lm_eval.api.model import LM
from lm_eval.utils import hash_string

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.arguments import NAMING_ARGS
from lm_eval_stance.backends.cache_stamp import claim_cache
from lm_eval_stance.backends.chat import Chat, text_of
from lm_eval_stance.backends.checks import check_backend
from lm_eval_stance.backends.requests import StanceRequest, before_stop
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.thinking import detect_thinking, keep_thinking
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.prediction import Step
from lm_eval_stance.core.records import AdapterIdentity, ModelIdentity
from lm_eval_stance.core.secrets import protect
from lm_eval_stance.core.seen import NONE_SEEN
from lm_eval_stance.prompts.language_model import Generation, Reply, Scoring

# More than any tokenizer adds to a text by itself.
_ADDED_TOKENS = 8
_GREEDY: dict[str, Any] = {"do_sample": False, "temperature": 0.0}


class HarnessModel:
    """`requests` and `replies` are the two halves of a step that lm-eval's evaluator sends."""

    def __init__(
        self,
        lm: LM,
        chat: Chat,
        spec: ModelSpec,
        *,
        task_name: str = "stance",
        gen_kwargs: Mapping[str, Any] | None = None,
        quiet: bool = False,
    ) -> None:
        """`quiet` asks the backend for no progress bars."""
        self._lm, self.chat, self._quiet = lm, chat, quiet
        self._metadata = (task_name, None, 1)
        self._gen_kwargs = _GREEDY | dict(gen_kwargs or {})
        backend = self.backend = traits.uncached(lm)
        self.window = traits.window(backend)
        if traits.is_server(backend):
            protect(vars(backend))
        check_backend(backend, chat)
        adapters: list[AdapterIdentity] = []
        self.seen = NONE_SEEN
        if traits.is_hf(backend) or getattr(backend, "lora_request", None):
            from lm_eval_stance.backends.adapters import (
                describe_adapters,
            )  # a server needs no torch

            adapters, self.seen = describe_adapters(backend, chat)
        template = backend.chat_template(True) if chat.template else None
        self.identity = ModelIdentity(
            spec.name,
            spec.backend,
            {name: value for name, value in spec.args.items() if name not in NAMING_ARGS},
            server=backend.base_url if traits.is_server(backend) else None,
            revision=traits.hub_commit(backend),
            dtype=traits.compute_dtype(backend),
            apply_chat_template=chat.template is not None,
            chat_template_hash=hash_string(template) if template else None,
            adapters=adapters,
        )
        claim_cache(lm, self.identity, spec.args)
        keep_thinking(backend)
        self.thinking = detect_thinking(backend, chat, self._ask)

    def run(self, request: Generation | Scoring) -> list[Reply]:
        method = self._lm.loglikelihood if isinstance(request, Scoring) else self._lm.generate_until
        can_be_quiet = self._quiet and "disable_tqdm" in inspect.signature(method).parameters
        sent = self.requests(request)
        responses = method(sent, disable_tqdm=True) if can_be_quiet else method(sent)
        return self.replies(request, sent, responses)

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

    def replies(
        self, step: Generation | Scoring, sent: Sequence[StanceRequest], responses: Sequence[Any]
    ) -> list[Reply]:
        if isinstance(step, Scoring):
            return _likelihoods(step, sent, responses)
        replies = []
        for request, output in zip(sent, responses, strict=True):
            prompt, settings = request.args
            # Some servers leave the stop string in, or ignore it.
            visible = self.thinking.visible(before_stop(output or "", settings["until"]))
            done = Step(step.name, text_of(prompt), output or "", unfinished=visible is None)
            replies.append((done, visible or ""))
        return replies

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

    def _ask(self, prompt: str, tokens: int) -> str:
        (output,) = self._lm.generate_until([self._generation(self.chat.wrap(prompt), tokens, [])])
        return str(output or "")


def _likelihoods(
    step: Scoring, sent: Sequence[StanceRequest], responses: Sequence[tuple[float, bool]]
) -> list[Reply]:
    rows, words = [], step.words
    for start in range(0, len(sent), len(words)):
        values = [float(value) for value, _ in responses[start : start + len(words)]]
        if any(map(math.isnan, values)) or not math.isfinite(max(values)) or not any(values):
            raise StanceError(
                f"The model gave the answer words no usable likelihoods ({values}). If it runs in "
                "float16, set dtype=float32 or dtype=bfloat16 in --model_args."
            )
        by_word = dict(zip(words, values, strict=True))
        rows.append((Step(step.name, text_of(sent[start].args[0]), log_likelihoods=by_word), ""))
    return rows
