"""Short ways to train on the demo data."""

from safetensors.torch import load_file

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.datasets.catalog import DATASETS
from stance_finetune.job import Job
from stance_finetune.recipe import load_recipe

QUICK = {
    "layers": "attention",
    "rank": 2,
    "batch_size": 4,
    "max_rows": 8,
    "warmup_steps": 0,
    "learning_rate": 0.01,
}


def recipe(**changes):
    return load_recipe("default").model_copy(update=QUICK | changes)


def job(model, chat=False, seed=0, rows_at_once=4, **changes):
    spec = ModelSpec(model, apply_chat_template=chat, device="cpu")
    return Job(
        spec,
        recipe(**changes),
        (DATASETS["demo"],),
        seed=seed,
        precision="fp32",
        rows_at_once=rows_at_once,
    )


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")
