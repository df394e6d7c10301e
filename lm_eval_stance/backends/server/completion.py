"""What a server's response amounts to: a reply, a gap in one row, or a reason to ask again."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from lm_eval_stance.core.prediction import FILTERED, REFUSED, TOO_LONG
from lm_eval_stance.core.secrets import hide_known, redact

Json = Mapping[str, Any]
# From a reply's text and its `logprobs` field, the log-likelihoods of some words.
Score = Callable[[str, Json], dict[str, float] | None]

_FILTERED = re.compile(
    r"content[_ ](?:filter|policy|management|exists risk)|invalid_prompt|prohibited_content"
    r"|\bflagged\b|data_inspection_failed",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window)|(?:prompt|input) is too long|request too large"
    r"|maximum (?:number of tokens|model length)|string_above_max_length"
    r"|max_new_tokens\W* must (?:be <|\\u003c|not exceed)|inputs\W* must have less than",
    re.IGNORECASE,
)
_WANTS_ROOM = re.compile(
    r"json_validate_failed|higher max_\w*tokens"
    r"|max_\w*tokens.{0,60}(?:at least|below minimum|too (?:low|small)|>=)"
)
# A quota that waiting for minutes will not bring back: OpenAI's credit, or one for the day.
_SPENT = re.compile(r"insufficient_quota|PerDay|per[_-]day")
# Ollama cuts a prompt and says nothing. It leaves its window, or one less, or half of it and half
# of the first four or five tokens. Windows are powers of two.
_OLLAMA, _SMALLEST_CUT, _PAST_A_WINDOW = "fp_ollama", 1024, (-1, 0, 2, 3)


@dataclass(frozen=True)
class Completion:
    """A server's answer to one request, in the terms that we use."""

    text: str = ""  # or, for a gap, what the server said
    gap: str | None = None
    reasoning: str = ""  # where the server keeps it apart
    cut_off: bool = False  # by the token budget
    log_likelihoods: dict[str, float] | None = None
    model: str = ""  # that answered, as the server names it
    input_tokens: int = 0
    output_tokens: int = 0  # thinking included


class Unanswered(Exception):
    """A request that got no usable answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Rejected(Unanswered):
    """The same request would be rejected again."""


class Passing(Unanswered):
    """The same request may succeed later."""


def required(score: Score) -> Score:
    """Makes a reply count as a failure if it lacks its scores.

    A gateway's next provider may give them.
    """

    def checked(text: str, logprobs: Json) -> dict[str, float]:
        if (found := score(text, logprobs)) is None:
            raise Passing("it gave no log-probabilities")
        return found

    return checked


def read_error(status: int, text: str) -> Completion:
    """The gap that an error would be, if it proves to be the row's own. Raises for any other."""
    message = _message(text)
    if status == 400 and _WANTS_ROOM.search(text):
        return Completion(cut_off=True)
    # llama.cpp's 500 about its context means that other rows are filling it.
    if status == 413 or (status < 500 and _TOO_LONG.search(text)):
        return Completion(message, TOO_LONG)
    if status in (400, 403, 422, 451) and _FILTERED.search(text):
        return Completion(message, FILTERED)
    is_passing = status in (408, 409, 424, 425, 429) or status >= 500
    if is_passing and not _SPENT.search(text):
        raise Passing(f"{status} {message}", status)
    raise Rejected(f"{status} {message}", status)


def read_completion(text: str, score: Score | None) -> Completion:
    try:
        body = json.loads(text)
        if error := body.get("error"):  # gateways send these with a status of 200
            code = error.get("code") if isinstance(error, dict) else None
            return read_error(code if isinstance(code, int) and code >= 400 else 500, text)
        choice = body["choices"][0] if "choices" in body else _anthropic_choice(body)
        return _with_usage(_read_choice(choice, score), body)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Passing(f"its reply is not a completion: {_message(text)}") from None


def _anthropic_choice(body: Json) -> Json:
    return {"message": {"content": body["content"]}, "finish_reason": body.get("stop_reason")}


def _read_choice(choice: Json, score: Score | None) -> Completion:
    message, ending = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
    if ending.startswith("content_filter"):  # Gemini adds its reason
        return Completion(ending, FILTERED)
    if message.get("refusal") or ending == "refusal":
        return Completion(_short(message.get("refusal") or ending), REFUSED)
    content = message.get("content", choice.get("text"))
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    if isinstance(content, list):
        reasoning += "".join(str(part.get("thinking", "")) for part in content)
        content = "".join(part.get("text", "") for part in content)
    cut_off = ending in ("length", "max_tokens", "model_length", "model_context_window_exceeded")
    logprobs = choice.get("logprobs")
    scores = (
        score(content or "", logprobs or {})
        if score and (logprobs or content or not cut_off)
        else None
    )
    is_empty = content is None and not (cut_off or reasoning or scores)
    if is_empty or ending in ("error", "abort", "insufficient_system_resource"):
        raise Passing(f"it gave no whole reply (finish_reason {ending})")
    return Completion(hide_known(content or ""), None, hide_known(str(reasoning)), cut_off, scores)


def _with_usage(completion: Completion, body: Json) -> Completion:
    usage = body.get("usage") or {}
    read = int(usage.get("prompt_tokens") or usage.get("input_tokens") or 0)
    written = int(usage.get("completion_tokens") or usage.get("output_tokens") or 0)
    # Gemini counts thinking in the total alone.
    written = max(written, int(usage.get("total_tokens") or 0) - read)
    windows = (read - past for past in _PAST_A_WINDOW if past > 0 or read > 1.5 * _SMALLEST_CUT)
    fills_a_window = any(each >= _SMALLEST_CUT and each.bit_count() == 1 for each in windows)
    if body.get("system_fingerprint") == _OLLAMA and fills_a_window:
        completion = Completion(f"Ollama read only {read} tokens of the prompt", TOO_LONG)
    model = hide_known(str(body.get("model") or ""))
    return replace(completion, model=model, input_tokens=read, output_tokens=written)


def _message(text: str) -> str:
    try:
        body = json.loads(text)
        body = body[0] if isinstance(body, list) else body  # as Gemini's errors are
        error = body.get("error", body)
        return _short(error["message"] if isinstance(error, dict) else error)
    except (AttributeError, LookupError, ValueError):
        return _short(text)


def _short(text: object) -> str:
    return " ".join(redact(str(text)).split())[:200].rstrip(".")
