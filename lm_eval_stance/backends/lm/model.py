"""The model that schemes run against, over an lm-eval backend that runs its own requests."""

import inspect
import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from lm_eval.api.model import LM
from lm_eval.utils import hash_string

from lm_eval_stance.backends.arguments import NAMING_ARGS, TUNED_ATTENTIONS
from lm_eval_stance.backends.hf.output_head import head_was_overwritten, restore_head
from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.cache_stamp import claim_cache
from lm_eval_stance.backends.lm.chat import Chat, text_of
from lm_eval_stance.backends.lm.checks import check_backend, check_likelihoods
from lm_eval_stance.backends.lm.requests import StanceRequest, before_stop
from lm_eval_stance.backends.lm.thinking import Thinking, detect_thinking, keep_thinking
from lm_eval_stance.backends.prompted_model import GREEDY, chosen_stop
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.prediction import Step
from lm_eval_stance.core.records import LikelihoodSource, ModelIdentity
from lm_eval_stance.core.secrets import protect
from lm_eval_stance.core.seen import NONE_SEEN
from lm_eval_stance.prompts.language_model import Generation, Reply, Scoring

logger = logging.getLogger("lm_eval.stance")

# More than any tokenizer adds to a text by itself.
_ADDED_TOKENS = 8
_POSTS_A_LOAD = 50_000
_NEARLY = 0.85  # a text may be read in fewer tokens than it was written in
_TOKEN_BYTES = 3  # fewer than is usual, for a backend whose tokenizer is out of reach


class HarnessModel:
    """Any lm-eval model, asked as our schemes ask."""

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
        """Checks the backend, and finds out which model it is.

        `quiet` asks the backend for no progress bars.
        """
        self._lm, self.chat, self._quiet = lm, chat, quiet
        self._metadata = (task_name, None, 1)
        self._gen_kwargs, self._scores_answers = GREEDY | dict(gen_kwargs or {}), False
        backend = self.backend = traits.uncached(lm)
        self.window, self.tokenizer = traits.window(backend), traits.tokenizer_of(backend)
        self.special_tokens: Collection[str] = traits.special_tokens(backend)
        self.posts_at_once = 64 if traits.is_hf(backend) and backend.device.type == "cpu" else 512
        if traits.is_server(backend):
            protect(vars(backend))
        if traits.is_hf(backend) and isinstance(spec.args.get("pretrained"), str):
            _mend_head(backend, spec)
        if getattr(backend, "data_parallel_size", 1) > 1:
            self.posts_at_once = _POSTS_A_LOAD
            logger.warning(
                "With data_parallel_size, lm-eval loads the model again for each step, longer "
                "reply and follow-up. tensor_parallel_size loads it once."
            )
        check_backend(backend, chat)
        if traits.is_our_hf(backend) and backend.fast_path:
            _warn_of_attention(str(backend.model.config._attn_implementation))
        self.identity, self.seen = identity_of(backend, chat, spec), NONE_SEEN
        if traits.is_hf(backend) or getattr(backend, "lora_request", None):
            from lm_eval_stance.backends.adapters.loaded import (
                describe_adapters,
            )  # which needs torch

            self.identity.adapters, self.seen = describe_adapters(backend, chat)
        claim_cache(lm, self.identity, spec.args)
        keep_thinking(backend)
        self.thinking = detect_thinking(backend, chat)

    def prepare(self, words: Sequence[str], *, likelihood: bool) -> LikelihoodSource:
        check_likelihoods(self.backend, self.thinking)
        self._scores_answers = not likelihood
        return "exact"

    def request_settings(self, answer_tokens: int) -> None:
        return None

    def run(self, request: Generation | Scoring) -> list[Reply]:
        method = self._lm.loglikelihood if isinstance(request, Scoring) else self._lm.generate_until
        can_be_quiet = self._quiet and "disable_tqdm" in inspect.signature(method).parameters
        sent = self.requests(request)
        responses = method(sent, disable_tqdm=True) if can_be_quiet else method(sent)
        replies = self._read(request, sent, responses)
        if isinstance(request, Scoring) or not (request.words and self._scores_answers):
            return replies
        scored = self.run(Scoring(request.name, request.prompts, request.words))
        return [
            (replace(step, log_likelihoods=again.log_likelihoods), visible)
            for (step, visible), (again, _) in zip(replies, scored, strict=True)
        ]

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
            stop = stop_strings(step.stop, self._gen_kwargs, self.chat, self.thinking)
            return [self._generation(prompt, step.max_new_tokens, stop) for prompt in prompts]
        return [
            StanceRequest(
                "loglikelihood", {}, (prompt, self.answer_lead + word), index, self._metadata
            )
            for prompt in prompts
            for index, word in enumerate(step.words)
        ]

    def replies(self, step: Generation | Scoring, sent: Sequence[StanceRequest]) -> list[Reply]:
        # A request that padded this process's share has more than one response.
        return self._read(step, sent, [request.resps[0] for request in sent])

    def _read(
        self, step: Generation | Scoring, sent: Sequence[StanceRequest], responses: Sequence[Any]
    ) -> list[Reply]:
        if isinstance(step, Scoring):
            return _likelihoods(step, sent, responses)
        replies = []
        for request, output in zip(sent, responses, strict=True):
            prompt, settings = request.args
            # Some servers leave the stop string in, or ignore it.
            text = before_stop(output or "", settings["until"])
            visible = self.thinking.visible(text)
            done = Step(step.name, text_of(prompt), output or "", unfinished=visible is None)
            if step.words and text == output and self._fills(text, step.max_new_tokens):
                done = replace(done, cut_off=True)
            replies.append((done, visible or ""))
        return replies

    def _fills(self, output: str, budget: int) -> bool:
        """Whether the budget may have ended an output. lm-eval's backends do not say."""
        if (
            size := len(output.encode(errors="replace"))
        ) < _NEARLY * budget:  # a token is at least a byte
            return False
        if self.tokenizer is None or not hasattr(self.backend, "tok_encode"):
            return max(len(output.split()), size / _TOKEN_BYTES) >= _NEARLY * budget
        return traits.count_tokens(self.backend, output) >= _NEARLY * budget

    @cached_property
    def answer_lead(self) -> str:
        return "" if traits.is_encoder_decoder(self.backend) else self.chat.answer_lead()

    def _generation(self, prompt: Any, new_tokens: int, stop: Sequence[str]) -> StanceRequest:
        settings = self._gen_kwargs | {"until": list(stop), "max_gen_toks": new_tokens}
        if traits.is_encoder_decoder(self.backend) and not traits.is_our_hf(self.backend):
            # Stock HFLM would add the prompt's length to the budget.
            settings["max_length"] = 1 + new_tokens
            logging.getLogger("lm_eval.models.huggingface").addFilter(_is_not_about_max_length)
        return StanceRequest("generate_until", {}, (prompt, settings), 0, self._metadata)


def _is_not_about_max_length(record: logging.LogRecord) -> bool:
    """Drops the advice against our own setting, which lm-eval would give for every row."""
    return not str(record.msg).startswith("`max_length` in generation kwargs")


@cache
def _warn_of_attention(name: str) -> None:
    if name not in TUNED_ATTENTIONS:
        logger.warning(
            f"With attn_implementation={name}, stance tasks run on plain `generate`, which shares "
            "no prefix between rows. They are likely to be faster without that argument."
        )


def _mend_head(backend: LM, spec: ModelSpec) -> None:
    if head_was_overwritten(backend.model):  # by the stock `hf`, under STANCE_PLUGIN=0
        with explained(f"Cannot read the output head of {spec.name}"):
            restore_head(backend.model, **spec.hub_options)
        logger.warning(
            f"lm-eval overwrote the output head of {spec.name}, which turns its answers to noise. "
            "It was read again, for every task of this run."
        )


def identity_of(backend: LM, chat: Chat, spec: ModelSpec) -> ModelIdentity:
    """Which model a backend is running, leaving out its adapters."""
    template = backend.chat_template(True) if chat.template else None
    return ModelIdentity(
        spec.name,
        spec.backend,
        {name: value for name, value in spec.args.items() if name not in NAMING_ARGS},
        server=backend.base_url if traits.is_server(backend) else None,
        revision=traits.hub_commit(backend),
        dtype=traits.compute_dtype(backend),
        apply_chat_template=chat.template is not None,
        chat_template_hash=hash_string(template) if template else None,
        chat_template_date=chat.date,
    )


def stop_strings(
    of_step: Sequence[str], gen_kwargs: Mapping[str, Any], chat: Chat, thinking: Thinking
) -> Sequence[str]:
    """What ends a reply. A step's own strings do, unless the model chats or thinks."""
    if chosen := chosen_stop(gen_kwargs):
        return chosen
    # Only a base model runs on into a new example. A chat or thinking model that writes a
    # field's name is restating the question, and its answer is still to come.
    return of_step if chat.template is None and not thinking.expected else []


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
