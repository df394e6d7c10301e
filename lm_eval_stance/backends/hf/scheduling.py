"""Splits prompts into batches: by length, within memory, and around their shared prefix."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median_low
from typing import Any, TypeVar

import torch
from accelerate.utils.memory import clear_device_cache, should_reduce_batch_size

from lm_eval_stance.backends.hf.batches import Tokens

logger = logging.getLogger("lm_eval.stance")
Result = TypeVar("Result")

# Off CUDA the free memory is unknown or shared, and bigger batches gain little.
_MEMORY_OFF_CUDA = 2 << 30
# After so many a batch is sized afresh, as the rows that are left are shorter.
_REFILLS = 16
# Unless the user says. Where finished rows are replaced, a larger batch wastes nothing.
_MOST_ROWS = {False: 64, True: 128}


def shared_prefix(rows: Sequence[Tokens]) -> tuple[Tokens, list[int]]:
    """The prefix that most rows share, and how much of it each has, short of its last token.

    Not the prefix of all rows: one shortened prompt would cut that down for the rest.
    """
    middle = sorted(rows)[len(rows) // 2]  # type: ignore[type-var]
    shared = [common_length(middle, row[:-1]) for row in rows]
    length = median_low(shared) if len(rows) > 1 else 0
    return middle[:length], [min(each, length) for each in shared]


def common_length(first: Tokens, second: Tokens) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def token_budget(model: Any, *, reads_in_pieces: bool = False) -> int:
    """How many tokens a batch may hold: an estimate from the model's shape, with no search."""
    config = model.config.get_text_config()
    width = getattr(config, "hidden_size", 4096)
    heads = getattr(config, "num_attention_heads", 1)
    head_size = getattr(config, "head_dim", None) or width / heads
    cached = 2 * head_size * (getattr(config, "num_key_value_heads", None) or heads)
    activations = 0 if reads_in_pieces else 16 * width
    values = getattr(config, "num_hidden_layers", 32) * cached + activations
    memory = _MEMORY_OFF_CUDA
    if model.device.type == "cuda":
        clear_device_cache()
        memory = torch.cuda.mem_get_info(model.device)[0] // 2
    return int(memory / (values * model.dtype.itemsize))


def in_batches(
    lm: Any,
    rows: Sequence[Tokens],
    new_tokens: int,
    run: Callable[[list[int], int], Iterable[tuple[int, Result]]],
    *,
    refills: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Each row's index and its result.

    `run` is given some indices and how many of them fit at once, and yields results by their place
    among those. Only if it `refills` is it given more than fit.
    """
    # Longest first, so that a lack of memory shows at the start.
    waiting = deque(sorted(range(len(rows)), key=lambda row: -len(rows[row])))
    automatic = lm.batch_size == "auto" or not lm.batch_size_chosen
    most_rows = int(lm.most_rows or _MOST_ROWS[refills]) if automatic else lm.batch_size
    in_pieces = refills and lm.model.device.type == "cpu"
    budget = token_budget(lm.model, reads_in_pieces=in_pieces) if automatic else None
    while waiting:
        slots = min(most_rows, len(waiting))
        if budget is not None:
            slots = min(slots, max(budget // (len(rows[waiting[0]]) + new_tokens), 1))
        count = min(slots * (_REFILLS if refills else 1), len(waiting))
        share = [waiting.popleft() for _ in range(count)]
        unfinished = dict(enumerate(share))
        try:
            for place, result in run(share, slots):
                yield unfinished.pop(place), result
        except RuntimeError as error:
            if slots == 1 or not should_reduce_batch_size(error):
                raise
            most_rows = slots // 2
            logger.warning("Out of memory: going on with %d rows a batch.", most_rows)
        if unfinished:
            waiting.extendleft(reversed(unfinished.values()))
            clear_device_cache(garbage_collection=True)  # out here, no error holds the tensors
