"""Runs linear layers through oneDNN. torch's default, MKL, is half as fast on AMD's processors."""

from functools import partial
from typing import Any

import torch


def has_onednn() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def onednn_linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def use_onednn(model: Any) -> None:
    """For inference only, as it has no gradient."""
    if model.device.type != "cpu" or model.dtype != torch.float32 or not has_onednn():
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(onednn_linear, layer.weight, layer.bias)  # type: ignore[method-assign]
