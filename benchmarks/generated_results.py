"""Writes made-up lm-eval output of a real run's shape and size, to try the report on."""

import json
import random
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from lm_eval_stance.core.metrics import METRICS, Outcome, Scorer, count_outcomes
from lm_eval_stance.core.posts import Row, rows_hash
from lm_eval_stance.core.stances import FOR_AGAINST, STANCES
from lm_eval_stance.datasets.catalog import BENCHMARK, DATASETS
from lm_eval_stance.datasets.splits import published_rows
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.wording import load_wording, wording_hash

_DATE = "2026-01-01T00-00-00.000000"
SCHEMES = load_wording().schemes
_DEMO = published_rows(DATASETS["demo"])
_WORDS = [word for row in _DEMO for word in row.text.split()]


def generate(folder: Path, models: int, rows_a_task: int) -> None:
    rng, wording = random.Random(0), load_wording()
    renderer = Renderer(wording, "entity", FOR_AGAINST, _DEMO[:5])
    reasoning = [_text(rng, 190) for _ in range(5000)]
    for dataset in BENCHMARK:
        rows = [
            Row(str(n), _text(rng, 22), f"target {n % 5}", "", rng.choice(STANCES))
            for n in range(rows_a_task)
        ]
        for scheme in SCHEMES:
            task = f"stance_{dataset}_{scheme}"
            record = {"format_version": 3, "dataset": dataset, "scheme": scheme}
            record |= {"rows": len(rows), "stances": STANCES}
            record |= {"data_hash": rows_hash(rows), "wording_hash": wording_hash(wording)}
            record |= {"likelihood": False, "shortened_rows": 0}
            steps = [_steps(renderer, scheme, row, rng.sample(reasoning, 6)) for row in rows]
            for model in range(models):
                out = folder / f"model-{model}"
                out.mkdir(parents=True, exist_ok=True)
                path, skill = out / f"samples_{task}_{_DATE}.jsonl", rng.random() / 5 + model / 25
                outcomes = _write_samples(path, rows, steps, skill, rng)
                results = _results(task, f"made-up/model-{model}", record, outcomes)
                (out / f"{task}_{_DATE}.json").write_text(json.dumps(results))


def _text(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words))


def _steps(renderer: Renderer, scheme: str, row: Row, texts: list[str]) -> list[dict[str, str]]:
    outputs = {step.name: text for step, text in zip(SCHEMES[scheme], texts, strict=False)}
    steps = []
    for step in SCHEMES[scheme]:
        prompt = renderer.render(step, renderer.free_texts(step, row.post, outputs))
        steps.append({"name": step.name, "prompt": prompt, "output": outputs[step.name]})
    return steps


def _write_samples(
    path: Path, rows: list[Row], steps: list[list[dict[str, str]]], skill: float, rng: random.Random
) -> list[Outcome]:
    outcomes, keys = [], [m + end for m, end in product(METRICS, ("", "_stderr"))]
    with path.open("wb") as file:
        for number, (row, own) in enumerate(zip(rows, steps, strict=True)):
            label = row.label if rng.random() < skill else rng.choice([*STANCES, *STANCES, None])
            answer = own[-1] | {"output": f"{label or 'hmm'} {_text(rng, rng.randrange(30))}"}
            record = {"format_version": 1, "label": label, "steps": [*own[:-1], answer]}
            sample = {
                "doc_id": number,
                "doc": row,
                "arguments": {"gen_args_0": {"arg_0": own[0]["prompt"]}},
                "resps": [[record["steps"][0]["output"]]],  # type: ignore[index]
                "filtered_resps": [msgspec.json.encode(record).decode()],
                "filter": "stance",
                "metrics": keys,
                **dict.fromkeys(("doc_hash", "prompt_hash", "target_hash"), "0" * 64),
                **dict.fromkeys(keys, (row.label, label)),
            }
            file.write(msgspec.json.encode(sample) + b"\n")
            outcomes.append((row.label, label))
    return outcomes


def _results(task: str, model: str, record: Any, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    counts, scorer, posts = count_outcomes(outcomes), Scorer(), range(len(outcomes))
    scores = {f"{metric},stance": scorer.score(metric, counts) for metric in METRICS}
    errors = {f"{m}_stderr,stance": scorer.standard_error(m, outcomes, posts) for m in METRICS}
    return {
        "results": {task: scores | errors},
        "configs": {task: {"metadata": {"version": 3, "stance_record": record}}},
        "n-samples": {task: {"original": len(outcomes)}},
        "config": {"model": "hf", "model_args": {"pretrained": model}},
    }
