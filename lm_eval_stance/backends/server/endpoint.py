"""Posts a request until it is answered, telling a row's trouble from the server's."""

import json
import logging
import random
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import count

import httpx2

from lm_eval_stance.backends.server.address import Address, ServerError, ServerOptions
from lm_eval_stance.backends.server.completion import (
    Completion,
    Json,
    Passing,
    Rejected,
    Score,
    read_completion,
    read_error,
)
from lm_eval_stance.backends.server.pacing import Pacer
from lm_eval_stance.core.errors import one_line
from lm_eval_stance.core.prediction import FAILED

logger = logging.getLogger("lm_eval.stance")

FIRST_REST = 0.25  # seconds, doubling with each try
_FIRST_CONTACT_TRIES = 3
_JSON = dict.fromkeys(("accept", "content-type"), "application/json")
_RESUME = "Run the same command again to resume."


class Endpoint:
    """Sends requests to one server, at a pace that it can take, and retries where that may help."""

    def __init__(self, address: Address, options: ServerOptions) -> None:
        self.address, self._options = address, options
        self.pacer = Pacer(options.num_concurrent)
        self.trivial: Json | None = None  # a request that the server has answered
        self._answered_at, self._checking = time.monotonic(), threading.Lock()
        self._client = self._new_client()

    def hang_up(self) -> None:
        """Idle connections, kept by each of a run's tasks, could use up a process's files."""
        self._client.close()
        self._client = self._new_client()

    def _new_client(self) -> httpx2.Client:
        verify, timeout = self.address.verify, self._options.timeout
        return httpx2.Client(
            headers=_JSON | {name.lower(): value for name, value in self.address.headers.items()},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
            verify=ssl.create_default_context(cafile=verify) if isinstance(verify, str) else verify,
            follow_redirects=False,  # which would take the key along
        )

    def models(self) -> list[Json]:
        """The models that the server lists, if it does."""
        with suppress(httpx2.HTTPError, TimeoutError, LookupError, TypeError, ValueError):
            get = partial(self._client.get, self.address.models_url, timeout=10)
            listed = _within(10, get).raise_for_status().json()["data"]
            return [each for each in listed if isinstance(each["id"], str)]
        return []

    def ask(self, body: Json, score: Score | None = None) -> Completion:
        """Sends a row's request.

        A refusal is its own only if the server then answers another request.
        """
        try:
            reply = self.insist(body, score)
        except Rejected as error:
            reply = Completion(str(error), FAILED)
        if reply.gap:
            self._wait_until_well(time.monotonic())
        return reply

    def insist(self, body: Json, score: Score | None = None) -> Completion:
        tries = 0
        while True:
            tries += 1
            try:
                return self._post(body, score, tries)
            except Passing as error:
                failed_at = time.monotonic()
                if tries >= self._most_tries(error):
                    return Completion(str(error), FAILED)
            self.pacer.rest(_rest(min(tries, 5)))
            if tries > 1:  # so that an outage, however long, uses up few tries
                self._wait_until_well(failed_at)

    def explain(self, error: Rejected) -> ServerError:
        said = f"{self.address} answered: {error}."
        if error.status in (401, 403) or re.search(r"api.?key", str(error), re.IGNORECASE):
            said += f" Check the key in {self.address.key_variable}."
        elif error.status in (404, 405) or error.status in range(300, 400):
            said += " Check the model's name, and the URL, which often has /v1 in it."
            if names := [model["id"] for model in self.models()]:
                said += f" It serves {', '.join(names[:8])}{' and more' if names[8:] else ''}."
        return ServerError(f"{said} {_RESUME}" if self.trivial else said)

    def _most_tries(self, error: Passing) -> int:
        if error.status == 429:  # it is no sign of trouble
            return 3 * self._options.max_retries
        if error.status is None and self.trivial is None:  # most likely a wrong URL
            return min(_FIRST_CONTACT_TRIES, self._options.max_retries)
        return self._options.max_retries

    def _wait_until_well(self, since: float) -> None:
        patience = self._options.patience
        with self._checking:
            for tries in count(1):
                if self.trivial is None or self._answered_at > since:
                    return
                try:
                    if (reply := self._post(self.trivial, None, tries)).gap:
                        raise Rejected(reply.text)
                except Rejected as error:
                    raise self.explain(error) from None
                except Passing as error:
                    silent = f"{self.address} is not answering ({error})"
                    if time.monotonic() - since > patience:
                        raise ServerError(f"{silent}. {_RESUME}") from None
                    if tries == 4:
                        logger.warning("%s. Waiting for up to %g seconds.", silent, patience)
                    self.pacer.rest(_rest(min(tries, 6)))

    def _post(self, body: Json, score: Score | None, tries: int) -> Completion:
        with self.pacer.turn() as sent_at:
            try:
                post = partial(self._client.post, self.address.url, content=json.dumps(body))
                response = _within(self._options.timeout, post)
            except (httpx2.TimeoutException, TimeoutError):
                self.pacer.slow_down(sent_at, 0)  # a local server queues what it cannot take
                raise Passing(f"no reply in {self._options.timeout:g} seconds") from None
            except (httpx2.HTTPError, RuntimeError) as error:  # the second, once we have hung up
                raise Passing(one_line(error)) from None
            if response.is_success:
                completion = read_completion(response.text, score)
            else:
                try:
                    completion = read_error(response.status_code, response.text)
                except Passing as passing:
                    self._slow_down(passing, response.headers, sent_at, tries)
                    raise
            if not completion.gap:  # by when it was sent, as an account may have been shut since
                self._answered_at = max(self._answered_at, sent_at)
            self.pacer.speed_up()
            return completion

    def _slow_down(
        self, error: Passing, headers: Mapping[str, str], sent_at: float, tries: int
    ) -> None:
        pause = _retry_after(headers)
        if pause is not None and pause > self._options.patience:
            raise ServerError(
                f"{self.address} asks us to wait {pause:,.0f} seconds ({error}). Run the same "
                "command again then, to resume."
            )
        if pause is None and error.status == 429:
            pause = _rest(min(tries, 8))
        if pause is not None:
            self.pacer.slow_down(sent_at, pause)


def _within(seconds: float, request: Callable[[], httpx2.Response]) -> httpx2.Response:
    """The client's own timeout is for each read, so a reply that trickles would never reach it."""
    reply: Future[httpx2.Response] = Future()

    def send() -> None:
        try:
            reply.set_result(request())
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=send, daemon=True).start()
    return reply.result(seconds)


def _rest(tries: int) -> float:
    return float(FIRST_REST * 2 ** (tries - 1) * random.uniform(0.5, 1))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks us to wait.

    A header may give those, milliseconds or a date.
    """
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    return None
