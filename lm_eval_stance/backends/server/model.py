"""A chat model behind an OpenAI-compatible URL, asked once for each prompt."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tqdm import tqdm

from lm_eval_stance.backends.lm.requests import before_stop
from lm_eval_stance.backends.lm.thinking import Thinking, thinking_shown_by
from lm_eval_stance.backends.prompted_model import GREEDY, chosen_stop
from lm_eval_stance.backends.server.address import Address, ServerError, ServerOptions
from lm_eval_stance.backends.server.completion import Completion, Json, Score, required
from lm_eval_stance.backends.server.endpoint import Endpoint
from lm_eval_stance.backends.server.handshake import (
    TRIVIAL_PROMPT,
    Handshake,
    stated_window,
)
from lm_eval_stance.backends.server.names import check_name, is_adapter
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.backends.server.top_tokens import (
    ANSWER_FIELD,
    answer_grammar,
    answer_schema,
    word_scores,
)
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.prediction import FAILED, FOLLOW_UP, Step
from lm_eval_stance.core.records import LikelihoodSource, ModelIdentity
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN
from lm_eval_stance.prompts.answers.thinking import THINK_END
from lm_eval_stance.prompts.language_model import (
    WORD_TOKENS,
    Generation,
    Reply,
    Scoring,
    messages_of,
)

logger = logging.getLogger("lm_eval.stance")

_TOP_TOKENS = (20, 5)  # the most that OpenAI gives, and that some others do
_HOPELESS_FAILURES = 16
# llama.cpp and vLLM read these in a message as the model's own markers.
_COMMON_MARKERS = (
    *("<|", "<\uff5c", "<s>", "</s>", "<bos>", "<eos>", "<think>", "</think>"),
    *("[INST]", "[/INST]", "<start_of_turn>", "<end_of_turn>"),
)


class ServedModel:
    """A model behind `--server`."""

    seen, posts_at_once, is_chat = NONE_SEEN, 512, True
    tokenizer: Any = None
    _names_its_model = True
    special_tokens: Collection[str] = _COMMON_MARKERS

    def __init__(
        self,
        identity: ModelIdentity,
        address: Address,
        options: ServerOptions,
        saved: SavedReplies,
        *,
        gen_kwargs: Mapping[str, Any],
        in_chunks: bool = False,
    ) -> None:
        self.identity, self._options, self._saved = identity, options, saved
        self._gen_kwargs, self._in_chunks = GREEDY | dict(gen_kwargs), in_chunks
        self._endpoint = Endpoint(address, options)
        chosen = [name for name, value in gen_kwargs.items() if GREEDY.get(name) != value]
        trivial = partial(self._body, TRIVIAL_PROMPT, stop=self._stop(()))
        self._handshake = Handshake(self._endpoint, trivial, chosen, is_chat=self.is_chat)
        listed = self._endpoint.models()
        answered = self._handshake.reply.model
        if self._names_its_model and (asked := trivial(1).get("model")):
            check_name(asked, answered, listed, options, address)
        self._is_llama_cpp = any(model.get("owned_by") == "llamacpp" for model in listed)
        self.window = options.max_length or stated_window(identity.model, listed)
        self.identity = replace(identity, served_as=answered or None)
        if is_adapter(identity.model, listed, options):
            self.identity.training_data, self.seen = "unknown", UNKNOWN_SEEN
        self.thinking = self._thinking()
        self._constraint: Json = {}
        self._scoring: Json = {}
        self._has_answered, self._failures = saved.usage() is not None, 0
        if "temperature" in self._handshake.dialect.dropped:
            logger.warning(f"{identity.model} takes no temperature, so its answers may vary.")

    def constrain(self, words: Sequence[str]) -> None:
        """From now on a follow-up's answer is one of these words, if the server can see to it."""
        # JSON moves a small model's answers more than a grammar, which leaves no room to think.
        is_bare = self._is_llama_cpp and not self.thinking.expected
        constraint: Json = {"response_format": answer_schema(words)}
        if is_bare:
            constraint = {"grammar": answer_grammar(words)}
        reply = self._handshake.tried(constraint)
        if reply and (is_bare or f'"{ANSWER_FIELD}"' in reply.text):  # Anthropic ignores a schema
            self._constraint = constraint

    def prepare(self, words: Sequence[str], *, likelihood: bool) -> LikelihoodSource:
        if likelihood and self.thinking.expected:
            raise StanceError(
                "This model thinks before it answers, so an _ll task would not score its first "
                "word. Turn its thinking off, or run the task without _ll."
            )
        for count in _TOP_TOKENS:
            asked = (
                {"logprobs": True, "top_logprobs": count} if self.is_chat else {"logprobs": count}
            )
            reply = self._handshake.tried(asked, partial(word_scores, words))
            if reply and reply.log_likelihoods is not None:
                self._scoring = asked
                return "top_logprobs"
            if reply:
                break
        raise StanceError(
            f"The _ll tasks need log-probabilities, and {self._endpoint.address} gives none. Run "
            "the task without _ll."
        )

    def request_settings(self, answer_tokens: int) -> dict[str, Any]:
        body = self._handshake.dialect.apply(self._body("?", answer_tokens, self._stop(())))
        sent = {name: body[name] for name in body.keys() - {"model", "messages", "prompt"}}
        sent |= {"in_a_follow_up": self._constraint} if self._constraint else {}
        return dict(sorted(without_secrets({**sent, **self._scoring}).items()))

    def fits(self, prompt: str, new_tokens: int) -> bool:
        return True  # the server says when it does not

    def run(self, request: Generation | Scoring) -> list[Reply]:
        step = request
        if isinstance(step, Scoring):
            step = Generation(step.name, step.prompts, step.max_new_tokens, ())
        score: Score | None = None
        if request.words and self._scoring:
            is_written = isinstance(request, Generation)
            score = partial(word_scores, request.words, only_if_written=is_written)
            score = score if is_written else required(score)
        extras = dict(self._scoring) if request.words else {}
        extras |= self._constraint if request.name == FOLLOW_UP else {}
        return self._for_each(step.prompts, partial(self._reply, step, extras, score))

    def _for_each(self, prompts: Sequence[str], reply: Callable[[str, int], Reply]) -> list[Reply]:
        """Identical prompts are sent once, unless each is a new draw."""
        draws: Counter[str] = Counter()
        asked = []
        for prompt in prompts:
            asked.append((prompt, draws[prompt]))
            draws[prompt] += bool(self._gen_kwargs["temperature"])
        distinct = list(dict.fromkeys(asked))
        # Under a job's own bar, this one shows only if the server is slow.
        shown = {"leave": False, "delay": 10} if self._in_chunks else {}
        with tqdm(total=len(distinct), desc="Asking the server", **shown) as bar:

            def work(question: tuple[str, int]) -> Reply:
                found = reply(*question)
                bar.update()
                return found

            replies = dict(zip(distinct, self._endpoint.pacer.run_all(work, distinct), strict=True))
        self._endpoint.hang_up()
        return [replies[question] for question in asked]

    def _reply(
        self, step: Generation, extras: Json, score: Score | None, prompt: str, draw: int
    ) -> Reply:
        stop, budget = self._stop(step.stop), step.max_new_tokens
        body = {**self._body(prompt, budget, stop), **extras}
        earlier = None if draw else self._earlier_reply(prompt, budget, stop, body)
        reply = earlier or self._ask(body, score, draw)
        # Groq gives an error in place of a reply that misses the schema, however much room it had.
        if reply == Completion(cut_off=True) and "response_format" in body:
            reply = self._ask({k: body[k] for k in body if k != "response_format"}, score, draw)
        if reply.gap:
            return Step(step.name, self._shown(prompt), gap=reply.gap, error=reply.text), ""
        # Some servers leave the stop string in, or ignore it.
        text = before_stop(reply.text, stop)
        visible = self.thinking.visible(text)
        # A token is at least a byte, so a shorter text shows that the budget went on thinking.
        is_hidden = not reply.reasoning and _bytes(reply.text) < budget
        if visible is None or (reply.cut_off and (is_hidden or not visible.strip())):
            visible, reply = None, replace(reply, log_likelihoods=None)
        done = Step(
            step.name,
            self._shown(prompt),
            reply.text,
            reply.log_likelihoods or None,
            unfinished=visible is None,
            cut_off=reply.cut_off and text == reply.text,
            reasoning=reply.reasoning or None,
        )
        return done, visible or ""

    def _ask(self, usual: Json, score: Score | None, draw: int = 0) -> Completion:
        body, endpoint = self._handshake.dialect.apply(usual), self._endpoint
        key = self._key(usual, draw)
        reply = self._saved.get(key)
        if reply is None:
            reply = endpoint.ask(body, score)
            if reply.model and self.identity.served_as not in (None, reply.model):
                raise ServerError(
                    f"{endpoint.address} now answers as {reply.model}, and began as "
                    f"{self.identity.served_as}. Load that again, and repeat the command to resume."
                )
            if reply.gap != FAILED:
                self._saved.put(key, reply)
        if reply.gap != FAILED:
            self._has_answered = True
        elif not self._has_answered:
            self._failures += 1
            if self._failures >= _HOPELESS_FAILURES:
                raise ServerError(f"{endpoint.address} has failed on every row: {reply.text}.")
        return reply

    def _thinking(self) -> Thinking:
        reply = self._handshake.reply
        is_hidden = bool(reply.reasoning) or reply.output_tokens > _bytes(reply.text) + WORD_TOKENS
        shown = thinking_shown_by(reply.text, self._options.think_end_token or THINK_END)
        return replace(shown, expected=True) if is_hidden else shown

    def _stop(self, _step_stop: Sequence[str]) -> Sequence[str]:
        return chosen_stop(self._gen_kwargs)

    def _body(self, prompt: str, budget: int, stop: Sequence[str]) -> Json:
        given = {
            k: value for k, value in self._gen_kwargs.items() if k not in ("do_sample", "until")
        }
        messages = messages_of(prompt)
        body = {"model": self.identity.model, "messages": messages, "max_tokens": budget, **given}
        return body | {"stop": list(stop)} if stop else body

    def _shown(self, prompt: str) -> str:
        return prompt

    def _earlier_reply(
        self, prompt: str, budget: int, stop: Sequence[str], body: Json
    ) -> Completion | None:
        """One that release 0.6 saved, when it constrained the first question too."""
        return (
            self._saved.get(self._key({**body, **self._constraint})) if self._constraint else None
        )

    def _key(self, usual: Json, draw: int = 0) -> str:
        body = self._handshake.dialect.apply(usual)
        return content_hash([str(self._endpoint.address), self.identity.served_as, body, draw])


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
