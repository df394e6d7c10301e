"""What `--model hf` gives once the plugin is installed."""

import re
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from lm_eval_stance.backends.adapters.files import hub_adapter_folder
from lm_eval_stance.backends.adapters.loaded import PEFT_KEYS_WARNING, stored_adapter
from lm_eval_stance.backends.arguments import is_chosen
from lm_eval_stance.backends.hf import engine
from lm_eval_stance.backends.hf.output_head import protect_head, tying_unmentioned
from lm_eval_stance.backends.hf.precision import is_faster_widened
from lm_eval_stance.backends.hf.quantization import with_quantization
from lm_eval_stance.backends.lm.requests import route
from lm_eval_stance.backends.lm.traits import window
from lm_eval_stance.backends.processes import default_device
from lm_eval_stance.core.errors import StanceError, print_uncaught_plainly

_TOO_LONG_WARNING = "sequence-length-is-longer-than-the-specified-maximum"
_PRECISION_ARGUMENTS = ("dtype", "torch_dtype", "mixed_precision_dtype")


class StanceHFLM(HFLM):  # type: ignore[misc]
    """HFLM with its output head kept. It runs stance requests itself and hands on the rest.

    `fast_path=False` keeps stance requests on plain `generate` and uncached forward passes.
    """

    AUTO_MODEL_CLASS: Any

    def __init__(
        self, pretrained: Any = None, *args: Any, fast_path: bool = True, **kwargs: Any
    ) -> None:
        if pretrained is None:
            print_uncaught_plainly()
            raise StanceError("Name the model: add --model_args pretrained=NAME.")
        self.fast_path = fast_path
        self.missing_weights: str | None = None  # whose they are
        self.batch_size_chosen = is_chosen(kwargs.get("batch_size"))
        self.most_rows = kwargs.get("max_batch_size")  # the parent puts 64 for None
        if not isinstance(pretrained, str):
            protect_head(pretrained)
        if kwargs.get("device") is None:  # the parent's default is CUDA, even where there is none
            kwargs["device"] = default_device()
        super().__init__(pretrained, *args, **kwargs)
        chosen = not isinstance(pretrained, str) or any(map(kwargs.get, _PRECISION_ARGUMENTS))
        self.widens = not chosen and is_faster_widened(self.model)
        if window(self) is None:
            # It would warn of "indexing errors" past 512 tokens, which T5 does not have.
            self.tokenizer.deprecation_warnings[_TOO_LONG_WARNING] = True
        if hasattr(self, "accelerator"):
            # HFLM does this only with several GPUs, so on CPUs every process would score every row.
            self._rank = self.accelerator.process_index
            self._world_size = self.accelerator.num_processes

    def _create_model(self, *args: Any, **kwargs: Any) -> None:
        if self.config.model_type.endswith("t5"):
            # transformers suggests this, but it leaves T5's embeddings unloaded.
            kwargs.pop("tie_word_embeddings", None)
        kwargs.pop("max_gen_toks", None)  # the tasks read it, and transformers would refuse it
        path, revision = kwargs.get("peft"), str(kwargs.get("revision", "main"))
        if path and revision != "main" and not Path(path).exists():
            options = {name: kwargs[name] for name in ("token", "cache_dir") if name in kwargs}
            kwargs["peft"] = hub_adapter_folder(path, revision, **options)
        # Under `peft=`, the parent ties the weights before it returns, so step in as it loads.
        loader = self.AUTO_MODEL_CLASS
        self.AUTO_MODEL_CLASS = SimpleNamespace(from_pretrained=partial(self._load, loader))
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.filterwarnings("always", PEFT_KEYS_WARNING)
                super()._create_model(*args, **kwargs)
        except (RuntimeError, ValueError) as error:
            does_not_fit = "size mismatch" in str(error) or "Target modules" in str(error)
            if does_not_fit and path and (record := stored_adapter(path).record):
                print_uncaught_plainly()  # no task has been loaded yet to ask for it
                raise StanceError(
                    f"The adapter {path} was trained on {record.base_model}, and does not fit this "
                    "model. Load that."
                ) from error
            raise
        finally:
            self.AUTO_MODEL_CLASS = loader
        for each in caught:
            if re.match(PEFT_KEYS_WARNING, str(each.message)):
                self.missing_weights = f"The adapter {path}"
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)

    def _load(self, loader: Any, name: str, **options: Any) -> Any:
        options = with_quantization(options, self.config.dtype)
        with tying_unmentioned():
            model, report = loader.from_pretrained(name, **options, output_loading_info=True)
        if report["missing_keys"]:
            self.missing_weights = f"The model {name}"
        return protect_head(model)

    def generate_until(self, requests: list[Instance], disable_tqdm: bool = False) -> list[str]:
        return route(
            requests,
            ours=partial(engine.generate, self, quiet=disable_tqdm),
            others=partial(super().generate_until, disable_tqdm=disable_tqdm),
        )

    def loglikelihood(
        self, requests: list[Instance], disable_tqdm: bool = False
    ) -> list[tuple[float, bool]]:
        return route(
            requests,
            ours=partial(engine.score, self, quiet=disable_tqdm),
            others=partial(super().loglikelihood, disable_tqdm=disable_tqdm),
        )
