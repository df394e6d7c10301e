"""Runs each of our device paths on tiny random models, compares it with the CPU, and times it.

python -m tests.check_device [--device cuda] [CHECK ...]

It needs no network. The exit code is 1 if any check fails.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import chdir, redirect_stderr
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

import lm_eval_stance as stance
from lm_eval_stance.backends.processes import default_device
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.predictors.kinds import kind_of
from lm_eval_stance.predictors.method import Method
from tests import tiny_models

SPLITS = load_splits(DATASETS["demo"])
POSTS = [row.post for row in SPLITS.test]
FRAME = pd.DataFrame([row.doc for row in SPLITS.test])
FLOAT32 = {"dtype": "float32"}
# A random model has near ties, which the order of a sum can tip.
MOST_GAP, FEWEST_SAME_TEXTS = 2e-3, 0.9
DEBERTA_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}
DEBERTA_LARGE |= {"intermediate_size": 4096, "position_buckets": 256, "pooler_hidden_size": 1024}
DEBERTA_LARGE |= {"max_position_embeddings": 512}
SMOLLM_135M = {"hidden_size": 576, "num_hidden_layers": 30, "num_attention_heads": 9}
SMOLLM_135M |= {"num_key_value_heads": 3, "head_dim": 64, "intermediate_size": 1536}


def predictor(model: str, device: str, scheme: str, **args: object) -> Predictor:
    spec = ModelSpec(model, args=args, device=device)
    method = Method(
        scheme,
        demonstrations=SPLITS.fewshot,
        protocol="paper",
        answer_tokens=6,
        reasoning_tokens=16,
        in_chunks=True,
    )
    return kind_of(spec).load(spec)(method)


def probabilities(found: Iterable[Prediction]) -> list[list[float]]:
    return [list((each.probabilities or {}).values()) for each in found]


def close(on_device: object, on_cpu: object, most: float = MOST_GAP) -> str:
    gap = float(np.abs(np.array(on_device, float) - np.array(on_cpu, float)).max())
    assert gap <= most, f"it differs from the CPU by {gap:.1e}"
    return f"within {gap:.0e}"


def labelled(device: str, **options: object) -> pd.DataFrame:
    found = stance.label(FRAME, target_column="target", device=device, **options)
    return found.filter(like="_p_")


def language_models(device: str) -> str:
    """Every architecture that the tests know, writing text and scoring words."""
    same, likelihoods = {}, []
    for name in tiny_models.TUNED | tiny_models.PLAIN:
        model, texts = tiny_models.save(name, name), []
        for each in (device, "cpu"):
            written = predictor(model, each, "cot", **FLOAT32).predict(POSTS[:10])
            texts.append([found.steps[0].output for found in written])
            scored = predictor(model, each, "task_only_ll", **FLOAT32).predict(POSTS[:10])
            likelihoods.append(probabilities(scored))
        same[name] = np.mean(np.equal(*np.array(texts, object)))
    worst = min(same, key=same.__getitem__)
    assert same[worst] >= FEWEST_SAME_TEXTS, f"{worst} wrote {same[worst]:.0%} of the CPU's texts"
    texts_equal = f"{len(same)} architectures, {np.mean(list(same.values())):.1%} of texts equal"
    return f"{texts_equal}, probabilities {close(likelihoods[::2], likelihoods[1::2])}"


def sixteen_bits(device: str) -> str:
    gaps = []
    for name in ("llama", "gemma2", "t5"):
        model = tiny_models.save(name, name, initializer_range=0.1, initializer_factor=1.0)
        exact = probabilities(predictor(model, "cpu", "fsp_ll", **FLOAT32).predict(POSTS))
        for dtype in ("bfloat16", "float16"):
            found = predictor(model, device, "fsp_ll", dtype=dtype).predict(POSTS)
            gaps.append(np.abs(np.subtract(probabilities(found), exact)).mean())
            assert predictor(model, device, "coda", dtype=dtype).predict(POSTS[:8])
    return "mean probability " + close(gaps, 0, most=0.1)


def encoders(device: str) -> str:
    found = []
    for kind, labels in (
        ("deberta-v2", tiny_models.NLI_2),
        ("bart", tiny_models.NLI_3),
        ("bert", ["NONE", "AGAINST", "FAVOR"]),
    ):
        model = tiny_models.save_classifier(kind, labels, kind)
        found += [labelled(each, model=model, model_args=FLOAT32) for each in (device, "cpu")]
    model = tiny_models.save_classifier("calm", tiny_models.NLI_2, initializer_range=0.1)
    narrow = labelled(device, model=model, model_args={"dtype": "fastest"})
    in_fewer_bits = close(narrow, labelled("cpu", model=model), most=0.02)
    return f"{close(found[::2], found[1::2])} in float32, and {in_fewer_bits} in fewer bits"


def lack_of_memory(device: str) -> str:
    """A batch that does not fit is halved, and the answers stay."""
    if not device.startswith("cuda"):
        return "skipped: only CUDA's memory can be capped"
    wide = {"intermediate_size": 16_384, "initializer_range": 0.02}
    nli = tiny_models.save_classifier("nli", tiny_models.NLI_2, **wide)
    asked = [
        predictor(nli, device, "nli"),
        predictor(tiny_models.save("llama", "llama", **wide), device, "task_only_ll"),
    ]
    roomy = [probabilities(each.predict(POSTS)) for each in asked]
    torch.cuda.empty_cache()
    before = torch.cuda.memory_stats()["num_ooms"]
    room = torch.cuda.memory_reserved() + 2**28
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        cramped = [probabilities(each.predict(POSTS)) for each in asked]
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    times = torch.cuda.memory_stats()["num_ooms"] - before
    assert times, "the memory never ran out"
    return f"out of memory {times} times, and {close(cramped, roomy)}"


def training(device: str) -> str:
    """An adapter is the same wherever it was trained, and wherever it is used."""
    Path("recipe.yaml").write_text("max_rows: 32\nwarmup_steps: 0\ncross_validate_up_to: 0\n")
    nli = tiny_models.save_classifier("nli", tiny_models.NLI_2)
    found = []
    for model in (nli, tiny_models.save("llama", "llama"), tiny_models.save("t5", "t5")):
        asked = {} if model == nli else {"scheme": "context_analyze_ll"}
        for name, trained_on, used_on, precision in (
            ("a", device, "cpu", "fp32"),
            ("b", "cpu", device, "fp32"),
            ("c", device, device, "auto"),
        ):
            adapter = f"{model}-{name}"
            options = {"recipe": "recipe.yaml", "device": trained_on, "precision": precision}
            stance.finetune("demo", model=model, output=adapter, **options)
            found.append(labelled(used_on, adapter=adapter, model_args=FLOAT32, **asked))
    assert all(each.notna().all().all() for each in found[2::3])
    return close(found[::3], found[1::3], most=0.02)


def learning_from_a_sheet(device: str) -> str:
    model = tiny_models.save_classifier("nli", tiny_models.NLI_2)
    first = stance.label(FRAME, target_column="target", model=model, device=device)
    sheet = stance.sample(first, 60)
    sheet["stance"] = FRAME.label.to_numpy()[sheet["row"] - 1]
    learnt = labelled(device, model=model, learn_from=sheet)
    assert learnt.notna().all().all() and not learnt.equals(first.filter(like="_p_"))
    return f"{len(learnt)} rows labelled"


def quantized(device: str) -> str:
    if not find_spec("bitsandbytes"):
        return "skipped: bitsandbytes is not installed"
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "initializer_range": 0.1}
    model = tiny_models.save("llama", "wide", **sizes)
    asked = {"model": model, "scheme": "context_analyze_ll"}
    exact = labelled("cpu", **asked)
    gaps = [(labelled(device, quantize=q, **asked) - exact).abs().mean() for q in ("4bit", "8bit")]
    stance.finetune(
        "demo", model=model, output="adapter", max_rows=16, quantize="4bit", device=device
    )
    assert labelled(device, adapter="adapter", quantize="4bit", **asked).notna().all().all()
    return "mean probability " + close(gaps, 0, most=0.1)


def harness(device: str) -> str:
    """`lm_eval`, as its users type it."""
    model, scores = tiny_models.save("llama", "llama"), []
    for folder, placed in (("chosen", ""), ("cpu", "--device cpu")):
        options = f"--tasks stance_demo_fsp_ll --output_path {folder} {placed}"
        run("lm_eval", f"--model hf --model_args pretrained={model} {options}")
        results = json.loads(next(Path(folder).rglob("results*.json")).read_bytes())
        scores.append(results["results"]["stance_demo_fsp_ll"]["macro_f1,none"])
    return "macro-F1 " + close(*scores)


def sweep_frees_memory(device: str) -> str:
    if device == "cpu":
        return "skipped: it is about a GPU's memory"
    wide = {"hidden_size": 512, "intermediate_size": 8192, "initializer_range": 0.02}
    models = [tiny_models.save("llama", "llama", **wide)]
    models.append(tiny_models.save_classifier("nli", tiny_models.NLI_2, pooler_hidden_size=32))
    gc.collect()
    torch.accelerator.empty_cache()
    before = torch.accelerator.memory_reserved()
    assert not stance.sweep(models, "stance_demo_fsp_ll", device=device).failures
    kept = (torch.accelerator.memory_reserved() - before) / 2**20
    assert kept < 64, f"{kept:.0f} MB are still held"
    return f"{kept:.0f} MB kept"


def speeds(device: str) -> str:
    """Random models of real sizes. Their tokenizer makes about twice a real one's tokens."""
    scale = 1 if device == "cpu" else 64
    nli = tiny_models.save_classifier("large", tiny_models.NLI_2, **DEBERTA_LARGE, **_CALM)
    llama = tiny_models.save("llama", "small", **SMOLLM_135M, **_CALM)
    lines = []
    for name, model, scheme, rows, args in (
        ("the default labeller's shape", nli, "nli", 16 * scale, FLOAT32),
        ("the default labeller's shape", nli, "nli", 16 * scale, {"dtype": "fastest"}),
        ("SmolLM2-135M's shape, fsp", llama, "fsp", 8 * scale, {}),
        ("SmolLM2-135M's shape, cot", llama, "cot", 8 * scale, {}),
    ):
        asked = predictor(model, device, scheme, **args)
        posts = [
            type(post)(f"{post.text} {at}", post.target)
            for at, post in enumerate((POSTS * scale)[:rows])
        ]
        asked.predict(posts[: rows // 4])
        start = time.perf_counter()
        asked.predict(posts)
        rate = rows / (time.perf_counter() - start)
        lines.append(f"\n  {name}, {asked.identity.dtype}: {rate:,.1f} rows a second")
    return "".join(lines)


_CALM = {"initializer_range": 0.02}
CHECKS: Sequence[Callable[[str], str]] = (
    encoders,
    lack_of_memory,
    sixteen_bits,
    language_models,
    harness,
    sweep_frees_memory,
    quantized,
    training,
    learning_from_a_sheet,
    speeds,
)


def run(module: str, arguments: str) -> None:
    command = [sys.executable, "-m", module, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK")
    parser.add_argument("--device", default=default_device())
    arguments, failures = parser.parse_args(), 0
    os.environ["HF_HUB_OFFLINE"] = "1"
    warnings.simplefilter("ignore", stance.StanceWarning)
    name = torch.cuda.get_device_name() if "cuda" in arguments.device else arguments.device
    print(f"{name}, torch {torch.__version__}")
    for check in CHECKS:
        if arguments.checks and check.__name__ not in arguments.checks:
            continue
        start = time.perf_counter()
        try:
            with TemporaryDirectory() as folder, chdir(folder), redirect_stderr(StringIO()):
                found = f"ok, {check(arguments.device)}"
        except Exception:
            found, failures = f"FAILED\n{traceback.format_exc(limit=-6)}", failures + 1
        print(f"{check.__name__} ({time.perf_counter() - start:.0f} s): {found}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
