"""`sdpa` with less memory traffic, which is what a CPU spends attention's time on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface, PreTrainedModel

_NAME = "stance_cpu"


@contextmanager
def cpu_attention(model: PreTrainedModel) -> Iterator[bool]:
    """Says whether it is in use. The model must then be given `shared_tokens` and a 4D mask."""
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
    shared_tokens: int = 0,  # Falcon does not pass it on
    **_unused: object,
) -> tuple[torch.Tensor, None]:
    rows, heads, new_tokens, size = queries.shape
    if new_tokens > 1 or shared_tokens < keys.shape[2] / 2:
        # transformers would copy each key for every head that uses it.
        output = torch.nn.functional.scaled_dot_product_attention(
            queries, keys, values, mask, scale=scaling, enable_gqa=True
        )
        return output.transpose(1, 2).contiguous(), None
    # The first row's copy of the prefix serves them all.
    grouped = queries.reshape(rows, keys.shape[1], -1, size) * scaling
    on_prefix = torch.einsum("rhgd,htd->rhgt", grouped, keys[0, :, :shared_tokens])
    scores = torch.cat([on_prefix, grouped @ keys[:, :, shared_tokens:].mT], dim=-1) + mask
    weights = scores.softmax(-1, dtype=torch.float32).to(values.dtype)
    output = torch.einsum(
        "rhgt,htd->rhgd", weights[..., :shared_tokens], values[0, :, :shared_tokens]
    )
    output = output + weights[..., shared_tokens:] @ values[:, :, shared_tokens:]
    return output.reshape(rows, 1, heads, size), None


AttentionInterface.register(_NAME, _attend)
