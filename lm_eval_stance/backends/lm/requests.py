"""Our requests: where their replies stop, and telling them from other tasks' requests."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from lm_eval.api.instance import Instance

Result = TypeVar("Result")


class StanceRequest(Instance):  # type: ignore[misc]
    """Marked by its type: an extra argument would reach the model and change the cache key."""


def before_stop(text: str, stop: Sequence[str]) -> str:
    """The text up to the first of the strings that end it."""
    return text[: min((text.find(each) for each in stop if each and each in text), default=None)]


def route(
    requests: Sequence[Instance],
    ours: Callable[[list[Instance]], list[Result]],
    others: Callable[[list[Instance]], list[Result]],
) -> list[Result]:
    """Each request's result, in order, from the handler for its kind."""
    results = {}
    for is_ours, handler in ((True, ours), (False, others)):
        share = [request for request in requests if isinstance(request, StanceRequest) == is_ours]
        results[is_ours] = iter(handler(share) if share else [])
    return [next(results[isinstance(request, StanceRequest)]) for request in requests]
