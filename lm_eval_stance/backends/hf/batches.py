"""A batch of prompts that a model has read, ready to be continued one token at a time."""

import inspect
from collections.abc import Sequence
from typing import Literal, Protocol

import torch
from transformers import DynamicCache, EncoderDecoderCache, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from lm_eval_stance.backends.lm.traits import base_model

Tokens = Sequence[int]

# A CPU reads fastest while the activations stay in its cache, but writes fastest in big batches.
_CPU_TOKENS = 1280


class Batch(Protocol):
    """Prompts that have been read, and can be continued together."""

    logits: torch.Tensor  # for each row's next token

    def advance(self, tokens: torch.Tensor) -> None:
        """Add one token to each row."""

    def rewind(self) -> None:
        """Take back the last `advance`. `logits` is stale until the next one."""


def pad(
    rows: Sequence[Tokens], side: Literal["left", "right"], device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids and their mask.

    A row is padded with its own first token, so a repetition penalty sees nothing new in it.
    """
    longest = max(map(len, rows))
    ids, mask = [], []
    for row in rows:
        gap = longest - len(row)
        left, right = (gap, 0) if side == "left" else (0, gap)
        ids.append([row[0]] * left + list(row) + [row[0]] * right)
        mask.append([0] * left + [1] * len(row) + [0] * right)
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


def decoder_start(model: PreTrainedModel) -> int:
    start = model.generation_config.decoder_start_token_id
    return int(model.config.decoder_start_token_id if start is None else start)


def pieces(model: PreTrainedModel, rows: int, length: int, cpu_tokens: int) -> list[slice]:
    """The rows to read together, out of a batch."""
    size = max(cpu_tokens // length, 1) if model.device.type == "cpu" else rows
    return [slice(start, start + size) for start in range(0, rows, size)]


class EncoderDecoderBatch:
    """A batch for a model such as T5, which reads each prompt once."""

    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model

    def add(self, rows: Sequence[Tokens], _shared: Sequence[int]) -> None:
        """Reads the batch's prompts, which must all start together as T5 places a token by its
        index."""
        model = self._model
        ids, self._mask = pad(rows, "right", model.device)
        encoder, encoded = model.get_encoder(), []
        for piece in pieces(model, len(rows), ids.shape[1], _CPU_TOKENS):
            length = max(map(len, rows[piece]))
            states = encoder(ids[piece, :length], attention_mask=self._mask[piece, :length])[0]
            encoded.append(torch.nn.functional.pad(states, (0, 0, 0, ids.shape[1] - length)))
        self._encoded = torch.cat(encoded)
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        self.advance(ids.new_full((len(rows),), decoder_start(model)))

    def advance(self, tokens: torch.Tensor) -> None:
        self.logits: torch.Tensor = self._model(
            # Only its shape is read after the first token, so `keep` need not reorder it.
            encoder_outputs=BaseModelOutput(self._encoded[: len(tokens)]),
            attention_mask=self._mask,
            decoder_input_ids=tokens[:, None].to(self._mask.device),
            cache=self._cache,
            use_cache=True,
        ).logits[:, -1]

    def rewind(self) -> None:
        self._cache.crop(-1)

    def keep(self, rows: list[int]) -> None:
        self._mask = self._mask[rows]
        self._cache.batch_select_indices(torch.tensor(rows, dtype=torch.long))


class UncachedBatch:
    """Reads everything again for each token, which any model gets right."""

    def __init__(
        self, model: PreTrainedModel, rows: Sequence[Tokens], encoder_decoder: bool
    ) -> None:
        self._model = model
        self._rows = rows
        self._encoder_decoder = encoder_decoder
        self._added = [[decoder_start(model)] if encoder_decoder else [] for _ in rows]
        self._read()

    def advance(self, tokens: torch.Tensor) -> None:
        for added, token in zip(self._added, tokens.tolist(), strict=True):
            added.append(token)
        self._read()

    def rewind(self) -> None:
        for added in self._added:
            added.pop()

    def _read(self) -> None:
        model = self._model
        if self._encoder_decoder:
            ids, mask = pad(self._rows, "right", model.device)
            added = torch.tensor(self._added, device=model.device)
            logits = model(input_ids=ids, attention_mask=mask, decoder_input_ids=added).logits
            self.logits: torch.Tensor = logits[:, -1]
            return
        rows = [[*row, *added] for row, added in zip(self._rows, self._added, strict=True)]
        ids, mask = pad(rows, "right", model.device)
        # Counted from the end, because prompt tuning puts tokens of its own at the start.
        last = [len(row) - ids.shape[1] - 1 for row in rows]
        can_trim = "logits_to_keep" in inspect.signature(base_model(model).forward).parameters
        trim = {"logits_to_keep": -min(last)} if can_trim else {}
        logits = model(input_ids=ids, attention_mask=mask, **trim).logits
        self.logits = logits[list(range(len(rows))), last]
