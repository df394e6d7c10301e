"""Where a server is, which key it gets, and how hard it may be pressed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, PositiveFloat, PositiveInt

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.settings_files import Settings, validated

KEY_VARIABLE = "STANCE_API_KEY"
DEFAULT_CONCURRENCY = 16
_CHAT = "/chat/completions"


class ServerError(StanceError):
    """No row can be answered until the user acts."""


class ServerOptions(Settings):
    """What `--model-args` may hold beside `--server`. Those that lm-eval has keep its names."""

    num_concurrent: int = Field(DEFAULT_CONCURRENCY, ge=1, le=1000)  # 16 at once
    timeout: PositiveFloat = 300  # 300 seconds for one reply
    max_retries: PositiveInt = 8  # 8 tries of one request
    patience: PositiveFloat = 600  # 600 seconds for a silent server
    max_length: PositiveInt | None = None  # the model's window
    max_gen_toks: PositiveInt | None = None  # for every step
    think_end_token: str | None = None
    served_as: str | None = None  # the server's own name for the model
    adapter_of: str | None = None  # its name for the base model

    @classmethod
    def of(cls, args: Mapping[str, Any]) -> "ServerOptions":
        return validated(cls, args, "--model-args with a server")


@dataclass(frozen=True, repr=False)
class Address:
    """Where a server's requests go, and what they carry to be let in."""

    url: str  # that completions are posted to
    headers: Mapping[str, str] = field(default_factory=dict)
    key_variable: str = KEY_VARIABLE
    verify: bool | str = True  # or the file of the certificate authority

    @property
    def models_url(self) -> str:
        parts = urlsplit(self.url)
        base = parts.path.removesuffix(_CHAT).removesuffix("/completions")
        return parts._replace(path=f"{base.removesuffix('/messages')}/models").geturl()

    def __str__(self) -> str:
        return str(without_secrets(self.url))


def base_url(given: str) -> str:
    """One spelling for each server, whether its host or its whole endpoint was pasted."""
    try:
        parts = urlsplit(given.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise StanceError("--server takes a URL such as http://localhost:8080/v1.")
    return parts._replace(path=parts.path.rstrip("/").removesuffix(_CHAT) or "/v1").geturl()


def chat_address(server: str) -> Address:
    parts = urlsplit(server)
    return keyed_address(parts._replace(path=parts.path + _CHAT).geturl())


def keyed_address(url: str, vendor: str = "openai") -> Address:
    """An address with STANCE_API_KEY or, for a vendor's own host, the key in its variable."""
    parts, variable, headers = urlsplit(url), KEY_VARIABLE, {}
    is_vendors = parts.scheme == "https" and f".{parts.hostname}".endswith(f".api.{vendor}.com")
    if is_vendors and not os.environ.get(KEY_VARIABLE):
        variable = f"{vendor.upper()}_API_KEY"
    if is_vendors and vendor == "openai":
        accounts = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
        headers = {name: os.environ[each] for name, each in accounts.items() if os.getenv(each)}
    if key := os.environ.get(variable, "").strip():
        if not (key.isascii() and key.isprintable()):
            raise StanceError(f"{variable} has a character that no key has. Copy the key again.")
        headers |= {"Authorization": f"Bearer {key}"} if vendor == "openai" else {"x-api-key": key}
    return Address(url, headers, variable)
