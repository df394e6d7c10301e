"""Loads a sequence classifier, and gives its logits for many texts at once."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import torch
from accelerate.utils.memory import clear_device_cache, should_reduce_batch_size
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel, logging

from lm_eval_stance.backends import linear
from lm_eval_stance.backends.adapters import loaded as adapters
from lm_eval_stance.backends.adapters.files import trained_in_one_pass
from lm_eval_stance.backends.checkpoint import class_labels, lacks_head
from lm_eval_stance.backends.encoder import deberta, fewer_bits, packing
from lm_eval_stance.backends.encoder.packing import Tokens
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
_ARGS |= {"one_pass", "reading"}
# A CPU is fastest while the activations stay in its cache.
_CPU_TOKENS, _GPU_TOKENS = 384, 32_768
_LONGEST_WINDOW = 8192
_HEAD = re.compile("classifier|pooler|^head")


class Scored(NamedTuple):
    """An encoder's output for one text, and whether the text was cut to fit."""

    logits: list[float]
    shortened: bool


class Encoder:
    """A loaded model that gives scores for whole texts.

    For training, `adapt` gives the model an adapter that learns. It is told of new modules.
    Only an NLI model has a `reading`, and is given a post with several hypotheses.
    """

    def __init__(
        self,
        spec: ModelSpec,
        adapt: Callable[[Any, list[str]], Any] | None = None,
        *,
        reading: str | None = None,
    ) -> None:
        args, options = {**spec.unless_given, **spec.args}, spec.hub_options
        if unknown := sorted(args.keys() - _ARGS - options.keys()):
            raise StanceError(
                f"{spec.name} classifies text, and takes no {unknown[0]} in its model arguments."
            )
        self._spec, self.device = spec, torch.device(spec.device or default_device())
        dtype = fewer_bits.format_for(args.get("dtype", "float32"), self.device)
        self.is_narrow = dtype in fewer_bits.FORMATS
        if self.is_narrow and adapt:
            raise StanceError(f"A model cannot learn in {dtype}. Drop dtype from its arguments.")
        with explained(f"Cannot load {spec.label}"):
            self.tokenizer = AutoTokenizer.from_pretrained(
                args.get("tokenizer", spec.name), **options
            )
            base, new_modules = self._load_base("float32" if self.is_narrow else dtype)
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
        can_pack = bool(reading) and isinstance(base.forward, deberta.TunedDeberta)
        self.one_pass = can_pack and bool(args.get("one_pass", trained_in_one_pass(spec)))
        self._narrowed = fewer_bits.narrowing(base, dtype, self.device)
        self._most_tokens = _CPU_TOKENS if self.device.type == "cpu" else _GPU_TOKENS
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
            model_args=dict(spec.args),
            revision=traits.cached_commit(spec.name, options.get("revision")),
            dtype=dtype if self.is_narrow else str(base.dtype).removeprefix("torch."),
            one_pass=self.one_pass,
            reading=reading,
            adapters=found,
        )

    def leaves_room(self, second: str) -> bool:
        """Whether a first text could still be read beside this one."""
        return len(self.tokenizer.encode(second, verbose=False)) < self.window // 2

    def tokenize(self, texts: Texts) -> list[tuple[Tokens, bool]]:
        """The sequences that the model reads, each with whether it was shortened."""
        if not texts.firsts:
            return []
        sides = [list(map(self._defuse, each)) for each in (texts.firsts, texts.seconds) if each]
        encoded = self.tokenizer(*sides, truncation=texts.cut, max_length=self.window)
        rows = [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]
        shortened = [bool(each.overflowing) for each in encoded.encodings]
        if not (self.one_pass and texts.of_posts):
            return list(zip(rows, shortened, strict=True))
        starts = [each.sequence_ids.index(1) for each in encoded.encodings]
        posts = starmap(slice, pairwise([0, *accumulate(texts.of_posts)]))
        return [(packing.packed(rows[own], starts[own]), any(shortened[own])) for own in posts]

    def padded(self, rows: Sequence[Tokens]) -> dict[str, torch.Tensor]:
        return packing.padded(rows, self.tokenizer.pad_token_id)

    def score(self, texts: Texts, *, quiet: bool, exact: bool = False) -> list[Scored]:
        """The logits of each text or pair. `exact` asks a model in fewer bits for float32."""
        rows = self.tokenize(texts)
        shortened = [cut for tokens, cut in rows for _ in range(packing.outputs_of(tokens))]
        logits: dict[int, list[float]] = {}
        bar = tqdm(total=len(shortened), desc="Classifying", disable=quiet or exact)
        with bar, nullcontext() if exact else self._narrowed():
            for places, found in self.logits([tokens for tokens, _ in rows]):
                logits.update(zip(places, found.tolist(), strict=True))
                bar.update(len(places))
        return [Scored(logits[at], cut) for at, cut in enumerate(shortened)]

    def logits(self, rows: Sequence[Tokens]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """A batch's logits at a time, with their places among those of all the sequences."""
        starts = [0, *accumulate(map(packing.outputs_of, rows))]
        lengths, asked = [len(row["input_ids"]) for row in rows], self._spec.batch_size
        # By length, to spare padding. Longest first, so that a lack of memory shows at once.
        order, done = sorted(range(len(rows)), key=lambda at: -lengths[at]), 0
        most_rows = len(rows) if asked == "auto" else int(asked)
        while done < len(rows):
            fitting = self._most_tokens // lengths[order[done]] if asked == "auto" else most_rows
            batch = order[done : done + max(min(fitting, most_rows), 1)]
            if (found := self._read([rows[at] for at in batch])) is None:
                most_rows = len(batch) // 2
                self._most_tokens = most_rows * lengths[batch[0]]
                clear_device_cache(garbage_collection=True)
                continue
            done += len(batch)
            yield [place for at in batch for place in range(starts[at], starts[at + 1])], found

    def _read(self, rows: Sequence[Tokens]) -> torch.Tensor | None:
        """A batch's logits, or None if it needs more memory than there is."""
        inputs = {name: each.to(self.device) for name, each in self.padded(rows).items()}
        try:
            with torch.no_grad():
                logits: torch.Tensor = self.model(**inputs).logits.float()
        except RuntimeError as error:
            if len(rows) == 1 or not should_reduce_batch_size(error):
                raise
            return None
        if not logits.isfinite().all():
            raise StanceError("The model's outputs overflowed. Pass --model-args dtype=float32.")
        return logits

    def _load_base(self, dtype: str) -> tuple[Any, list[str]]:
        """A plain encoder gets a head for the stances. Those new modules' names come with it."""
        spec, is_plain = self._spec, lacks_head(self._spec)
        head = {"id2label": dict(enumerate(STANCES))} if is_plain else {}
        with _load_report_hidden() if is_plain else nullcontext():
            model, report = AutoModelForSequenceClassification.from_pretrained(
                spec.name,
                dtype=dtype,
                output_loading_info=True,
                **head | spec.hub_options,
            )
        missing = {name.rpartition(".")[0] for name in report["missing_keys"]}
        if any(not is_plain or not _HEAD.search(name) for name in missing):
            raise StanceError(f"{spec.name} lacks some weights. Copy or download it again.")
        # A decoder finds each row's last token by this.
        model.config.pad_token_id = self.tokenizer.pad_token_id
        return model.requires_grad_(False), sorted(missing)

    def _with_adapter(self, base: PreTrainedModel) -> Any:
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
