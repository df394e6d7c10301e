"""Writes the task and group files. Run `make tasks` after adding a dataset or a scheme."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import yaml

from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.datasets.catalog import BENCHMARK, DATASETS
from lm_eval_stance.datasets.gold_file import CUSTOM, SHOTS
from lm_eval_stance.evaluation.task_names import task_version
from lm_eval_stance.prompts.schemes import SCHEMES

FOLDER = Path(__file__).parent


def task(dataset: str, scheme: str, suffix: str) -> dict[str, object]:
    steps = SCHEMES[scheme]
    config: dict[str, object] = {
        "include": "../_likelihood_yaml" if suffix else "../_generate_yaml",
        "task": f"stance_{dataset}_{scheme}{suffix}",
        "tag": [f"stance_{dataset}{suffix}", *([f"stance{suffix}"] * (dataset in BENCHMARK))],
        "dataset_name": dataset,
        "scheme": scheme,
    }
    if any(step.shows_demonstrations for step in steps):
        config["num_fewshot"] = (
            SHOTS if dataset == CUSTOM else len(DATASETS[dataset].demonstration_ids)
        )
    if suffix and len(steps) == 1:
        config |= {"output_type": "loglikelihood", "generation_kwargs": None}
    return config


def group(name: str, datasets: Sequence[str], scheme: str, suffix: str) -> dict[str, object]:
    return {
        "group": f"stance_{name}{suffix}",
        "task": [f"stance_{dataset}_{scheme}{suffix}" for dataset in datasets],
        "aggregate_metric_list": [{"metric": each, "weight_by_size": False} for each in METRICS],
        "metadata": {"version": task_version()},
    }


def files() -> dict[Path, str]:
    configs = {}
    open_datasets = [name for name in BENCHMARK if not DATASETS[name].needs_acceptance]
    for suffix in ("", "_ll"):
        for dataset, scheme in product([*DATASETS, CUSTOM], SCHEMES):
            configs[f"{dataset}/{scheme}{suffix}"] = task(dataset, scheme, suffix)
        for scheme in SCHEMES:
            configs[f"groups/{scheme}{suffix}"] = group(scheme, BENCHMARK, scheme, suffix)
        configs[f"groups/open{suffix}"] = group("open", open_datasets, "fsp", suffix)
    return {
        FOLDER / f"{name}.yaml": "# Written by tasks/generate.py.\n"
        + yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
        for name, config in configs.items()
    }


if __name__ == "__main__":
    for stale in FOLDER.glob("*/*.yaml"):
        stale.unlink()
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
