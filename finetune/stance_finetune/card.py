"""An adapter's model card."""

import shlex

import yaml
from tabulate import tabulate

from lm_eval_stance.backends.adapters.training_record import RECORD_FILE, TrainingRecord
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.predictors.kinds import unprompted_schemes
from stance_finetune import check


def model_card(record: TrainingRecord) -> str:
    # The Hub rejects a base_model that is not one of its own.
    on_hub = {"base_model": record.base_model} if record.base_revision else {}
    header = {**on_hub, "library_name": "peft", "tags": ["lora", "stance-detection"]}
    rows = [
        (name, *(counts.get(stance, 0) for stance in STANCES), _credit(name))
        for name, counts in record.rows_seen.items()
    ]
    rows += [(name, "", "", "", _credit(name)) for name in record.inherited_data]
    started = " Data with no counts trained the adapter that this one started from."
    found = [check.describe(record.check) if record.check else None, check.warning(record.check)]
    return f"""---
{yaml.safe_dump(header)}---

# Stance adapter for `{record.base_model}`

An adapter from `stance finetune`, which says where a post's author stands on a target. To use it,
install `lm_eval_stance` and put this folder's path for `ADAPTER`:

```
stance label posts.csv --target "carbon tax" --adapter ADAPTER --output labelled.csv
{_evaluation(record)}
```

{" ".join(filter(None, found))}

## Training rows

{tabulate(rows, ("data", *STANCES, "source and terms"), "github")}

A row counts each time it was shown.{started if record.inherited_data else ""}
A score on these posts would not measure the adapter, so tasks that hold them refuse it. The data's
terms may limit how you can share and use the adapter.

## Recipe

Seed {record.seed}, in {record.precision}. {_weights(record)} `{RECORD_FILE}` has the whole record.

```yaml
{yaml.safe_dump(record.recipe, sort_keys=False)}```
"""


def _evaluation(record: TrainingRecord) -> str:
    clean = next((name for name in record.held_out if name in DATASETS), "DATASET")
    if record.scheme in unprompted_schemes():
        return f"stance sweep --adapter ADAPTER --tasks stance_{clean}"
    model_args = shlex.quote(f"pretrained={record.base_model},peft=ADAPTER")
    template = " --apply_chat_template" if record.apply_chat_template else ""
    task = f"stance_{clean}_{record.scheme}"
    return f"lm_eval --model hf --model_args {model_args} --tasks {task}{template}"


def _weights(record: TrainingRecord) -> str:
    if record.learner == "head":
        return "Only the model's last layer was fitted."
    why = "where the validation loss was lowest" if record.validation_losses else "the last"
    shape = " Its rank and layers are those of the adapter that it started from."
    return f"These are the weights at step {record.best_step}, {why}." + (
        shape if record.started_from else ""
    )


def _credit(name: str) -> str:
    return f"{DATASETS[name].credit}; {DATASETS[name].terms}" if name in DATASETS else "own file"
