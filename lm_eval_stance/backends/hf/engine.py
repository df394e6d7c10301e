"""Answers stance requests on a transformers model: whole prompts, exact budgets, nothing twice."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.utils import normalize_gen_kwargs
from tqdm import tqdm

from lm_eval_stance.backends.hf import decoding
from lm_eval_stance.backends.hf.batches import (
    DecoderBatch,
    EncoderDecoderBatch,
    Tokens,
    UncachedBatch,
    decoder_start,
    read_prefix,
)
from lm_eval_stance.backends.hf.precision import widened
from lm_eval_stance.backends.hf.scheduling import in_batches, shared_prefix
from lm_eval_stance.backends.hf.support import is_plain_greedy, tuned_model
from lm_eval_stance.backends.thinking import think_end
from lm_eval_stance.backends.traits import is_encoder_decoder
from lm_eval_stance.prompts.answers.thinking import THINK_START

Word = tuple[int, ...]


def generate(lm: Any, requests: list[Instance], *, quiet: bool) -> list[str]:
    # By task, since a task's prompts share a prefix; then by prompt, unless each is a new draw.
    groups: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, request in enumerate(requests):
        prompt, settings = request.args
        group = groups[request.task_name, json.dumps(settings, sort_keys=True, default=str)]
        group[index if _samples(settings) else prompt].append(index)

    outputs = [""] * len(requests)
    with _running(lm, len(requests), "Generating", quiet) as progress:
        for group in groups.values():
            copies = list(group.values())
            prompts = [requests[indices[0]].args[0] for indices in copies]
            settings = requests[copies[0][0]].args[1]
            for row, text in _generate(lm, prompts, settings):
                lm.cache_hook.add_partial("generate_until", (prompts[row], settings), text)
                for index in copies[row]:
                    outputs[index] = text
                progress.update(len(copies[row]))
    return outputs


def score(lm: Any, requests: list[Instance], *, quiet: bool) -> list[tuple[float, bool]]:
    # By task, then by the prompt's tokens: the requests that one reading of a prompt serves.
    groups: dict[object, dict[bytes, list[tuple[int, Word]]]] = defaultdict(dict)
    for index, request in enumerate(requests):
        prompt, word = lm._encode_pair(*request.args)
        row = array("i", prompt).tobytes()
        groups[request.task_name].setdefault(row, []).append((index, tuple(word)))

    scores = [(0.0, False)] * len(requests)
    with _running(lm, len(requests), "Scoring", quiet) as progress:
        for group in groups.values():
            asked = list(group.values())
            rows = [array("i", row) for row in group]
            for number, by_word in _score(lm, rows, [{word for _, word in each} for each in asked]):
                for index, word in asked[number]:
                    scores[index] = by_word[word]
                    lm.cache_hook.add_partial("loglikelihood", requests[index].args, scores[index])
                progress.update(len(asked[number]))
    return scores


def _samples(settings: dict[str, Any]) -> bool:
    return bool(settings.get("do_sample", float(settings.get("temperature", 0)) > 0))


@contextmanager
def _running(lm: Any, total: int, activity: str, quiet: bool) -> Iterator[Any]:
    precision = lm.mixed_precision_dtype
    with (
        torch.no_grad(),
        widened(lm.model) if lm.widens else nullcontext(),
        torch.autocast(lm.device.type, dtype=precision, enabled=precision is not None),
        tqdm(total=total, desc=f"{activity} (stance)", disable=quiet or lm.rank != 0) as progress,
    ):
        yield progress


class _Reader:
    """Has a model read batches of some prompts, computing their shared prefix once."""

    def __init__(self, lm: Any, rows: Sequence[Tokens], *, tuned: bool = True) -> None:
        self._rows = rows
        self._encoder_decoder = is_encoder_decoder(lm)
        self.model = tuned_model(lm.model) if tuned and lm.fast_path else None
        self.shared = [0] * len(rows)
        if self.model is not None and not self._encoder_decoder:
            tokens, self.shared = shared_prefix(rows)
            self._prefix = read_prefix(self.model, tokens)

    def read(self, batch: list[int], new_tokens: int) -> DecoderBatch | EncoderDecoderBatch:
        rows = [self._rows[row] for row in batch]
        if self._encoder_decoder:
            return EncoderDecoderBatch(self.model, rows, new_tokens)
        shared = min(self.shared[row] for row in batch)
        return DecoderBatch(self.model, rows, new_tokens, self._prefix, shared)


def _generate(lm: Any, prompts: list[str], asked: dict[str, Any]) -> Iterator[tuple[int, str]]:
    settings = dict(normalize_gen_kwargs(asked, lm.max_gen_toks))
    stop, new_tokens = settings.pop("until"), settings.pop("max_gen_toks")
    if not settings["do_sample"] or not settings.get("temperature"):
        settings.pop("temperature", None)  # transformers rejects 0
    in_force = lm.model.generation_config.to_diff_dict() | settings
    end_ids = decoding.end_tokens(lm, in_force.get("eos_token_id"))
    ending = decoding.Ending(lm.tokenizer, end_ids, stop, shown=(THINK_START, think_end(lm)))
    penalty = in_force.get("repetition_penalty") or 1.0

    rows = [array("i", lm.tok_encode(prompt)) for prompt in prompts]  # a tenth of a list's memory
    reader = _Reader(lm, rows, tuned=is_plain_greedy(in_force))

    def run(batch: list[int]) -> list[str]:
        seen: list[Tokens] = [rows[row] for row in batch]
        if reader.model is None:
            outputs = decoding.plain_generate(lm, seen, new_tokens, ending, settings)
        else:
            if is_encoder_decoder(lm):
                seen = [[decoder_start(reader.model)]] * len(batch)
            started = reader.read(batch, new_tokens)
            outputs = decoding.greedy(started, seen, new_tokens, ending, penalty)
        return [ending.text(tokens) for tokens in outputs]

    return in_batches(lm, rows, reader.shared, new_tokens, run)


def _score(
    lm: Any, rows: Sequence[Tokens], words: list[set[Word]]
) -> Iterator[tuple[int, dict[Word, tuple[float, bool]]]]:
    new_tokens = max(len(word) for each in words for word in each)
    reader = _Reader(lm, rows)

    def run(batch: list[int]) -> list[dict[Word, tuple[float, bool]]]:
        wanted = sorted({word for row in batch for word in words[row]})
        if reader.model is None:
            plain = UncachedBatch(lm.model, [rows[row] for row in batch], is_encoder_decoder(lm))
            scores = decoding.score_words(plain, wanted)
        else:
            scores = decoding.score_words(reader.read(batch, new_tokens), wanted)
        return [{word: scores[word][place] for word in wanted} for place in range(len(batch))]

    return in_batches(lm, rows, reader.shared, new_tokens, run)
