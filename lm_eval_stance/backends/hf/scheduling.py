"""Splits prompts into batches: by length, within memory, and around their shared prefix."""

import logging
from collections.abc import Callable, Iterator, Sequence
from statistics import median_low
from typing import Any, TypeVar

import torch
from accelerate.utils.memory import clear_device_cache, should_reduce_batch_size

from lm_eval_stance.backends.hf.batches import Tokens

logger = logging.getLogger("lm_eval.stance")
Result = TypeVar("Result")

# Off CUDA the free memory is unknown or shared, and bigger batches gain little.
_MEMORY_OFF_CUDA = 2 << 30


def shared_prefix(rows: Sequence[Tokens]) -> tuple[Tokens, list[int]]:
    """The prefix that most rows share, and how much of it each has, short of its last token.

    Not the prefix of all rows: one shortened prompt would cut that down for the rest.
    """
    middle = sorted(rows)[len(rows) // 2]  # type: ignore[type-var]
    shared = [_common_length(middle, row[:-1]) for row in rows]
    length = median_low(shared) if len(rows) > 1 else 0
    return middle[:length], [min(each, length) for each in shared]


def _common_length(first: Tokens, second: Tokens) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def token_budget(model: Any) -> int:
    """How many tokens a batch may hold: an estimate from the model's shape, with no search."""
    config = model.config.get_text_config()
    width = getattr(config, "hidden_size", 4096)
    heads = getattr(config, "num_attention_heads", 1)
    cached = 2 * width * (getattr(config, "num_key_value_heads", None) or heads) / heads
    activations = 16 * width
    values = getattr(config, "num_hidden_layers", 32) * cached + activations
    memory = _MEMORY_OFF_CUDA
    if model.device.type == "cuda":
        clear_device_cache()
        memory = torch.cuda.mem_get_info(model.device)[0] // 2
    return int(memory / (values * model.dtype.itemsize))


def in_batches(
    lm: Any,
    rows: Sequence[Tokens],
    shared: Sequence[int],
    new_tokens: int,
    run: Callable[[list[int]], list[Result]],
) -> Iterator[tuple[int, Result]]:
    """Each row's index and its result from `run`, which is given a batch's indices."""
    # Longest first, so that a lack of memory shows at the start.
    order = sorted(range(len(rows)), key=lambda row: (shared[row], -len(rows[row])))
    automatic = lm.batch_size == "auto" or not lm.batch_size_chosen
    most_rows = int(lm.max_batch_size or 64) if automatic else lm.batch_size
    budget = token_budget(lm.model) if automatic else None
    start = 0
    while start < len(order):
        batch = order[start : start + most_rows]
        if budget is not None:
            longest = max(len(rows[row]) for row in batch)
            batch = batch[: max(budget // (longest + new_tokens), 1)]
        try:
            results = run(batch)
        except RuntimeError as error:
            if len(batch) == 1 or not should_reduce_batch_size(error):
                raise
            most_rows = len(batch) // 2
            logger.warning("Out of memory: going on with %d rows a batch.", most_rows)
        else:
            yield from zip(batch, results, strict=True)
            start += len(batch)
            continue
        clear_device_cache(garbage_collection=True)  # out here, the error no longer holds tensors
