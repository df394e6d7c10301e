"""Writes the task and group files. Run `make tasks` after adding a dataset or a scheme."""

from pathlib import Path

import yaml

from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.datasets.gold_file import SHOTS
from lm_eval_stance.evaluation.task_names import TaskName, groups, tags
from lm_eval_stance.prompts.schemes import steps_of

FOLDER = Path(__file__).parent


def task(name: TaskName) -> dict[str, object]:
    steps, likelihood = steps_of(name.scheme), name.scheme.endswith("_ll")
    config: dict[str, object] = {
        "include": "../_likelihood_yaml" if likelihood else "../_generate_yaml",
        "task": str(name),
        "tag": sorted(
            (tag for tag, tasks in tags().items() if name in tasks), key=len, reverse=True
        ),
        "dataset_name": name.dataset,
        "scheme": name.scheme.removesuffix("_ll"),
    }
    if any(step.shows_demonstrations for step in steps):
        config["num_fewshot"] = SHOTS
    if likelihood and len(steps) == 1:
        config |= {"output_type": "loglikelihood", "generation_kwargs": None}
    return config


def group(name: str, tasks: list[TaskName]) -> dict[str, object]:
    return {
        "group": name,
        "task": list(map(str, tasks)),
        "aggregate_metric_list": [{"metric": each, "weight_by_size": False} for each in METRICS],
        "metadata": {"version": TASK_VERSION},
    }


def files() -> dict[Path, str]:
    names = {name for tasks in tags().values() for name in tasks}
    configs = {f"{name.dataset}/{name.scheme}": task(name) for name in names}
    for name, tasks in groups().items():
        configs[f"groups/{name.removeprefix('stance_')}"] = group(name, tasks)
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
