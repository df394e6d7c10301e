"""An adapter's model card."""

import shlex

import yaml
from tabulate import tabulate

from lm_eval_stance.backends.training_record import RECORD_FILE, TrainingRecord
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.catalog import DATASETS


def model_card(record: TrainingRecord) -> str:
    # The Hub rejects a base_model that is not one of its own.
    on_hub = {"base_model": record.base_model} if record.base_revision else {}
    header = {**on_hub, "library_name": "peft", "tags": ["lora", "stance-detection"]}
    rows = [
        (name, *(counts.get(stance, 0) for stance in STANCES), _credit(name))
        for name, counts in record.rows_seen.items()
    ]
    model_args = shlex.quote(f"pretrained={record.base_model},peft=ADAPTER")
    template = " --apply_chat_template" if record.apply_chat_template else ""
    clean = next((name for name in record.held_out if name in DATASETS), "DATASET")
    return f"""---
{yaml.safe_dump(header)}---

# Stance adapter for `{record.base_model}`

A LoRA adapter that says where a post's author stands on a target. `stance finetune` trained it on
the `{record.scheme}` prompt, {"with" if template else "without"} the chat template. To evaluate it,
install `lm_eval_stance` and put this folder's path for `ADAPTER`:

```
lm_eval --model hf --model_args {model_args} --tasks stance_{clean}_{record.scheme}{template}
```

## Training rows

{tabulate(rows, ("data", *STANCES, "source and terms"), "github")}

A row counts each time it was shown. A score on this data would not measure the adapter, so its
tasks refuse it. The data's terms may limit how you can share and use the adapter.

## Recipe

Seed {record.seed}, in {record.precision}. These are the weights at step {record.best_step}, where
the validation loss was lowest. `{RECORD_FILE}` has the whole record.

```yaml
{yaml.safe_dump(record.recipe, sort_keys=False)}```
"""


def _credit(name: str) -> str:
    return f"{DATASETS[name].credit}; {DATASETS[name].terms}" if name in DATASETS else "own file"
