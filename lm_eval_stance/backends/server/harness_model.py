"""Runs stance requests for lm-eval's API backends, whose own code keeps a failure as an answer.

The backend gives the URL, the headers and the form of a request. Other tasks' requests are its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from lm_eval.api.model import LM, CachingLM, hash_args

from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.cache_stamp import claim_cache
from lm_eval_stance.backends.lm.chat import Chat, text_of
from lm_eval_stance.backends.lm.checks import check_backend
from lm_eval_stance.backends.lm.model import identity_of, stop_strings
from lm_eval_stance.backends.lm.requests import StanceRequest
from lm_eval_stance.backends.lm.thinking import Thinking, detect_thinking
from lm_eval_stance.backends.server.address import Address, ServerOptions, keyed_address
from lm_eval_stance.backends.server.completion import Completion, Json, required
from lm_eval_stance.backends.server.handshake import TRIVIAL_PROMPT
from lm_eval_stance.backends.server.model import ServedModel
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.prediction import Step
from lm_eval_stance.core.records import LikelihoodSource
from lm_eval_stance.core.secrets import protect
from lm_eval_stance.prompts.language_model import Generation, Reply, Scoring

_ASSUMED_WINDOW = 2048  # lm-eval's, unless it is told


class CachedReplies(SavedReplies):
    """Saved replies that are also kept in the database of `--use_cache`."""

    def __init__(self, lm: CachingLM) -> None:
        super().__init__()
        self._cache = lm.dbdict

    def get(self, key: str) -> Completion | None:
        if (found := self._cache.get(key)) is not None:
            super().put(key, Completion(**found))
        return super().get(key)

    def put(self, key: str, reply: Completion) -> None:
        super().put(key, reply)
        self._cache[key] = asdict(reply)


def saved_replies(lm: LM, gen_kwargs: Mapping[str, Any]) -> SavedReplies:
    is_cached = isinstance(lm, CachingLM) and not gen_kwargs.get("do_sample")
    return CachedReplies(lm) if is_cached else SavedReplies()


class HarnessServedModel(ServedModel):
    """A model behind one of lm-eval's own API backends."""

    def __init__(
        self,
        lm: LM,
        chat: Chat,
        spec: ModelSpec,
        saved: SavedReplies,
        *,
        gen_kwargs: Mapping[str, Any],
        in_chunks: bool = False,
        is_ours: bool = False,
    ) -> None:
        """Checks the backend, and greets its server.

        `is_ours` says that one of our commands loaded `lm`, so the key follows our rule.
        """
        backend = self._backend = traits.uncached(lm)
        address = _address(backend, is_ours=is_ours and "header" not in spec.args)
        protect(vars(backend) | {"header": dict(address.headers)})
        check_backend(backend, chat)
        self._chat, self._args, self._echoes = chat, spec.args, False
        self._cache = lm.dbdict if isinstance(saved, CachedReplies) else {}
        self.is_chat, self.tokenizer = traits.is_chat_server(backend), traits.tokenizer_of(backend)
        # For a server that takes text, lm-eval's `model` may be there only to name the tokenizer.
        self._names_its_model = self.is_chat or "tokenizer" in spec.args or not self.tokenizer
        self.special_tokens = traits.special_tokens(backend) or self.special_tokens
        self.thinking = Thinking() if self.is_chat else detect_thinking(backend, chat)
        identity = identity_of(backend, chat, spec)
        claim_cache(lm, identity, spec.args)
        options = _options(backend, spec.args)
        super().__init__(
            identity, address, options, saved, gen_kwargs=gen_kwargs, in_chunks=in_chunks
        )

    def requests(self, step: Generation | Scoring) -> list[StanceRequest]:
        """lm-eval logs these, and is to send each no times. Only this method takes no requests."""
        return [
            StanceRequest("loglikelihood_rolling", {}, (self._shown(prompt),), 0, (None, None, 0))
            for prompt in step.prompts
        ]

    def replies(self, step: Generation | Scoring, sent: Sequence[StanceRequest]) -> list[Reply]:
        return self.run(step)

    def fits(self, prompt: str, new_tokens: int) -> bool:
        if self.window is None or self.tokenizer is None:
            return True
        text = self._shown(prompt)
        tokens = self.tokenizer.encode(text) if self.is_chat else self._tokens(text)
        return len(tokens) + new_tokens < self.window

    def prepare(self, words: Sequence[str], *, likelihood: bool) -> LikelihoodSource:
        """A server that scores a prompt's own tokens gives every word, however unlikely."""
        if likelihood and not self.is_chat and self.tokenizer and not self.thinking.expected:
            body, score = self._echo(TRIVIAL_PROMPT, words[0])
            reply = self._handshake.tried(body, score)
            self._echoes = bool(reply and reply.log_likelihoods)
        return "exact" if self._echoes else super().prepare(words, likelihood=likelihood)

    def request_settings(self, answer_tokens: int) -> dict[str, Any]:
        if not self._echoes:
            return super().request_settings(answer_tokens)
        body = self._handshake.dialect.apply(self._echo("?", "?")[0])
        return {name: value for name, value in body.items() if name not in ("model", "prompt")}

    def run(self, request: Generation | Scoring) -> list[Reply]:
        if isinstance(request, Scoring) and self._echoes:
            return self._for_each(request.prompts, partial(self._echoed, request))
        return super().run(request)

    def _echoed(self, step: Scoring, prompt: str, _draw: int) -> Reply:
        done, by_word = Step(step.name, self._shown(prompt)), dict[str, float]()
        for word in step.words:
            body, score = self._echo(prompt, word)
            reply = self._ask(body, required(score))
            if not reply.log_likelihoods:
                return replace(done, gap=reply.gap, error=reply.gap and reply.text), ""
            by_word |= reply.log_likelihoods
        return replace(done, log_likelihoods=by_word), ""

    def _echo(self, prompt: str, word: str) -> tuple[Json, Any]:
        text = self._shown(prompt)
        whole = text + self._chat.answer_lead() + word
        # White space that ends a prompt is scored with the word, as lm-eval does.
        before, after = len(self._tokens(text.rstrip())), len(self._tokens(whole))

        def score(_text: str, logprobs: Json) -> dict[str, float] | None:
            values = logprobs.get("token_logprobs") or ()
            # From the end, as the server may have added a first token. The last is a new one.
            return {word: sum(values[before - after - 1 : -1])} if len(values) > after else None

        return self._backend._create_payload(self._sent(whole), generate=False), score

    def _thinking(self) -> Thinking:
        return super()._thinking() if self.is_chat else self.thinking

    def _stop(self, step_stop: Sequence[str]) -> Sequence[str]:
        stop = stop_strings(step_stop, self._gen_kwargs, self._chat, self.thinking)
        return stop or ["<|endoftext|>"]  # some servers reject an empty list

    def _body(self, prompt: str, budget: int, stop: Sequence[str]) -> Json:
        body = self._stock_body(prompt, budget, stop)
        # lm-eval sets 1 for any OpenAI model with a "5" in its name.
        return {**body, "temperature": self._gen_kwargs["temperature"]}

    def _stock_body(self, prompt: str, budget: int, stop: Sequence[str]) -> Json:
        backend = self._backend
        payload: Json = backend._create_payload(
            self._sent(self._chat.wrap(prompt)),
            generate=True,
            gen_kwargs=self._settings(budget, stop),
            seed=backend._seed,
            eos=backend.eos_string,
        )
        return payload

    def _settings(self, budget: int, stop: Sequence[str]) -> dict[str, Any]:
        return self._gen_kwargs | {"until": list(stop), "max_gen_toks": budget}

    def _shown(self, prompt: str) -> str:
        return text_of(self._chat.wrap(prompt))

    def _sent(self, wrapped: Any) -> Any:
        """Text is left to the server, which adds the first token, unless we know the tokenizer."""
        if self.is_chat:
            return self._backend.create_message([wrapped])
        is_known = self._backend.tokenizer_backend == "huggingface"
        return [self._tokens(wrapped)] if is_known and self._backend.tokenized_requests else wrapped

    def _tokens(self, text: str) -> list[int]:
        if self._backend.tokenizer_backend != "huggingface":
            return list(self._backend.tok_encode(text))
        # As `hf` does. lm-eval leaves the first token out, and most models need it.
        has_first = bool(self.tokenizer.bos_token) and text.startswith(self.tokenizer.bos_token)
        adds = bool(self._args.get("add_bos_token", True)) and not has_first
        return list(self.tokenizer.encode(text, add_special_tokens=adds, verbose=False))

    def _earlier_reply(
        self, prompt: str, budget: int, stop: Sequence[str], body: Json
    ) -> Completion | None:
        """One that lm-eval's own code cached, if it sent the same. It cached failures as ""."""
        if not self._cache:
            return None
        wrapped = self._chat.wrap(prompt)
        text = self._cache.get(hash_args("generate_until", (wrapped, self._settings(budget, stop))))
        if not text or body != self._stock_body(prompt, budget, stop):
            return None
        sent = body.get("prompt")
        has_gained_a_token = isinstance(sent, list) and sent != [self._backend.tok_encode(wrapped)]
        return None if has_gained_a_token else Completion(text)


def _address(backend: LM, *, is_ours: bool) -> Address:
    vendor = "anthropic" if hasattr(backend, "anthropic_version") else "openai"
    verify = backend.verify_certificate and (backend.ca_cert_path or True)
    if is_ours:
        found = keyed_address(backend.base_url, vendor)
        version = {"anthropic-version": backend.anthropic_version} if vendor == "anthropic" else {}
        return replace(found, headers={**found.headers, **version}, verify=verify)
    # With no key lm-eval has "Bearer ", which is not a legal value.
    headers = {name: str(value).strip() for name, value in backend.header.items()}
    return Address(backend.base_url, headers, f"{vendor.upper()}_API_KEY", verify)


def _options(backend: LM, args: Mapping[str, Any]) -> ServerOptions:
    names = ("max_retries", "patience", "served_as", "adapter_of")
    options = {name: args[name] for name in names if name in args}
    if "max_length" in args or backend.max_length + 1 != _ASSUMED_WINDOW:
        options["max_length"] = backend.max_length + 1
    return ServerOptions.of(
        options
        | {
            "num_concurrent": min(backend._concurrent * backend._batch_size, 1000),
            "timeout": backend.timeout,
            "think_end_token": getattr(backend, "think_end_token", None),
        }
    )
