"""Runs a 16-bit checkpoint in float32 on a CPU that would only emulate its number format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from lm_eval_stance.backends.linear import cpu_has_bfloat16

_NARROW = (torch.bfloat16, torch.float16)


def is_faster_widened(model: Any) -> bool:
    if model.device.type != "cpu" or model.dtype not in _NARROW:
        return False
    if getattr(model, "is_quantized", False):
        return False
    if model.dtype == torch.bfloat16 and cpu_has_bfloat16():
        return False
    return bool(4 * model.num_parameters() < 0.9 * psutil.virtual_memory().available)


@contextmanager
def widened(model: Any) -> Iterator[None]:
    """Holds the model in float32 for a while, so that other tasks' scores stay as they are.

    No value changes.
    """
    tensors = [*model.parameters(), *model.buffers()]
    narrow = [(tensor, tensor.dtype) for tensor in tensors if tensor.dtype in _NARROW]
    try:
        for tensor, _ in narrow:
            tensor.data = tensor.data.float()
        yield
    finally:
        for tensor, dtype in narrow:
            tensor.data = tensor.data.to(dtype)
