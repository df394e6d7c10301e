"""Loads a sequence classifier, and gives its logits for many texts at once."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from lm_eval_stance.backends import adapters, linear, traits
from lm_eval_stance.backends.arguments import INCIDENTAL_ARGS
from lm_eval_stance.backends.checkpoint import class_labels
from lm_eval_stance.backends.encoder import deberta
from lm_eval_stance.backends.processes import default_device
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.vocabulary import Vocabulary
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.prompts.text import defuser

_ARGS = {"dtype", "max_length", "tokenizer", "fast_path", "inputs", *INCIDENTAL_ARGS}
# A CPU is fastest while the activations stay in its cache.
_CPU_TOKENS, _GPU_TOKENS = 384, 16_384
_LONGEST_WINDOW = 8192


class Scored(NamedTuple):
    logits: list[float]
    shortened: bool


class Encoder:
    def __init__(self, spec: ModelSpec) -> None:
        args, options = spec.args, spec.hub_options
        if unknown := sorted(args.keys() - _ARGS - options.keys()):
            raise StanceError(
                f"{spec.name} classifies text, and takes no {unknown[0]} in its model arguments."
            )
        self._spec, self._device = spec, torch.device(spec.device or default_device())
        with explained(f"Cannot load {spec.label}"):
            self.tokenizer = AutoTokenizer.from_pretrained(
                args.get("tokenizer", spec.name), **options
            )
            self._model = self._load().to(self._device).eval()
        base = traits.base_model(self._model)
        self.labels = class_labels(base.config.to_dict())
        self._tuned = None
        if args.get("fast_path", True):
            linear.use_onednn(base)
            self._tuned = deberta.TunedDeberta(base) if deberta.is_supported(base) else None
        self._defuse = defuser(self.tokenizer.all_special_tokens)
        self.cannot_read = Vocabulary(self.tokenizer).cannot_read
        # RoBERTa's positions start at 2, and a tokenizer that knows no limit states a huge one.
        positions = getattr(base.config, "max_position_embeddings", _LONGEST_WINDOW)
        most = min(self.tokenizer.model_max_length, positions - positions % 8, _LONGEST_WINDOW)
        self.window = min(int(args.get("max_length", most)), most)
        self.posts_at_once = 256 if self._device.type == "cpu" else 4096
        found, self.seen = adapters.describe_encoder_adapters(self._model, spec.adapter)
        self.identity = ModelIdentity(
            spec.name,
            model_args=dict(args),
            revision=traits.cached_commit(spec.name, options.get("revision")),
            dtype=str(base.dtype).removeprefix("torch."),
            adapters=found,
        )

    def leaves_room(self, second: str) -> bool:
        """Whether a first text could still be read beside this one."""
        return len(self.tokenizer.encode(second, verbose=False)) < self.window // 2

    def score(
        self,
        firsts: Sequence[str],
        seconds: Sequence[str] | None,
        *,
        cut: str = "only_first",
        quiet: bool,
    ) -> list[Scored]:
        """`cut` says which text of a pair is shortened if they do not fit."""
        if not firsts:
            return []
        texts = [list(map(self._defuse, each)) for each in filter(None, (firsts, seconds))]
        encoded = self.tokenizer(*texts, truncation=cut, max_length=self.window)
        rows = [
            dict(zip(encoded, values, strict=True))
            for values in zip(*encoded.values(), strict=True)
        ]
        logits: dict[int, list[float]] = {}
        with (
            torch.inference_mode(),
            tqdm(total=len(rows), desc="Classifying", disable=quiet) as bar,
        ):
            for batch in self._batches([len(row["input_ids"]) for row in rows]):
                padded = self.tokenizer.pad(
                    [rows[at] for at in batch], padding_side="right", return_tensors="pt"
                )
                inputs = padded.to(self._device)
                found = self._tuned(**inputs) if self._tuned else self._model(**inputs).logits
                if not found.isfinite().all():
                    raise StanceError(
                        "The model's outputs overflowed. Pass --model-args dtype=float32."
                    )
                logits.update(zip(batch, found.float().tolist(), strict=True))
                bar.update(len(batch))
        return [
            Scored(logits[at], bool(each.overflowing)) for at, each in enumerate(encoded.encodings)
        ]

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        """By length, to spare padding. Longest first, so that a lack of memory shows at once."""
        order, start = sorted(range(len(lengths)), key=lambda at: -lengths[at]), 0
        tokens = _CPU_TOKENS if self._device.type == "cpu" else _GPU_TOKENS
        asked = self._spec.batch_size
        while start < len(order):
            size = max(tokens // lengths[order[start]], 1) if asked == "auto" else int(asked)
            yield order[start : start + size]
            start += size

    def _load(self) -> Any:
        spec = self._spec
        model, report = AutoModelForSequenceClassification.from_pretrained(
            spec.name,
            dtype=spec.args.get("dtype", "float32"),
            output_loading_info=True,
            **spec.hub_options,
        )
        if report["missing_keys"]:
            raise StanceError(f"{spec.name} lacks some weights. Copy or download it again.")
        # A decoder finds each row's last token by this.
        model.config.pad_token_id = self.tokenizer.pad_token_id
        if not spec.adapter:
            return model
        from peft import PeftModel

        with warnings.catch_warnings():
            warnings.filterwarnings("error", adapters.PEFT_KEYS_WARNING)
            return PeftModel.from_pretrained(model, spec.adapter)
