"""The number format to train in."""

import torch

from lm_eval_stance.backends.linear import cpu_has_bfloat16

DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}


def best_precision(model_type: str, *, on_cpu: bool) -> str:
    """Mixed precision where the hardware has it. Emulated, it is several times slower."""
    if on_cpu:
        return "bf16" if cpu_has_bfloat16() else "fp32"
    if not torch.cuda.is_available():
        return "fp32"
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return "bf16"
    # T5's activations overflow float16.
    return "fp32" if model_type.endswith("t5") else "fp16"
