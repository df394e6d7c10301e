"""Loads a sequence classifier, and gives its logits for many texts at once."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

from lm_eval_stance.backends import linear
from lm_eval_stance.backends.adapters import loaded as adapters
from lm_eval_stance.backends.checkpoint import class_labels, lacks_head
from lm_eval_stance.backends.encoder import deberta
from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.processes import default_device
from lm_eval_stance.backends.sameness import INCIDENTAL_ARGS
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.vocabulary import Vocabulary
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.posts import Texts
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.prompts.text import defuser

_ARGS = {"dtype", "max_length", "tokenizer", "fast_path", "inputs", *INCIDENTAL_ARGS}
# A CPU is fastest while the activations stay in its cache.
_CPU_TOKENS, _GPU_TOKENS = 384, 16_384
_LONGEST_WINDOW = 8192
_HEAD = re.compile("classifier|pooler|^head")

Tokens = dict[str, list[int]]  # of one text or pair, as a tokenizer names them


class Scored(NamedTuple):
    logits: list[float]
    shortened: bool


class Encoder:
    """A loaded model that gives scores for whole texts.

    For training, `adapt` gives the model an adapter that learns. It is told of new modules.
    """

    def __init__(
        self, spec: ModelSpec, adapt: Callable[[Any, list[str]], Any] | None = None
    ) -> None:
        args, options = spec.args, spec.hub_options
        if unknown := sorted(args.keys() - _ARGS - options.keys()):
            raise StanceError(
                f"{spec.name} classifies text, and takes no {unknown[0]} in its model arguments."
            )
        self._spec, self.device = spec, torch.device(spec.device or default_device())
        with explained(f"Cannot load {spec.label}"):
            self.tokenizer = AutoTokenizer.from_pretrained(
                args.get("tokenizer", spec.name), **options
            )
            base, new_modules = self._load_base()
            model = self._with_adapter(base)
            if adapt:
                model = adapt(model, new_modules)
            self.model = model.to(self.device).eval()
        self.has_new_head = bool(new_modules)
        self.labels: list[str] = (
            list(STANCES) if new_modules else class_labels(base.config.to_dict())
        )
        if args.get("fast_path", True):
            if not adapt:
                linear.use_onednn(base)
            if deberta.is_supported(base):
                base.forward = deberta.TunedDeberta(base)
        self._defuse = defuser(self.tokenizer.all_special_tokens)
        self.cannot_read = Vocabulary(self.tokenizer).cannot_read
        # RoBERTa's positions start at 2, and a tokenizer that knows no limit states a huge one.
        positions = getattr(base.config, "max_position_embeddings", _LONGEST_WINDOW)
        most = min(self.tokenizer.model_max_length, positions - positions % 8, _LONGEST_WINDOW)
        self.window = min(int(args.get("max_length", most)), most)
        self.posts_at_once = 256 if self.device.type == "cpu" else 4096
        found, self.seen = adapters.describe_encoder_adapters(self.model, spec.adapter)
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

    def tokenize(self, texts: Texts) -> list[tuple[Tokens, bool]]:
        """The texts' tokens, each with whether it was shortened."""
        if not texts.firsts:
            return []
        sides = [list(map(self._defuse, each)) for each in (texts.firsts, texts.seconds) if each]
        encoded = self.tokenizer(*sides, truncation=texts.cut, max_length=self.window)
        return [
            ({name: values[at] for name, values in encoded.items()}, bool(each.overflowing))
            for at, each in enumerate(encoded.encodings)
        ]

    def padded(self, rows: Sequence[Tokens]) -> dict[str, torch.Tensor]:
        return dict(self.tokenizer.pad(list(rows), padding_side="right", return_tensors="pt"))

    def score(self, texts: Texts, *, quiet: bool) -> list[Scored]:
        rows = self.tokenize(texts)
        logits: dict[int, list[float]] = {}
        with tqdm(total=len(rows), desc="Classifying", disable=quiet) as bar:
            for batch, found in self.logits([tokens for tokens, _ in rows]):
                logits.update(zip(batch, found.tolist(), strict=True))
                bar.update(len(batch))
        return [Scored(logits[at], shortened) for at, (_, shortened) in enumerate(rows)]

    def logits(self, rows: Sequence[Tokens]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """A batch at a time, with its rows' places."""
        for batch in self._batches([len(row["input_ids"]) for row in rows]):
            inputs = self.padded([rows[at] for at in batch])
            with torch.no_grad():
                found = self.model(**{name: each.to(self.device) for name, each in inputs.items()})
            if not found.logits.isfinite().all():
                raise StanceError(
                    "The model's outputs overflowed. Pass --model-args dtype=float32."
                )
            yield batch, found.logits.float()

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        """Groups the texts into batches by length, to spare padding.

        Longest first, so that a lack of memory shows at once.
        """
        order, start = sorted(range(len(lengths)), key=lambda at: -lengths[at]), 0
        tokens = _CPU_TOKENS if self.device.type == "cpu" else _GPU_TOKENS
        asked = self._spec.batch_size
        while start < len(order):
            size = max(tokens // lengths[order[start]], 1) if asked == "auto" else int(asked)
            yield order[start : start + size]
            start += size

    def _load_base(self) -> tuple[Any, list[str]]:
        """A plain encoder gets a head for the stances. Those new modules' names come with it."""
        spec, is_plain = self._spec, lacks_head(self._spec)
        head = {"id2label": dict(enumerate(STANCES))} if is_plain else {}
        with _load_report_hidden() if is_plain else nullcontext():
            model, report = AutoModelForSequenceClassification.from_pretrained(
                spec.name,
                dtype=spec.args.get("dtype", "float32"),
                output_loading_info=True,
                **head | spec.hub_options,
            )
        missing = {name.rpartition(".")[0] for name in report["missing_keys"]}
        if any(not is_plain or not _HEAD.search(name) for name in missing):
            raise StanceError(f"{spec.name} lacks some weights. Copy or download it again.")
        # A decoder finds each row's last token by this.
        model.config.pad_token_id = self.tokenizer.pad_token_id
        return model.requires_grad_(False), sorted(missing)

    def _with_adapter(self, base: Any) -> Any:
        if not self._spec.adapter:
            return base
        from peft import PeftModel

        with warnings.catch_warnings():
            warnings.filterwarnings("error", adapters.PEFT_KEYS_WARNING)
            return PeftModel.from_pretrained(base, self._spec.adapter).requires_grad_(False)


@contextmanager
def _load_report_hidden() -> Iterator[None]:
    """transformers would list the new head as a fault."""
    usual = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(usual)
