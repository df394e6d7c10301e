"""DeBERTa-v3's forward pass, less the work that transformers repeats or throws away.

- A post is read once for all its hypotheses, as `packing` describes.
- Only attention sees padding.
- The projections of the relative positions are the same for every batch, so they are kept.
- Only the distances that a batch can hold are scored, not all 512.
- The last layer computes only the first tokens, which are all that the head reads.
- In training, what the frozen layers made of a text is kept for its next epoch or fold.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

from lm_eval_stance.backends.encoder.packing import attention_bias

_MOST_KEPT_BYTES = 2**30
Positions = tuple[torch.Tensor, torch.Tensor]  # as keys, and as queries


def is_supported(model: PreTrainedModel) -> bool:
    """Whether a model is a DeBERTa of the kind that `TunedDeberta` computes."""
    config = model.config
    return (
        type(model).__name__ == "DebertaV2ForSequenceClassification"
        and type(model).__module__.startswith("transformers.models.")
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and sorted(config.pos_att_type or ()) == ["c2p", "p2c"]
        and not getattr(config, "conv_kernel_size", 0)
    )


class _Batch(NamedTuple):
    """Padded sequences. Each field is by sequence, then token."""

    ids: torch.Tensor
    is_token: torch.Tensor
    types: torch.Tensor
    positions: torch.Tensor
    parts: torch.Tensor

    def rows(self, chosen: Sequence[int]) -> Self:
        return type(self)(*(each[chosen] for each in self))


class _Padding:
    """Turns tokens' states, a row each, into padded sequences and back."""

    def __init__(self, is_real: torch.Tensor) -> None:
        self._shape, self._real = is_real.shape, is_real.flatten().nonzero()[:, 0]
        self._sources = is_real.flatten().cumsum(0) - 1  # padding repeats the token before it
        self._is_needed = len(self._real) < len(self._sources)

    def by_head(self, states: torch.Tensor, heads: int) -> torch.Tensor:
        states = states.index_select(0, self._sources) if self._is_needed else states
        return states.view(*self._shape, heads, -1).transpose(1, 2)

    def by_token(self, by_head: torch.Tensor) -> torch.Tensor:
        states = by_head.transpose(1, 2).reshape(len(self._sources), -1)
        return states.index_select(0, self._real) if self._is_needed else states


class _Askers(NamedTuple):
    """The tokens whose states a layer computes, and how each sees the tokens of its sequence."""

    padding: _Padding
    places: torch.Tensor  # the position table's row for each asker and token
    bias: torch.Tensor


class TunedDeberta:
    """Stands in for the model's `forward`. Make it once it is settled which weights learn.

    It gives a row of logits for each token at position 0, in order.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        self._model, self._encoder = model, model.deberta.encoder
        self._heads = model.config.num_attention_heads
        self._positions: dict[int, Positions] = {}
        *lower, _ = self._encoder.layer
        learning = [at for at, layer in enumerate(lower) if _learns(layer)]
        self._frozen_layers = min(learning, default=len(lower))  # short of the last
        self._keeps_states = _learns(model) and not _learns(model.deberta.embeddings)
        self._kept: dict[tuple[int, ...], torch.Tensor] = {}
        self._kept_bytes = 0
        for at, layer in enumerate(self._encoder.layer):
            if not _learns(layer):
                self._positions[at] = self._projected(at, slice(None))

    def __call__(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
        parts: torch.Tensor | None = None,
        **_: object,
    ) -> Any:
        in_order = attention_mask.cumsum(1) - 1
        batch = _Batch(
            input_ids,
            attention_mask.bool(),
            torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids,
            in_order if position_ids is None else position_ids,
            attention_mask if parts is None else parts,
        )
        states = self._recalled(batch) if self._keeps_states else self._frozen_states(batch)
        states = self._through(range(self._frozen_layers, len(self._encoder.layer)), states, batch)
        pooled = self._model.pooler(states[:, None])
        return SequenceClassifierOutput(logits=self._model.classifier(pooled))

    def _frozen_states(self, batch: _Batch) -> torch.Tensor:
        embedded = self._model.deberta.embeddings(
            input_ids=batch.ids, token_type_ids=batch.types, position_ids=batch.positions
        )
        return self._through(range(self._frozen_layers), embedded[batch.is_token], batch)

    def _recalled(self, batch: _Batch) -> torch.Tensor:
        lengths = batch.is_token.sum(1).tolist()
        texts = [tuple(row[:n]) for row, n in zip(batch.ids.tolist(), lengths, strict=True)]
        found = {text: self._kept[text] for text in texts if text in self._kept}
        if new := [at for at, text in enumerate(texts) if text not in found]:
            # Without autocast, so that a state is the same whether training or scoring made it.
            with torch.autocast(batch.ids.device.type, enabled=False):
                states = self._frozen_states(batch.rows(new))
            for at, own in zip(new, torch.split(states, [lengths[at] for at in new]), strict=True):
                found[texts[at]] = own.clone()
                if self._kept_bytes < _MOST_KEPT_BYTES:
                    self._kept[texts[at]] = found[texts[at]]
                    self._kept_bytes += own.nbytes
        return torch.cat([found[text] for text in texts])

    def _through(self, layers: range, states: torch.Tensor, batch: _Batch) -> torch.Tensor:
        """Runs some layers on the batch's states, which have a row for each token."""
        encoder, positions = self._encoder, batch.positions
        rows, longest = encoder.rel_embeddings.num_embeddings, int(positions.max()) + 1
        table = (encoder.get_rel_pos(states.new_empty(1, longest, 0))[0] + rows // 2).clamp(
            0, rows - 1
        )
        used = slice(int(table.min()), int(table.max()) + 1)
        places = (table - used.start)[positions[:, :, None], positions[:, None, :]]
        padding = _Padding(batch.is_token)
        askers = _Askers(padding, places, attention_bias(batch.parts, batch.is_token))
        for at in layers:
            layer, asking = encoder.layer[at], states
            if layer is encoder.layer[-1]:
                is_first = batch.is_token & (positions == 0)
                asking, askers = states[is_first[batch.is_token]], _only(askers, is_first)
            projected = self._projected(at, used)
            read = self._attend(layer.attention.self, asking, askers, states, padding, projected)
            attended = layer.attention.output(read, asking)
            states = layer.output(layer.intermediate(attended), attended)
        return states

    def _projected(self, at: int, used: slice) -> Positions:
        if at in self._positions:
            keys, queries = self._positions[at]
            return keys[:, used], queries[:, used]
        table, attention = (
            self._encoder.get_rel_embedding()[used],
            self._encoder.layer[at].attention.self,
        )
        # Scaled here, for content and the two kinds of position, as the table is small.
        scale = (3 * attention.attention_head_size) ** -0.5
        keys, queries = (
            (scale * each(table)).unflatten(1, (self._heads, -1)).transpose(0, 1)
            for each in (attention.key_proj, attention.query_proj)
        )
        return keys, queries

    def _attend(
        self,
        attention: Any,
        asking: torch.Tensor,
        askers: _Askers,
        states: torch.Tensor,
        padding: _Padding,
        positions: Positions,
    ) -> torch.Tensor:
        query = askers.padding.by_head(attention.query_proj(asking), self._heads)
        key = padding.by_head(attention.key_proj(states), self._heads)
        value = padding.by_head(attention.value_proj(states), self._heads)
        places = askers.places[:, None].expand(-1, self._heads, -1, -1)
        position_keys, position_queries = positions
        to_position = torch.einsum("bhtd,hpd->bhtp", query, position_keys).gather(-1, places)
        from_position = torch.einsum("bhtd,hpd->bhtp", key, position_queries).gather(-1, places.mT)
        bias = to_position.add_(from_position.mT).add_(askers.bias[:, None])
        scale = (3 * query.shape[-1]) ** -0.5
        read = scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=scale)
        return askers.padding.by_token(read)


def _only(askers: _Askers, is_kept: torch.Tensor) -> _Askers:
    most = int(is_kept.sum(1).max())
    order = (~is_kept).long().argsort(dim=1, stable=True)[:, :most]
    sequences = torch.arange(len(order), device=order.device)[:, None]
    is_real, places, bias = (
        each[sequences, order] for each in (is_kept, askers.places, askers.bias)
    )
    return _Askers(_Padding(is_real), places, bias)


def _learns(module: Any) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())
