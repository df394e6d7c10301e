"""Knows a model by a sample of its weights, whatever its name, folder or dtype."""

from collections.abc import Mapping

import torch

from lm_eval_stance.backends.adapters.training_record import WeightSample

_TENSORS, _VALUES = 24, 8
# A little more than rounding to bfloat16 or float16 can move a value.
_RELATIVE, _ABSOLUTE = 2**-7, 1e-6


def sample_weights(tensors: Mapping[str, torch.Tensor]) -> WeightSample:
    """A few values of a few tensors, by which the same weights can be known again."""
    names = sorted(name for name, tensor in tensors.items() if _is_plain(tensor))
    # An odd step, so that it does not fall on the same kind of tensor in every layer.
    chosen = names[:: (len(names) // _TENSORS) | 1]
    return {name: _values(tensors[name]).tolist() for name in chosen}


def same_weights(sample: WeightSample, tensors: Mapping[str, torch.Tensor]) -> bool | None:
    """Whether the tensors match a sample, or None if none can be read, as when quantised."""
    readable = [name for name in sample if name in tensors and _is_plain(tensors[name])]
    if not readable:
        return None
    pairs = ((_values(tensors[name]), torch.tensor(sample[name])) for name in readable)
    return all(
        found.shape == expected.shape and torch.allclose(found, expected, _RELATIVE, _ABSOLUTE)
        for found, expected in pairs
    )


def _is_plain(tensor: torch.Tensor) -> bool:
    is_float = tensor.is_floating_point() and tensor.element_size() > 1
    return is_float and type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta


def _values(tensor: torch.Tensor) -> torch.Tensor:
    # From the start, since lm-eval may drop an embedding's last rows.
    return tensor.detach().flatten()[:_VALUES].float().cpu()
