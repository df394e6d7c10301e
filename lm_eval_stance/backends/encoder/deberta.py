"""DeBERTa-v3's forward pass, less the work that transformers repeats or throws away.

- The projections of the relative positions are the same for every batch, so they are kept.
- Only the distances that a batch can hold are scored, not all 512.
- The last layer computes only the first token, which is all that the head reads.
"""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention


def is_supported(model: Any) -> bool:
    config = model.config
    return (
        type(model).__name__ == "DebertaV2ForSequenceClassification"
        and type(model).__module__.startswith("transformers.models.")
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and sorted(config.pos_att_type or ()) == ["c2p", "p2c"]
        and not getattr(config, "conv_kernel_size", 0)
    )


class TunedDeberta:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._heads = model.config.num_attention_heads
        self._positions: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __call__(self, **inputs: torch.Tensor) -> torch.Tensor:
        encoder, mask = self._model.deberta.encoder, inputs.pop("attention_mask")
        states = self._model.deberta.embeddings(**inputs, mask=mask)
        if not self._positions:
            table = encoder.get_rel_embedding()[None]
            for layer in encoder.layer:
                attention = layer.attention.self
                keys, queries = attention.key_proj(table), attention.query_proj(table)
                self._positions.append((self._by_head(keys)[0], self._by_head(queries)[0]))

        # The table's row for each pair of tokens, counted from the first row in use.
        rows = encoder.rel_embeddings.num_embeddings
        places = (encoder.get_rel_pos(states)[0] + rows // 2).clamp(0, rows - 1)
        used = slice(int(places.min()), int(places.max()) + 1)
        places, is_padding = places - used.start, mask[:, None, None, :] == 0
        for layer, (keys, queries) in zip(encoder.layer, self._positions, strict=True):
            asking = states[:, :1] if layer is encoder.layer[-1] else states
            positions = keys[:, used], queries[:, used]
            read = self._attend(layer.attention.self, asking, states, positions, places, is_padding)
            attended = layer.attention.output(read, asking)
            states = layer.output(layer.intermediate(attended), attended)
        logits: torch.Tensor = self._model.classifier(self._model.pooler(states))
        return logits

    def _attend(
        self,
        attention: Any,
        asking: torch.Tensor,
        states: torch.Tensor,
        positions: tuple[torch.Tensor, torch.Tensor],
        places: torch.Tensor,
        is_padding: torch.Tensor,
    ) -> torch.Tensor:
        query = self._by_head(attention.query_proj(asking))
        key, value = map(self._by_head, (attention.key_proj(states), attention.value_proj(states)))
        places = places[: asking.shape[1]].expand(*query.shape[:2], -1, -1)
        position_keys, position_queries = positions
        to_position = torch.einsum("bhtd,hpd->bhtp", query, position_keys).gather(-1, places)
        from_position = torch.einsum("bhtd,hpd->bhtp", key, position_queries).gather(-1, places.mT)
        scale = (3 * query.shape[-1]) ** -0.5  # for content and the two kinds of position
        bias = to_position.add_(from_position.mT).mul_(scale).masked_fill_(is_padding, -torch.inf)
        read = scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=scale)
        return read.transpose(1, 2).flatten(2)

    def _by_head(self, states: torch.Tensor) -> torch.Tensor:
        return states.view(*states.shape[:2], self._heads, -1).transpose(1, 2)
