"""T5's key-value cache, which neither growing nor losing a row has to copy."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import Cache, DynamicLayer


class ReservedLayer(DynamicLayer):  # type: ignore[misc]
    """Writes into room set aside at the start. `DynamicLayer` copies itself for every token."""

    def __init__(self, rows: int, room: int) -> None:
        super().__init__()
        self._rows, self._room = rows, room
        self._buffers: list[torch.Tensor] = []

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_args: Any, **_kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + keys.shape[2]
        self.device, self.is_initialized = keys.device, True
        # Cross-attention's states arrive whole, and need no copy.
        if not self._buffers and (len(keys), end) == (self._rows, self._room):
            self._buffers = [keys, values]
        else:
            self._write(keys, values, start)
        self._show(end)
        return self.keys, self.values

    def _write(self, keys: torch.Tensor, values: torch.Tensor, start: int) -> None:
        if not self._buffers:
            # Zeros, because a stray NaN would spread even from a masked place.
            self._buffers = [
                new.new_zeros(self._rows, new.shape[1], self._room, new.shape[3])
                for new in (keys, values)
            ]
        for buffer, new in zip(self._buffers, (keys, values), strict=True):
            buffer[:, :, start : start + new.shape[2]] = new

    def _show(self, length: int) -> None:
        self.keys, self.values = (buffer[:, :, :length] for buffer in self._buffers)

    def keep(self, rows: Sequence[int]) -> None:
        """Make these the rows, copying only those that change place."""
        length = self.get_seq_length()
        places = [place for place, row in enumerate(rows) if place != row]
        for buffer in self._buffers if places else ():
            buffer[places, :, :length] = buffer[[rows[place] for place in places], :, :length]
        self._buffers = [buffer[: len(rows)] for buffer in self._buffers]
        self._show(length)


def reserved_cache(layers: int, rows: int, room: int) -> Cache:
    return Cache(layers=[ReservedLayer(rows, room) for _ in range(layers)])
