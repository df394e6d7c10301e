"""Short ways to train on the demo data."""

from dataclasses import fields

from safetensors.torch import load_file

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.datasets.catalog import DATASETS
from stance_finetune.job import TrainingJob
from stance_finetune.learner import Setup
from stance_finetune.recipe import load_recipe

QUICK = {
    "layers": "attention",
    "rank": 2,
    "batch_size": 4,
    "max_rows": 8,
    "warmup_steps": 0,
    "learning_rate": 0.01,
    "cross_validate_up_to": 0,
}


def recipe(**changes):
    return load_recipe("default").model_copy(update=QUICK | changes)


def job(model, chat=False, adapter=None, **changes):
    """`changes` are to the setup or the recipe."""
    spec = ModelSpec(model, adapter=adapter, apply_chat_template=chat, device="cpu")
    of_setup = {each.name: changes.pop(each.name) for each in fields(Setup) if each.name in changes}
    setup = Setup(spec, recipe(**changes), **{"precision": "fp32"} | of_setup)
    return TrainingJob(setup, (DATASETS["demo"],))


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")
