"""Times each tuning of the hf backend by switching it off, one at a time.

python benchmarks/tunings.py [--rows N]
"""

import argparse
import time
from contextlib import nullcontext
from unittest.mock import patch

from tabulate import tabulate

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.datasets.semeval import SEMEVAL
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.predictors import prompted
from lm_eval_stance.predictors.method import Method

DECODER, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base"
# Each tuning, with the name under `backends` to replace and what switches it off.
WITHOUT: dict[str, dict[str, tuple[str, object]]] = {
    DECODER: {
        "attention for CPUs": ("hf.decoder_batch.cpu_attention", lambda _: nullcontext(False)),
        "shared prefix": ("hf.engine.shared_prefix", lambda rows: ((), [0] * len(rows))),
        "prompts read in pieces": ("hf.decoder_batch._CPU_TOKENS", 10**9),
        "oneDNN": ("linear.has_onednn", lambda: False),
        "packed weights": ("linear._CALLS_BEFORE_PACKING", -1),
    },
    T5: {
        "prompts read in pieces": ("hf.batches._CPU_TOKENS", 10**9),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=64)
    splits, lines = load_splits(SEMEVAL), []
    posts = [row.post for row in splits.test[: parser.parse_args().rows]]
    for model, tunings in WITHOUT.items():
        spec = ModelSpec(model, args={"dtype": "float32"}, apply_chat_template=model == DECODER)
        make = prompted.load(spec)
        for scheme, rows in (("fsp", posts), ("cot", posts[: len(posts) // 2])):
            method = Method(scheme, demonstrations=splits.fewshot, protocol="paper", in_chunks=True)
            predictor, seconds = make(method), {}
            predictor.predict(rows)  # memory is slow the first time that it is used
            for name, change in {"all on": None, **tunings, "all on again": None}.items():
                off = change and patch(f"lm_eval_stance.backends.{change[0]}", change[1])
                with off or nullcontext():
                    start = time.perf_counter()
                    predictor.predict(rows)
                    seconds[name] = time.perf_counter() - start
            usual = (seconds["all on"] + seconds["all on again"]) / 2
            lines += [[model, scheme, name, each, each / usual] for name, each in seconds.items()]
    print(tabulate(lines, ["model", "scheme", "without", "seconds", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
