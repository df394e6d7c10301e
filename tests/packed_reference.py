"""One sequence for a post and its hypotheses, through transformers' own DeBERTa layers."""

import math
from unittest.mock import patch

import torch
from transformers.models.deberta_v2 import modeling_deberta_v2 as deberta


@torch.no_grad()
def packed_logits(model, tokenizer, premise, hypotheses):
    """A row of logits for each hypothesis."""
    model = getattr(getattr(model, "base_model", None), "model", model)
    post = tokenizer(premise)["input_ids"]
    pairs = [tokenizer(premise, each)["input_ids"] for each in hypotheses]
    tokens = [(each, at, 0) for at, each in enumerate(post)][1:]
    for part, pair in enumerate(pairs, 1):
        tokens += [(each, at, part) for at, each in enumerate(pair) if not 0 < at < len(post)]
    ids, positions, parts = torch.tensor(tokens).T
    bias = torch.zeros(len(ids), len(ids))
    for row, asking in enumerate(parts):
        for column, asked in enumerate(parts):
            if asked and asked != asking:
                bias[row, column] = -math.inf if asking else -math.log(len(pairs))

    encoder, attention = model.deberta.encoder, deberta.DisentangledSelfAttention
    table = encoder.get_rel_pos(torch.empty(1, len(ids), 1))[0]
    distances, usual = (
        table[positions[:, None], positions][None],
        attention.disentangled_attention_bias,
    )
    states = model.deberta.embeddings(input_ids=ids[None], position_ids=positions[None])
    with patch.object(
        attention, "disentangled_attention_bias", lambda *given: usual(*given) + bias
    ):
        states = encoder(states, torch.ones(1, len(ids)), relative_pos=distances).last_hidden_state
    return model.classifier(model.pooler(states[0, positions == 0][:, None]))
