"""Keeps keys out of files, messages and logs."""

import logging
import os
import re
import traceback
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:key|token|auth|authorization|bearer|cookies?|headers?|sig)$"
    r"|(?:api|access|secret|private)key$|(?:api|access|auth)token$"
    r"|secret$|passw(?:or)?d$|credentials?$"
)
# Pieces of a model's vocabulary.
_NOT_SECRET = re.compile(
    r"(?:^|_)(?:bos|eos|pad|unk|mask|sep|cls|start|end|stop|prefix|think|special|image)_token$"
)
_URL_SECRETS = re.compile(r"(?<=://)(?P<login>[^/\s]*)@|\?(?P<query>.*)")
# For a secret that is too short to search for, or that we were never given.
_IN_TEXT = re.compile(
    r"(?P<before>\bBearer |(?:api[_-]?key|(?:auth|access|hf)_token|secret|password)"
    r"['\"]?\s*[=:]\s*['\"]?"
    r"|--api[_-]key[ =]|[?&](?:key|token|sig)=|://(?=[^/\s]*@))[^\s,'\"&@]+",
    re.IGNORECASE,
)
# Shorter ones, such as "EMPTY" or "ollama", are stand-ins, and would match ordinary words.
_SHORTEST_SEARCHED = 8
_LIBRARIES = ("lm_eval", "http", "urllib3", "aiohttp", "asyncio", "huggingface_hub", "transformers")
_known: set[str] = set()


def is_secret(name: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", str(name).strip()).lower()
    return bool(_SECRET_NAME.search(words)) and not _NOT_SECRET.search(words)


def without_secrets(value: Any) -> Any:
    """A copy of some settings that is fit for a file, however deep in them a secret lies."""
    if isinstance(value, Mapping):
        return {name: without_secrets(each) for name, each in value.items() if not is_secret(name)}
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if isinstance(value, str) and re.match(r"[a-z][\w+.-]*://", value, re.IGNORECASE):
        return hide_known(_URL_SECRETS.sub("", value))
    return value


def protect(settings: Mapping[str, Any]) -> None:
    """From now on, our libraries' logs hide the secrets in these settings and the environment."""
    environment = {name: value for name, value in os.environ.items() if is_secret(name)}
    for secret in (*_secrets_in(settings), *_secrets_in(environment)):
        spellings = {secret, secret.strip(), secret.removeprefix("Bearer "), quote(secret)}
        _known.update(each for each in spellings if len(each) >= _SHORTEST_SEARCHED)
    _redact_logs()


def redact(text: str) -> str:
    """The text with any key in it hidden."""
    return _IN_TEXT.sub(rf"\g<before>{HIDDEN}", hide_known(text))


def has_known_secret(text: str) -> bool:
    return any(secret in text for secret in _known)


def hide_known(text: str) -> str:
    """The text without the keys that we were given, and otherwise exactly as it was."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def _secrets_in(value: object, *, named: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _secrets_in(each, named=named or is_secret(name))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _secrets_in(each, named=named)
    elif named and isinstance(value, str | int):
        yield str(value)
    elif isinstance(value, str) and "://" in value:
        for found in _URL_SECRETS.finditer(value):
            parts = [pair.partition("=")[2] for pair in (found["query"] or "").split("&")]
            parts.append((found["login"] or "").rpartition(":")[2])
            yield from (*parts, *map(unquote, parts))


@cache
def _redact_logs() -> None:
    """lm-eval logs its arguments, and the headers of a request that fails."""
    make_record = logging.getLogRecordFactory()

    def redacted(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if not str(record.name).startswith(_LIBRARIES):  # the host program's logs are its own
            return record
        try:
            message = record.getMessage()
        except (TypeError, ValueError):  # logging reports a bad format itself
            return record
        if isinstance(record.exc_info, tuple):
            message += "\n" + "".join(traceback.format_exception(record.exc_info[1]))
        if (clean := redact(message)) != message:
            record.msg, record.args, record.exc_info = clean, (), None
        return record

    logging.setLogRecordFactory(redacted)
