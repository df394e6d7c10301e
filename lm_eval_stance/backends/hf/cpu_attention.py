"""`sdpa` with less memory traffic, which is what a CPU spends attention's time on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention as _sdpa
from transformers import AttentionInterface, PreTrainedModel

_NAME = "stance_cpu"
_ROWS_AT_ONCE = 8  # few enough that their lengths are often alike


class Lengths(NamedTuple):
    """How many tokens each row has, and how many of those all share."""

    of_rows: list[int]
    shared: int


@contextmanager
def cpu_attention(model: PreTrainedModel) -> Iterator[bool]:
    """Says whether it is in use. The model must then be given `lengths` and a 4D mask."""
    config = model.config.get_text_config()
    is_used = model.device.type == "cpu" and config._attn_implementation == "sdpa"
    if is_used:
        config._attn_implementation = _NAME
    try:
        yield is_used
    finally:
        if is_used:
            config._attn_implementation = "sdpa"


def _attend(
    _module: Any,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor,
    *,
    scaling: float,
    lengths: Lengths | None = None,  # Falcon does not pass it on
    **_unused: object,
) -> tuple[torch.Tensor, None]:
    rows, heads, new_tokens, size = queries.shape
    if new_tokens > 1 or not lengths:
        # transformers would copy each key for every head that uses it.
        output = _sdpa(queries, keys, values, mask, scale=scaling, enable_gqa=True)
        return output.transpose(1, 2).contiguous(), None
    # The heads that share a key are taken for one head's tokens, so that it is read once.
    grouped, shared_tokens = queries.reshape(rows, keys.shape[1], -1, size), lengths.shared
    if shared_tokens < keys.shape[2] / 2:
        parts = []
        for start in range(0, rows, _ROWS_AT_ONCE):
            own = slice(start, start + _ROWS_AT_ONCE)
            longest = max(lengths.of_rows[own])
            cached = keys[own, :, :longest], values[own, :, :longest]
            parts.append(_sdpa(grouped[own], *cached, mask[own, ..., :longest], scale=scaling))
        return torch.cat(parts).reshape(rows, 1, heads, size), None
    # The first row's copy of the prefix serves them all.
    grouped = grouped * scaling
    on_prefix = torch.einsum("rhgd,htd->rhgt", grouped, keys[0, :, :shared_tokens])
    scores = torch.cat([on_prefix, grouped @ keys[:, :, shared_tokens:].mT], dim=-1) + mask
    weights = scores.softmax(-1, dtype=torch.float32).to(values.dtype)
    output = torch.einsum(
        "rhgt,htd->rhgd", weights[..., :shared_tokens], values[0, :, :shared_tokens]
    )
    output = output + weights[..., shared_tokens:] @ values[:, :, shared_tokens:]
    return output.reshape(rows, 1, heads, size), None


AttentionInterface.register(_NAME, _attend)
