"""Runs an encoder in fewer bits, while keeping its float32 weights for the close calls."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import torch

from lm_eval_stance.backends import linear
from lm_eval_stance.core.errors import StanceError

FASTEST, INT8, MIXED = FORMATS = ("fastest", "int8", "mixed_float16")
# A few channels are far larger than the rest, and would take all of a token's 8 bits. Rotating
# each block of channels spreads them out, and the weights are rotated to match (as in QuaRot).
_BLOCK = 32


def format_for(asked: str, device: torch.device) -> str:
    """The number format that a `dtype` stands for on this device."""
    has_int8 = asked in (FASTEST, INT8) and device.type == "cpu" and linear.largest_int8_weight()
    if asked == INT8 and not has_int8:
        raise StanceError("This job is in int8, which needs an x86 processor and --device cpu.")
    if asked == FASTEST:
        return INT8 if has_int8 else "float32" if device.type == "cpu" else MIXED
    return asked


def narrowing(
    model: torch.nn.Module, number_format: str, device: torch.device
) -> Callable[[], AbstractContextManager[object]]:
    """Gives a context within which a float32 model computes in that format."""
    if number_format == MIXED:
        return partial(torch.autocast, device.type, torch.float16)
    return _Int8Layers(model).in_use if number_format == INT8 else nullcontext


class _Int8Layers:
    """The linear layers of a model's blocks, with a scale for each token and each output."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._rotation = torch.ones(1, 1)
        while len(self._rotation) < _BLOCK:  # Hadamard's matrix, which is its own inverse
            self._rotation = torch.kron(torch.tensor([[1, 1], [1, -1]]) / 2**0.5, self._rotation)
        self._forwards = {
            layer: partial(self._forward, self._weights(layer), layer.bias)
            for name, layer in model.named_modules()
            if type(layer) is torch.nn.Linear and layer.in_features % _BLOCK == 0
            if any(map(str.isdecimal, name.split("."))) and "lora_" not in name
        }
        self._last: tuple[torch.Tensor, torch.Tensor, torch.Tensor] | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        usual = {layer: layer.forward for layer in self._forwards}
        try:
            for layer, forward in self._forwards.items():
                vars(layer)["forward"] = forward
            yield
        finally:
            for layer, exact in usual.items():
                vars(layer)["forward"] = exact

    def _weights(self, layer: torch.nn.Linear) -> linear.Int8Weights:
        return linear.Int8Weights(self._rotated(layer.weight), linear.largest_int8_weight() or 0)

    def _rotated(self, rows: torch.Tensor) -> torch.Tensor:
        blocks: torch.Tensor = linear.onednn_linear(self._rotation, None, rows.reshape(-1, _BLOCK))
        return blocks.view(-1, rows.shape[-1])

    def _forward(
        self, weights: linear.Int8Weights, bias: torch.Tensor | None, inputs: torch.Tensor
    ) -> torch.Tensor:
        if not self._last or self._last[0] is not inputs:  # queries, keys and values share theirs
            rows = self._rotated(inputs)
            scales = torch.maximum(rows.amax(1, True), -rows.amin(1, True)).clamp_(min=1e-12) / 127
            self._last = inputs, rows.div_(scales).add_(128.5).to(torch.uint8), scales
        _, as_bytes, scales = self._last
        product = weights.times(as_bytes)
        torch.addcmul(product.new_zeros(1) if bias is None else bias, product, scales, out=product)
        return product.view(*inputs.shape[:-1], -1)
