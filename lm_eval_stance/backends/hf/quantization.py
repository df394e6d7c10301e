"""Loads weights in 4 or 8 bits. transformers 5 dropped the arguments that lm-eval passes for it."""

from importlib.util import find_spec
from typing import Any

from transformers import BitsAndBytesConfig

from lm_eval_stance.core.errors import StanceError

_PREFIXES = ("load_in_", "bnb_4bit_", "llm_int8_")
_QLORA = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}


def with_quantization(options: dict[str, Any], saved_dtype: Any) -> dict[str, Any]:
    """`from_pretrained`'s options, with those for bitsandbytes gathered into its config."""
    asked = {name: value for name, value in options.items() if name.startswith(_PREFIXES)}
    others = {name: value for name, value in options.items() if name not in asked}
    if not (asked.get("load_in_4bit") or asked.get("load_in_8bit")):
        return others
    if find_spec("bitsandbytes") is None:
        raise StanceError("4 and 8 bits need bitsandbytes: pip install 'lm_eval_stance[quantize]'")
    if asked.get("load_in_4bit"):
        dtype = saved_dtype if options.get("dtype", "auto") == "auto" else options["dtype"]
        asked = _QLORA | {"bnb_4bit_compute_dtype": dtype} | asked
    return others | {"quantization_config": BitsAndBytesConfig(**asked)}
