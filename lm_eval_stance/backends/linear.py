"""Runs linear layers through oneDNN. torch's default, MKL, is half as fast on AMD's processors.

Every use of a private operator of torch is here, behind a check.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psutil
import torch

# A layer that keeps getting few rows is writing tokens, and spends most of its time rearranging
# its weights. A rearranged copy then soon pays for itself.
_FEW_ROWS, _CALLS_BEFORE_PACKING = 128, 12
_USUAL_ROWS = 512


def has_onednn() -> bool:
    """Whether linear layers can run through oneDNN here."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and _computes_as_expected()


@cache
def _computes_as_expected() -> bool:
    """Whether oneDNN's linear operators exist, and give the right product.

    These operators are private to torch, so a release may change them or take them away.
    """
    weight, inputs = torch.arange(12.0, device="cpu").reshape(3, 4), torch.ones(2, 4, device="cpu")
    try:
        forms = weight, torch.ops.mkldnn._reorder_linear_weight(weight, 2)
        return all(onednn_linear(each, None, inputs).equal(inputs @ weight.T) for each in forms)
    except (AttributeError, RuntimeError, TypeError):
        return False


def cpu_has_bfloat16() -> bool:
    """Whether the CPU computes in bfloat16. No, if torch's private way of asking has gone."""
    with suppress(AttributeError, RuntimeError):
        has_instructions = torch.cpu._is_avx512_bf16_supported()
        # This one also knows of a limit set by ONEDNN_MAX_CPU_ISA.
        return bool(has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return False


def onednn_linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Forward:
    def __init__(self, layer: torch.nn.Linear, *, may_pack: bool) -> None:
        self._weight: torch.Tensor = layer.weight
        self._bias, self._may_pack, self._small_calls = layer.bias, may_pack, 0

    def __call__(self, inputs: torch.Tensor) -> Any:
        if self._may_pack and inputs.shape[:-1].numel() <= _FEW_ROWS:
            self._small_calls += 1
            if self._small_calls == _CALLS_BEFORE_PACKING:
                self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _FEW_ROWS // 2)
        return onednn_linear(self._weight, self._bias, inputs)


def use_onednn(model: Any, *, may_pack: bool = False) -> list[torch.nn.Module]:
    """Runs a model's linear layers through oneDNN, and gives the layers that it changed.

    For inference only, as it has no gradient.
    """
    layers: list[Any] = [
        layer
        for layer in (model.modules() if has_onednn() else ())
        if type(layer) is torch.nn.Linear
        and type(layer.weight) is torch.nn.Parameter
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
        and "forward" not in vars(layer)  # as accelerate's hooks have
    ]
    has_room = 2 * sum(layer.weight.nbytes for layer in layers) < psutil.virtual_memory().available
    for layer in layers:
        layer.forward = _Forward(layer, may_pack=may_pack and has_room)
    return layers


@contextmanager
def through_onednn(model: Any) -> Iterator[None]:
    """Uses oneDNN for a while, so that other tasks and training run as they would without us."""
    layers = use_onednn(model, may_pack=True)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


class Int8Weights:
    """A weight matrix in 8 bits, with a scale for each output."""

    def __init__(self, weight: torch.Tensor, largest: int) -> None:
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / largest
        whole = (weight / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, [_USUAL_ROWS, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.long, device="cpu")

    def times(self, inputs: torch.Tensor) -> torch.Tensor:
        """Its product with rows of bytes, in which 128 stands for 0."""
        weights = self._packed, self._scales, self._zeros
        product: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            inputs, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product


@cache
def largest_int8_weight() -> int | None:
    """How large an 8-bit weight may be for products to be exact, or None if there are none.

    Without VNNI instructions, x86 sums two products in 16 bits, which full-sized weights overflow.
    """
    inputs = torch.full((64, 64), 255, dtype=torch.uint8, device="cpu")
    for largest in (127, 64) if has_onednn() else ():
        with suppress(AttributeError, RuntimeError, TypeError):
            product = Int8Weights(torch.ones(64, 64, device="cpu"), largest).times(inputs)
            if (product - 127 * 64).abs().max() < 1:
                return largest
    return None
