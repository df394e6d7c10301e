"""The rows that a decoder-only model is continuing. They may join and leave at any time.

Each row has a slot in the cache, where a token's index is its position. So there is no padding
among a row's tokens, and a sliding window is just a mask.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from transformers import Cache, DynamicLayer, PreTrainedModel

from lm_eval_stance.backends.hf.batches import Tokens, pieces
from lm_eval_stance.backends.hf.cpu_attention import Lengths, cpu_attention
from lm_eval_stance.backends.hf.support import attention_windows

# A CPU reads fastest while the activations stay in its cache, but writes fastest in big batches.
_CPU_TOKENS = 768


@dataclass
class _Pass:
    """Where the tokens that the model is reading go. All layers share one."""

    slots: slice
    positions: torch.Tensor  # by row, then token
    length: int  # of the longest row


class _SlotLayer(DynamicLayer):  # type: ignore[misc]
    def __init__(self, slots: int, room: int, current: _Pass) -> None:
        super().__init__()
        self._slots, self._room, self._current = slots, room, current
        self.buffers: list[torch.Tensor] = []  # keys and values, by slot, head and position

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_args: object, **_kwargs: object
    ) -> tuple[torch.Tensor, ...]:
        slots, positions = self._current.slots, self._current.positions.to(keys.device)
        rows = torch.arange(len(keys), device=keys.device)[:, None]
        for buffer, new in zip(self._reserved(keys, values), (keys, values), strict=True):
            buffer[slots][rows, :, positions] = new.transpose(1, 2)
        return tuple(buffer[slots, :, : self._current.length] for buffer in self.buffers)

    def begin_with(self, slots: slice, prefix: Sequence[torch.Tensor]) -> None:
        for buffer, source in zip(self._reserved(*prefix), prefix, strict=True):
            buffer[slots, :, : source.shape[2]] = source[:, :, : self._room]

    def _reserved(self, *like: torch.Tensor) -> list[torch.Tensor]:
        # Zeros, because a stray NaN would spread even from a masked place.
        self.buffers = self.buffers or [
            each.new_zeros(self._slots, each.shape[1], self._room, each.shape[3]) for each in like
        ]
        return self.buffers


class DecoderBatch:
    """A batch for a decoder-only model, with a slot in the cache for each row."""

    def __init__(
        self, model: PreTrainedModel, slots: int, room: int, prefix: "DecoderBatch | None" = None
    ) -> None:
        """Makes an empty batch.

        `room` is the most tokens that a row will have. `prefix` holds one row.
        """
        self._model, self._prefix, self._windows = model, prefix, attention_windows(model.config)
        self._lengths: list[int] = []
        self._shared: list[int] = []
        self._pass = _Pass(slice(None), torch.empty(0), 0)
        count = model.config.get_text_config().num_hidden_layers
        self.layers = [_SlotLayer(slots, room, self._pass) for _ in range(count)]
        self._cache = Cache(layers=self.layers)
        self.logits = torch.empty(0)

    def add(self, rows: Sequence[Tokens], shared: Sequence[int]) -> None:
        """Reads more prompts into the batch.

        `shared` is how much of the prefix each row begins with.
        """
        first, logits = len(self._lengths), [self.logits] if self._lengths else []
        for layer, source in zip(
            self.layers, self._prefix.layers if self._prefix else (), strict=False
        ):
            layer.begin_with(slice(first, first + len(rows)), source.buffers)
        self._shared += shared
        unread = [len(row) - count for row, count in zip(rows, shared, strict=True)]
        for piece in pieces(self._model, len(rows), max(unread), _CPU_TOKENS):
            # In place of padding, a shorter row reads some of its tokens again.
            ids, positions, width = [], [], max(unread[piece])
            for row in rows[piece]:
                positions.append([max(at, 0) for at in range(len(row) - width, len(row))])
                ids.append([row[at] for at in positions[-1]])
            logits.append(self._read(first + piece.start, torch.tensor(ids), positions))
        self._lengths += map(len, rows)
        self.logits = torch.cat(logits)

    def advance(self, tokens: torch.Tensor) -> None:
        self.logits = self._read(0, tokens[:, None], [[length] for length in self._lengths])
        self._lengths = [length + 1 for length in self._lengths]

    def rewind(self) -> None:
        self._lengths = [length - 1 for length in self._lengths]

    def keep(self, rows: list[int]) -> None:
        """Make these the rows, copying only those that change place."""
        for place, row in enumerate(rows):
            for layer in self.layers if place != row else ():
                for buffer in layer.buffers:
                    buffer[place, :, : self._lengths[row]] = buffer[row, :, : self._lengths[row]]
        self._lengths = [self._lengths[row] for row in rows]
        self._shared = [self._shared[row] for row in rows]

    def _read(self, first_slot: int, ids: torch.Tensor, places: list[list[int]]) -> torch.Tensor:
        device, current = self._model.device, self._pass
        current.slots = slice(first_slot, first_slot + len(ids))
        current.positions = torch.tensor(places, device=device)
        lengths = Lengths([row[-1] + 1 for row in places], min(self._shared))
        current.length = max(lengths.of_rows)
        masks = {kind: self._mask(window) for kind, window in self._windows.items()}
        with cpu_attention(self._model) as is_ours:
            logits: torch.Tensor = self._model(
                input_ids=ids.to(device),
                attention_mask=masks if len(masks) > 1 else masks.popitem()[1],
                position_ids=current.positions,
                cache=self._cache,
                use_cache=True,
                logits_to_keep=1,
                **({"lengths": lengths} if is_ours else {}),
            ).logits
        return logits[:, -1]

    def _mask(self, window: int | None) -> torch.Tensor:
        """Added to the attention scores, which suits both `sdpa` and `eager`."""
        positions, length, dtype = self._pass.positions, self._pass.length, self._model.dtype
        distance = positions[:, None, :, None] - torch.arange(length, device=positions.device)
        hidden = (distance < 0) | (distance >= (window or length))
        return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)
