"""Answers stance requests on a transformers model: whole prompts, exact budgets, nothing twice."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.utils import normalize_gen_kwargs
from tqdm import tqdm

from lm_eval_stance.backends.hf import decoding
from lm_eval_stance.backends.hf.batches import (
    EncoderDecoderBatch,
    Tokens,
    UncachedBatch,
    decoder_start,
)
from lm_eval_stance.backends.hf.decoder_batch import DecoderBatch
from lm_eval_stance.backends.hf.precision import widened
from lm_eval_stance.backends.hf.scheduling import in_batches, shared_prefix
from lm_eval_stance.backends.hf.support import is_plain_greedy, tuned_model
from lm_eval_stance.backends.linear import through_onednn
from lm_eval_stance.backends.lm.thinking import think_end
from lm_eval_stance.backends.lm.traits import is_encoder_decoder
from lm_eval_stance.prompts.answers.thinking import THINKING_TOKENS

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
        through_onednn(lm.model) if lm.fast_path and precision is None else nullcontext(),
        torch.autocast(lm.device.type, dtype=precision, enabled=precision is not None),
        tqdm(total=total, desc=f"{activity} (stance)", disable=quiet or lm.rank != 0) as progress,
    ):
        yield progress


class _Reader:
    """Has a model read batches of some prompts, computing their shared prefix once."""

    def __init__(
        self, lm: Any, rows: Sequence[Tokens], new_tokens: int, *, tuned: bool = True
    ) -> None:
        self._rows, self._new_tokens = rows, new_tokens
        longest = max(map(len, rows)) + new_tokens
        self.model = tuned_model(lm.model, longest) if tuned and lm.fast_path else None
        self.refills = self.model is not None and not is_encoder_decoder(lm)
        tokens, self._shared = shared_prefix(rows) if self.refills else ((), [0] * len(rows))
        self._prefix = None
        if tokens:
            self._prefix = DecoderBatch(self.model, 1, len(tokens))
            self._prefix.add([tokens], [0])

    def empty_batch(self, share: list[int], slots: int) -> DecoderBatch | EncoderDecoderBatch:
        if not self.refills:
            return EncoderDecoderBatch(self.model)
        room = max(len(self._rows[row]) for row in share) + self._new_tokens
        return DecoderBatch(self.model, slots, room, self._prefix)

    def shared(self, share: list[int]) -> list[int]:
        return [self._shared[row] for row in share]


def _generate(lm: Any, prompts: list[str], asked: dict[str, Any]) -> Iterator[tuple[int, str]]:
    settings = dict(normalize_gen_kwargs(asked, lm.max_gen_toks))
    stop, new_tokens = settings.pop("until"), settings.pop("max_gen_toks")
    if not settings["do_sample"] or not settings.get("temperature"):
        settings.pop("temperature", None)  # transformers rejects 0
    in_force = lm.model.generation_config.to_diff_dict() | settings
    end_ids = decoding.end_tokens(lm, in_force.get("eos_token_id"))
    ending = decoding.Ending(lm.tokenizer, end_ids, stop, shown=(*THINKING_TOKENS, think_end(lm)))
    greedy = decoding.Greedy(new_tokens, ending, in_force.get("repetition_penalty") or 1.0)

    rows = [array("i", lm.tok_encode(prompt)) for prompt in prompts]  # a tenth of a list's memory
    reader = _Reader(lm, rows, new_tokens, tuned=is_plain_greedy(in_force))

    def run(share: list[int], slots: int) -> Iterable[tuple[int, list[int]]]:
        own: list[Tokens] = [rows[row] for row in share]
        if reader.model is None:
            return enumerate(decoding.plain_generate(lm, own, new_tokens, ending, settings))
        seen = [[decoder_start(reader.model)]] * len(own) if is_encoder_decoder(lm) else own
        return greedy.run(reader.empty_batch(share, slots), slots, own, reader.shared(share), seen)

    for row, tokens in in_batches(lm, rows, new_tokens, run, refills=reader.refills):
        yield row, ending.text(tokens)


def _score(
    lm: Any, rows: Sequence[Tokens], words: list[set[Word]]
) -> Iterator[tuple[int, dict[Word, tuple[float, bool]]]]:
    new_tokens = max(len(word) for each in words for word in each)
    reader = _Reader(lm, rows, new_tokens)

    def run(share: list[int], slots: int) -> Iterator[tuple[int, dict[Word, tuple[float, bool]]]]:
        wanted, own = (
            sorted({word for row in share for word in words[row]}),
            [rows[r] for r in share],
        )
        if reader.model is None:
            scores = decoding.score_words(
                UncachedBatch(lm.model, own, is_encoder_decoder(lm)), wanted
            )
        else:
            batch = reader.empty_batch(share, slots)
            batch.add(own, reader.shared(share))
            scores = decoding.score_words(batch, wanted)
        for place in range(len(share)):
            yield place, {word: scores[word][place] for word in wanted}

    return in_batches(lm, rows, new_tokens, run)
