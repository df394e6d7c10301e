"""Pads examples into a batch, and measures the loss on their answers alone."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100


@dataclass(frozen=True, slots=True)
class AnswerExample:
    """A prompt's tokens, and those of the answer that is to follow it."""

    prompt: list[int]
    answer: list[int]  # the answer word and the end token: all that the loss covers

    def __len__(self) -> int:
        return len(self.prompt)


def collate(examples: Sequence[AnswerExample], *, encoder_decoder: bool) -> dict[str, torch.Tensor]:
    """Pads examples into one batch.

    `labels` holds, at each output position, the token that should come next.
    """
    if encoder_decoder:
        inputs = [each.prompt for each in examples]
        labels = [each.answer for each in examples]
    else:
        inputs = [each.prompt + each.answer[:-1] for each in examples]
        labels = [[IGNORED] * (len(each.prompt) - 1) + each.answer for each in examples]
    return {
        "input_ids": _padded(inputs, 0),
        "attention_mask": _padded([[1] * len(row) for row in inputs], 0),
        "labels": _padded(labels, IGNORED),
    }


def answer_loss(model: Any, base: Any, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """The mean over rows of the answer's negative log-likelihood.

    A mean over tokens would give more weight to the stances whose word has more tokens.
    """
    inputs: dict[str, Any] = dict(batch)
    labels = batch["labels"]
    if not base.config.is_encoder_decoder:
        del inputs["labels"]
        labels = labels[:, int((labels != IGNORED).any(0).nonzero()[0]) :]
        if "logits_to_keep" in inspect.signature(base.forward).parameters:
            inputs["logits_to_keep"] = labels.shape[1]
    logits = model(**inputs, use_cache=False).logits[:, -labels.shape[1] :]
    total = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten().to(logits.device), reduction="sum"
    )
    return total / len(labels)


def _padded(rows: Sequence[list[int]], filler: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, filler)
